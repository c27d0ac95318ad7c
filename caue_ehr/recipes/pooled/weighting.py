"""How much a feature counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from caue_ehr.features.ragged import Floats

REPEAT_GAIN = 0.7
RARE_PATIENTS = 3


def saturate(counts: NDArray[Any]) -> Floats:
    """Counts on a logarithmic scale.

    Each repeat adds less. Counts below 1, which come from boilerplate, stay as they are.
    """
    counts = counts.astype(np.float32)
    return np.asarray(np.minimum(counts, 1) + np.float32(REPEAT_GAIN) * np.log(np.maximum(counts, 1)))


def rarity(patients_with: NDArray[Any], patients: int, power: float = 1.0) -> Floats:
    """Inverse document frequency, damped for features too rare to say which patients are alike."""
    inverse_frequency = np.log((patients + 1) / (patients_with + 1)) + 1
    return np.asarray(inverse_frequency**power * patients_with / (patients_with + RARE_PATIENTS), np.float32)
