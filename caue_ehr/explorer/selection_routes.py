"""The routes for the map's regions and selections. They need both vectors and notes."""

from dataclasses import asdict
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from fastapi import APIRouter
from fastapi.responses import JSONResponse

from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.subgroups import NAMING_CONCEPTS, Subgroups, find_subgroups
from caue_ehr.explorer.patient_map import PatientMap
from caue_ehr.explorer.requests import MapSelection
from caue_ehr.explorer.workbench import Document, Workbench
from caue_ehr.features.ragged import Ints

TELLING_CONCEPTS = 10


class Atlas:
    def __init__(self, population: Population, patient_map: PatientMap) -> None:
        self._population, self._map = population, patient_map

    @cached_property
    def _subgroups(self) -> Subgroups:
        return find_subgroups(self._population, np.arange(len(self._population.ids)))

    @cached_property
    def _rows(self) -> Ints:
        """For each point, its patient's row in the corpus."""
        return np.asarray(self._map.index.corpus_rows[self._map.rows])

    def regions(self) -> Document:
        """The subgroups of everyone, each with its points of the map and a place for its name."""
        found = self._subgroups
        number = np.zeros(len(self._population.ids), int)
        number[self._population.rows(found.table["patient_id"].to_pylist())] = found.table["subgroup"].fill_null(0)
        regions = []
        for group in found.groups:
            points = np.flatnonzero(number[self._rows] == group.number)
            regions.append(asdict(group) | {"points": points.tolist(), "at": self._map.densest(points)})
        return {"groups": regions, "summary": found.headline}

    def selected(self, selection: MapSelection) -> Ints:
        if selection.subgroup is not None:
            table = self._subgroups.table
            return self._population.rows(
                table["patient_id"].filter(pc.equal(table["subgroup"], selection.subgroup)).to_pylist()
            )
        points = np.array([point for point in selection.points if 0 <= point < len(self._rows)], int)
        return np.union1d(self._rows[points], self._population.rows(selection.patients))

    def telling(self, rows: Ints) -> Document:
        concepts = self._population.holdings.telling(rows, count=TELLING_CONCEPTS)
        title = ", ".join(concept.name for concept in concepts[:NAMING_CONCEPTS]) or "Selection"
        return {"patients": len(rows), "title": title, "concepts": list(map(asdict, concepts))}


def add_selection_routes(routes: APIRouter, bench: Workbench, patient_map: PatientMap) -> None:
    atlas = Atlas(bench.population, patient_map)

    @routes.post("/api/regions")
    def regions() -> JSONResponse:
        return JSONResponse(atlas.regions())

    @routes.post("/api/telling")
    def telling(selection: MapSelection) -> JSONResponse:
        return JSONResponse(atlas.telling(atlas.selected(selection)))

    @routes.post("/api/selection-review")
    def review(selection: MapSelection) -> JSONResponse:
        patients = atlas.selected(selection)
        with bench.studies.lock:
            study = bench.studies.of_selection(atlas.telling(patients)["title"], patients)
        return JSONResponse({"study": study.path.stem})
