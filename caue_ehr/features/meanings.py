"""What words mean, as far as that is known before any note is read: a short vector for each of many stems."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.features.content import look_up
from caue_ehr.features.ragged import Arrays, Floats, Ragged
from caue_ehr.features.word_stems import content_stems

MEANINGS_FILE = Path(__file__).with_name("meanings.npz")
LETTERS = re.compile("[a-z]{2,}")
LENGTH = 127
"""Of each stored vector, so that its numbers fit a byte."""


@dataclass(frozen=True)
class Meanings:
    stems: list[str]
    steps_SK: NDArray[np.int8]
    """The dimensions run from the broadest distinction to the finest."""

    @classmethod
    def of(cls, stems: list[str], vectors_SK: Floats) -> "Meanings":
        return cls(stems, np.rint(LENGTH * _of_length_1(vectors_SK)).astype(np.int8))

    @classmethod
    def stored_in(cls, arrays: Arrays) -> "Meanings":
        return cls(bytes(arrays["meant_stems"]).decode().split(), arrays["meanings"])

    def arrays(self) -> Arrays:
        return {"meant_stems": np.frombuffer(" ".join(self.stems).encode(), np.uint8), "meanings": self.steps_SK}

    @property
    def vectors_SK(self) -> Floats:
        return np.divide(self.steps_SK, LENGTH, dtype=np.float32)

    def vectors_of(self, stems: Sequence[str]) -> Floats:
        """Of length 1, or 0 for an unknown stem. One such as "left-sid" means what its parts do."""
        rows = {stem: row for row, stem in enumerate(self.stems)}
        parts = (look_up([own] if own.isalpha() else content_stems(LETTERS.findall(own)), rows) for own in stems)
        known = Ragged.of([own[own >= 0].tolist() for own in parts])
        cells = np.ones(len(known.values), np.float32), known.values, known.offsets
        return _of_length_1(sparse.csr_array(cells, (len(stems), len(rows))) @ self.vectors_SK)

    def without(self, stems: Sequence[str]) -> "Meanings":
        left_out = set(stems)
        rows = [row for row, stem in enumerate(self.stems) if stem not in left_out]
        return Meanings([self.stems[row] for row in rows], self.steps_SK[rows])


@cache
def builtin_meanings() -> Meanings:
    with np.load(MEANINGS_FILE, allow_pickle=False) as stored:
        return Meanings.stored_in(dict(stored))


def _of_length_1(vectors_SK: Floats) -> Floats:
    return np.asarray(vectors_SK / np.maximum(np.linalg.norm(vectors_SK, axis=1, keepdims=True), 1e-12), np.float32)
