"""The routes of the screens for asking and reviewing."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from caue_ehr.cohorts.subgroups import find_subgroups
from caue_ehr.explorer import requests
from caue_ehr.explorer.downloads import sheet_response
from caue_ehr.explorer.workbench import Workbench


def add_cohort_routes(routes: APIRouter, bench: Workbench) -> None:
    population, studies = bench.population, bench.studies

    @routes.post("/api/suggest")
    def suggest(typed: requests.Typed) -> JSONResponse:
        return JSONResponse(bench.suggestions(typed.start))

    @routes.post("/api/count")
    def count(asked: requests.Asked) -> JSONResponse:
        return JSONResponse(bench.count(asked.criteria))

    @routes.post("/api/listed")
    def listed(asked: requests.AskedPage) -> JSONResponse:
        return JSONResponse(bench.listed(asked.criteria, asked.offset, asked.removed_by))

    @routes.post("/api/listed-file")
    def listed_file(asked: requests.AskedFile) -> Response:
        return sheet_response(bench.listed_table(asked.criteria), asked.ending)

    @routes.post("/api/studies")
    def names() -> list[dict[str, str]]:
        return [{"name": name, "title": criteria or name} for name, criteria in studies.criteria().items()]

    @routes.post("/api/start")
    def start(new: requests.NewStudy) -> JSONResponse:
        with studies.lock:
            return JSONResponse({"study": studies.of_criteria(new.asked.criteria, new.verdicts_of).path.stem})

    @routes.post("/api/study")
    def study(asked: requests.StudyPatient) -> JSONResponse:
        with studies.lock:
            return JSONResponse(bench.progress(studies.open(asked.study), asked.patient))

    @routes.post("/api/verdict")
    def verdict(given: requests.Judgement) -> JSONResponse:
        with studies.lock:
            own = studies.open(given.study)
            if conflict := bench.judge(own, given):
                return JSONResponse(bench.progress(own, given.patient) | {"conflict": conflict})
            return JSONResponse(bench.progress(own))

    @routes.post("/api/undo")
    def undo(asked: requests.Undoing) -> JSONResponse:
        with studies.lock:
            own = studies.open(asked.study)
            if bench.undoable(own) != asked.patient:
                conflict = "Nothing was undone: the review has changed in another window or a spreadsheet."
                return JSONResponse(bench.progress(own) | {"conflict": conflict})
            own.undo()
            return JSONResponse(bench.progress(own, asked.patient))

    @routes.post("/api/study-subgroups")
    def subgroups(asked: requests.OfStudy) -> dict[str, Any]:
        with studies.lock:
            members = studies.open(asked.study).review.members
        found = find_subgroups(population, members)
        return found.document() | {"summary": found.headline}

    @routes.post("/api/study-file")
    def study_file(asked: requests.StudyFile) -> Response:
        with studies.lock:
            own = studies.open(asked.study)
            if asked.ending == "zip":
                return Response(bench.export(own), media_type="application/zip")
            return sheet_response(own.table, asked.ending)
