"""Every name that a mention can be linked by: the vocabulary's, and the training mentions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from caue_ehr.concepts.normalizer.levels import ExactIndex, lower_case, without_stop_words
from caue_ehr.concepts.tagging.keys import plain_word
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.text.pieces import Flags, Ints
from caue_ehr.text.remembered import Remembered

_plain = Remembered(plain_word)


class Example(NamedTuple):
    """A training mention, once for each document that has it."""

    text: str
    concept_ids: tuple[str, ...]
    document: int
    written: bool = True
    """False where abbreviations were spelled out."""


def content_words(text: str) -> list[str]:
    return list(dict.fromkeys(_plain.each(without_stop_words(lower_case(text)))))


class Names:
    """An *answer* is a set of concepts: first each single one, by its row, then the other sets seen in training."""

    def __init__(self, vocabulary: Vocabulary, examples: Sequence[Example]) -> None:
        self.answers: list[tuple[str, ...]] = [(key,) for key in vocabulary.column("concept_id").to_pylist()]
        self.answer_of = {answer: row for row, answer in enumerate(self.answers)}
        documents = defaultdict(set)
        for text, concept_ids, document, _ in examples:
            if self.answer_of.setdefault(concept_ids, len(self.answers)) == len(self.answers):
                self.answers.append(concept_ids)
            documents[self.answer_of[concept_ids], text.lower()].add(document)
        rows, listed = vocabulary.flat("names")
        texts = [*listed.to_pylist(), *(text for _, text in documents)]
        owners = np.concatenate([rows, np.array([answer for answer, _ in documents], np.int64)])
        order = np.argsort(owners, kind="stable")
        self.texts: list[str] = [texts[row] for row in order.tolist()]
        self.owners: Ints = owners[order]
        self.bounds: Ints = np.searchsorted(self.owners, np.arange(len(self.answers) + 1))
        self.documents: dict[int, set[int]] = dict(
            zip(np.argsort(order)[len(rows) :].tolist(), documents.values(), strict=True)
        )
        """For a name that is a training mention, the documents that have it."""
        self.votes = np.zeros(len(texts))
        self.votes[list(self.documents)] = list(map(len, self.documents.values()))
        self.answer_votes = np.bincount(self.owners, self.votes)
        self.in_subset: Flags = self.answer_votes[self.owners] > 0

        self.words: dict[str, int] = {}
        self.bags = self.bags_of(self.texts, self.words)
        self.exact = ExactIndex(self.texts)

    @staticmethod
    def bags_of(texts: Iterable[str], words: dict[str, int]) -> sparse.csr_array:
        """Texts by words, with a one where a text has a word. New words are added to `words`."""
        columns, bounds = [], [0]
        for text in texts:
            columns += [words.setdefault(word, len(words)) for word in content_words(text)]
            bounds.append(len(columns))
        indices = np.array(columns, np.int32), np.array(bounds, np.int32)
        return sparse.csr_array((np.ones(len(columns), np.float32), *indices), (len(bounds) - 1, len(words)))

    @cached_property
    def answer_bags(self) -> sparse.csr_array:
        """Answers by the words of their names in the vocabulary."""
        listed = (self.votes == 0).astype(np.float32)
        return sparse.csr_array(sparse.csr_array((listed, (self.owners, np.arange(len(listed))))) @ self.bags > 0)

    def of(self, answer: int) -> Ints:
        return np.arange(self.bounds[answer], self.bounds[answer + 1])

    def exact_match(self, mention: str) -> tuple[int, dict[int, tuple[float, int]]]:
        """The first level that has the mention, and its majority answers, each with its share and its name."""
        for level, rows in self.exact.matches(mention):
            rows = rows[self.in_subset[rows] == (level.dictionary == "train")]
            if len(rows):
                votes: Counter[int] = Counter()
                for answer, count in zip(self.owners[rows].tolist(), self.votes[rows].tolist(), strict=True):
                    votes[answer] += count
                most, total = max(votes.values()), votes.total()
                name_of = {int(self.owners[row]): int(row) for row in rows[::-1]}
                share = most / total if total else 1 / len(votes)
                return level.number, {answer: (share, name_of[answer]) for answer in votes if votes[answer] == most}
        return 0, {}
