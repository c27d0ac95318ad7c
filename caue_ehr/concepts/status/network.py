"""The trained reader's network in NumPy: a memory each way over a sentence, and one hidden layer for each mention."""

import math
from functools import cache
from threading import Lock
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from caue_ehr.concepts.status.network_inputs import TAG_PARTS, TRAIT_PARTS, Inputs
from caue_ehr.concepts.status.weights import STEPS, Floats, Weights
from caue_ehr.text.pieces import Ints, expand

BLOCK = 384
"""So many windows or mentions are read at once, which keeps their states in the processor's cache."""
CUE_DISTANCE = 0.15
"""What a word's score as a cue loses with each piece between it and the mention."""
FADING = 0.25
"""A factor on what each word takes away, so that weights of the usual size can keep a sign for a whole sentence."""
STRONGEST = 4
"""The limit of a cell and of a hidden unit."""
_COARSE_STEPS = 32
"""Cells and hidden units are whole 32nds. A sum of 128 of their products with weights is then exact in float32."""
_LARGEST_PART = 2**15 // 8 - 1
"""A fading of four parts is taken from a sign of four, in 16 bits."""
_TAGS = math.prod(TAG_PARTS)
_SETTING_THREADS = Lock()


class Network:
    def __init__(self, weights: Weights) -> None:
        self._arrays = arrays = weights.arrays
        tags, self._traits = _combined(arrays["tags"], TAG_PARTS), _combined(arrays["traits"], TRAIT_PARTS)
        self._forward, self._backward = (_Memory(arrays, name, tags) for name in ("forward", "backward"))

    def logits(self, inputs: Inputs) -> Floats:
        """For each mention and label. The products are so small that threads would mostly wait for each other."""
        with _SETTING_THREADS, _thread_pools().limit(limits=1, user_api="blas"):
            return self._logits(inputs)

    def _logits(self, inputs: Inputs) -> Floats:
        windows, pairs = inputs.windows, _Pairs.of(inputs)
        before = self._forward.states(pairs, windows, inputs.starts, 1, inputs.lasts - inputs.starts[windows])
        after = self._backward.states(pairs, windows, inputs.stops - 1, -1, inputs.stops[windows] - 1 - inputs.firsts)
        traits = np.ravel_multi_index(tuple(inputs.traits.T), TRAIT_PARTS)
        logits = self._arrays["trust"][inputs.traits[:, -1]]
        for rows in (slice(start, start + BLOCK) for start in range(0, len(windows), BLOCK)):
            cells = np.concatenate([before[rows], after[rows]], axis=1, dtype=np.float32)
            hidden = _coarse(cells, 1 / STEPS) @ self._arrays["hidden"]
            hidden += self._traits.take(traits[rows], axis=0)
            logits[rows] += _coarse(hidden, 1) @ self._arrays["output"]
        return np.asarray(logits * self._arrays["sharpness"])

    def cues(self, inputs: Inputs, rows: Ints, labels: Ints) -> Ints:
        """For these mentions, the piece of the window that speaks most for the label."""
        windows = inputs.windows[rows]
        owners, at = expand(inputs.starts[windows], inputs.stops[windows])
        gaps = np.maximum(inputs.firsts[rows][owners] - at, at - inputs.lasts[rows][owners])
        scores = (self._arrays["vectors"][inputs.words[at]] * self._arrays["cues"].T[labels[owners]]).sum(axis=1)
        order = np.lexsort((CUE_DISTANCE * gaps - scores, gaps <= 0, owners))
        return np.asarray(at[order[np.searchsorted(owners, np.arange(len(rows)))]])


class _Pairs(NamedTuple):
    """The distinct pairs of a word and a tag in a batch, and the number of each piece's pair."""

    words: Ints
    tags: Ints
    of_piece: Ints

    @classmethod
    def of(cls, inputs: Inputs) -> "_Pairs":
        encoded = pa.array(inputs.words * _TAGS + inputs.tags).dictionary_encode()
        words, tags = np.divmod(encoded.dictionary.to_numpy(), _TAGS)
        return cls(words, tags, encoded.indices.to_numpy())


