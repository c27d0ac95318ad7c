"""A review that saves each verdict to its file, with the steps that Undo takes back."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caue_ehr.cohorts.review import Review
from caue_ehr.cohorts.review_table import patient_rows, review_table
from caue_ehr.ingest.review_columns import HISTORY, VERDICT
from caue_ehr.ingest.values import cells
from caue_ehr.search.result_files import as_review_file
from caue_ehr.storage.outputs import FileOutput
from caue_ehr.storage.sheets import write_sheet

WRITTEN_CHANGE = re.compile(r"(\d{1,9}):(yes|no|unsure|)>(yes|no|unsure|)")
"""In a patient's `verdict_history`, "3:>yes 7:yes>no" are the review's third and seventh change."""
Stamp = tuple[int, int, int] | None


class Change(NamedTuple):
    number: int
    patient: int
    before: str | None
    after: str | None


class Study:
    def __init__(self, path: Path, review: Review, stamp: Stamp = None) -> None:
        """`stamp` is the file's from before it was read."""
        self.path, self.review, self.stamp = path, review, stamp
        self._table = review_table(review, 0).drop_columns(["score"] * review.has_learned)
        if HISTORY.name not in self._table.column_names:
            self._table = self._table.append_column(HISTORY.name, pa.nulls(len(self._table), pa.string()))
        self._rows = {patient: row for row, patient in enumerate(self._table["patient_id"].to_pylist())}
        self.changes = _changes_in(review)
        for change in self.changes:
            if change.patient in review.verdicts:
                review.verdicts[change.patient] = review.verdicts.pop(change.patient)

    @property
    def table(self) -> pa.Table:
        return as_review_file(self._table, self.review.population.ids)

    def judge(self, patient: int, verdict: str | None) -> None:
        """None takes a verdict back. Nothing changes unless the file could be written."""
        if verdict != (before := self.review.verdicts.get(patient)):
            number = self.changes[-1].number + 1 if self.changes else 1
            self._set(patient, verdict, [*self.changes, Change(number, patient, before, verdict)])

    def undo(self) -> None:
        *earlier, last = self.changes
        self._set(last.patient, last.before, earlier)

    def save(self) -> None:
        self._write(self._table)

    def _set(self, patient: int, verdict: str | None, changes: list[Change]) -> None:
        table, patient_id = self._table, str(self.review.population.ids[patient])
        if patient_id not in self._rows:
            table = pa.concat_tables([table, patient_rows(self.review, np.array([patient]))], promote_options="default")
        row = self._rows.get(patient_id, len(table) - 1)
        history = " ".join(
            f"{own.number}:{own.before or ''}>{own.after or ''}" for own in changes if own.patient == patient
        )
        for name, value in ((VERDICT.name, verdict), (HISTORY.name, history or None)):
            column = table[name].combine_chunks()
            column = pa.concat_arrays([column[:row], pa.array([value], pa.string()), column[row + 1 :]])
            table = table.set_column(table.column_names.index(name), name, column)
        self._write(table)
        self._rows[patient_id], self.changes = row, changes
        self.review.verdicts.pop(patient, None)
        if verdict:
            self.review.verdicts[patient] = verdict

    def _write(self, table: pa.Table) -> None:
        with FileOutput(self.path, (".csv",), overwrite=True).path() as path:
            write_sheet(as_review_file(table, self.review.population.ids), path)
        self._table, self.stamp = table, stamp_of(self.path)


def stamp_of(path: Path) -> Stamp:
    """Changes whenever the file does."""
    if not path.exists():
        return None
    status = path.stat()
    return status.st_mtime_ns, status.st_size, status.st_ino


def _changes_in(review: Review) -> list[Change]:
    """In order. Those of a patient whose verdict a spreadsheet has changed since cannot be undone."""
    if review.earlier is None:
        return []
    histories, changes = cells(review.earlier.table, HISTORY.name).to_pylist(), []
    written = {patient: histories[row] for patient, row in review.earlier.rows.items() if histories[row]}
    for patient, history in zip(review.population.rows(list(written)).tolist(), written.values(), strict=True):
        own = [
            Change(int(number), patient, before or None, after or None)
            for number, before, after in WRITTEN_CHANGE.findall(history)
        ]
        if own and own[-1].after == review.verdicts.get(patient):
            changes += own
    return sorted(changes, key=lambda change: change.number)
