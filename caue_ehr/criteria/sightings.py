"""A corpus's mentions as arrays, for what reads all of them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import STATUS_COLUMNS, status_codes
from caue_ehr.concepts.roles import Role
from caue_ehr.corpus.reader import Corpus, Shard
from caue_ehr.criteria.hierarchy import KindTree
from caue_ehr.criteria.moments import NEVER, as_numbers
from caue_ehr.features.ragged import Ints
from caue_ehr.text.pieces import Flags

COLUMNS = ["patient_id", "note_index", "concept_id", "start", "end", *STATUS_COLUMNS]

T = TypeVar("T")


class Sightings(NamedTuple):
    note: Ints
    """Notes are numbered through the corpus, by patient and then by time."""
    concept: Ints
    """A row of the hierarchy."""
    start: Ints
    end: Ints
    status: Ints
    """The code of a `FactStatus`."""

    def take(self, rows: Ints | Flags) -> "Sightings":
        return Sightings(*(column[rows] for column in self))


class MentionScan:
    def __init__(self, corpus: Corpus, hierarchy: KindTree) -> None:
        self._corpus, self._hierarchy = corpus, hierarchy
        self.patient_ids: pa.Array = corpus.patients["patient_id"].combine_chunks()
        counts = corpus.patients["note_count"].to_numpy()
        self.first_note: Ints = np.cumsum(counts) - counts
        self.note_patient: Ints = np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @cached_property
    def note_times(self) -> Ints:
        """In microseconds, or NEVER."""
        times = np.full(len(self.note_patient), NEVER)
        notes = pa.concat_tables(self.each_shard(lambda shard: shard.notes(["patient_id", "note_index", "time"])))
        times[self.note_numbers(notes)] = as_numbers(notes["time"], NEVER)
        return times

    def each_shard(self, read: Callable[[Shard], T], patients: Ints | None = None) -> list[T]:
        ids = None if patients is None else self.patient_ids.take(patients).to_pylist()
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return list(pool.map(read, self._corpus.shards_of(ids)))

    def note_numbers(self, table: pa.Table) -> Ints:
        patients = table["patient_id"].combine_chunks().dictionary_encode()
        # Only the few ids of the table are hashed, not the corpus's.
        place = np.asarray(pc.index_in(self.patient_ids, patients.dictionary).fill_null(-1))
        rows = np.empty(len(patients.dictionary), np.int64)
        rows[place[place >= 0]] = np.flatnonzero(place >= 0)
        return np.asarray(self.first_note[rows][patients.indices.to_numpy()] + table["note_index"].to_numpy(), np.int32)

    def read(self, shard: Shard) -> Sightings:
        return self.sightings(shard.mentions(COLUMNS))

    def sightings(self, mentions: pa.Table) -> Sightings:
        """What is both given and measured, such as potassium, is read as a drug, so that it can be stopped."""
        concepts = self._hierarchy.rows(mentions["concept_id"])
        return Sightings(
            self.note_numbers(mentions),
            concepts,
            mentions["start"].to_numpy().astype(np.int32, copy=False),
            mentions["end"].to_numpy().astype(np.int32, copy=False),
            status_codes(mentions, np.where(self._hierarchy.is_drug[concepts], Role.DRUG, Role.PROBLEM)).astype(
                np.int8
            ),
        )
