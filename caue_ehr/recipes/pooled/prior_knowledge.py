"""How much the built-in meanings count in one corpus.

Two short notes on one subject share few words, so meanings help most there. Long notes share enough, and meanings
then blur single conditions. docs/results.md has the figures.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from caue_ehr.features.meanings import builtin_meanings
from caue_ehr.features.ragged import Arrays, Floats

SHORT_STEMS, LONG_STEMS = 70, 110
"""Different stems of the median patient."""
SHORT_LENGTH, LONG_LENGTH = 0.55, 0.25
"""Of a typical patient's meanings, where its words have length 1."""
TOPIC_DIMENSIONS, TOPIC_PACE = 64, 3.0


@dataclass(frozen=True)
class PriorKnowledge:
    stems: list[str]
    words_WK: Floats
    """The meaning of each of the model's stems, less `usual_K`, times its weight."""
    usual_K: Floats
    rare_weight: float
    shortness: float

    @classmethod
    def of(
        cls, counts_NW: sparse.csr_array, stems: list[str], weights_W: Floats, rare_weight: float
    ) -> "PriorKnowledge":
        shortness = float(np.interp(np.median(np.diff(counts_NW.indptr)), [SHORT_STEMS, LONG_STEMS], [1, 0]))
        meant_WK = builtin_meanings().vectors_of(stems)
        known_W = weights_W * meant_WK.any(axis=1)
        uses_W = counts_NW.sum(axis=0) * known_W
        usual_K = uses_W @ meant_WK / (uses_W.sum() or 1)
        words_WK = (meant_WK - usual_K) * known_W[:, None]
        # Where few stems are known, or all patients have the same, what little is left must not be blown up.
        least = counts_NW.power(2).sum(axis=0) @ weights_W**2 / 2
        energy = max(np.square(counts_NW @ words_WK).sum(), least) / counts_NW.shape[0]
        scale = float((LONG_LENGTH + shortness * (SHORT_LENGTH - LONG_LENGTH)) / np.sqrt(energy)) if energy else 0.0
        return cls(stems, scale * words_WK, usual_K, scale * rare_weight, shortness)

    def arrays(self, directions_KD: Floats, weights_F: Floats, broad_paces_B: Floats) -> Arrays:
        """What `Pooling` needs for the stems that the model has no row for, and `PooledModel` to learn topics."""
        arrays = builtin_meanings().without(self.stems).arrays() | {
            "usual_meaning": self.usual_K,
            "meaning_directions": directions_KD,
            "rare_weight": np.array([self.rare_weight], np.float32),
        }
        if self.shortness:
            topics_FT = np.zeros((len(weights_F), TOPIC_DIMENSIONS), np.float32)
            topics_FT[: len(self.stems)] = self.words_WK[:, :TOPIC_DIMENSIONS] / weights_F[: len(self.stems), None]
            arrays["feature_topics"] = topics_FT
            arrays["topics"] = np.zeros((TOPIC_DIMENSIONS, len(broad_paces_B)), np.float32)
            arrays["topic_paces"] = TOPIC_PACE * self.shortness * broad_paces_B
        return arrays
