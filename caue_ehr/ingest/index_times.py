"""A user's table of index times as `WINDOW_ROWS`."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.config.build import BuildConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest import values
from caue_ehr.ingest.exact_ids import Ids, refuse_twins
from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.review_columns import MEETS, NOTE_TIME
from caue_ehr.ingest.source_rows import WINDOW_ROWS, Dropped
from caue_ehr.ingest.values import cells, refuse_rows
from caue_ehr.ingest.verdicts import is_member, list_layout, note_times, parse_verdicts, read_listed

REQUIRED = [
    Column("patient_id", ("patient_id", "visit_id", "visit_occurrence_id", "person_id", "subject_id")),
    Column("index_time", ("index_time", "index_datetime", "index_date", "cohort_start_date")),
]
OPTIONAL = [
    Column("subject_id", ("subject_id", "person_id"), required=False),
    Column("lookback_days", ("lookback_days", "lookback"), required=False),
]
OWN_TIME = r"@\d{4}-\d\d-\d\dT[\d:.]+$"
"""What a corpus adds to the id of a patient with several index times."""


@dataclass(frozen=True)
class IndexTimes:
    source: str
    listed: pa.Table
    """The file's rows, with the rejected."""
    rows: pa.Table
    dropped: Counter[str]
    has_offsets: bool | None
    """None if the times are a corpus's own, and so on the notes' clock."""
    has_bare_dates: bool

    def windows(self, notes_are_per_person: bool, notes_have_offsets: bool) -> pa.Table:
        """The index times as `WINDOW_ROWS`.

        Where notes are filed under the person, a row with a `subject_id` takes that person's notes.
        """
        if self.has_offsets not in (None, notes_have_offsets):
            raise CaueError(
                f"{self.source}: the {'notes' if notes_have_offsets else 'index times'} have UTC offsets and the "
                f"{'index times' if notes_have_offsets else 'notes'} have none, so their order is unclear. "
                "Give both an offset, or neither."
            )
        rows = self.rows.set_column(0, "key", self._keys(notes_are_per_person))
        # A corpus may hold at midnight a note that is read here as the end of its day.
        times = rows["index_time"]
        is_day = pc.and_(rows["is_note_time"], pc.equal(times, pc.floor_temporal(times, unit="day")))
        if notes_have_offsets and not pc.all(is_day).as_py():  # Midnight in UTC is then a time like any other.
            return rows
        times = pc.if_else(is_day, values.end_of_day(times), times)
        return rows.set_column(rows.column_names.index("index_time"), "index_time", times)

    def refuse_lost_zeros(self, notes_are_per_person: bool, note_keys: Ids) -> None:
        """Of the notes' keys, only those that start with a zero matter."""
        names = ["subject_id"] * notes_are_per_person + ["patient_id"]
        refuse_twins(self.listed, pc.coalesce(*(cells(self.listed, name) for name in names)), note_keys)

    def index_times_per_patient(self, notes_are_per_person: bool) -> float:
        return len(self.rows) / len(pc.unique(self._keys(notes_are_per_person)))

    def _keys(self, notes_are_per_person: bool) -> pa.ChunkedArray:
        return pc.coalesce(self.rows["subject_id"], self.rows["key"]) if notes_are_per_person else self.rows["key"]

    @property
    def notices(self) -> list[str]:
        start = "An index time that is a bare date counts as the start of its day: that day's notes are left out."
        untimed = "The cohort has no index times, so its patients keep all their notes."
        return [start] * self.has_bare_dates + [untimed] * (self.rows["index_time"].null_count > 0)


