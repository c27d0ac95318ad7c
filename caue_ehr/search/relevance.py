"""What a reviewer's verdicts teach: a direction to rank by, and how precise the list has been."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.ingest.verdicts import NO, UNSURE, YES

BACKGROUND = 1_000
"""All patients together count as at most this many who are neither accepted nor rejected."""
RIDGE = 10.0
LEAST_SAMPLE = 10
"""The verdicts of yes or no on random patients that an estimate of precision needs."""


class Relevance:
    """Ridge regression on vectors of length 1, towards 1 for the accepted and 0, the average, for the rejected.

    The background makes a direction cheap if few patients vary along it, so three cases already point to what is
    particular to them.
    """

    def __init__(self, vectors_ND: Floats) -> None:
        self._vectors_ND, self._mean_D = vectors_ND, vectors_ND.mean(axis=0)
        spread_DD = vectors_ND.T @ vectors_ND / len(vectors_ND) - np.outer(self._mean_D, self._mean_D)
        background = min(BACKGROUND, len(vectors_ND))
        self._penalty_DD = background * spread_DD + RIDGE * np.eye(len(spread_DD), dtype=np.float32)

    def direction(self, accepted: Ints, rejected: Ints, listed_D: Floats | None = None) -> Floats:
        """Of length 1. `listed_D`, the mean of those who meet the criteria, counts as one accepted patient."""
        wanted_AD = np.vstack([self._vectors_ND[accepted], *([] if listed_D is None else [listed_D])]) - self._mean_D
        unwanted_RD = self._vectors_ND[rejected] - self._mean_D
        gram_DD = wanted_AD.T @ wanted_AD + unwanted_RD.T @ unwanted_RD + self._penalty_DD
        direction_D = np.linalg.solve(gram_DD, wanted_AD.sum(axis=0) if len(wanted_AD) else -unwanted_RD.sum(axis=0))
        return np.asarray(direction_D / (np.linalg.norm(direction_D) or 1), np.float32)


@dataclass(frozen=True)
class Precision:
    """Of the patients whom the criteria list.

    `value` is the share accepted in the random sample, or None while that is too small. `low` and `high` are the exact
    (Clopper-Pearson) 95% interval.
    """

    accepted: int
    rejected: int
    unsure: int
    value: float | None
    low: float
    high: float
    accepted_beyond: int
    """Accepted, though the criteria do not list them."""
    rejected_beyond: int
    sampled: int
    """The verdicts of yes or no in the random sample."""

    @classmethod
    def of(cls, listed: Sequence[str], beyond: Sequence[str], sample: Iterable[str], is_whole: bool) -> "Precision":
        """From the verdicts on listed patients, on others and on the sample. `is_whole` if that is the whole list."""
        decided = [verdict == YES for verdict in sample if verdict != UNSURE]
        yes, no = decided.count(True), decided.count(False)
        value, low, high = None, 0.0, 1.0
        if len(decided) >= (1 if is_whole else LEAST_SAMPLE):
            value = yes / len(decided)
            low = float(betaincinv(yes, no + 1, 0.025)) if yes else 0.0
            high = float(betaincinv(yes + 1, no, 0.975)) if no else 1.0
        accepted, rejected, unsure = map(listed.count, (YES, NO, UNSURE))
        return cls(accepted, rejected, unsure, value, low, high, beyond.count(YES), beyond.count(NO), len(decided))

    def __str__(self) -> str:
        parts = []
        if self.value is not None:
            parts.append(
                f"Precision: {self.value:.0%} (95% interval {self.low:.0%} to {self.high:.0%}), "
                f"from a random sample of {self.sampled:,}."
            )
        elif self.accepted + self.rejected:
            parts.append(
                f"No estimate of precision yet: its random sample has {self.sampled} of the {LEAST_SAMPLE} verdicts "
                "that it needs. Read the patients in the order given, and skip none."
            )
        if self.unsure:
            parts.append(f"Unsure, and not counted: {self.unsure:,}.")
        if beyond := self.accepted_beyond + self.rejected_beyond:
            parts.append(f"Of {beyond:,} whom no criteria list, {self.accepted_beyond:,} accepted.")
        return " ".join(parts)
