"""Vectors from the default recipe: sparse products, without torch."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from caue_ehr.features.content import Content
from caue_ehr.features.lexicon import LEXICON, Lexicon
from caue_ehr.features.meanings import Meanings
from caue_ehr.features.ragged import Arrays, Floats, Ints
from caue_ehr.features.rules import rules_of
from caue_ehr.features.statuses import Status
from caue_ehr.recipes.pooled.feature_counts import Features, Hierarchy
from caue_ehr.recipes.pooled.turning import turn
from caue_ehr.recipes.pooled.weighting import COUNTINGS


class Pooling:
    def __init__(self, lexicon: Lexicon, hierarchy: Hierarchy, arrays: Arrays) -> None:
        if (listed := len(lexicon.words) + len(lexicon.concepts)) != len(arrays["features"]):
            raise ValueError(f"{LEXICON} lists {listed:,} features, and the weights {len(arrays['features']):,}")
        stems, self.table = _table(lexicon, arrays)
        """What one occurrence of each feature adds to a patient's vector."""
        self.features = Features(stems, lexicon.concepts, hierarchy, COUNTINGS[rules_of(arrays)])
        self._arrays, self._saturate = arrays, self.features.counting.saturate

    def vectors(self, content: Content) -> Floats:
        """Of length 1, or of NaN where nothing is known."""
        counts = self._by_status(content, *content.spread(content.patient), len(content.patient_ids))
        vectors = self._sum(_with_values(own, self._saturate(own.data)) for own in counts)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.where(lengths > 0, lengths, np.nan), np.float32)

    def shares(self, content: Content, token_part: Ints, mention_part: Ints, parts: int) -> Floats:
        def shared_out(counts: sparse.csr_array) -> sparse.csr_array:
            totals = counts.sum(axis=0)[counts.indices]
            return _with_values(counts, self._saturate(totals) * counts.data / totals)

        vectors = self._sum(map(shared_out, self._by_status(content, token_part, mention_part, parts)))
        return np.asarray(vectors / (np.linalg.norm(vectors.sum(axis=0)) or 1), np.float32)

    def read_ahead(self, concept_ids: Sequence[str]) -> None:
        self.features.hierarchy.lineages(concept_ids)

    def _by_status(self, content: Content, token_row: Ints, mention_row: Ints, rows: int) -> Iterator[sparse.csr_array]:
        firsts = (rows * np.arange(len(Status))).astype(np.int32)
        stacked = (firsts[content.token_status] + token_row, firsts[content.mention_status] + mention_row)
        counts = self.features.counts(content, *stacked, len(Status) * rows)
        return (counts[first : first + rows] for first in firsts)

    def _sum(self, by_status: Iterable[sparse.csr_array]) -> Floats:
        had, *others = by_status
        vectors: Floats = had @ self.table
        for status, values in enumerate(others, 1):
            if len(rows := np.flatnonzero(np.diff(values.indptr))):
                vectors[rows] += turn(values[rows] @ self.table, Status(status), self._arrays["turns"])
        return vectors


def _table(lexicon: Lexicon, arrays: Arrays) -> tuple[list[str], Floats]:
    """The stems, and a row for each and for each concept. Those that are known by their meaning alone come first."""
    learned_FD = arrays["features"] * arrays["feature_weights"][:, None]
    learned_FD *= arrays.get("paces", 1)
    if "meanings" not in arrays:  # Of an earlier release
        return lexicon.words, learned_FD
    rare, directions_KD = Meanings.stored_in(arrays), arrays["meaning_directions"].copy()
    if "topics" in arrays:
        topics_TB = arrays["topics"] * arrays["topic_paces"]
        topics, broad = topics_TB.shape
        directions_KD[:topics, :broad] += topics_TB
        learned_FD[:, :broad] += arrays["feature_topics"] @ topics_TB * arrays["feature_weights"][:, None]
    rare_SD = (rare.vectors_SK - arrays["usual_meaning"]) @ (arrays["rare_weight"] * directions_KD)
    return [*rare.stems, *lexicon.words], np.vstack([rare_SD, learned_FD])


def _with_values(counts: sparse.csr_array, values: Floats) -> sparse.csr_array:
    return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)
