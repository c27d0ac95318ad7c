"""Vectors from the default recipe: sparse products, without torch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from caue_ehr.features.content import Content
from caue_ehr.features.lexicon import LEXICON, Lexicon
from caue_ehr.features.ragged import Arrays, Floats, Ints, owners
from caue_ehr.features.rules import rules_of
from caue_ehr.features.statuses import Status
from caue_ehr.recipes.pooled.feature_counts import Features, Hierarchy
from caue_ehr.recipes.pooled.turning import turn
from caue_ehr.recipes.pooled.weighting import COUNTINGS


class Pooling:
    def __init__(self, lexicon: Lexicon, hierarchy: Hierarchy, arrays: Arrays) -> None:
        self.features = Features(lexicon.words, lexicon.concepts, hierarchy, COUNTINGS[rules_of(arrays)])
        self.table: Floats = arrays["features"] * arrays["feature_weights"][:, None]
        """What one occurrence of each feature adds to a patient's vector."""
        self.table *= arrays.get("paces", 1)
        self._arrays, self._saturate = arrays, self.features.counting.saturate
        if len(self.table) != self.features.size:
            raise ValueError(f"{LEXICON} lists {self.features.size:,} features, and the weights {len(self.table):,}")

    def vectors(self, content: Content) -> Floats:
        """Of length 1, or of NaN where nothing is known."""
        counts = self._by_status(content, *content.spread(content.patient), len(content.patient_ids))
        vectors = self.summed(_with_values(own, self._saturate(own.data)) for own in counts)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.where(lengths > 0, lengths, np.nan), np.float32)

    def shares(self, content: Content, token_part: Ints, mention_part: Ints, part_patient: Ints) -> "PooledShares":
        shared_out, sums = [], []
        for counts in (own.tocsc() for own in self._by_status(content, token_part, mention_part, len(part_patient))):
            # Within a column, a patient's parts follow each other. They share the feature's saturated count.
            patient, feature = part_patient[counts.indices], owners(np.diff(counts.indptr))
            opens = np.flatnonzero(np.diff(patient, prepend=-1) | np.diff(feature, prepend=-1))
            totals = np.add.reduceat(counts.data, opens)
            values = self._saturate(totals)
            counts.data *= np.repeat(values / totals, np.diff(opens, append=counts.nnz))
            shared_out.append(counts)
            shape = len(content.patient_ids), self.features.size
            sums.append(sparse.csr_array((values, (patient[opens], feature[opens])), shape))
        lengths = np.linalg.norm(self.summed(sums), axis=1)
        return PooledShares(self, shared_out, (1 / np.where(lengths > 0, lengths, 1)).astype(np.float32)[part_patient])

    def products(self, by_status: Sequence[sparse.csc_array], direction_D: Floats) -> Floats:
        """As `summed(by_status) @ direction_D`."""
        every_DD = np.eye(len(direction_D), dtype=np.float32)
        products = np.zeros(by_status[0].shape[0], np.float32)
        for status, values in zip(Status, by_status, strict=True):
            turned_D = (
                turn(every_DD, status, self._arrays["turns"]) @ direction_D if status and values.nnz else direction_D
            )
            used, of_features = np.flatnonzero(np.diff(values.indptr)), np.zeros(len(self.table), np.float32)
            of_features[used] = self.table[used] @ turned_D
            products += values @ of_features
        return products

    def _by_status(self, content: Content, token_row: Ints, mention_row: Ints, rows: int) -> Iterator[sparse.csr_array]:
        firsts = (rows * np.arange(len(Status))).astype(np.int32)
        stacked = (firsts[content.token_status] + token_row, firsts[content.mention_status] + mention_row)
        counts = self.features.counts(content, *stacked, len(Status) * rows)
        return (counts[first : first + rows] for first in firsts)

    def summed(self, by_status: Iterable[sparse.csr_array]) -> Floats:
        had, *others = by_status
        vectors: Floats = had @ self.table
        for status, values in enumerate(others, 1):
            if len(rows := np.flatnonzero(np.diff(values.indptr))):
                vectors[rows] += turn(values[rows] @ self.table, Status(status), self._arrays["turns"])
        return vectors


@dataclass(frozen=True)
class PooledShares:
    pooling: Pooling
    by_status: list[sparse.csc_array]
    """What each part has of each feature."""
    scale: Floats
    """For each part, what brings its patient's vector to its length."""
    pad: int = 0

    def of(self, parts: Ints) -> Floats:
        vectors = self.pooling.summed(own[parts].tocsr() for own in self.by_status) * self.scale[parts, None]
        return np.pad(vectors, ((0, 0), (0, self.pad))).astype(np.float32)

    def along(self, direction_D: Floats) -> Floats:
        own_D = direction_D[: len(direction_D) - self.pad]
        return np.asarray(self.pooling.products(self.by_status, own_D) * self.scale, np.float32)


def _with_values(counts: sparse.csr_array, values: Floats) -> sparse.csr_array:
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)
