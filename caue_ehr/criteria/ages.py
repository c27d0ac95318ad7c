"""How old each patient was at a moment."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.age_and_sex import YEARS_IN
from caue_ehr.criteria.amounts import Numbers
from caue_ehr.criteria.moments import DAY, LONG_AGO, NEVER, TIMELESS, Moments, as_numbers
from caue_ehr.criteria.timeline import Timeline
from caue_ehr.text.pieces import Ints


def ages_at(moments: Moments, patients: pa.Table, stated: Timeline) -> tuple[Numbers, Ints]:
    """Completed years or NaN, and the fact among the `stated` ages that they follow from, or -1.

    The tables' last age before the moment counts, or else their first. Without any, the last that a note had stated.
    """
    owner, time, years = _of_tables(patients)
    since = np.where(np.diff(owner, prepend=-1) != 0, LONG_AGO, time)
    facts = np.flatnonzero(~np.isin(stated.patient, owner))
    if len(facts):
        in_years = [YEARS_IN[unit] for unit in stated.events.table["unit"].take(facts).to_pylist()]
        owner, years = np.append(owner, stated.patient[facts]), np.append(years, stated.events["low"][facts] * in_years)
        time, since = (np.append(own, stated.known[facts]) for own in (time, since))
    best = moments.winners(moments.claims(np.arange(len(owner)), owner, since, np.full(len(owner), NEVER)))
    at, rows = (
        np.concatenate([np.zeros(0, int), *map(np.arange, best.first, best.stop)]),
        np.repeat(best.event, best.stop - best.first),
    )
    ages, source = np.full(len(moments), np.nan), np.full(len(moments), -1)
    ages[at] = _years_on(years[rows], time[rows], moments.time[at])
    source[at] = np.append(np.full(len(owner) - len(facts), -1), facts)[rows]
    return ages, source


def _of_tables(patients: pa.Table) -> tuple[Ints, Ints, Numbers]:
    """A corpus of an earlier release has one age, at the index time or the last note."""
    owner, ages = pc.list_parent_indices(patients["ages"]).to_numpy(), pc.list_flatten(patients["ages"])
    single = np.flatnonzero(pc.and_(patients["ages"].is_null(), patients["age"].is_valid()))
    now = as_numbers(pc.coalesce(patients["index_time"], patients["last_note_time"]), TIMELESS)
    return (
        np.append(owner, single),
        np.append(as_numbers(pc.struct_field(ages, "time"), TIMELESS), now[single]),
        np.append(pc.struct_field(ages, "years").to_numpy(), patients["age"].to_numpy()[single]),
    )


def _years_on(years: Numbers, then: Ints, now: Ints) -> Numbers:
    """An age in whole years changes only when a whole year has passed, by the calendar."""
    is_timed = (then != TIMELESS) & (now != TIMELESS)
    early, late = (
        np.where(is_timed, own // DAY, 0).astype("M8[D]") for own in (np.minimum(then, now), np.maximum(then, now))
    )
    months = [own.astype("M8[M]") for own in (early, late)]
    days = (late - months[1]).astype(int) - (early - months[0]).astype(int)
    passed = ((months[1] - months[0]).astype(int) + days / 31) / 12
    return np.asarray(np.where(now >= then, np.floor(years + passed + 1e-9), np.floor(years) - np.floor(passed + 1e-9)))
