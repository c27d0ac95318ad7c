"""A corpus with all that studies of it share. Each part is made when it is first needed."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.cohorts.holdings import Holdings
from caue_ehr.config.cohort_settings import CohortConfig
from caue_ehr.corpus.reader import Corpus, Map
from caue_ehr.corpus.register import Register
from caue_ehr.criteria.moments import as_times
from caue_ehr.criteria.questions import Questions, in_threads
from caue_ehr.errors import CaueError
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.ingest.patient_tables import INDEX_TIME
from caue_ehr.ingest.values import parse_times
from caue_ehr.search.index import Index
from caue_ehr.search.loading import load_index
from caue_ehr.search.query_files import PatientList, read_list
from caue_ehr.search.relevance import Relevance
from caue_ehr.storage.home import home


class Population:
    """Patients are rows of `corpus.patients`."""

    def __init__(self, questions: Questions, index: Index | None = None) -> None:
        self.questions, self.corpus, self._index = questions, questions.corpus, index
        self.ids: pa.Array = questions.scan.patient_ids

    @classmethod
    def open(cls, corpus: Path | None, model: Path | None = None, map: Map = in_threads) -> "Population":
        """Without a corpus, that of the model, or else the one in CAUE_HOME."""
        if model is None:
            return cls(Questions(Corpus(corpus or home() / "corpus"), map))
        index = load_index(model, corpus)
        return cls(index.questions, index)

    @cached_property
    def holdings(self) -> Holdings:
        return Holdings(self.questions)

    @cached_property
    def vectors(self) -> Floats:
        """Of length 1, or 0 for a patient in whose notes nothing is known."""
        if self._index is None:
            return self.holdings.vectors()
        if np.array_equal(self._index.corpus_rows, np.arange(len(self.ids))):
            return self._index.vectors
        vectors = np.zeros((len(self.ids), self._index.vectors.shape[1]), np.float32)
        vectors[self._index.corpus_rows] = self._index.vectors
        return vectors

    @cached_property
    def relevance(self) -> Relevance:
        return Relevance(self.vectors)

    def read_list(self, path: Path, encoding: str, cohort_definition_id: int | None = None) -> PatientList:
        registers = self._index.registers if self._index else [Register.of(self.corpus.folder)]
        return read_list(path, self.corpus.patients, encoding, cohort_definition_id, registers)

    def rows(self, patient_ids: list[str]) -> Ints:
        rows = pc.index_in(pa.array(patient_ids, pa.string()), self.ids)
        if rows.null_count:
            raise CaueError(f"None of the {len(self.ids):,} patients has this id.")
        return np.asarray(rows, np.int64)

    def chosen(self, cohort: Path | None, where: str | None, config: CohortConfig) -> tuple[Ints, pa.Array]:
        """The members of a cohort's file who meet the criteria, in order. Without either, all.

        Also when each enters: at the file's index time, or else at the time at which the criteria are judged, at
        the corpus's index time, or with the first note.
        """
        scan, answer = self.questions.scan, None if where is None else self.questions.answer(where)
        kept, times = (answer.met, [answer.times]) if answer else (True, [self.corpus.patients["index_time"]])
        times += [] if answer else [as_times(scan.note_times[scan.first_note])]
        is_member = np.full(len(self.ids), cohort is None)
        if cohort:
            listed = self.read_list(cohort, config.encoding, config.cohort_definition_id)
            is_member[self.rows(listed.members)] = True
            times.insert(0, parse_times(listed.table, INDEX_TIME.name).take(listed.rows_of(self.ids)))
        if not len(rows := np.flatnonzero(is_member & kept)):
            raise CaueError(f"{cohort or self.corpus.folder}: no patient is left by the verdicts and criteria.")
        return rows, pc.coalesce(*times).take(rows)
