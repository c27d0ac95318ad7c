"""Long words that are no name, but a name with a part before it ("dextroscoliosis") or a name with one slip."""

import re
from collections import defaultdict
from collections.abc import Container
from functools import cache

import numpy as np
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagging.dictionary import STEMS, Matches
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import covered

SHORTEST_NAME, SHORTEST_WORD = 8, 9
"""Among shorter words, too many are one slip away from another."""
SAME_START, SAME_END = 4, 1
"""A word that starts or ends in another way is another word: "hemithorax", "urethrotome"."""
PART = re.compile(
    r"(?!pseudo|hypo|normo|neo|pro|micro|immuno|photo|radio|thermo|chemo|psycho)(?:[a-z]{3,}?o|hemi|pan|poly)"
)
"""It narrows a name: "thoracolaparotomy" is a laparotomy. The parts that are left out would change it."""
_NAMED = Role.PROBLEM | Role.PROCEDURE | Role.DRUG


class NearNames:
    def __init__(self, vocabulary: Vocabulary) -> None:
        concepts, names = vocabulary.flat("names")
        is_word = np.asarray(pc.match_substring_regex(names, f"^[A-Za-z][a-z]{{{SHORTEST_NAME - 1},}}$"))
        self._roles, self._concepts = vocabulary.roles, dict[str, int]()
        for name, concept in zip(
            pc.utf8_lower(names.filter(is_word)).to_pylist(), concepts[is_word].tolist(), strict=True
        ):
            self._concepts[name] = concept if self._concepts.get(name, concept) == concept else -1
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for name in self._concepts:
            self._by_start[name[:SAME_START]].append(name)

    def added_to(self, layout: Layout, matches: Matches) -> Matches:
        pieces = layout.pieces
        at = np.flatnonzero((pieces.lengths >= SHORTEST_WORD) & ~covered(matches.firsts, matches.stops, len(pieces)))
        at = at[~layout.personal_names[at]]
        forms, places = np.unique(pieces.form_ids[at], return_inverse=True)
        concepts = np.array(list(map(self._concept, pieces.lowered_forms.take(forms).to_pylist())), np.int64)[places]
        return matches.beside(Matches(at, at + 1, concepts, np.full(len(at), STEMS)).take(concepts >= 0))

    def _concept(self, word: str) -> int:
        """Or -1. A name that earlier steps left untagged stays so."""
        if not word.isalpha() or word in self._concepts or word.removesuffix("s") in self._concepts:
            return -1
        for cut in range(3, len(word) - SHORTEST_NAME + 1):
            concept = self._concepts.get(word[cut:], -1)
            if concept >= 0 and self._roles[concept] & (Role.PROBLEM | Role.PROCEDURE) and PART.fullmatch(word[:cut]):
                return concept
        names = self._by_start.get(word[:SAME_START], ())
        near = process.extract(word, names, scorer=OSA.distance, score_cutoff=1, limit=None)
        concepts = {self._concepts[name] for name, _, _ in near if name.endswith(word[-SAME_END:])}
        if len(concepts) != 1 or word in _english():
            return -1
        return concept if (concept := concepts.pop()) >= 0 and self._roles[concept] & _NAMED else -1


@cache
def _english() -> Container[str]:
    from spellchecker import SpellChecker

    return frozenset(word for word in SpellChecker().word_frequency.dictionary if len(word) >= SHORTEST_WORD)
