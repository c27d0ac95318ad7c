"""Long words that are no name, but a name with a part before it ("dextroscoliosis") or a name with one slip."""

import re
from collections import defaultdict

import numpy as np
import pyarrow.compute as pc

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagging.dictionary import STEMS, Matches
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.text.english import english
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import covered
from caue_ehr.text.remembered import Remembered
from caue_ehr.text.slips import Slips

SHORTEST_NAME, SHORTEST_WORD = 8, 9
"""Among shorter words, too many are one slip away from another."""
SHORTEST_EVERYDAY, EVERYDAY_COUNT = 6, 100
"""That does not hold for a slip of an everyday name, such as "nausea", where no other English word is as near."""
SAME_START = 4
"""A word that starts or ends in another way is another word: "hemithorax", "urethrotome"."""
ALIKE = ("aeiouy", "cksxz", "mn", "st")
PART = re.compile(
    r"(?!pseudo|hypo|normo|neo|pro|micro|immuno|photo|radio|thermo|chemo|psycho)(?:[a-z]{3,}?o|hemi|pan|poly)"
)
"""It narrows a name: "thoracolaparotomy" is a laparotomy. The parts that are left out would change it."""
_NAMED = Role.PROBLEM | Role.PROCEDURE | Role.DRUG


class NearNames:
    def __init__(self, vocabulary: Vocabulary) -> None:
        concepts, names = vocabulary.flat("names")
        is_word = np.asarray(pc.match_substring_regex(names, f"^[A-Za-z][a-z]{{{SHORTEST_EVERYDAY - 1},}}$"))
        self._roles, self._concepts = vocabulary.roles, dict[str, int]()
        for name, concept in zip(
            pc.utf8_lower(names.filter(is_word)).to_pylist(), concepts[is_word].tolist(), strict=True
        ):
            self._concepts[name] = concept if self._concepts.get(name, concept) == concept else -1
        by_ends = defaultdict(list)
        for name in self._concepts:
            by_ends[_ends(name)].append(name)
        self._slips = {ends: Slips(own) for ends, own in by_ends.items()}
        self._concept = Remembered(self._concept_of)

    def has(self, word: str) -> bool:
        return self._concept[word.lower()] >= 0

    def added_to(self, layout: Layout, matches: Matches) -> Matches:
        pieces = layout.pieces
        is_long = (pieces.lengths >= SHORTEST_EVERYDAY) & pieces.starts_with_letter
        at = np.flatnonzero(is_long & ~covered(matches.firsts, matches.stops, len(pieces)) & ~layout.proper_names)
        forms, places = np.unique(pieces.form_ids[at], return_inverse=True)
        concepts = np.fromiter(self._concept.each(pieces.lowered_forms.take(forms).to_pylist()), np.int64)[places]
        return matches.beside(Matches(at, at + 1, concepts, np.full(len(at), STEMS)).take(concepts >= 0))

    def _concept_of(self, word: str) -> int:
        """Or -1. A name that earlier steps left untagged stays so."""
        if not word.isalpha() or word in self._concepts or word.removesuffix("s") in self._concepts:
            return -1
        for cut in range(3, len(word) - SHORTEST_NAME + 1):
            concept = self._concepts.get(word[cut:], -1)
            if concept >= 0 and self._roles[concept] & (Role.PROBLEM | Role.PROCEDURE) and PART.fullmatch(word[:cut]):
                return concept
        if word in english() or word.endswith("idis"):  # Latin, as in "Neisseria meningitidis"
            return -1
        near = sorted(self._slips[_ends(word)].near(word)) if _ends(word) in self._slips else []
        concepts = {self._concepts[name] for name in near}
        if len(concepts) != 1 or (concept := concepts.pop()) < 0 or not _sounds_alike(word, near[0]):
            return -1
        if len(word) >= SHORTEST_WORD and near[0][:SAME_START] == word[:SAME_START]:
            return concept if self._roles[concept] & _NAMED else -1
        return concept if self._roles[concept] == Role.PROBLEM and _is_everyday(word, near[0]) else -1


def _sounds_alike(word: str, name: str) -> bool:
    """Another consonant makes another word: "osteogenic" is not "osteopenic"."""
    changed = [pair for pair in zip(word, name, strict=False) if pair[0] != pair[1]]
    return len(word) != len(name) or len(changed) > 1 or any({*changed[0]} <= {*own} for own in ALIKE)


def _is_everyday(word: str, name: str) -> bool:
    """Whether the name is common English, and the only such word that this can be a slip of."""
    if english()[name] < EVERYDAY_COUNT:
        return False
    return {own for own in english().known(english().edit_distance_1(word)) if _ends(own) == _ends(word)} == {name}


def _ends(word: str) -> str:
    return word[0] + word[-1]
