"""What the trained reader has learned, as one file."""

import hashlib
import io
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WEIGHTS_FILE = "reader.npz"
STEPS, LIMIT = 256, 2
"""Weights are whole 256ths under 2 in size, and what they multiply is as coarse. So sums are exact in float32, in
whatever order a library adds them up. That is why a batch cannot change a mention's status."""

Floats = NDArray[np.float32]


@dataclass(frozen=True, repr=False)
class Weights:
    content: bytes

    @classmethod
    def of(cls, words: list[str], cue_words: int, arrays: dict[str, Floats]) -> "Weights":
        """The first `cue_words` words are those that a misspelt word may be taken for."""
        most = STEPS * LIMIT - 1
        stored = {name: np.rint(own * STEPS).clip(-most, most).astype(np.int16) for name, own in arrays.items()}
        listed = {"words": np.frombuffer("\n".join(words).encode(), np.uint8), "cue_words": np.array(cue_words)}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **stored, **listed)
        return cls(buffer.getvalue())

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def words(self) -> list[str]:
        return bytes(self._stored["words"]).decode().split("\n")

    @property
    def cue_words(self) -> int:
        return int(self._stored["cue_words"])

    @property
    def arrays(self) -> dict[str, Floats]:
        return {
            name: np.divide(own, STEPS, dtype=np.float32) for name, own in self._stored.items() if own.dtype == np.int16
        }

    @cached_property
    def _stored(self) -> dict[str, NDArray[np.integer]]:
        with np.load(io.BytesIO(self.content), allow_pickle=False) as stored:
            return dict(stored)


@cache
def builtin_weights() -> Weights:
    return Weights(Path(__file__).with_name(WEIGHTS_FILE).read_bytes())
