"""Finds the words of a list that are one slip of the pen away: a letter more, less, changed, or two exchanged."""

from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

Halves = dict[str, list[str]]


class Slips:
    def __init__(self, words: Iterable[str]) -> None:
        self._by_length: dict[int, list[str]] = defaultdict(list)
        for word in words:
            self._by_length[len(word)].append(word)
        self._halves: dict[int, tuple[int, Halves, Halves]] = {}

    def near(self, word: str) -> set[str]:
        """The word itself is among them if it is listed."""
        if len(word) not in self._halves:
            self._halves[len(word)] = self._by_halves(len(word))
        size, starts, ends = self._halves[len(word)]
        if not (alike := starts.get(word[:size], []) + ends.get(word[len(word) - size :], [])):
            return set()
        return {own for own, _, _ in process.extract(word, alike, scorer=OSA.distance, score_cutoff=1, limit=None)}

    def _by_halves(self, length: int) -> tuple[int, Halves, Halves]:
        """One slip cannot touch both the start and the end of a word, if a letter stands between them."""
        size, starts, ends = (length - 1) // 2, Halves(), Halves()
        for word in (own for near in (length - 1, length, length + 1) for own in self._by_length.get(near, ())):
            starts.setdefault(word[:size], []).append(word)
            ends.setdefault(word[len(word) - size :], []).append(word)
        return size, starts, ends
