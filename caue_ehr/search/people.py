"""Who can be found: which person each vector belongs to, and the filters on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.corpus import schema
from caue_ehr.errors import CaueError
from caue_ehr.features.ragged import Ints

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Filters:
    """Both ends of a range are included. A patient whose value is unknown passes no filter on it."""

    min_age: float | None = None
    max_age: float | None = None
    sex: str | None = None
    last_note_from: date | None = None
    last_note_until: date | None = None

    def __post_init__(self) -> None:
        if self.sex not in (None, "F", "M"):
            raise CaueError(f'sex must be "F" or "M", not {self.sex!r}.')
        if not all(age is None or age >= 0 for age in (self.min_age, self.max_age)):
            raise CaueError("An age must be a number of 0 or more.")
        if self.min_age is not None and self.max_age is not None and self.min_age > self.max_age:
            raise CaueError("The lowest age is above the highest.")
        if not all(day is None or isinstance(day, date) for day in (self.last_note_from, self.last_note_until)):
            raise CaueError("The limits on the last note must be of type datetime.date.")
        if self.last_note_from and self.last_note_until and self.last_note_from > self.last_note_until:
            raise CaueError("The range for the last note ends before it starts.")


class People:
    """The first `searchable` rows are those of the vectors. Patients without one follow, since a list may name them."""

    def __init__(self, with_vector: Sequence[str], patients: pa.Table | None) -> None:
        ids = pa.array(with_vector, pa.string())
        if patients is None:
            known = dict.fromkeys(("patient_id", "subject_id", "source_id"), ids)
            patients = pa.table({f.name: known.get(f.name, pa.nulls(len(ids), f.type)) for f in schema.PATIENTS})
        place = pc.index_in(patients["patient_id"], ids)
        self.searchable = len(ids)
        self.table = patients.take(pc.sort_indices(place)).combine_chunks()
        self.rows: dict[str, int] = {patient: row for row, patient in enumerate(self.table["patient_id"].to_pylist())}
        self.person: Ints = self.table["subject_id"].chunk(0).dictionary_encode().indices.to_numpy()
        self.count = int(self.person.max()) + 1

    @cached_property
    def last_notes(self) -> NDArray[np.datetime64]:
        """For each row, the time of that person's latest note."""
        latest = np.full(self.count, "NaT", "datetime64[us]")
        np.fmax.at(latest, self.person, self.table["last_note_time"].to_numpy())
        return latest[self.person]

    def rows_of(self, patient_ids: Iterable[str], what: str) -> Ints:
        """The rows of these patients. Ids that are not known are refused."""
        if isinstance(patient_ids, str):
            raise CaueError(f"{what} must be a list of patient ids, not one string.")
        rows = np.array([self.rows.get(str(patient), -1) for patient in patient_ids], np.int64)
        if (unknown := np.flatnonzero(rows < 0)).size:
            raise CaueError(f"{what}[{unknown[0]}] is not the id of any of the {len(self.rows):,} patients.")
        return rows

    def row_of(self, patient_id: str) -> int:
        row = self.rows.get(patient_id)
        if row is None:
            is_subject = pc.index(self.table["subject_id"], patient_id).as_py() >= 0
            hint = " It is a subject_id; name one of that person's admissions." if is_subject else ""
            raise CaueError(f"None of the {len(self.rows):,} patients has this id.{hint}")
        if row >= self.searchable:
            raise CaueError("This patient has no vector: the model knows nothing in the notes.")
        return row

    def same_people(self, rows: Ints) -> Flags:
        """Which vectors belong to the people of these rows."""
        return np.isin(self.person[: self.searchable], self.person[rows], kind="table")

    def passing(self, filters: Filters) -> Flags:
        passes = np.ones(len(self.table), bool)
        if filters.min_age is not None:
            passes &= self._column("age").to_numpy() >= filters.min_age
        if filters.max_age is not None:
            passes &= np.floor(self._column("age").to_numpy()) <= filters.max_age
        if filters.sex is not None:
            passes &= pc.equal(self._column("sex"), filters.sex).fill_null(False).to_numpy()
        if filters.last_note_from or filters.last_note_until:
            self._column("last_note_time")
            first = np.datetime64(filters.last_note_from or date.min, "D")
            last = np.datetime64(filters.last_note_until or date.max, "D")
            passes &= (self.last_notes >= first) & (self.last_notes < last + np.timedelta64(1, "D"))
        return passes[: self.searchable]

    def describe(self, row: int) -> dict[str, Any]:
        facts = {name: self.table[name][row].as_py() for name in ("patient_id", "subject_id", "age", "sex")}
        return facts | {
            "last_note_time": self.last_notes[row].item(),
            "labels": self.table["labels"][row].as_py() or [],
        }

    def _column(self, name: str) -> pa.ChunkedArray:
        if self.table[name].null_count == len(self.table):
            raise CaueError(f"No patient's {name} is known, so a filter on it would leave nobody.")
        return self.table[name]
