"""The routes of the screens that need a corpus: asking, reviewing, reading a patient, and the map's selections."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from caue_ehr.cohorts.review_table import review_table
from caue_ehr.cohorts.subgroups import find_subgroups
from caue_ehr.explorer import requests
from caue_ehr.explorer.downloads import sheet_response
from caue_ehr.explorer.patient_record import patient_record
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
        return JSONResponse(bench.listed(asked.criteria, asked.offset))

    @routes.post("/api/listed-file")
    def listed_file(asked: requests.AskedFile) -> Response:
        return sheet_response(review_table(bench.review_of(asked.criteria), 0, None), asked.ending)

    @routes.post("/api/patient")
    def patient(asked: requests.ToRead) -> JSONResponse:
        return JSONResponse(patient_record(population.questions, int(population.rows([asked.patient])[0])))

    @routes.post("/api/regions")
    def regions() -> JSONResponse:
        return JSONResponse(bench.regions())

    @routes.post("/api/telling")
    def telling(selection: requests.MapSelection) -> JSONResponse:
        return JSONResponse(bench.telling(bench.selected(selection)))

    @routes.post("/api/studies")
    def names() -> list[str]:
        return studies.names()

    @routes.post("/api/start")
    def start(new: requests.NewStudy) -> JSONResponse:
        chosen = new.asked.criteria if new.asked else bench.selected(new.selection)
        title = chosen if isinstance(chosen, str) else bench.telling(chosen)["title"]
        with studies.lock:
            return JSONResponse({"study": studies.start(title, chosen, new.verdicts_of).path.stem})

    @routes.post("/api/study")
    def study(asked: requests.StudyPatient) -> JSONResponse:
        with studies.lock:
            return JSONResponse(bench.progress(studies.open(asked.study), asked.patient))

    @routes.post("/api/verdict")
    def verdict(given: requests.Judgement) -> JSONResponse:
        with studies.lock:
            own = studies.open(given.study)
            own.judge(int(population.rows([given.patient])[0]), given.verdict)
            return JSONResponse(bench.progress(own))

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
