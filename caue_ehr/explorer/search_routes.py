"""The routes of the screen for similar patients, and of the map's points."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from caue_ehr.explorer.downloads import sheet_response
from caue_ehr.explorer.patient_map import PatientMap
from caue_ehr.explorer.requests import Pair, Placing, Search, SearchFile
from caue_ehr.explorer.side_by_side import compare
from caue_ehr.search.index import Index
from caue_ehr.search.result_files import results_table
from caue_ehr.search.result_summary import results_document


def add_search_routes(routes: APIRouter, index: Index, patient_map: PatientMap) -> None:
    @routes.post("/api/map")
    def whole_map() -> JSONResponse:
        return JSONResponse(patient_map.document())

    @routes.post("/api/place")
    def place(asked: Placing) -> list[list[float]]:
        return patient_map.points(index.query(asked.patient, asked.text, with_notes=False).direction, asked.matches)

    @routes.post("/api/similar")
    def similar(asked: Search) -> dict[str, Any]:
        return results_document(index.similar(**asked.model_dump()))

    @routes.post("/api/similar-file")
    def similar_file(asked: SearchFile) -> Response:
        results = index.similar(**asked.model_dump(exclude={"ending"}))
        return sheet_response(results_table(results, index.people.table["patient_id"]), asked.ending)

    @routes.post("/api/compare")
    def side_by_side(asked: Pair) -> JSONResponse:
        return JSONResponse(compare(index, asked.patient, asked.text, asked.match))
