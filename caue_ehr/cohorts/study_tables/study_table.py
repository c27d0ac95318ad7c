"""What `caue table` and `caue_ehr.table` return."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from tabulate import tabulate

from caue_ehr.cohorts.study_tables.attrition_diagram import attrition_diagram
from caue_ehr.cohorts.study_tables.cells import CellReader, Cells
from caue_ehr.cohorts.study_tables.enrolment import Enrolment
from caue_ehr.cohorts.study_tables.table_one import table_one
from caue_ehr.cohorts.study_tables.usual_columns import usual_columns
from caue_ehr.cohorts.study_tables.variables import read_outcome, read_variable
from caue_ehr.criteria.answer_summary import sense_of
from caue_ehr.errors import CaueError
from caue_ehr.ingest.exact_ids import with_exact_ids
from caue_ehr.ingest.review_columns import further_columns
from caue_ehr.storage.outputs import NewFolderOutput
from caue_ehr.storage.sheets import write_sheet
from caue_ehr.text.terminal import printable

MOST_COLUMNS = 500


class StudyTable:
    """A cohort's characteristics at the index time, and its outcomes after it."""

    def __init__(self, enrolment: Enrolment, columns: Sequence[str], outcomes: Sequence[str], by: str | None) -> None:
        columns, outcomes = ([own] if isinstance(own, str) else list(own) for own in (columns, outcomes))
        if len(columns) + len(outcomes) > MOST_COLUMNS:
            raise CaueError(f"A table has at most {MOST_COLUMNS} columns and outcomes.")
        self._enrolment, questions = enrolment, enrolment.population.questions
        asked = [read_variable(own, questions.lookup) for own in columns]
        asked += [read_outcome(own, questions.lookup) for own in outcomes]
        events = list({own.name: own for own in asked if own.kind == "outcome"}.values())
        asked = [own for own in asked if own.kind != "outcome"]
        self._reader = reader = CellReader(enrolment)
        self._by = None if by is None else self._groups(by)
        cells = reader.baselines(asked) if asked else usual_columns(questions, reader)
        self._usual = set() if asked else {own.name for own in cells}
        cells += reader.outcomes(events) if events else []
        self._columns = list({own.name: own for own in [*filter(None, [self._by]), *cells]}.values())
        self._summary = table_one(self._columns[bool(self._by) :], self._by, len(enrolment.patients))

    @property
    def patients(self) -> pd.DataFrame:
        """A row for each patient: the values, and then the evidence for them."""
        return self._rows.to_pandas()

    @property
    def table_one(self) -> pd.DataFrame:
        return self._summary.to_pandas().set_index("Characteristic")

    @property
    def attrition(self) -> pd.DataFrame:
        return self._stages.to_pandas()

    def save(self, folder: Path | str) -> None:
        """Into a new or empty folder."""
        output = NewFolderOutput(Path(folder), [self._enrolment.population.corpus.folder, self._enrolment.file])
        with output.staged() as result:
            files = {"patients.csv": self._rows, "attrition.csv": self._stages}
            for name, table in (files | dict.fromkeys(["table1.csv", "table1.xlsx"], self._summary)).items():
                write_sheet(table, result.local / name)
            (result.local / "attrition.svg").write_text(attrition_diagram(self._enrolment.stages), "utf-8")

    def document(self) -> dict[str, Any]:
        return {
            "patients": len(self._enrolment.patients),
            "meanings": self._meanings,
            "attrition": self._stages.to_pylist(),
            "table_one": self._summary.to_pylist(),
            "notices": self._notices,
        }

    def __str__(self) -> str:
        meanings = [f"{name} = {'; '.join(own)}" for name, own in self._meanings.items() if name not in self._usual]
        stages = self._stages.select(["step", "removed", "left"]).rename_columns(["Step", "Removed", "Left"])
        parts = [meanings, _lines(stages), _lines(self._summary), self._notices]
        return "\n\n".join(printable(lines) for lines in parts if lines)

    def _groups(self, by: str) -> Cells:
        """By a column of the cohort's file, such as `subgroup`, or by one of ours."""
        listed, population = self._enrolment.listed, self._enrolment.population
        if listed and by not in ("age", "sex") and (own := further_columns(listed.table).get(by)) is not None:
            rows = listed.rows_of(population.ids.take(self._enrolment.patients))
            return Cells(by, "listed", own.take(rows).combine_chunks().cast(pa.string()))
        variable = read_variable(by, population.questions.lookup)
        if variable.kind == "outcome":
            return self._reader.outcomes([variable])[1]
        if variable.kind not in ("truth", "sex"):
            raise CaueError(f'--by "{by}" makes no groups. Write sex, or criteria such as age >= 65.')
        return self._reader.baselines([variable])[0]

    @cached_property
    def _rows(self) -> pa.Table:
        population, cited = self._enrolment.population, [own for own in self._columns if own.findings]
        ids = population.corpus.patients.select(["patient_id", "subject_id"]).take(self._enrolment.patients)
        columns = {name: ids[name] for name in ids.column_names} | {"index_time": self._reader.index_times}
        columns |= {own.name: own.values for own in self._columns}
        columns |= {
            f"{own.name}: evidence": lines for own, lines in zip(cited, self._reader.evidence(cited), strict=True)
        }
        return with_exact_ids(pa.table(columns), population.ids)

    @property
    def _stages(self) -> pa.Table:
        return pa.Table.from_pylist(list(map(asdict, self._enrolment.stages)))

    @property
    def _meanings(self) -> dict[str, list[str]]:
        meanings = {own.name: [sense_of(one.term) for one in own.findings if one.term] for own in self._columns}
        return {name: own for name, own in meanings.items() if own}

    @property
    def _notices(self) -> list[str]:
        notices = [*self._enrolment.notices, *(notice for own in self._columns for notice in own.notices)]
        if self._by and (count := self._by.values.null_count):
            notices.append(f"{self._by.name} is unknown for {count:,}, who count only under Overall.")
        return list(dict.fromkeys(notices))


def _lines(table: pa.Table) -> list[str]:
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    align = ["left"] + ["right"] * (table.num_columns - 1)
    return tabulate(list(rows), table.column_names, colalign=align, disable_numparse=True).splitlines()