class _Memory:
    """Each pair of neighbouring pieces gives each cell a sign, and a fading. A cell keeps the strongest faded sign.

    All that depends on a word is in a table, so a step only adds and compares small integers.
    """

    def __init__(self, arrays: dict[str, Floats], name: str, tags: Floats) -> None:
        """The four parts of a table: the sign and fading that a piece gives, and what it adds to those of the next."""
        self._size = len(arrays[f"{name}.bias"]) // 4
        factors = STEPS * np.array([1, FADING, 1, FADING], np.float32)[:, None]

        def in_parts(matrix: Floats) -> NDArray[np.int16]:
            parts = np.rint(matrix.reshape(-1, 4, self._size) * factors).clip(-_LARGEST_PART, _LARGEST_PART)
            return np.ascontiguousarray(parts.astype(np.int16).transpose(1, 0, 2))

        self._words = in_parts(arrays["vectors"] @ arrays[f"{name}.input"])
        self._tags = in_parts(tags @ arrays[f"{name}.input"] + arrays[f"{name}.bias"])

    def states(self, pairs: _Pairs, windows: Ints, origins: Ints, direction: int, steps: Ints) -> NDArray[np.int16]:
        """For each mention, the state so many steps from its window's origin. No window is read further."""
        table = self._words.take(pairs.words, axis=1)
        table += self._tags.take(pairs.tags, axis=1)
        lengths = np.zeros(len(origins), np.int64)
        np.maximum.at(lengths, windows, steps + 1)
        order = np.argsort(-lengths, kind="stable")
        blocks, places = np.divmod(np.argsort(order)[windows], BLOCK)
        states = np.empty((len(steps), self._size), np.int16)
        by_block = np.argsort(blocks, kind="stable")
        for block, own in enumerate(np.split(by_block, np.flatnonzero(np.diff(blocks[by_block])) + 1)):
            if len(own):
                read = order[block * BLOCK : (block + 1) * BLOCK]
                at = origins[read] + direction * np.arange(lengths[read[0]])[:, None]
                every = self._run(table, pairs.of_piece.take(at, mode="clip"), lengths[read]).reshape(-1, self._size)
                states[own] = every.take(steps[own] * len(read) + places[own], axis=0)
        return states

    def _run(self, table: NDArray[np.int16], rows: Ints, lengths: Ints) -> NDArray[np.int16]:
        """For each step and window, the cells, given its row of the table. The longest window comes first."""
        states = np.empty((*rows.shape, self._size), np.int16)
        state = nothing = np.zeros_like(states[0])
        carried = np.stack([nothing, nothing])
        for step, count in enumerate(np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()):
            parts = table.take(rows[step, :count], axis=1)
            parts[:2] += carried[:, :count]
            sign, fading, carried = parts[0], parts[1], parts[2:]
            np.subtract(state[:count], np.maximum(fading, nothing[:count], out=fading), out=fading)
            state = np.maximum(fading, sign, out=states[step, :count])
        return states


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def offsets(sizes: tuple[int, ...]) -> Ints:
    """Where each part starts in a table that holds all of them."""
    return np.cumsum([0, *sizes[:-1]])


def _combined(table: Floats, sizes: tuple[int, ...]) -> Floats:
    """For each combination of the parts, the sum of their rows."""
    return np.asarray(table[np.indices(sizes).reshape(len(sizes), -1).T + offsets(sizes)].sum(axis=1))


def _coarse(values: Floats, unit: float) -> Floats:
    """In place: from 0 to STRONGEST, in whole _COARSE_STEPS."""
    values *= unit * _COARSE_STEPS
    np.rint(values, out=values).clip(0, STRONGEST * _COARSE_STEPS, out=values)
    values /= _COARSE_STEPS
    return values
