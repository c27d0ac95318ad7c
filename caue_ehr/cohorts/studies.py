"""Reviews that are kept in a folder, each as the CSV file that `--seeds` reads. A question has one review."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

import numpy as np
from filelock import FileLock

from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.review import Review
from caue_ehr.cohorts.study import Stamp, Study, stamp_of
from caue_ehr.errors import CaueError
from caue_ehr.features.ragged import Ints
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.review_columns import CRITERIA
from caue_ehr.ingest.table_reader import read_batches
from caue_ehr.search.query_files import PatientList, question_of
from caue_ehr.search.result_files import may_hold_verdicts

NAME_CHARACTERS = 60


class Studies:
    """Hold `lock` from opening a study until its verdict is saved, since another explorer may share the folder."""

    def __init__(self, population: Population, folder: Path) -> None:
        self._population, self.folder = population, folder
        self._open: dict[str, Study] = {}
        self.lock = FileLock(folder / ".lock")

    def names(self) -> list[str]:
        """The last to be changed comes first."""
        return [path.stem for path in sorted(self.folder.glob("*.csv"), key=lambda path: -path.stat().st_mtime_ns)]

    def names_for(self, criteria: str | None) -> list[str]:
        """Those that answer these criteria, or that have none."""
        return [name for name, own in self.criteria().items() if question_of(own) == question_of(criteria)]

    def criteria(self) -> dict[str, str | None]:
        """Each one's, in the order of `names`."""
        paths = (self.folder / f"{name}.csv" for name in self.names())
        return {path.stem: _criteria_in(path, stamp_of(path)) for path in paths}

    def open(self, name: str) -> Study:
        """The file is read again if a spreadsheet or another explorer has changed it."""
        if name not in self.names():
            raise CaueError(f"{self.folder}: holds no review of this name.")
        stamp = stamp_of(path := self.folder / f"{name}.csv")
        if name not in self._open or self._open[name].stamp != stamp:
            self._open[name] = Study(path, Review.of(self._population, None, self._read(path)), stamp)
        return self._open[name]

    def of_criteria(self, criteria: str, verdicts_of: str | None = None) -> Study:
        """Their review so far, or else a new one, to which the verdicts of another may be carried."""
        study = next(map(self.open, self.names_for(criteria)), None)
        if study and (verdicts_of is None or may_hold_verdicts(study.path)):
            return study
        earlier = self._read(self.open(verdicts_of).path) if verdicts_of else None
        review = Review.of(self._population, criteria, earlier, carry_verdicts=True)
        return self._saved(study.path if study else self._first_path(criteria), review)

    def for_a_verdict(self, criteria: str) -> Study:
        """Their review so far, or else a new one that its first verdict saves. The criteria may list nobody."""
        study = next(map(self.open, self.names_for(criteria)), None)
        return study or Study(self._first_path(criteria), Review.of(self._population, criteria, None))

    def of_selection(self, title: str, patients: Ints) -> Study:
        """The review of just these patients so far, or else a new one."""
        listed = np.isin(np.arange(len(self._population.ids)), patients)
        for name in self.names_for(None):
            with suppress(CaueError):  # The folder may hold any other table.
                if np.array_equal((study := self.open(name)).review.listed, listed):
                    return study
        return self._saved(self._new_path(title), Review(self._population, None, listed))

    def _saved(self, path: Path, review: Review) -> Study:
        if not (review.listed.any() or review.verdicts or review.again):
            raise CaueError("There is nobody to review.")
        study = Study(path, review)
        study.save()
        self._open[path.stem] = study
        return study

    def _first_path(self, criteria: str) -> Path:
        if _stem(criteria) in self.names():
            self._read(self.folder / f"{_stem(criteria)}.csv")  # If it cannot be read, it may be this very review.
        return self._new_path(criteria)

    def _new_path(self, title: str) -> Path:
        stem = _stem(title)
        paths = (self.folder / (f"{stem} ({number}).csv" if number > 1 else f"{stem}.csv") for number in count(1))
        return next(path for path in paths if not path.exists())

    def _read(self, path: Path) -> PatientList:
        return self._population.read_list(path, "utf-8")


def _stem(title: str) -> str:
    """A long one keeps its end, where a refinement differs."""
    words = re.sub(r"[^\w-]+", " ", title).strip()
    if len(words) > NAME_CHARACTERS:
        start, end = words[: NAME_CHARACTERS // 3], words[-NAME_CHARACTERS * 2 // 3 :]
        words = f"{start.rsplit(' ', 1)[0]} - {end.split(' ', 1)[-1]}"
    return words.strip() or "Review"


@lru_cache(1024)
def _criteria_in(path: Path, _: Stamp) -> str | None:
    with suppress(CaueError):
        for table in read_batches(path, TableLayout((Column(CRITERIA.name),))):
            if stated := table[CRITERIA.name].drop_null():
                return str(stated[0].as_py())
    return None
