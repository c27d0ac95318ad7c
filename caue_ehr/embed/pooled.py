"""Vectors from the default recipe: one sparse product, without torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.train.content import Content
from caue_ehr.train.lexicon import Lexicon
from caue_ehr.train.pooled.features import Features, Hierarchy
from caue_ehr.train.pooled.weighting import saturate
from caue_ehr.train.ragged import Floats


class Pooling:
    def __init__(self, lexicon: Lexicon, hierarchy: Hierarchy, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.features = Features(lexicon.words, lexicon.concepts, hierarchy)
        self.table: Floats = arrays["features"] * arrays["feature_weights"][:, None]
        """What one occurrence of each feature adds to a patient's vector."""

    def pool(self, counts: sparse.csr_array) -> Floats:
        """A vector of length 1 for each row of feature counts, or of NaN where nothing is known."""
        vectors = sparse.csr_array((saturate(counts.data), counts.indices, counts.indptr), counts.shape) @ self.table
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.where(lengths > 0, lengths, np.nan), np.float32)

    def split(self, parts: sparse.csr_array) -> Floats:
        """For rows that add up to one patient's counts, vectors that add up to that patient's vector."""
        totals = parts.sum(axis=0)[parts.indices]
        shares = sparse.csr_array((saturate(totals) * parts.data / totals, parts.indices, parts.indptr), parts.shape)
        vectors = shares @ self.table
        return np.asarray(vectors / (np.linalg.norm(vectors.sum(axis=0)) or 1), np.float32)

    def vectors(self, content: Content) -> Floats:
        return self.pool(self.features.patient_counts(content))
