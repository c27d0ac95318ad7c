"""What a reviewer's verdicts teach: a direction to rank by, and how precise the list has been."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.ingest.verdicts import NO, UNSURE, YES

BACKGROUND = 1_000
"""All patients together count as at most this many who are neither accepted nor rejected."""
RIDGE = 10.0
Z_95 = 1.959964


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
    """Of the patients whom the criteria list. `low` and `high` are Wilson's 95% interval."""

    accepted: int
    rejected: int
    unsure: int
    value: float | None
    low: float
    high: float
    accepted_beyond: int
    """Accepted, though the criteria do not list them."""
    rejected_beyond: int

    @classmethod
    def of(cls, verdicts: Iterable[str | None], meets: Iterable[bool]) -> "Precision":
        rows = list(zip(verdicts, meets, strict=True))
        yes, no, unsure = (rows.count((verdict, True)) for verdict in (YES, NO, UNSURE))
        total = yes + no + Z_95**2
        centre, reach = (yes + Z_95**2 / 2) / total, Z_95 * (yes * no / (yes + no or 1) + Z_95**2 / 4) ** 0.5 / total
        value = yes / (yes + no) if yes + no else None
        beyond = rows.count((YES, False)), rows.count((NO, False))
        return cls(yes, no, unsure, value, max(centre - reach, 0), min(centre + reach, 1), *beyond)

    def __str__(self) -> str:
        judged, beyond = self.accepted + self.rejected, self.accepted_beyond + self.rejected_beyond
        parts = [
            judged
            and f"Precision so far: {self.accepted:,} of {judged:,} accepted, {self.value:.0%} "
            f"(95% interval {self.low:.0%} to {self.high:.0%}).",
            self.unsure and f"Unsure, and not counted: {self.unsure:,}.",
            beyond and f"Of {beyond:,} whom no criteria list, {self.accepted_beyond:,} accepted.",
        ]
        return " ".join(part for part in parts if part)
