"""Rows of unequal length, as one flat array. On disk they are memory-mapped, so a worker reads only what it uses."""

import os
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float32]
Arrays = dict[str, NDArray[Any]]


def offsets_of(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The indices start, start + 1, ... of every span, one span after another."""
    offsets = offsets_of(lengths)
    indices = np.arange(offsets[-1])
    indices += np.repeat(starts - offsets[:-1], lengths)
    return indices


def owners(lengths: Ints, dtype: DTypeLike = np.int64) -> Ints:
    """The row of each value."""
    return np.repeat(np.arange(len(lengths), dtype=dtype), lengths)


@dataclass(frozen=True)
class Ragged:
    values: NDArray[Any]
    offsets: Ints

    @classmethod
    def of(cls, rows: list[list[int]]) -> "Ragged":
        values = np.fromiter(chain.from_iterable(rows), np.int32)
        return cls(values, offsets_of(np.array([len(row) for row in rows], np.int64)))

    @classmethod
    def open(cls, path: Path, dtype: DTypeLike = np.int32) -> "Ragged":
        values = np.memmap(path, dtype, "r").view(np.ndarray) if path.stat().st_size else np.empty(0, dtype)
        return cls(values, offsets_of(np.fromfile(path.with_suffix(".lengths"), np.int32)))

    def append_to(self, path: Path, dtype: DTypeLike = np.int32) -> None:
        with path.open("ab") as values, path.with_suffix(".lengths").open("ab") as lengths:
            values.write(self.values.astype(dtype, copy=False).tobytes())
            lengths.write(self.lengths.astype(np.int32).tobytes())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> NDArray[Any]:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def read(self, path: Path, rows: Ints) -> "Ragged":
        """As `take`, from the file that this was opened from, without mapping the pages around those rows."""
        size, lengths = self.values.itemsize, self.offsets[rows + 1] - self.offsets[rows]
        with path.open("rb") as file:
            parts = [
                os.pread(file.fileno(), length * size, start * size)
                for start, length in zip(self.offsets[rows], lengths, strict=True)
            ]
        return Ragged(np.frombuffer(b"".join(parts), self.values.dtype), offsets_of(lengths))

    def take(self, rows: Ints) -> "Ragged":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return Ragged(self.values.take(spans(self.offsets[rows], lengths)), offsets_of(lengths))
