"""A batch's facts as arrays: one row for each mention or for each of its details, and again for each of its dates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.facts.dating import Datable, dated_facts
from caue_ehr.concepts.facts.fact import FACT_ROWS, Detail
from caue_ehr.concepts.facts.fact_status import CODES, FactStatus
from caue_ehr.concepts.facts.numerals import Page
from caue_ehr.concepts.facts.written_dates import WrittenDate
from caue_ehr.concepts.roles import Role
from caue_ehr.text.pieces import Flags, Ints, covered


class FactRows(NamedTuple):
    """Positions count into the whole batch, and -1 is none."""

    concept: Ints
    start: Ints
    end: Ints
    mention: Ints
    status: Ints
    amount_start: Ints
    amount_end: Ints
    detail: Ints
    date: Ints

    def take(self, rows: Ints | Flags) -> "FactRows":
        return FactRows(*(column[rows] for column in self))


def mention_rows(concepts: Ints, starts: Ints, ends: Ints, statuses: Ints) -> FactRows:
    none = np.full(len(concepts), -1)
    return FactRows(concepts, starts, ends, np.arange(len(concepts)), statuses, none, none, none, none)


def with_details(mentions: FactRows, details: Sequence[Detail]) -> FactRows:
    """The details in place of their mentions, in order. A detail without a concept only removes its mention."""
    numbers = [(*own[:4], CODES[own.status] if own.status else -1, own.amount_start, own.amount_end) for own in details]
    columns = *np.array(numbers, np.int64).reshape(-1, 7).T, np.arange(len(details)), np.full(len(details), -1)
    added = FactRows._make(columns)
    added.status[added.status < 0] = mentions.status[added.mention[added.status < 0]]
    is_plain = np.bincount(added.mention + 1, minlength=len(mentions.start) + 1)[1:] == 0
    rows = FactRows(*map(np.concatenate, zip(added.take(added.concept >= 0), mentions.take(is_plain), strict=True)))
    return rows.take(np.argsort(rows.start, kind="stable"))


def with_dates(page: Page, rows: FactRows, roles: Ints, is_value: Flags, dates: Sequence[WrittenDate]) -> FactRows:
    """Each row once for each of its dates. `roles` and `is_value` are the rows'."""
    starts, ends, by_age = np.array([(own.start, own.end, own.by_age) for own in dates], np.int64).reshape(-1, 3).T
    amounts = rows.take(rows.amount_start >= 0)
    amounts = amounts.take(np.argsort(amounts.amount_start))
    around = np.searchsorted(amounts.amount_start, starts, "right") - 1
    free = np.flatnonzero(starts >= np.append(amounts.amount_end, 0)[around])  # "CK 2010" is no year.
    firsts = page.sentence_spans(np.searchsorted(page.pieces.starts, starts[free]))[0]
    # A date with a colon heads the next line too.
    after = np.searchsorted(page.pieces.starts, ends[free])
    heads = page.pieces.among_at(":", after - 1, 1) & (
        after + 1 < page.pieces.first_pieces[page.text_ids(ends[free]) + 1]
    )
    lasts = page.sentence_spans(np.where(heads, after + 1, after - 1))[1]

    # A later number of a trend stands by itself: "1.2 on 3/4 and 1.5 on 3/6".
    is_later = is_value & (np.diff(rows.start, prepend=-1) == 0) & (np.diff(rows.concept, prepend=-1) == 0)
    lefts = np.where(
        is_later | ((rows.amount_start >= 0) & (rows.amount_start < rows.start)), rows.amount_start, rows.start
    )
    sentences = np.unique(np.searchsorted(rows.start, [firsts, lasts]), axis=1)
    able = np.flatnonzero(
        covered(sentences[0], sentences[1], len(lefts)) & (roles != 0) & (roles & (Role.SITE | Role.NORMAL) == 0)
    )
    able = able[np.argsort(lefts[able], kind="stable")]
    rights = np.maximum(rows.end[able], rows.amount_end[able])
    facts = Datable(lefts[able].tolist(), rights.tolist(), is_value[able].tolist())
    placed = list(zip(*(own.tolist() for own in (starts[free], ends[free], firsts, lasts)), strict=True))
    pairs = np.array(list(dated_facts(page.text, facts, placed)), np.int64).reshape(-1, 2)
    dated, numbers = able[pairs[:, 0]], free[pairs[:, 1]]

    # "Her mother died at age 67" does not count from the patient's birth.
    kept = (by_age[numbers] == 0) | (rows.status[dated] < CODES[FactStatus.RELATIVE])
    undated = np.flatnonzero(np.bincount(dated[kept], minlength=len(lefts)) == 0)
    repeated = np.concatenate([dated[kept], undated])
    order = np.argsort(repeated, kind="stable")
    return rows.take(repeated[order])._replace(date=np.concatenate([numbers[kept], rows.date[undated]])[order])


def fact_table(
    page: Page, rows: FactRows, details: Sequence[Detail], dates: Sequence[WrittenDate], given: dict[str, pa.Array]
) -> pa.Table:
    """FACT_ROWS. `given` has the columns that take the vocabulary or the mentions."""
    text_ids = page.text_ids(rows.start)
    offsets = {name: getattr(rows, name) for name in ("start", "end", "amount_start", "amount_end")}
    for name, side in (("date_start", 0), ("date_end", 1)):
        offsets[name] = np.array([*(own[side] for own in dates), -1])[rows.date]
    shift = page.pieces.text_starts[text_ids]
    columns = given | {name: pa.array((own - shift).astype(np.int32), mask=own < 0) for name, own in offsets.items()}
    columns |= {"text_id": text_ids, "status": pa.array([own.value for own in FactStatus]).take(rows.status)}
    dated = pa.array(rows.date, mask=rows.date < 0)
    for side, name in enumerate(("first_day", "last_day")):
        columns[name] = pa.array([own.days and own.days[side] for own in dates], pa.date32()).take(dated)
    detailed = pa.array(np.where(rows.detail < 0, len(details), rows.detail))
    for name, values in zip(Detail._fields, zip(*details, Detail(-1, 0, 0), strict=True), strict=True):
        if name in FACT_ROWS.names and name not in columns:
            columns[name] = pa.array(values, FACT_ROWS.field(name).type).take(detailed)
    return pa.table(columns).select(FACT_ROWS.names).cast(FACT_ROWS)
