"""Finds short fixed phrases, such as headings and negation cues, among pieces."""

import re
from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from caue_ehr.text.pieces import Flags, Ints, KeyIndex, Pieces

_ALTERNATIVE = re.compile(r"(?:\{[^{}]*\}|[^|{}])+")
_CHOICE = re.compile(r"\{([^{}]*)\}")


def spelled_out(pattern: str) -> list[str]:
    """The phrases of a pattern. "|" parts them, and braces hold choices: "no {sign|signs} of|denies {any|}"."""
    return [
        " ".join("".join(chosen).split())
        for alternative in _ALTERNATIVE.findall(pattern)
        for chosen in product(*(part.split("|") for part in _CHOICE.split(alternative)))
        if "".join(chosen).strip()
    ]


class Found(NamedTuple):
    firsts: Ints
    stops: Ints
    phrases: Ints

    def take(self, rows: Ints | Flags) -> "Found":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Found(*(column.take(rows) for column in self))

    def outermost(self) -> "Found":
        """Without those that lie inside another."""
        return self.take(np.diff(np.maximum.accumulate(self.stops), prepend=0) > 0)


class Phrases:
    """A trie over words, walked for all positions at once. Case, spacing and the kind of apostrophe do not matter."""

    def __init__(self, phrases: Sequence[str]) -> None:
        pieces = Pieces([phrase.lower().replace("’", "'") for phrase in phrases])
        self._words = pieces.forms
        self._width = len(self._words) + 1
        edges: dict[int, int] = {}
        ends = []
        words, bounds = pieces.form_ids.tolist(), pieces.first_pieces.tolist()
        for first, stop in pairwise(bounds):
            state = 0
            for word in words[first:stop]:
                state = edges.setdefault(state * self._width + word, len(edges) + 1)
            ends.append(state)
        self._edges = KeyIndex(np.array(sorted(edges), np.int64))
        self._targets = np.array([*(edges[edge] for edge in sorted(edges)), 0])
        self._openers = self._step(np.arange(self._width))
        self._phrase = np.full(len(edges) + 1, -1)
        self._phrase[ends[::-1]] = np.arange(len(ends))[::-1]
        self.numbers: Ints = self._phrase[ends]
        """For each phrase, the number under which it is found: that of the first with the same words."""

    def find(self, pieces: Pieces, sentences: Ints, within: Flags | None = None) -> Found:
        """Every occurrence that starts at a piece `within` and stays in its sentence, by start and longest first."""
        words = pieces.numbered(self._words)
        openers = self._openers.take(words)
        opens = (openers > 0).take(pieces.form_ids)
        firsts = np.flatnonzero(opens if within is None else opens & within)
        opens_sentence = np.zeros(len(pieces) + 1, bool)
        opens_sentence[sentences] = opens_sentence[-1] = True
        states, length = openers.take(pieces.form_ids.take(firsts)), 1
        found = [np.zeros((3, 0), np.int64)]
        while len(firsts):
            ended = np.flatnonzero((phrases := self._phrase.take(states)) >= 0)
            found.append(np.stack([firsts.take(ended), firsts.take(ended) + length, phrases.take(ended)]))
            word = words.take(pieces.form_ids.take(firsts + length, mode="clip"))
            alive = np.flatnonzero(~opens_sentence.take(firsts + length) & (word < len(self._words)))
            states = self._step(states.take(alive) * self._width + word.take(alive))
            firsts, states, length = firsts.take(alive.compress(states > 0)), states.compress(states > 0), length + 1
        columns = np.concatenate(found[::-1], axis=1)
        return Found(*columns.take(np.argsort(columns[0], kind="stable"), axis=1))

    def _step(self, edges: Ints) -> Ints:
        return self._targets.take(self._edges.rows(edges))
