"""Cosines between a few mentions and every name, without a stored vector for each name."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.concepts.normalizer.names import Names

Floats = NDArray[np.float32]
Matrix: TypeAlias = Floats | sparse.csr_array

CHUNK = 20_000


def grams(word: str) -> list[str]:
    """The word's character trigrams, and the whole word."""
    padded = f" {word} "
    return list(dict.fromkeys([*(padded[at : at + 3] for at in range(len(word))), padded]))


def known_grams(words: Sequence[str], limit: int | None = None) -> dict[str, int]:
    counts = Counter(gram for word in words for gram in grams(word))
    return {gram: column for column, (gram, _) in enumerate(counts.most_common(limit))}


def gram_matrix(words: Sequence[str], known: Mapping[str, int]) -> sparse.csr_array:
    rows = [[known[gram] for gram in grams(word) if gram in known] for word in words]
    columns = np.array([column for row in rows for column in row], np.int32)
    bounds = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, bounds), (len(words), len(known)))


def lengths(vectors: Matrix) -> Floats:
    return np.asarray(np.sqrt((vectors * vectors).sum(axis=1)).clip(1e-6), np.float32)


def dense(matrix: Matrix) -> Floats:
    return np.asarray(matrix.toarray() if isinstance(matrix, sparse.sparray) else matrix, np.float32)


class Space:
    """Cosines between a mention and all names.

    A phrase is the sum of its words' vectors, so a name's product with a mention is the sum of its words'.
    """

    def __init__(self, names: Names, word_vectors: Matrix) -> None:
        self._bags, self._vectors = names.bags, word_vectors
        self._word_lengths = lengths(word_vectors)
        chunks = range(0, len(names.texts), CHUNK)
        self._lengths = np.concatenate([lengths(self._bags[start : start + CHUNK] @ word_vectors) for start in chunks])

    def compare(self, vectors: Matrix, extra: float = 0) -> tuple[Floats, Floats]:
        """For one mention's word vectors: each name's cosine with it, and the cosines of all words with its words.

        `extra` is the squared length of what the mention has outside this space.
        """
        own = dense(vectors)
        products = np.asarray(self._vectors @ own.T)
        length = max(float(np.sqrt(np.square(own.sum(axis=0)).sum() + extra)), 1e-6)
        cosines = self._bags @ products.sum(axis=1) / (self._lengths * length)
        return cosines, np.asarray(products / np.outer(self._word_lengths, lengths(own)), np.float32)


class Spelling:
    """TF-IDF of character trigrams. It reaches a name that shares no whole word with the mention."""

    def __init__(self, names: Names) -> None:
        words = list(names.words)
        self._known = known_grams(words)
        counts = gram_matrix(words, self._known)
        uses = np.asarray(names.answer_bags.sum(axis=0), np.float32).clip(1)
        self._rarest = float(np.log(1 + len(names.answers)))
        self.rarity: Floats = np.log(1 + len(names.answers) / uses).astype(np.float32)
        self._weights = np.log(1 + len(names.answers) / (counts.T @ uses)).astype(np.float32)
        self._space = Space(names, sparse.csr_array(counts * self._weights))

    def compare(self, words: Sequence[str]) -> tuple[Floats, Floats]:
        unknown = sum(gram not in self._known for word in words for gram in grams(word))
        vectors = dense(gram_matrix(words, self._known)) * self._weights
        return self._space.compare(vectors, unknown * self._rarest**2 / 2)
