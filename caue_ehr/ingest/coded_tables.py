"""What every reader of `CODED_ROWS` shares, and the plain table that `--coded` names."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.config.build import BuildConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest import values
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.source_rows import CODED_KINDS, CODED_ROWS, Dropped, first_reason, rows_of, with_passed_over
from caue_ehr.ingest.values import LINE, cells

VOID = "void"
_STATUS_WORDS = {
    VOID: "cancelled canceled entered-in-error error refuted ruled-out not-done not-taken deleted registered",
    "uncertain": "uncertain unconfirmed provisional differential suspected",
    "planned": "planned draft intended proposal plan preparation",
    "stopped": "stopped discontinued on-hold",
    "resolved": "resolved inactive",
    "historical": "historical remission",
    "present": "present active confirmed completed in-progress preliminary final amended corrected recurrence relapse",
}
STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split()}
"""FHIR's words and a few more. Of several that a resource has, the first here holds."""
KINDS = {kind: kind for kind in CODED_KINDS} | {"condition": "diagnosis", "medication": "drug", "lab": "result"}
PERSON_HEADERS = ("subject_id", "person_id")
VISIT_HEADERS = ("visit_id", "visit_occurrence_id", "hadm_id")
SPELLINGS = {
    "subject_id": PERSON_HEADERS,
    "known_time": ("known_time", "storetime", "result_time"),
    "end_time": ("end_time", "end_date", "stoptime"),
    "name": ("name", "result_name"),
    "value": ("value", "result_value", "dose"),
    "unit": ("unit", "units"),
    "system": ("system", "code_system"),
    **{name: (name,) for name in ("code", "kind", "status", "specimen", "route", "source", "row_id")},
}


class RowClock:
    """The times of a table's rows. A time without an offset is on the clock of its row's other times."""

    def __init__(self, table: pa.Table, names: Sequence[str], day_first: bool | None) -> None:
        self._table, self._day_first = table, day_first
        self._offsets = {name: values.parse_offsets(table, name) for name in names}
        offset = pc.coalesce(*self._offsets.values())
        self.has_offset, self._offset = offset.is_valid(), offset.fill_null(0)

    def start(self, name: str) -> pa.Array:
        return self._time(name, day_as_end=False)

    def end(self, name: str) -> pa.Array:
        """A day, or its midnight, counts as its end."""
        return self._time(name, day_as_end=True)

    def known(self, name: str, stored: str) -> pa.Array:
        """When what happened at one time and was stored at another was known."""
        then = self.end(stored)
        return pc.if_else(then.is_valid(), values.later(self.start(name), then), self.end(name))

    def day(self, name: str) -> pa.Array:
        return pc.add(self.start(name), self._offset).cast(pa.date32())

    def _time(self, name: str, day_as_end: bool) -> pa.Array:
        times = values.parse_times(self._table, name, day_as_end=day_as_end, day_first=self._day_first)
        return pc.if_else(self._offsets[name].is_valid(), times, pc.subtract(times, self._offset))


def days_between(start: pa.Array, end: pa.Array) -> pa.Array:
    return pc.round(pc.divide(pc.subtract(end, start).cast(pa.int64()).cast(pa.float64(), safe=False), 86400e6), 4)


def coded_rows(**columns: pa.Array | str) -> pa.Table:
    """`CODED_ROWS`, after the rules that need no more than the row itself. A string is a whole column.

    `status` is one of `STATUSES`' values. An order that ends before it starts was cancelled, and a procedure or a
    result is known only at its end.
    """
    length = len(columns["key"])
    rows = rows_of(
        CODED_ROWS, **{name: pa.repeat(own, length) if isinstance(own, str) else own for name, own in columns.items()}
    )
    status, ended, kind = rows["status"].fill_null("present"), rows["ended"], rows["kind"].fill_null("")
    reasons = {
        Dropped.CODED_VOID: pc.or_(pc.equal(status, VOID), pc.less(rows["days"].fill_null(0), 0)),
        Dropped.CODED_NO_ID: rows["key"].is_null(),
        Dropped.CODED_UNNAMED: pc.and_(rows["code"].is_null(), rows["name"].is_null()),
    }
    is_over, is_allergy = pc.is_in(status, pa.array(["stopped", "resolved"])), pc.equal(kind, "allergy")
    # What is over held until its end was known. An allergy never says that the drug was taken.
    status = pc.if_else(pc.and_(is_over, ended.is_valid()), "present", status)
    status = pc.if_else(is_allergy, pc.if_else(is_over, "unrelated", "allergy"), status)
    ended = pc.if_else(ended.is_valid(), values.later(ended, rows["time"]), None)
    is_event = pc.is_in(kind, pa.array(["procedure", "result"]))
    changed = {
        "status": status,
        "time": pc.if_else(is_event, pc.coalesce(ended, rows["time"]), rows["time"]),
        "ended": pc.if_else(is_event, None, ended),
        "dropped": pc.coalesce(rows["dropped"], first_reason(reasons)),
    }
    return pa.table([changed.get(name, rows[name]) for name in CODED_ROWS.names], schema=CODED_ROWS)


def plain_layout(config: BuildConfig, unit: str | None) -> TableLayout:
    """`unit` says whether a patient is a person or a visit, if that is known. The two are often numbered alike."""
    named = config.notes.columns
    ids = {
        "person": (named.subject_id, *PERSON_HEADERS, named.patient_id, "patient_id"),
        "visit": (named.visit_id, *VISIT_HEADERS, None if config.notes.unit else "patient_id"),
        None: (named.patient_id, "patient_id", "person_id"),
    }[unit]
    required = (
        Column("patient_id", tuple(filter(None, ids))),
        Column("time", ("time", "datetime", "charttime", "start_time", "starttime", "date", "start_date", "chartdate")),
    )
    return TableLayout((*required, *(Column(*own, required=False) for own in SPELLINGS.items())), config.encoding)


def plain_rows(table: pa.Table, config: BuildConfig, unit: str | None) -> pa.Table:
    """One batch of a table read with `plain_layout`."""
    if not {"code", "name"} & set(table.column_names):
        raise CaueError(f'{values.source_of(table)}: no column "code" or "name".')
    is_unclear = pc.match_substring_regex(cells(table, "value"), r"^[<>=\s]*[1-9]\d{0,2},\d{3}$")
    values.refuse_rows(table, is_unclear, "value has a comma that may mark decimals or thousands. Write 1.25 or 1250.")
    clock = RowClock(table, ("time", "known_time", "end_time"), config.day_first)
    words = {spelled: status for word, status in STATUSES.items() for spelled in (word, word.replace("-", " "))}
    day, ended = clock.day("time"), clock.end("end_time")
    rows = coded_rows(
        **{name: cells(table, name) for name in ("row_id", "system", "code", "name", "specimen", "value", "unit")},
        key=cells(table, "patient_id"),
        subject_id=cells(table, "patient_id" if unit == "person" else "subject_id"),
        source=cells(table, "source").fill_null("table"),
        line=cells(table, LINE),
        kind=values.parse_choices(table, "kind", KINDS, f"is none of {', '.join(CODED_KINDS)}."),
        status=values.parse_choices(table, "status", words, f"is none of {', '.join(STATUSES)}."),
        time=clock.known("time", "known_time"),
        ended=ended,
        has_offset=clock.has_offset,
        first_day=day,
        last_day=day,
        route=cells(table, "route"),
        days=days_between(clock.start("time"), ended),
    )
    return with_passed_over(rows, table)
