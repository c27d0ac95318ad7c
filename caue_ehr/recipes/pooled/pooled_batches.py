"""Batches for the default recipe. Each epoch draws a snippet of every patient: a random half, or the opening."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from caue_ehr.features.lexicon import Lexicon
from caue_ehr.features.ragged import Ints, Ragged
from caue_ehr.features.rules import rules_of
from caue_ehr.recipes.pooled.entries import ENTRY, PARTS
from caue_ehr.recipes.pooled.pooled_model import Bags
from caue_ehr.recipes.pooled.pooled_settings import PooledSettings
from caue_ehr.recipes.pooled.weighting import COUNTINGS
from caue_ehr.recipes.recipe import START
from caue_ehr.training.steps import Batch, Share, deal

OPENING_PARTS = 0b11
BATCHES_A_THREAD, MOST_BATCHES_AHEAD = 4, 32


class PooledBatches:
    def __init__(self, prepared: Path, config: PooledSettings, share: Share) -> None:
        self.config, self.share = config, share
        self.word_count = len(Lexicon.load(prepared / "model").words)
        self.entries = Ragged.open(prepared / "entries", ENTRY)
        with np.load(prepared / START) as start:
            self.counting = COUNTINGS[rules_of(start)]
        with np.load(prepared / "index.npz") as index:
            self.patient_rows, self.subjects, self.weights = index["patient_rows"], index["subjects"], index["weights"]

    def epoch(self, number: int) -> tuple[int, Iterator[Batch]]:
        rng = np.random.default_rng([self.config.seed, number])
        steps = deal(rng.permutation(len(self.subjects)), self.config.batch_size, self.share)
        return len(steps), self._batches(steps, [self._snippets(rng, len(patients)) for patients in steps])

    def _batches(self, steps: list[Ints], snippets: list[Ints]) -> Iterator[Batch]:
        """A few at a time on all of torch's cores. Made during a step, they would hold up its threads."""
        threads = torch.get_num_threads()
        ahead = min(BATCHES_A_THREAD * threads, MOST_BATCHES_AHEAD)
        with ThreadPoolExecutor(threads) as pool:
            for first in range(0, len(steps), ahead):
                yield from list(pool.map(self._batch, steps[first : first + ahead], snippets[first : first + ahead]))

    def _snippets(self, rng: np.random.Generator, count: int) -> Ints:
        """A bit for each part that a snippet takes."""
        parts = rng.integers(1 << PARTS, size=count)
        parts[: int(self.counting.opening_snippets * count)] = OPENING_PARTS
        return parts

    def _batch(self, patient_B: Ints, snippet_parts_B: Ints) -> Batch:
        own = self.entries.take(self.patient_rows[patient_B[self.share.rows]])
        feature, count, parts = (np.ascontiguousarray(own.values[name]) for name in ("feature", "count", "parts"))
        count, weight, saturate = count.astype(np.float32), self.weights.take(feature), self.counting.saturate
        taken = parts & np.repeat(snippet_parts_B[self.share.rows].astype(np.uint16), own.lengths)
        in_snippet, in_rest, is_word = taken != 0, taken != parts, feature < self.word_count
        in_both, whole = in_snippet & in_rest, saturate(count) * weight

        kinds = [side & kind for side in (~in_rest, ~in_snippet, in_both) for kind in (is_word, ~is_word)]
        held = [*map(np.flatnonzero, kinds), shared := np.flatnonzero(in_both), shared]
        weights = list(map(whole.take, held[:-2]))
        # A feature's count is taken as spread evenly over the parts that hold it.
        share = np.bitwise_count(taken.take(shared)).astype(np.float32) / np.bitwise_count(parts.take(shared))
        weights += [saturate(count.take(shared) * side) * weight.take(shared) for side in (share, 1 - share)]
        lengths = np.concatenate([np.diff(np.searchsorted(rows, own.offsets)) for rows in held])
        bags = Bags.of(feature.take(np.concatenate(held)), np.concatenate(weights), lengths, len(self.weights))
        return Batch(bags, len(patient_B), torch.from_numpy(self.subjects[patient_B]), snippets=len(patient_B))
