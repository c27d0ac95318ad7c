"""The times at which some patients are judged, and which stretches of them a fact speaks for."""

from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from caue_ehr.ingest.values import TIME
from caue_ehr.text.pieces import Flags, Ints

DAY = 86_400_000_000
"""Times are in microseconds."""
LONG_AGO, NEVER = -(2**62), 2**62
TIMELESS = -(2**61)
"""The one time of a patient none of whose records has a date."""
FAILED, UNKNOWN, MET = range(3)
"""So "and" is the least of its parts, and "or" the greatest."""


class Claims(NamedTuple):
    """Each says that an event makes a term hold, from one moment up to but not at another."""

    event: Ints
    first: Ints
    stop: Ints
    sure: Flags
    partner: Ints
    """The event on the other side of a link, or -1."""

    def take(self, rows: Ints | Flags) -> "Claims":
        return Claims._make(column[rows] for column in self)

    @staticmethod
    def joined(*parts: "Claims") -> "Claims":
        return Claims(*map(np.concatenate, zip(*parts, strict=True)))


class Moments:
    """Sorted by patient and time. Each patient has at least one."""

    def __init__(self, patient: Ints, time: Ints) -> None:
        self.patient, self.time = patient, time
        self.firsts: Ints = np.flatnonzero(np.diff(patient, prepend=-1))

    def __len__(self) -> int:
        return len(self.time)

    def place(self, patient: Ints, time: Ints) -> Ints:
        """Of each patient's first moment at or after the time, or else just past its last."""
        if len(self.firsts) == len(self):
            return np.asarray(patient + (self.time[patient] < time))
        times, keys = self._keys
        return np.searchsorted(keys, patient.astype(np.int64) * (len(times) + 1) + np.searchsorted(times, time))

    @cached_property
    def _keys(self) -> tuple[Ints, Ints]:
        times, ranks = np.unique(self.time, return_inverse=True)
        return times, self.patient.astype(np.int64) * (len(times) + 1) + ranks

    def claims(self, events: Ints, patient: Ints, since: Ints, until: Ints, sure: Flags | bool = True) -> Claims:
        """Those that cover a moment."""
        first, stop = self.place(patient, since), self.place(patient, until)
        return Claims(events, first, stop, np.broadcast_to(sure, len(first)), np.full(len(first), -1)).take(
            first < stop
        )

    def count(self, claims: Claims, groups: Ints | None = None) -> Ints:
        """For each moment, how many claims cover it, or how many groups of them."""
        first, stop = claims.first, claims.stop
        if groups is not None and len(first):
            shift = np.unique(groups, return_inverse=True)[1] * (len(self) + 1)
            order = np.argsort(first + shift)
            first, stop, shift = first[order], stop[order], shift[order]
            first = np.maximum(first, np.maximum.accumulate(np.append(0, (stop + shift)[:-1])) - shift)
            stop = np.maximum(stop, first)
        return np.cumsum(np.bincount(first, minlength=len(self) + 1) - np.bincount(stop, minlength=len(self) + 1))[:-1]

    def winners(self, claims: Claims) -> Claims:
        """The claims, each cut to the moments that no later one in the list covers."""
        levels = np.log2(claims.stop - claims.first).astype(int)
        best = np.full(len(self), -1)
        # A stretch is two that overlap, whose length is a power of two. Each round halves those of the last.
        for level in range(levels.max(initial=0), -1, -1):
            best[2**level :] = np.maximum(best[2**level :], best[: len(best) - 2**level])
            own = np.flatnonzero(levels == level)
            for starts in (claims.first[own], claims.stop[own] - 2**level):
                np.maximum.at(best, starts, own)
        first = np.flatnonzero(np.diff(best, prepend=-2))
        return claims.take(best[first][best[first] >= 0])._replace(
            first=first[best[first] >= 0], stop=np.append(first[1:], len(self))[best[first] >= 0]
        )


def start_of(day: date) -> int:
    return (day - date(1970, 1, 1)).days * DAY


def after_days(time: Ints, days: Ints | int) -> Ints:
    """The start of the first day that lies more than so many days after this time's."""
    return np.asarray((time // DAY + days + 1) * DAY)


def as_numbers(times: pa.Array | pa.ChunkedArray, missing: int) -> Ints:
    return np.asarray(times.cast(TIME).cast(pa.int64()).fill_null(missing))


def as_times(numbers: NDArray[np.integer]) -> pa.Array:
    """Null for what is no time."""
    return pa.array(numbers, TIME, mask=np.abs(numbers) >= -TIMELESS // 2)
