"""Intervals from resampling subjects. All runs share the resamples, so their differences are paired."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


@dataclass(frozen=True)
class Estimate:
    samples: NDArray[np.float64]
    """The figure on the patients as they are, then on each resample. NaN where a resample leaves it undefined."""

    @property
    def value(self) -> float:
        return float(self.samples[0])

    @property
    def interval(self) -> tuple[float, float] | None:
        """The middle 95% of the resamples."""
        draws = self.samples[1:][np.isfinite(self.samples[1:])]
        if not draws.size:
            return None
        low, high = np.percentile(draws, [2.5, 97.5])
        return float(low), float(high)

    @property
    def excludes_zero(self) -> bool:
        interval = self.interval
        return interval is not None and (interval[0] > 0 or interval[1] < 0)

    def centred(self) -> "Estimate":
        """For a figure from 0 to 1 that resampling inflates: the same spread, around the figure itself."""
        draws = self.samples[1:]
        bias = np.nanmean(draws) - self.value if np.isfinite(draws).any() else 0
        return Estimate(np.append(self.value, (draws - bias).clip(0, 1)))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.samples - other.samples)


def average(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(np.mean([estimate.samples for estimate in estimates], axis=0))


def ratio(numerator: NDArray[np.floating], denominator: NDArray[np.floating]) -> NDArray[np.float64]:
    """Divide element by element. NaN where the denominator is 0, as when a resample draws no one with the outcome."""
    undefined = np.full(np.shape(numerator), np.nan)
    quotient: NDArray[np.float64] = np.divide(numerator, denominator, out=undefined, where=denominator != 0)
    return quotient


@dataclass(frozen=True)
class Resamples:
    subjects: NDArray[np.int64]
    """For each patient, a row of `counts`."""
    counts: NDArray[np.float32]
    """How often each resample (a column) draws each subject. Column 0 is all ones: the patients as they are."""

    @classmethod
    def draw(cls, subjects: NDArray[np.int64], resamples: int, seed: int) -> "Resamples":
        distinct, rows = np.unique(subjects, return_inverse=True)
        size = len(distinct)
        generator = np.random.default_rng(seed)
        counts = np.ones((1 + resamples, size), dtype=np.uint8)
        for resample in counts[1:]:
            resample[:] = np.bincount(generator.integers(size, size=size), minlength=size)
        return cls(rows, np.ascontiguousarray(counts.T, dtype=np.float32))

    def __getitem__(self, patients: NDArray[np.bool_]) -> "Resamples":
        return Resamples(self.subjects[patients], self.counts)

    def totals(
        self, bins: NDArray[np.integer], size: int, values: NDArray[np.floating] | None = None
    ) -> NDArray[np.float32]:
        """[size, 1 + resamples]: how many patients each resample has in each bin, or the sum of their values."""
        entries = np.ones(len(bins), np.float32) if values is None else values.astype(np.float32)
        members = sparse.coo_array((entries, (bins, self.subjects)), shape=(size, len(self.counts)))
        totals: NDArray[np.float32] = (members @ self.counts).reshape(size, -1)
        return totals

    def mean(self, values: NDArray[np.floating]) -> Estimate:
        centre = values.mean(dtype=np.float64)  # Taken out first, because the sums are in single precision.
        one_bin = np.zeros(len(values), dtype=np.int64)
        deviations = ratio(self.totals(one_bin, 1, values - centre)[0], self.totals(one_bin, 1)[0])
        deviations[0] = 0
        return Estimate(centre + deviations)
