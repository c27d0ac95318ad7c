"""The routes of a patient's record: its notes, its plots, and corrections to how it was read."""

import pyarrow.compute as pc
from fastapi import APIRouter
from fastapi.responses import JSONResponse

from caue_ehr.errors import CaueError
from caue_ehr.explorer.patient_plots import patient_plots
from caue_ehr.explorer.patient_record import NOTE_FIELDS
from caue_ehr.explorer.requests import StatusCorrection, ToRead
from caue_ehr.explorer.workbench import Workbench


def add_patient_routes(routes: APIRouter, bench: Workbench) -> None:
    @routes.post("/api/patient")
    def patient(asked: ToRead) -> JSONResponse:
        return JSONResponse(bench.record(bench.row_of(asked.patient), bench.answer_of(asked)))

    @routes.post("/api/plots")
    def plots(asked: ToRead) -> JSONResponse:
        questions = bench.population.questions
        return JSONResponse(patient_plots(questions, bench.row_of(asked.patient), bench.answer_of(asked)))

    @routes.post("/api/correction")
    def correct(given: StatusCorrection) -> JSONResponse:
        shards, rows = bench.population.corpus.shards_of([given.patient]), pc.field("note_index") == given.note
        if not (notes := [note for shard in shards for note in shard.notes(NOTE_FIELDS, rows).to_pylist()]):
            raise CaueError("There is no such note.")
        with bench.studies.lock:
            sentences = bench.corrections.correct(notes[0], given.start, given.end, given.status)
        return JSONResponse({"sentences": sentences, "file": str(bench.corrections.path)})
