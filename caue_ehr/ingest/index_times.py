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
from caue_ehr.ingest.source_rows import WINDOW_ROWS
from caue_ehr.ingest.table_reader import Column, read_table
from caue_ehr.ingest.values import cells, refuse_rows

REQUIRED = [
    Column("patient_id", ("patient_id", "visit_id", "visit_occurrence_id", "person_id", "subject_id")),
    Column("index_time", ("index_time", "index_datetime", "index_date", "cohort_start_date")),
]
OPTIONAL = [
    Column("subject_id", ("subject_id", "person_id"), required=False),
    Column("lookback_days", ("lookback_days", "lookback"), required=False),
]


@dataclass(frozen=True)
class IndexTimes:
    source: str
    rows: pa.Table
    repeats: int
    has_offsets: bool
    has_bare_dates: bool

    def windows(self, notes_are_per_person: bool, notes_have_offsets: bool) -> pa.Table:
        """The index times as `WINDOW_ROWS`.

        Where notes are filed under the person, a row with a `subject_id` takes that person's notes.
        """
        if notes_have_offsets != self.has_offsets:
            raise CaueError(
                f"{self.source}: the {'notes' if notes_have_offsets else 'index times'} have UTC offsets and the "
                f"{'index times' if notes_have_offsets else 'notes'} have none, so their order is unclear. "
                "Give both an offset, or neither."
            )
        return self.rows.set_column(0, "key", self._keys(notes_are_per_person))

    def index_times_per_patient(self, notes_are_per_person: bool) -> float:
        return len(self.rows) / len(pc.unique(self._keys(notes_are_per_person)))

    def _keys(self, notes_are_per_person: bool) -> pa.ChunkedArray:
        return pc.coalesce(self.rows["subject_id"], self.rows["key"]) if notes_are_per_person else self.rows["key"]

    @property
    def notices(self) -> list[str]:
        start = "An index time that is a bare date counts as the start of its day: that day's notes are left out."
        return [start] if self.has_bare_dates else []


def read_cohort(path: Path, config: BuildConfig) -> IndexTimes:
    table = read_table(path, REQUIRED, OPTIONAL, encoding=config.encoding)
    times = values.parse_times(table, "index_time", day_first=config.day_first)
    refuse_rows(table, pc.is_null(table["patient_id"]), "patient_id is empty.")
    refuse_rows(table, pc.is_null(times), "index_time is empty.")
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
    index_times = Counter(source_id for source_id, _ in entries)
    rows = [
        {
            "key": source_id,
            "patient_id": source_id if index_times[source_id] == 1 else f"{source_id}@{time.isoformat()}",
            "source_id": source_id,
            "subject_id": subject,
            "start_time": None if days is None or days >= (time - datetime.min).days else time - timedelta(days),
            "index_time": time,
        }
        for (source_id, time), (subject, days) in entries.items()
    ]
    return IndexTimes(
        source=str(path),
        rows=pa.Table.from_pylist(rows, WINDOW_ROWS),
        repeats=len(table) - len(rows),
        has_offsets=values.has_offsets(table, "index_time"),
        has_bare_dates=not pc.all(pc.match_substring(table["index_time"], ":")).as_py(),
    )
