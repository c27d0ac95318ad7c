"""Values and doses in the unit of a question, and whether they lie within its limits."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.concepts.facts.measures import Measure, convert
from caue_ehr.criteria.criterion import Limits
from caue_ehr.criteria.events import Events
from caue_ehr.criteria.moments import FAILED, MET, UNKNOWN
from caue_ehr.criteria.timeline import Timeline
from caue_ehr.text.pieces import Flags, Ints

Numbers = NDArray[np.float64]
DAILY = "/d"


class Extent(NamedTuple):
    """The least and the most that each amount can be. NaN where that is not known."""

    low: Numbers
    high: Numbers
    exclusive: Flags

    def truth(self, limits: Limits) -> Ints:
        """A range or a bound meets the limits if all of it does, and fails them if none of it does."""
        low, high, exclusive = self
        inside = (low > limits.low) | ((low == limits.low) & (exclusive | (not limits.above_low)))
        inside &= (high < limits.high) | ((high == limits.high) & (exclusive | (not limits.below_high)))
        outside = (high < limits.low) | ((high == limits.low) & (exclusive | limits.above_low))
        outside |= (low > limits.high) | ((low == limits.high) & (exclusive | limits.below_high))
        return np.select([inside, outside], [MET, FAILED], UNKNOWN)


def in_unit(events: Events, unit: str, measure: Measure | None) -> Extent:
    """A value without a unit spans all that it could mean."""
    written = np.stack([events["low"], events["high"]])
    has_amount = ~np.isnan(written).all(axis=0)
    sides = np.where(np.isnan(written) & has_amount, [[-np.inf], [np.inf]], written)
    low, high = np.full((2, len(events)), np.nan)

    def widen(rows: Flags, own_unit: str) -> None:
        zero, one = (convert(own, own_unit, unit, measure) for own in (0, 1)) if rows.any() else (None, None)
        if zero is not None and one is not None:
            # To nine figures, so that 100.4 [degF] is 38 Cel
            own = np.round(sides[:, rows] * (one - zero) + zero, 9).astype(np.float64)
            scale = 10 ** np.floor(np.log10(np.abs(own).clip(1e-9, 1e18)))
            own = np.round(own / scale, 8) * scale
            low[rows], high[rows] = np.fmin(low[rows], np.round(own[0], 9)), np.fmax(high[rows], np.round(own[1], 9))

    for own_unit in pc.unique(events.table["unit"]).drop_null().to_pylist():
        widen(events.has("unit", [own_unit]), own_unit)
    number, is_bare = np.fmax(*written), np.asarray(events.table["unit"].is_null())
    for units, least, most in measure.plausible if measure else ():
        widen(is_bare & (least <= number) & (number <= most) & bool(most), units[0])
    return Extent(low, high, events["exclusive"].astype(bool))


def doses(timeline: Timeline, unit: str) -> tuple[Extent, Ints, Ints]:
    """For each fact the dose that then holds, the fact that gave it, and when the next fact of its drug takes over.

    A mention without a dose goes on with the last one of an unbroken course, and the same dose with its directions.
    """
    events, size = timeline.events, len(timeline.events)
    low, high, exclusive = in_unit(events, unit.removesuffix(DAILY), None)
    rows = np.flatnonzero(timeline.is_current)
    rows = rows[np.lexsort((timeline.concept[rows], timeline.patient[rows]))]
    same = (np.diff(timeline.patient[rows]) == 0) & (np.diff(timeline.concept[rows]) == 0)
    replaced = np.full(size, np.iinfo(np.int64).max)
    replaced[rows[:-1][same]] = timeline.known[rows[1:][same]]
    goes_on = np.append(False, same & (timeline.current_until[rows[:-1]] >= timeline.known[rows[1:]]))[: len(rows)]

    def last_with(is_own: Flags) -> Ints:
        sources = np.arange(size)
        sources[rows] = rows[np.maximum.accumulate(np.where(is_own | ~goes_on, np.arange(len(rows)), 0))]
        return sources

    source = last_with((~np.isnan(events["low"]) | ~np.isnan(events["high"]))[rows])
    low, high = low[source], high[source]
    if unit.endswith(DAILY):
        is_directed = ~np.isnan(events["per_day"]) | events["as_needed"].astype(bool)
        per_day = events["per_day"][last_with(is_directed[rows] | (np.diff(low[rows], prepend=np.nan) != 0))]
        low, high = (np.round(own * per_day, 6) for own in (low, high))
    return Extent(low, high, exclusive[source]), source, replaced
