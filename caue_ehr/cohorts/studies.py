"""Reviews that are kept in a folder, each as the CSV file that `--seeds` reads."""

import re
import textwrap
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
from filelock import FileLock

from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.review import Review
from caue_ehr.cohorts.review_table import patient_rows, review_table
from caue_ehr.errors import CaueError
from caue_ehr.features.ragged import Ints
from caue_ehr.ingest.verdicts import VERDICT
from caue_ehr.search.query_files import PatientList, read_list
from caue_ehr.storage.outputs import FileOutput
from caue_ehr.storage.sheets import write_sheet

NAME_CHARACTERS = 60


class Study:
    def __init__(self, path: Path, review: Review, earlier: PatientList | None) -> None:
        self.path, self.review = path, review
        self.table = review_table(review, 0, earlier).drop_columns(["score"] * review.has_learned)
        self._rows = {patient: row for row, patient in enumerate(self.table["patient_id"].to_pylist())}
        self.stamp = _stamp(path)

    def judge(self, patient: int, verdict: str | None) -> None:
        """None takes a verdict back. Nothing changes unless the file could be written."""
        table, patient_id = self.table, str(self.review.population.ids[patient])
        if patient_id not in self._rows:
            table = pa.concat_tables([table, patient_rows(self.review, np.array([patient]))], promote_options="default")
        row, verdicts = self._rows.get(patient_id, len(table) - 1), table[VERDICT.name].combine_chunks()
        verdicts = pa.concat_arrays([verdicts[:row], pa.array([verdict], pa.string()), verdicts[row + 1 :]])
        self.save(table.set_column(table.column_names.index(VERDICT.name), VERDICT.name, verdicts))
        self._rows[patient_id] = row
        self.review.verdicts.pop(patient, None)
        if verdict:
            self.review.verdicts[patient] = verdict

    def save(self, table: pa.Table) -> None:
        with FileOutput(self.path, (".csv",), overwrite=True).path() as path:
            write_sheet(table, path)
        self.table, self.stamp = table, _stamp(self.path)


class Studies:
    """Hold `lock` from opening a study until its verdict is saved, since another explorer may share the folder."""

    def __init__(self, population: Population, folder: Path) -> None:
        self._population, self.folder = population, folder
        self._open: dict[str, Study] = {}
        self.lock = FileLock(folder / ".lock")

    def names(self) -> list[str]:
        """The last to be changed comes first."""
        return [path.stem for path in sorted(self.folder.glob("*.csv"), key=lambda path: -path.stat().st_mtime_ns)]

    def open(self, name: str) -> Study:
        """The file is read again if a spreadsheet or another explorer has changed it."""
        if name not in self.names():
            raise CaueError(f"{self.folder}: holds no review of this name.")
        path = self.folder / f"{name}.csv"
        if name not in self._open or self._open[name].stamp != _stamp(path):
            earlier = self._read(path)
            self._open[name] = Study(path, Review.of(self._population, None, earlier), earlier)
        return self._open[name]

    def start(self, title: str, chosen: str | Ints, verdicts_of: str | None = None) -> Study:
        """Of the patients who meet criteria, or of these. Criteria that are already under review go on with that."""
        earlier = self._read(self.open(verdicts_of).path) if verdicts_of else None
        if isinstance(chosen, str):
            review = Review.of(self._population, chosen, earlier)
        else:
            review = Review(self._population, None, np.isin(np.arange(len(self._population.ids)), chosen))
        if not review.listed.any():
            raise CaueError("There is nobody to review.")
        stem = textwrap.shorten(re.sub(r"[^\w-]+", " ", title), NAME_CHARACTERS, placeholder="") or "Review"
        for name in (f"{stem} ({number})" if number > 1 else stem for number in count(1)):
            if not (path := self.folder / f"{name}.csv").exists():
                break
            if review.answer and not earlier and self._read(path).criteria == review.answer.criteria:
                return self.open(name)
        study = self._open[name] = Study(path, review, earlier)
        study.save(study.table)
        return study

    def _read(self, path: Path) -> PatientList:
        return read_list(path, self._population.corpus.patients, "utf-8")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
