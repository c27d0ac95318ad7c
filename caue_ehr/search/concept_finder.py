"""Which of the patients' concepts a query's concept or word asks for."""

import re
from collections import defaultdict

import numpy as np

from caue_ehr.concepts.tagging.keys import plain_word
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.features.word_stems import content_stems
from caue_ehr.text.pieces import Ints

LEFTOVER_WORDS = {"unspecified", "specified", "classified"}
BRACKETED = re.compile(r"\(.*?\)")


class ConceptFinder:
    def __init__(self, vocabulary: Vocabulary, present: list[str]) -> None:
        self._vocabulary, rows = vocabulary, vocabulary.rows(present)
        self._present = rows[rows >= 0]
        self._with_word: dict[str, list[int]] = defaultdict(list)
        above = vocabulary.with_ancestors(self._present)
        for row, name in zip(above.tolist(), vocabulary.preferred_names.take(above).to_pylist(), strict=True):
            for word in _words(name):
                self._with_word[word].append(row)

    def kinds_of(self, concept_id: str, written: str) -> list[str]:
        """A concept and those below it.

        In a note, "disorder of veins" is ICD's code for an unspecified one. A query means the category of that name.
        """
        own, words = self._vocabulary.rows([concept_id]), _words(written)
        above = self._vocabulary.with_ancestors(own)
        namesakes = [_words(name) == words for name in self._vocabulary.preferred_names.take(above).to_pylist()]
        return self._at_or_below(np.union1d(own, above[namesakes]))

    def named_with(self, word: str) -> list[str]:
        """The concepts that have this word in their name, or lie below one that has."""
        return self._at_or_below(np.array([row for own in _words(word) for row in self._with_word.get(own, ())], int))

    def _at_or_below(self, rows: Ints) -> list[str]:
        found = np.intersect1d(self._vocabulary.with_descendants(rows), self._present, assume_unique=True)
        return list(self._vocabulary.column("concept_id").take(found).to_pylist())


def _words(name: str) -> set[str]:
    words = set(re.findall(r"[^\W\d_]+", BRACKETED.sub("", name.lower()))) - LEFTOVER_WORDS
    return set(content_stems(list(map(plain_word, words)))) - {""}
