"""How much an occurrence and a feature count."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from caue_ehr.features.ragged import Floats
from caue_ehr.features.rules import RULES

if TYPE_CHECKING:  # The batches import this file, and need only numpy and torch.
    from caue_ehr.features.content import Content

RARE_PATIENTS = 3
OPENING_TOKENS = 120
FIRST_SENTENCE_BONUS = 0.75


@dataclass(frozen=True)
class Counting:
    repeat_gain: float
    opening_bonus: float
    counts_stop_words: bool
    opening_snippets: float
    """The share of training's snippets that are the opening of the notes."""

    def saturate(self, counts: NDArray[Any]) -> Floats:
        """Counts on a logarithmic scale.

        Each repeat adds less. Counts below 1, which come from boilerplate, stay as they are.
        """
        counts = counts.astype(np.float32)
        return np.asarray(np.minimum(counts, 1) + np.float32(self.repeat_gain) * np.log(np.maximum(counts, 1)))

    def sentence_weights(self, content: "Content") -> Floats:
        """A note opens with what it is about, so its first sentences count more. Templates are passed over."""
        own = content.weight == 1
        lengths = content.sentences.lengths * own
        before = np.cumsum(lengths) - lengths
        before -= before[np.searchsorted(content.note, content.note)]
        opening = np.exp(-before / OPENING_TOKENS) + FIRST_SENTENCE_BONUS * (before == 0)
        return np.asarray(content.weight + own * self.opening_bonus * opening, np.float32)


COUNTINGS = {1: Counting(0.7, 0, True, 0), **dict.fromkeys([2, 3], Counting(0.55, 2.0, False, 0.25))}
"""By the rules that a model was made with."""
COUNTING = COUNTINGS[RULES]


def rarity(patients_with: NDArray[Any], patients: int, power: float = 1.0, few: int = RARE_PATIENTS) -> Floats:
    """Inverse document frequency, damped for features too rare to say which patients are alike."""
    inverse_frequency = np.log((patients + 1) / (patients_with + 1)) + 1
    return np.asarray(inverse_frequency**power * patients_with / (patients_with + few), np.float32)
