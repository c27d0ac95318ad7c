"""Vectors from the default recipe: one sparse product, without torch."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from caue_ehr.features.content import Content
from caue_ehr.features.lexicon import LEXICON, Lexicon
from caue_ehr.features.ragged import Arrays, Floats, Ints
from caue_ehr.recipes.pooled.feature_counts import Features, Hierarchy
from caue_ehr.recipes.pooled.weighting import saturate


class Pooling:
    def __init__(self, lexicon: Lexicon, hierarchy: Hierarchy, arrays: Arrays) -> None:
        self.features = Features(lexicon.words, lexicon.concepts, hierarchy)
        self.table: Floats = arrays["features"] * arrays["feature_weights"][:, None]
        """What one occurrence of each feature adds to a patient's vector."""
        if len(self.table) != self.features.size:
            raise ValueError(f"{LEXICON} lists {self.features.size:,} features, and the weights {len(self.table):,}")

    def pool(self, counts: sparse.csr_array) -> Floats:
        """A vector of length 1 for each row of feature counts, or of NaN where nothing is known."""
        vectors = sparse.csr_array((saturate(counts.data), counts.indices, counts.indptr), counts.shape) @ self.table
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.where(lengths > 0, lengths, np.nan), np.float32)

    def shares(self, content: Content, part_of_sentence: Ints, parts: int) -> Floats:
        counts = self.features.counts(content, part_of_sentence, parts)
        totals = counts.sum(axis=0)[counts.indices]
        shares = sparse.csr_array(
            (saturate(totals) * counts.data / totals, counts.indices, counts.indptr), counts.shape
        )
        vectors = shares @ self.table
        return np.asarray(vectors / (np.linalg.norm(vectors.sum(axis=0)) or 1), np.float32)

    def read_ahead(self, concept_ids: Sequence[str]) -> None:
        self.features.hierarchy.lineages(concept_ids)

    def vectors(self, content: Content) -> Floats:
        return self.pool(self.features.patient_counts(content))
