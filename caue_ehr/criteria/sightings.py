"""A corpus's mentions as arrays. Arrow's scanner reads only the columns and rows that a question needs."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import STATUS_COLUMNS, status_codes
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.flagging import StatusReader
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import Corpus, Shard
from caue_ehr.criteria.hierarchy import KindTree
from caue_ehr.features.ragged import Ints
from caue_ehr.ingest.values import TIME
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags, Pieces, batches
from caue_ehr.text.sections import SECTIONS

COLUMNS = ["patient_id", "note_index", "concept_id", "start", "end", "section", *STATUS_COLUMNS]
UNDATED = np.iinfo(np.int64).max
PHRASES_KEPT = 16

T = TypeVar("T")


class Sightings(NamedTuple):
    """Mentions, or the places of a phrase."""

    note: Ints
    """Notes are numbered through the corpus, by patient and then by time."""
    concept: Ints
    """A row of the hierarchy, or -1 for a phrase."""
    start: Ints
    end: Ints
    section: Ints
    """An index into SECTIONS, or -1."""
    status: Ints
    """The code of a `FactStatus`."""

    def take(self, rows: Ints | Flags) -> "Sightings":
        return Sightings(*(column[rows] for column in self))

    @property
    def place(self) -> Ints:
        """Rises through a patient's record."""
        return (self.note.astype(np.int64) << 32) + self.start


class MentionScan:
    def __init__(self, corpus: Corpus, hierarchy: KindTree) -> None:
        self._corpus, self._hierarchy = corpus, hierarchy
        self.patient_ids: pa.Array = corpus.patients["patient_id"].combine_chunks()
        counts = corpus.patients["note_count"].to_numpy()
        self.first_note: Ints = np.cumsum(counts) - counts
        self.note_patient: Ints = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        self._kept: tuple[Sightings, Ints] | None = None
        self.of_phrase = lru_cache(PHRASES_KEPT)(self._of_phrase)

    @cached_property
    def note_times(self) -> Ints:
        """In microseconds, or UNDATED."""
        times = np.full(len(self.note_patient), UNDATED)
        notes = pa.concat_tables(self.each_shard(lambda shard: shard.notes(["patient_id", "note_index", "time"])))
        times[self.note_numbers(notes)] = notes["time"].cast(pa.int64()).fill_null(UNDATED).to_numpy()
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

    def keep(self) -> None:
        """Hold all mentions in memory, at 18 bytes each, for a process that answers many questions."""
        every = _joined(self.each_shard(self.read))
        every = every.take(np.argsort(every.concept, kind="stable"))
        self._kept = every, np.searchsorted(every.concept, np.arange(len(self._hierarchy) + 1))

    def of_concepts(self, wanted_C: Flags) -> Sightings:
        if self._kept:
            every, bounds = self._kept
            return every.take(
                np.concatenate([[], *map(np.arange, bounds[:-1][wanted_C], bounds[1:][wanted_C])]).astype(int)
            )
        rows = pc.field("concept_id").isin(self._hierarchy.ids.filter(wanted_C))
        parts = self.each_shard(lambda shard: shard.mentions(COLUMNS, rows)) if wanted_C.any() else []
        return self.sightings(pa.concat_tables([schema.MENTIONS.empty_table().select(COLUMNS), *parts]))

    def read(self, shard: Shard) -> Sightings:
        return self.sightings(shard.mentions(COLUMNS))

    def _of_phrase(self, phrase: str, status: StatusReader) -> Sightings:
        """Whole words, in any case and spacing. They get a status by the tagger's rules, as a problem would."""
        parts = re.findall(r"[^\s-]+", phrase) or [phrase]
        pattern = re.compile(r"(?<![^\W_])" + r"[\s-]+".join(map(re.escape, parts)) + r"(?![^\W_])", re.IGNORECASE)
        rows = pc.match_substring(pc.field("text"), max(parts, key=len), ignore_case=True)

        def read(shard: Shard) -> Sightings:
            notes = shard.notes(["patient_id", "note_index", "text", "sentence_starts"], rows)
            slices = batches(pc.utf8_length(notes["text"]).to_pylist()) if len(notes) else ()
            return _joined(self.sightings(found) for own in slices if (found := _places(notes[own], pattern, status)))

        return _joined(self.each_shard(read))

    def sightings(self, mentions: pa.Table) -> Sightings:
        """What is both given and measured, such as potassium, is read as a drug, so that it can be stopped."""
        concepts = self._hierarchy.rows(mentions["concept_id"])
        is_drug = np.append(self._hierarchy.is_drug, False)[concepts]  # The last stands for a phrase.
        return Sightings(
            self.note_numbers(mentions),
            concepts,
            mentions["start"].to_numpy().astype(np.int32, copy=False),
            mentions["end"].to_numpy().astype(np.int32, copy=False),
            np.asarray(pc.index_in(mentions["section"], pa.array(SECTIONS)).fill_null(-1), np.int8),
            status_codes(mentions, np.where(is_drug, Role.DRUG, Role.PROBLEM)).astype(np.int8),
        )


def as_times(microseconds: Ints) -> pa.Array:
    """Null for UNDATED."""
    return pa.array(microseconds, TIME, mask=microseconds == UNDATED)


def _places(notes: pa.Table, pattern: re.Pattern[str], status: StatusReader) -> pa.Table | None:
    """A phrase's places in these notes, with the columns of mentions."""
    texts = notes["text"].to_pylist()
    found = [(row, *match.span()) for row, text in enumerate(texts) for match in pattern.finditer(text)]
    if not found:
        return None
    (rows, starts, ends), pieces = np.array(found).T, Pieces(texts)
    owners = pc.list_parent_indices(notes["sentence_starts"]).to_numpy()
    sentences = pc.list_flatten(notes["sentence_starts"]).to_numpy() + pieces.text_starts[owners]
    firsts = np.searchsorted(pieces.ends, starts + pieces.text_starts[rows], side="right")
    stops = np.searchsorted(pieces.starts, ends + pieces.text_starts[rows])
    spans = Spans(firsts, stops, np.full(len(rows), Role.PROBLEM))
    columns = status.columns(Layout(pieces, np.searchsorted(pieces.starts, sentences)), spans)
    keys = {name: notes[name].take(rows) for name in ("patient_id", "note_index")}
    return pa.table(columns | keys | {"concept_id": pa.nulls(len(rows), pa.string()), "start": starts, "end": ends})


def _joined(parts: Iterable[Sightings]) -> Sightings:
    columns: Sequence[Sequence[Ints]] = list(zip(*parts, strict=True)) or [[np.empty(0, np.int32)]] * 6
    return Sightings(*map(np.concatenate, columns))
