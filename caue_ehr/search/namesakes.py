"""Terms that a model links only because they share a word, as depression and ST segment depression do."""

import re
from collections.abc import Collection

import pyarrow as pa

from caue_ehr.concepts.roles import Role, role_of
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.features.word_stems import content_stems
from caue_ehr.search.terms import Term

Pair = tuple[Term, Term]
"""A result's term, and the query's."""


class Namesakes:
    def __init__(self, vocabulary: Vocabulary | None) -> None:
        self._vocabulary = vocabulary
        self._concepts: dict[str, tuple[list[str], list[str], bool]] = {}
        """The stems of each one's name, its parents, and whether it is a body site."""

    def among(self, pairs: Collection[Pair]) -> set[Pair]:
        """Those that share the last word of a name, where no concept above both is named with it.

        So back pain stays a reason for chest pain, since both are pain.
        """
        pairs = [(own, asked) for own, asked in pairs if own != asked and asked.is_concept]
        if self._vocabulary is None or not pairs:
            return set()
        if new := {term.key for pair in pairs for term in pair if term.is_concept} - self._concepts.keys():
            self._learn(self._vocabulary.table(new))
        return {pair for pair in pairs if self._only_share_a_word(*pair)}

    def _learn(self, concepts: pa.Table) -> None:
        columns = (concepts[name].to_pylist() for name in ("concept_id", "name", "types", "parents"))
        self._concepts |= {
            key: (
                list(filter(None, content_stems(re.findall(r"\w+", name.lower())))),
                parents,
                role_of(types) == Role.SITE,
            )
            for key, name, types, parents in zip(*columns, strict=True)
            if key not in self._concepts
        }

    def _only_share_a_word(self, own: Term, asked: Term) -> bool:
        if any(term.is_concept and term.key not in self._concepts for term in (own, asked)):
            return False
        stems, _, is_site = self._concepts[own.key] if own.is_concept else ([own.key], [], False)
        others, _, is_other_site = self._concepts[asked.key]
        shared = {*stems[-1:], *others[-1:]} & set(stems) & set(others)
        if not shared or is_site or is_other_site:
            return False
        if not own.is_concept:
            return not any(self._concepts[key][0] == stems for key in self._lineage(asked.key))
        above = self._lineage(own.key) & self._lineage(asked.key)
        return not above & {own.key, asked.key} and all(shared.isdisjoint(self._concepts[key][0]) for key in above)

    def _lineage(self, key: str) -> set[str]:
        found, newest = {key}, {key}
        while newest:
            newest = {parent for child in newest for parent in self._concepts[child][1]} - found
            found |= newest
        return found
