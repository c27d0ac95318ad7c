"""The trained reader's network in NumPy: an LSTM each way over a sentence, and one hidden layer for each mention."""

from functools import cache
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

from caue_ehr.concepts.status.network_inputs import TAG_PARTS, TRAIT_PARTS, Inputs
from caue_ehr.concepts.status.weights import STEPS, Floats, Weights
from caue_ehr.text.pieces import Ints, expand

BLOCK = 384
"""So many windows are read at once, which keeps their states in the processor's cache."""
CUE_DISTANCE = 0.15
"""What a word's score as a cue loses with each piece between it and the mention."""
_ROUNDER = np.float32(1.5 * 2**23 / STEPS)
_SETTING_THREADS = Lock()


class Network:
    def __init__(self, weights: Weights) -> None:
        self._arrays = arrays = weights.arrays
        parts = np.indices(TAG_PARTS).reshape(len(TAG_PARTS), -1).T + offsets(TAG_PARTS)
        tags = arrays["tags"][parts].sum(axis=1)
        self._forward, self._backward = (_Lstm(arrays, name, tags) for name in ("forward", "backward"))

    def logits(self, inputs: Inputs) -> Floats:
        """For each mention and label. The products are so small that threads would mostly wait for each other."""
        with _SETTING_THREADS, _thread_pools().limit(limits=1, user_api="blas"):
            return self._logits(inputs)

    def _logits(self, inputs: Inputs) -> Floats:
        arrays, windows = self._arrays, inputs.windows
        before = self._forward.states(inputs, inputs.starts, 1, inputs.lasts - inputs.starts[windows])
        after = self._backward.states(inputs, inputs.stops - 1, -1, inputs.stops[windows] - 1 - inputs.firsts)
        hidden = np.concatenate([before, after], axis=1) @ arrays["hidden"]
        for traits in (inputs.traits + offsets(TRAIT_PARTS)).T:
            hidden += arrays["traits"][traits]
        logits = _rounded(np.tanh(hidden, out=hidden)) @ arrays["output"] + arrays["trust"][inputs.traits[:, -1]]
        return np.asarray(logits * arrays["sharpness"])

    def cues(self, inputs: Inputs, rows: Ints, labels: Ints) -> Ints:
        """For these mentions, the piece of the window that speaks most for the label."""
        windows = inputs.windows[rows]
        owners, at = expand(inputs.starts[windows], inputs.stops[windows])
        gaps = np.maximum(inputs.firsts[rows][owners] - at, at - inputs.lasts[rows][owners])
        scores = (self._arrays["vectors"][inputs.words[at]] * self._arrays["cues"].T[labels[owners]]).sum(axis=1)
        order = np.lexsort((CUE_DISTANCE * gaps - scores, gaps <= 0, owners))
        return np.asarray(at[order[np.searchsorted(owners, np.arange(len(rows)))]])


class _Lstm:
    def __init__(self, arrays: dict[str, Floats], name: str, tags: Floats) -> None:
        """Gates come first in each array, as input, forget, output and candidate. A sigmoid is a scaled tanh."""
        self._size = len(arrays[f"{name}.state"])
        halves = np.array([0.5, 0.5, 0.5, 1], np.float32)[:, None, None]

        def by_gate(matrix: Floats) -> Floats:
            return np.ascontiguousarray(matrix.reshape(-1, 4, self._size).transpose(1, 0, 2)[[0, 1, 3, 2]] * halves)

        self._words = by_gate(arrays["vectors"] @ arrays[f"{name}.input"])
        self._tags = by_gate(tags @ arrays[f"{name}.input"] + arrays[f"{name}.bias"])
        self._state = by_gate(arrays[f"{name}.state"])

    def states(self, inputs: Inputs, origins: Ints, direction: int, steps: Ints) -> Floats:
        """For each mention, the state so many steps from its window's origin. No window is read further."""
        lengths = np.zeros(len(origins), np.int64)
        np.maximum.at(lengths, inputs.windows, steps + 1)
        order = np.argsort(-lengths, kind="stable")
        blocks, places = np.divmod(np.argsort(order)[inputs.windows], BLOCK)
        states = np.empty((len(steps), self._size), np.float32)
        by_block = np.argsort(blocks, kind="stable")
        for block, own in enumerate(np.split(by_block, np.flatnonzero(np.diff(blocks[by_block])) + 1)):
            if len(own):
                windows = order[block * BLOCK : (block + 1) * BLOCK]
                states[own] = self._run(inputs, origins[windows], direction, lengths[windows])[steps[own], places[own]]
        return states

    def _run(self, inputs: Inputs, origins: Ints, direction: int, lengths: Ints) -> Floats:
        """For each step and window, the state. The longest window comes first."""
        states = np.empty((lengths[0], len(lengths), self._size), np.float32)
        cells = np.zeros_like(states[0])
        for step, count in enumerate(np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()):
            at = origins[:count] + direction * step
            gates = self._words.take(inputs.words[at], axis=1)
            gates += self._tags.take(inputs.tags[at], axis=1)
            if step:
                gates += states[step - 1, :count] @ self._state
            np.tanh(gates, out=gates)
            gates[:3] *= 0.5
            gates[:3] += 0.5
            cell, state = cells[:count], states[step, :count]
            cell *= gates[1]
            cell += np.multiply(gates[0], gates[3], out=gates[0])
            _rounded(np.multiply(np.tanh(cell, out=state), gates[2], out=state))
        return states


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def offsets(sizes: tuple[int, ...]) -> Ints:
    """Where each part starts in a table that holds all of them."""
    return np.cumsum([0, *sizes[:-1]])


def _rounded(values: Floats) -> Floats:
    """In place, to whole STEPS: float32 has no finer digits at the size of _ROUNDER."""
    values += _ROUNDER
    values -= _ROUNDER
    return values
