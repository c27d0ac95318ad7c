"""Finds short fixed phrases, such as headings and negation cues, among pieces."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from caue_ehr.text.pieces import Ints, Pieces


class Found(NamedTuple):
    firsts: Ints
    stops: Ints
    labels: Ints


class Phrases:
    """A trie over words, walked for all positions at once. Each label has phrases joined by "|"."""

    def __init__(self, phrases_by_label: Mapping[str, str]) -> None:
        self.labels: Sequence[str] = list(phrases_by_label)
        listed = [(label, text) for label, texts in enumerate(phrases_by_label.values()) for text in texts.split("|")]
        pieces = Pieces([text for _, text in listed])
        self._words = pieces.forms
        self._next = np.zeros((len(pieces) + 1, len(self._words) + 1), np.int16)
        self._label = np.full(len(pieces) + 1, -1)
        states = 0
        for (label, _), words in zip(listed, np.split(pieces.form_ids, pieces.first_pieces[1:-1]), strict=True):
            state = 0
            for word in words:
                if not self._next[state, word]:
                    states += 1
                    self._next[state, word] = states
                state = self._next[state, word]
            self._label[state] = label

    def find(self, pieces: Pieces) -> Found:
        """The longest phrase at each piece, unless it lies inside an earlier one. None crosses into the next text."""
        unknown = len(self._words)
        words = pc.index_in(pieces.lowered_forms, self._words).fill_null(unknown).to_numpy().take(pieces.form_ids)
        firsts = np.flatnonzero(self._next[0].take(words))
        limits = pieces.first_pieces[pieces.text_ids[firsts] + 1]
        stops, labels = firsts.copy(), np.full(len(firsts), -1)
        alive, states, length = np.arange(len(firsts)), self._next[0].take(words[firsts]), 1
        while len(alive):
            whole = self._label[states] >= 0
            stops[alive[whole]], labels[alive[whole]] = firsts[alive[whole]] + length, self._label[states[whole]]
            at = firsts[alive] + length
            states = self._next[states, np.where(at < limits[alive], words.take(at, mode="clip"), unknown)]
            alive, states, length = alive[states > 0], states[states > 0], length + 1
        kept = labels >= 0
        kept[1:] &= stops[1:] > np.maximum.accumulate(stops)[:-1]
        return Found(firsts[kept], stops[kept], labels[kept])
