"""The routes of the screens that need a corpus: asking, reviewing, reading a patient, and the map's selections."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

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
        return sheet_response(bench.listed_table(asked.criteria), asked.ending)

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
        with studies.lock:
            if new.asked:
                own = studies.of_criteria(new.asked.criteria, new.verdicts_of)
            else:
                patients = bench.selected(new.selection)
                own = studies.of_selection(bench.telling(patients)["title"], patients)
            return JSONResponse({"study": own.path.stem})

    @routes.post("/api/study")
    def study(asked: requests.StudyPatient) -> JSONResponse:
        with studies.lock:
            return JSONResponse(bench.progress(studies.open(asked.study), asked.patient))

    @routes.post("/api/verdict")
    def verdict(given: requests.Judgement) -> JSONResponse:
        with studies.lock:
            own, row = studies.open(given.study), int(population.rows([given.patient])[0])
            if (saved := own.review.verdicts.get(row)) not in (given.before, given.verdict):
                conflict = f"Not saved: this verdict became {saved or 'empty'} in another window or a spreadsheet."
                conflict += " Give yours again to replace it."
                return JSONResponse(bench.progress(own, given.patient) | {"conflict": conflict})
            own.judge(row, given.verdict)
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
