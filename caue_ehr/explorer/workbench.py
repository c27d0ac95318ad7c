"""What the screens for asking and reviewing show. It needs a corpus, and no model."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from caue_ehr.cohorts.exports.export import write_export
from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.review import Review
from caue_ehr.cohorts.review_table import review_table
from caue_ehr.cohorts.studies import Studies
from caue_ehr.cohorts.study import Study
from caue_ehr.config.cohort_settings import ExportConfig
from caue_ehr.criteria.answer_summary import meaning_of, time_in_words
from caue_ehr.criteria.questions import Answer
from caue_ehr.errors import CaueError
from caue_ehr.explorer.downloads import zipped
from caue_ehr.explorer.histograms import histograms
from caue_ehr.explorer.mention_corrections import MentionCorrections
from caue_ehr.explorer.patient_record import headings, patient_record
from caue_ehr.explorer.requests import GivenVerdict, OfCohort
from caue_ehr.explorer.term_evidence import term_evidence
from caue_ehr.ingest.verdicts import YES
from caue_ehr.search.result_files import as_review_file
from caue_ehr.storage.scratch import scratch_folder

PAGE = 10
Document = dict[str, Any]


class Workbench:
    def __init__(self, population: Population, reviews: Path, athena: Path | None) -> None:
        self.population, self._athena = population, athena
        self.studies = Studies(population, reviews)
        self.corrections = MentionCorrections(reviews / "corrections" / "statuses.csv")
        self.answer = lru_cache(4)(population.questions.answer)

    def warm(self) -> None:
        """Read the facts into memory. Until that is done, questions scan the files."""
        self.population.questions.keep()
        self.suggestions("a")

    def suggestions(self, start: str) -> list[Document]:
        found = self.population.questions.lookup.suggestions(start, self.population.holdings.patients_C, 8)
        return [dict(zip(("term", "title", "patients"), own, strict=True)) for own in found]

    def row_of(self, patient_id: str) -> int:
        return int(self.population.rows([patient_id])[0])

    def count(self, criteria: str) -> Document:
        answer = self.answer(criteria)
        is_dated = answer.times.null_count < len(answer.times)
        with self.study_of(criteria) as study:
            review = study and {"cohort": _tally(study.review), "has_verdicts": bool(study.review.verdicts)}
        return {
            "review": review,
            "criteria": answer.criteria,
            "terms": [
                {"written": own.written, "meaning": meaning_of(own), "kinds": list(own.found_as.items())}
                for own in answer.terms
            ],
            "steps": list(map(asdict, answer.steps)),
            "histograms": histograms(answer),
            "patients": len(answer.met),
            "notices": [*[f"Each patient is judged {time_in_words(answer.at)}."] * is_dated, *answer.notices],
        }

    def listed(self, criteria: str, offset: int, removed_by: int | None = None) -> list[Document]:
        """Those who meet the criteria, or those whom one step removes."""
        answer = self.answer(criteria)
        if removed_by is None:
            rows = self._unread(criteria).waiting(None, 0)
        elif removed_by < len(answer.steps):
            rows = np.flatnonzero(answer.reaches(removed_by) & ~answer.reaches(removed_by + 1))
        else:
            raise CaueError("The criteria have no such step.")
        rows = rows[offset : offset + PAGE]
        with self.study_of(criteria) as study:
            verdicts = [study and study.review.verdicts.get(row) for row in rows.tolist()]
        facts = headings(self.population.corpus.patients.take(rows), answer.times.take(rows))
        evidence = term_evidence(answer, self.population.questions.scan, rows)
        return [
            own | {"evidence": lines, "verdict": verdict}
            for own, lines, verdict in zip(facts, evidence, verdicts, strict=True)
        ]

    def listed_table(self, criteria: str) -> pa.Table:
        """With the verdicts, if the criteria are under review."""
        with self.study_of(criteria) as study:
            if study:
                return study.table
        return as_review_file(review_table(self._unread(criteria), 0), self.population.ids)

    def answer_of(self, cohort: OfCohort) -> Answer | None:
        if cohort.study is None:
            return self.answer(cohort.asked.criteria) if cohort.asked else None
        with self.studies.lock:
            return self.studies.open(cohort.study).review.answer

    def record(self, row: int, answer: Answer | None) -> Document:
        return patient_record(self.population.questions, row, answer, self.corrections.known())

    def judge(self, study: Study, given: GivenVerdict) -> str | None:
        """Saves the verdict, or returns why not."""
        row = self.row_of(given.patient)
        if (saved := study.review.verdicts.get(row)) not in (given.before, given.verdict):
            conflict = f"Not saved: this verdict became {saved or 'empty'} in another window or a spreadsheet."
            return f"{conflict} Give yours again to replace it."
        study.judge(row, given.verdict)
        return None

    def undoable(self, study: Study) -> str | None:
        """The patient of the last verdict."""
        return str(self.population.ids[study.changes[-1].patient]) if study.changes else None

    def verdicts(self, study: Study) -> Document:
        """The latest first, and the cohort that they leave."""
        judged = list(study.review.verdicts)[::-1]
        ids = self.population.ids.take(np.array(judged, int)).to_pylist()
        return {
            "study": study.path.stem,
            "cohort": _tally(study.review),
            "undoable": self.undoable(study),
            "judged": list(zip(ids, map(study.review.verdicts.get, judged), strict=True)),
        }

    def progress(self, study: Study, patient: str | None = None) -> Document:
        """How far a review is, and the patient to read: this one, or else the next."""
        review, scan = study.review, self.population.questions.scan
        waiting = review.waiting(review.scores(), 1)
        rows = waiting[:1] if patient is None else self.population.rows([patient])
        shown = [
            self.record(row, review.answer)
            | {"meets": bool(review.listed[row]), "again": row in review.again, "verdict": review.verdicts.get(row)}
            | {"evidence": term_evidence(review.answer, scan, rows)[0] if review.answer else []}
            for row in rows.tolist()
        ]
        return self.verdicts(study) | {
            "file": str(study.path),
            "criteria": review.answer and review.answer.criteria,
            "listed": int(review.listed.sum()),
            "waiting": int(review.listed[waiting].sum()),
            "precision": str(review.precision),
            "patient": shown[0] if shown else None,
        }

    def export(self, study: Study) -> bytes:
        """What `caue export` writes, with the review's own file, as a zip."""
        with scratch_folder() as scratch:
            folder = scratch / "export"
            done = write_export(self.population, study.path, None, self._athena, folder, ExportConfig())
            (folder / "summary.txt").write_text(f"{done}\n", encoding="utf-8")
            shutil.copy(study.path, folder / "review.csv")
            return zipped(folder)

    @contextmanager
    def study_of(self, criteria: str) -> Iterator[Study | None]:
        """Taking the lock makes the folder, which a mere question should not."""
        if names := self.studies.names_for(criteria):
            with self.studies.lock:
                yield self.studies.open(names[0])
        else:
            yield None

    def _unread(self, criteria: str) -> Review:
        return Review(self.population, answer := self.answer(criteria), answer.met)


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
