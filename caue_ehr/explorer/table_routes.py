"""The routes of Table 1 and the attrition diagram."""

from dataclasses import replace

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from caue_ehr.cohorts.study_tables.attrition_diagram import attrition_diagram
from caue_ehr.cohorts.study_tables.enrolment import Enrolment, enrol
from caue_ehr.cohorts.study_tables.study_table import StudyTable
from caue_ehr.config.cohort_settings import CohortConfig
from caue_ehr.explorer.downloads import zipped
from caue_ehr.explorer.requests import OfCohort, TableFile, TableRequest
from caue_ehr.explorer.workbench import Workbench
from caue_ehr.storage.scratch import scratch_folder

FILES = {"xlsx": "table1.xlsx", "csv": "table1.csv", "svg": "attrition.svg"}


def add_table_routes(routes: APIRouter, bench: Workbench) -> None:
    @routes.post("/api/table")
    def table(asked: TableRequest) -> JSONResponse:
        enrolment = _enrolment(bench, asked)
        whose = {"review": enrolment.file and enrolment.file.stem, "diagram": attrition_diagram(enrolment.stages)}
        answer = bench.answer_of(asked)
        return JSONResponse(_table(enrolment, asked).document() | whose | {"criteria": answer and answer.criteria})

    @routes.post("/api/table-file")
    def table_file(asked: TableFile) -> Response:
        with scratch_folder() as scratch:
            _table(_enrolment(bench, asked), asked).save(folder := scratch / "study")
            content = zipped(folder) if asked.ending == "zip" else (folder / FILES[asked.ending]).read_bytes()
        return Response(content, media_type="application/octet-stream")


def _enrolment(bench: Workbench, cohort: OfCohort) -> Enrolment:
    """Criteria that are under review stand for the cohort that their verdicts leave."""
    where, name = cohort.asked.criteria if cohort.asked else None, cohort.study
    if name is None and where is not None:
        name = next(iter(bench.studies.names_for(where)), None)
    if name is None:
        return enrol(bench.population, None, where, None, CohortConfig())
    with bench.studies.lock:
        path = bench.studies.open(name).path
    enrolment = enrol(bench.population, path, None, None, CohortConfig())
    stages = [replace(own, step="After review") if own.step.endswith(path.name) else own for own in enrolment.stages]
    return replace(enrolment, stages=stages)


def _table(enrolment: Enrolment, asked: TableRequest) -> StudyTable:
    columns, outcomes = (list(filter(str.strip, own.splitlines())) for own in (asked.columns, asked.outcomes))
    return StudyTable(enrolment, columns, outcomes, asked.by)
