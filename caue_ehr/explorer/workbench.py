"""What the screens for asking, reviewing and the map's selections show."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.cohorts.exports.export import write_export
from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.review import Review
from caue_ehr.cohorts.review_table import review_table
from caue_ehr.cohorts.studies import Studies
from caue_ehr.cohorts.study import Study
from caue_ehr.cohorts.subgroups import NAMING_CONCEPTS, Subgroups, find_subgroups
from caue_ehr.config.cohort_settings import ExportConfig
from caue_ehr.criteria.answer_summary import meaning_of
from caue_ehr.criteria.moments import FAILED, MET
from caue_ehr.criteria.questions import Answer
from caue_ehr.criteria.quotes import best_quotes
from caue_ehr.explorer.patient_map import PatientMap
from caue_ehr.explorer.patient_record import FACTS, patient_record
from caue_ehr.explorer.requests import MapSelection
from caue_ehr.features.ragged import Ints
from caue_ehr.ingest.verdicts import YES
from caue_ehr.search.index import Index
from caue_ehr.search.result_files import as_review_file
from caue_ehr.storage.scratch import scratch_folder

PAGE = 10
TELLING_CONCEPTS = 10
Document = dict[str, Any]


class Workbench:
    def __init__(self, index: Index, patient_map: PatientMap, reviews: Path, athena: Path | None) -> None:
        self._index, self._map, self._athena = index, patient_map, athena
        self.population = Population(index.questions, index)
        self.studies = Studies(self.population, reviews)
        self.answer = lru_cache(4)(index.questions.answer)

    def warm(self) -> None:
        """Read the facts into memory. Until that is done, questions scan the files."""
        self.population.questions.keep()
        self.suggestions("a")

    def suggestions(self, start: str) -> list[Document]:
        found = self.population.questions.lookup.suggestions(start, self.population.holdings.patients_C, 8)
        return [dict(zip(("term", "title", "patients"), own, strict=True)) for own in found]

    def count(self, criteria: str) -> Document:
        answer = self.answer(criteria)
        with self._study_of(criteria) as study:
            review = study and {"cohort": _tally(study.review), "has_verdicts": bool(study.review.verdicts)}
        return {
            "review": review,
            "criteria": answer.criteria,
            "terms": [
                {"written": own.written, "meaning": meaning_of(own), "kinds": list(own.found_as.items())}
                for own in answer.terms
            ],
            "steps": list(map(asdict, answer.steps)),
            "patients": len(answer.met),
            "notices": answer.notices,
        }

    def listed(self, criteria: str, offset: int) -> list[Document]:
        rows = self._unread(criteria).waiting(None, 0)[offset : offset + PAGE]
        with self._study_of(criteria) as study:
            verdicts = [study and study.review.verdicts.get(row) for row in rows.tolist()]
        facts = self.population.corpus.patients.select(FACTS).take(rows).to_pylist()
        return [
            own | {"evidence": evidence, "verdict": verdict}
            for own, evidence, verdict in zip(facts, self._evidence(self.answer(criteria), rows), verdicts, strict=True)
        ]

    def listed_table(self, criteria: str) -> pa.Table:
        """With the verdicts, if the criteria are under review."""
        with self._study_of(criteria) as study:
            if study:
                return study.table
        return as_review_file(review_table(self._unread(criteria), 0), self.population.ids)

    def undoable(self, study: Study) -> str | None:
        """The patient of the last verdict."""
        return str(self.population.ids[study.changes[-1].patient]) if study.changes else None

    def progress(self, study: Study, patient: str | None = None) -> Document:
        """How far a review is, and the patient to read: this one, or else the next."""
        review, ids = study.review, self.population.ids
        waiting = review.waiting(review.scores(), 1)
        rows = waiting[:1] if patient is None else self.population.rows([patient])
        judged = list(review.verdicts)[::-1]
        shown = [
            patient_record(self.population.questions, row, review.answer)
            | {"meets": bool(review.listed[row]), "again": row in review.again, "verdict": review.verdicts.get(row)}
            | {"evidence": self._evidence(review.answer, rows)[0] if review.answer else []}
            for row in rows.tolist()
        ]
        return {
            "study": study.path.stem,
            "file": str(study.path),
            "criteria": review.answer and review.answer.criteria,
            "listed": int(review.listed.sum()),
            "waiting": int(review.listed[waiting].sum()),
            "cohort": _tally(review),
            "undoable": self.undoable(study),
            "precision": str(review.precision),
            "judged": list(
                zip(ids.take(np.array(judged, int)).to_pylist(), map(review.verdicts.get, judged), strict=True)
            ),
            "patient": shown[0] if shown else None,
        }

    def export(self, study: Study) -> bytes:
        """What `caue export` writes, with the review's own file, as a zip."""
        with scratch_folder() as scratch:
            folder = scratch / "export"
            done = write_export(self.population, study.path, None, self._athena, folder, ExportConfig())
            (folder / "summary.txt").write_text(f"{done}\n", encoding="utf-8")
            shutil.copy(study.path, folder / "review.csv")
            return Path(shutil.make_archive(str(folder), "zip", folder)).read_bytes()

    @cached_property
    def subgroups(self) -> Subgroups:
        return find_subgroups(self.population, np.arange(len(self.population.ids)))

    def regions(self) -> Document:
        """The subgroups of everyone, each with its points of the map and a place for its name."""
        found = self.subgroups
        number = np.zeros(len(self.population.ids), int)
        number[self.population.rows(found.table["patient_id"].to_pylist())] = found.table["subgroup"].fill_null(0)
        regions = []
        for group in found.groups:
            points = np.flatnonzero(number[self._index.corpus_rows[self._map.rows]] == group.number)
            regions.append(asdict(group) | {"points": points.tolist(), "at": self._map.densest(points)})
        return {"groups": regions, "summary": found.headline}

    def selected(self, selection: MapSelection) -> Ints:
        if selection.subgroup is not None:
            table = self.subgroups.table
            return self.population.rows(
                table["patient_id"].filter(pc.equal(table["subgroup"], selection.subgroup)).to_pylist()
            )
        points = np.array([point for point in selection.points if 0 <= point < len(self._map.rows)], int)
        return np.union1d(self._index.corpus_rows[self._map.rows[points]], self.population.rows(selection.patients))

    def telling(self, rows: Ints) -> Document:
        concepts = self.population.holdings.telling(rows, count=TELLING_CONCEPTS)
        title = ", ".join(concept.name for concept in concepts[:NAMING_CONCEPTS]) or "Selection"
        return {"patients": len(rows), "title": title, "concepts": list(map(asdict, concepts))}

    def _unread(self, criteria: str) -> Review:
        return Review(self.population, answer := self.answer(criteria), answer.met)

    @contextmanager
    def _study_of(self, criteria: str) -> Iterator[Study | None]:
        """Taking the lock makes the folder, which a mere question should not."""
        if names := self.studies.names_for(criteria):
            with self.studies.lock:
                yield self.studies.open(names[0])
        else:
            yield None

    def _evidence(self, answer: Answer, rows: Ints) -> list[list[Document]]:
        """For each patient, each term's best sentence, and whether the term goes the way that the criteria want."""
        quotes = best_quotes(answer.term_findings, self.population.questions.scan, rows)
        return [
            [
                {"term": "not " * finding.is_excluding + finding.leaf.written}
                | {"holds": bool(finding.truth[row] == (FAILED if finding.is_excluding else MET))}
                | {"quote": (quote := own[place]) and asdict(quote) | {"time": quote.time and f"{quote.time:%Y-%m-%d}"}}
                for finding, own in zip(answer.term_findings, quotes, strict=True)
            ]
            for place, row in enumerate(rows.tolist())
        ]


def _tally(review: Review) -> str:
    """How the cohort follows from the list."""
    listed, members, again = int(review.listed.sum()), len(review.members), len(review.to_read_again)
    added = sum(verdict == YES and not review.listed[patient] for patient, verdict in review.verdicts.items())
    parts = [f"{listed:,} listed"]
    parts += [f"less {listed + added - members:,} rejected or unsure"] * (listed + added > members)
    parts += [f"plus {added:,} accepted beyond the list"] * bool(added)
    tally = f"The cohort has {members:,} patient{'s' * (members != 1)}"
    tally += f": {', '.join(parts)}." if len(parts) > 1 else "."
    return tally + f" Left out until read again: {again:,}." * bool(again)
