"""Text that knows where each of its characters stood in the note as given."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Run = tuple[str, int]
"""Some text, and the place in the source at which it starts."""
Edit = tuple[int, int, str]
"""A start, an end, and what takes the place of the text between them."""


@dataclass(frozen=True)
class Traced:
    text: str
    places: NDArray[np.int64]
    """One for each character. What was put in, such as a bar between cells, has the place of a neighbour."""

    @classmethod
    def given(cls, text: str) -> "Traced":
        return cls(text, np.arange(len(text)))

    def rewritten(self, runs: Sequence[Run]) -> "Traced":
        """The text of these runs, whose places count into this one."""
        lengths = np.array([len(text) for text, _ in runs], np.int64)
        shifts = np.array([place for _, place in runs], np.int64) - (lengths.cumsum() - lengths)
        places = np.arange(lengths.sum()) + np.repeat(shifts, lengths)
        return Traced("".join(text for text, _ in runs), self.places.take(places, mode="clip"))

    def edited(self, edits: Iterable[Edit]) -> "Traced":
        """The edits are in order, and do not overlap."""
        runs, done = [], 0
        for start, end, text in edits:
            runs += [(self.text[done:start], done), (text, start)]
            done = end
        return self.rewritten([*runs, (self.text[done:], done)]) if runs else self

    def substituted(self, pattern: re.Pattern[str], new: Callable[[re.Match[str]], str]) -> "Traced":
        return self.edited((*found.span(), new(found)) for found in pattern.finditer(self.text))

    def origins(self) -> list[int]:
        """As `schema.RAW_NOTES` stores them."""
        shifts = self.places - np.arange(len(self.text))
        starts = np.flatnonzero(np.diff(shifts, prepend=0))
        origins: list[int] = np.column_stack([starts, self.places[starts]]).ravel().tolist()
        return origins


def places_as_given(origins: Sequence[int], places: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where these characters of a note's text stood, by its `origins`."""
    starts, given = np.array([0, 0, *origins], np.int64).reshape(-1, 2).T
    return np.asarray(places + (given - starts)[np.searchsorted(starts, places, "right") - 1])