def read_cohort(path: Path, config: BuildConfig) -> IndexTimes:
    listed = read_listed(path, list_layout([*REQUIRED, *OPTIONAL], config.encoding), config.cohort_definition_id)
    refuse_rows(listed, pc.is_null(listed["patient_id"]), "patient_id is empty.")
    dropped: Counter[str] = Counter()
    table = _members(listed, dropped)
    times = values.parse_times(table, "index_time", day_first=config.day_first)
    if not (is_untimed := MEETS.name in table.column_names and table["index_time"].null_count == len(table)):
        refuse_rows(table, pc.is_null(times), "index_time is empty.")
    of_notes = pa.table(
        {NOTE_TIME.name: note_times(table), values.LINE: table[values.LINE]}, metadata=table.schema.metadata
    )
    is_note_time = pc.equal(times, values.parse_times(of_notes, NOTE_TIME.name, day_first=config.day_first))
    offsets = values.parse_offsets(table, "index_time")
    if has_offsets := offsets.null_count < len(offsets):  # A bare date among them starts where the day starts first.
        times = pc.if_else(
            offsets.is_valid(),
            times,
            pc.subtract(times, easternmost := pc.max(offsets.cast(pa.int64())).cast(offsets.type)),
        )
        offsets = offsets.fill_null(easternmost)
    seconds = dict(zip(times.to_pylist(), pc.divide(offsets.cast(pa.int64()), 10**6).to_pylist(), strict=True))
    grouped = pc.match_substring_regex(cells(table, "lookback_days"), r"^[1-9]\d?\.\d{3}$")
    refuse_rows(table, grouped, "the point in lookback_days could mark thousands or a fraction. Write whole days.")
    columns = [table["patient_id"], times, cells(table, "subject_id"), values.parse_numbers(table, "lookback_days")]

    entries: dict[tuple[str, datetime], tuple[str | None, float | None]] = {}
    for row, (source_id, time, subject, days) in enumerate(zip(*(c.to_pylist() for c in columns), strict=True)):
        if entries.setdefault((source_id, time), (subject, days)) != (subject, days):
            raise CaueError(
                f"{path}: line {table[values.LINE][row]}: an earlier row has this patient_id and index_time with "
                "another subject_id or look-back. Keep one."
            )
    set_by_note = set(zip(*(column.filter(is_note_time).to_pylist() for column in columns[:2]), strict=True))
    index_times = Counter(source_id for source_id, _ in entries)
    rows = [
        {
            "key": source_id,
            "patient_id": source_id if index_times[source_id] == 1 else f"{source_id}@{time.isoformat()}",
            "source_id": source_id,
            "subject_id": subject,
            "start_time": None
            if days is None or time is None or days >= (time - datetime.min).days
            else time - timedelta(days),
            "index_time": time,
            "utc_offset": seconds[time],
            "is_note_time": (source_id, time) in set_by_note,
        }
        for (source_id, time), (subject, days) in entries.items()
    ]
    dropped[Dropped.REPEATED_WINDOW] = len(table) - len(rows)
    return IndexTimes(
        source=str(path),
        listed=listed,
        rows=pa.Table.from_pylist(rows, WINDOW_ROWS),
        dropped=dropped,
        has_offsets=None if (set_by_note or is_untimed) and not has_offsets else has_offsets,
        has_bare_dates=not pc.all(pc.match_substring(table["index_time"], ":"), min_count=0).as_py(),
    )


def _members(table: pa.Table, dropped: Counter[str]) -> pa.Table:
    """The cohort. In a file from `caue cohort`, a patient without an index time cannot be placed beside the others."""
    members = table.filter(is_member(table, parse_verdicts(table, ("patient_id", "index_time"))))
    if not len(members):
        raise CaueError(f"{values.source_of(table)}: no patient is accepted, or listed by the criteria and unreviewed.")
    dropped[Dropped.NOT_ACCEPTED] = len(table) - len(members)
    if MEETS.name not in table.column_names:
        return members
    timed = members.filter(members["index_time"].is_valid()) or members
    dropped[Dropped.UNTIMED_WINDOW] = len(members) - len(timed)
    ids = pc.replace_substring_regex(timed["patient_id"], OWN_TIME, "")
    return timed.drop_columns("patient_id").append_column("patient_id", ids)
