"""A shard's facts as arrays. Arrow's scanner reads only the columns and rows that a question needs."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.concepts.facts.age_and_sex import PERSON
from caue_ehr.concepts.facts.drug_lists import DRUG_LIST
from caue_ehr.concepts.facts.fact_status import OVER, STATUS_COLUMNS, FactStatus, status_codes
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.flagging import StatusReader
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import NOTE_ORDER, Shard
from caue_ehr.criteria.criterion import Topic
from caue_ehr.criteria.hierarchy import KindTree
from caue_ehr.criteria.moments import LONG_AGO, TIMELESS, as_numbers
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags, Ints, Pieces, batches
from caue_ehr.text.sections import SECTIONS

PHRASE, A_DRUG_LIST, AN_AGE = -1, -2, -3
"""In place of a row of the hierarchy."""
UNLISTED = {A_DRUG_LIST: DRUG_LIST, AN_AGE: next(iter(PERSON))}
SPAN = [*NOTE_ORDER, "concept_id", "start", "end", "section", "confidence"]
PLAIN = [*SPAN, "status", "known", "first_day", "last_day", "days"]
AMOUNTS = ["kind", "low", "high", "exclusive", "unit", "per_day", "as_needed", "amount_start", "amount_end"]
OF_CODED_ROWS = ["source", "row", "code", "name"]
STATUSES = pa.array([status.value for status in FactStatus])
IS_CODED = pc.field("source") != schema.NOTE_SOURCE


class Events:
    """Facts in the order in which they were known. `patient` counts within the shard, and `concept` in the hierarchy.

    `note_index` is -1 for a coded row, and a time that is not given is LONG_AGO.
    """

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._arrays: dict[str, NDArray[Any]] = {}

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            self._arrays[name] = self.table[name].to_numpy()
        return self._arrays[name]

    def take(self, rows: Ints | Flags) -> "Events":
        return Events(self.table.filter(rows) if rows.dtype == bool else self.table.take(rows))

    def of(self, concepts: Collection[int], hierarchy: KindTree) -> Flags:
        wanted = np.zeros(len(hierarchy) - AN_AGE, bool)
        wanted[list(concepts)] = True
        return np.asarray(wanted[self["concept"]])

    def has(self, name: str, values: Collection[str]) -> Flags:
        return np.asarray(pc.is_in(self.table[name], pa.array(values, pa.string())))

    def joined(self, other: "Events") -> "Events":
        return _in_order(pa.concat_tables([self.table, other.table], promote_options="default"))


@dataclass(frozen=True)
class EventReader:
    shard: Shard
    patient_ids: pa.Array
    hierarchy: KindTree
    has_coded_rows: bool
    phrases: tuple[str, ...] = ()
    """Those that will be asked for, so that the text is read once."""

    def facts(self, concepts: Collection[int] | None, with_amounts: bool) -> Events:
        """Of these concepts, or of all. In a corpus without facts, its mentions stand for them."""
        rows = pc.scalar(True) if concepts is None else pc.field("concept_id").isin(self._ids(concepts))
        if self.shard.fact_files is None:
            return self._of_mentions(self.shard.mentions([*SPAN, *STATUS_COLUMNS], rows))
        facts = self.shard.facts(PLAIN + AMOUNTS * with_amounts + OF_CODED_ROWS * self.has_coded_rows, rows)
        return self._events(facts, self._concepts(facts), np.asarray(pc.index_in(facts["status"], STATUSES)))

    def phrase(self, phrase: str, status: StatusReader) -> Events:
        """Whole words, in any case and spacing. They get a status by the tagger's rules, as a problem would."""
        pattern = re.compile(r"(?<![^\W_])" + r"[\s-]+".join(_escaped_words(phrase)) + r"(?![^\W_])", re.IGNORECASE)
        notes = self._with_phrases.filter(_may_hold([phrase])) if phrase in self.phrases else self._notes_with([phrase])
        slices = batches(pc.utf8_length(notes["text"]).to_pylist()) if len(notes) else ()
        empty = schema.MENTIONS.empty_table().select([*SPAN, *STATUS_COLUMNS])
        found = [own for batch in slices if (own := _places(notes[batch], pattern, status))]
        return self._of_mentions(
            pa.concat_tables([empty, *(own.select(empty.column_names).cast(empty.schema) for own in found)])
        )

    @cached_property
    def _with_phrases(self) -> pa.Table:
        return self._notes_with(self.phrases)

    def _notes_with(self, phrases: Collection[str]) -> pa.Table:
        return self.shard.notes([*NOTE_ORDER, "text", "sentence_starts"], _may_hold(phrases))

    def of_topic(self, events: Events, topic: Topic) -> Flags:
        own = events.of(topic.concepts if topic.concept_id else [PHRASE], self.hierarchy)
        return own | self._as_worded(events, topic) if topic.worded else own

    def _as_worded(self, events: Events, topic: Topic) -> Flags:
        """Whether each event is of a wider concept, in the words that were asked for."""
        rows = pc.field("concept_id").isin(self._ids(topic.worded))
        rows &= pc.match_substring_regex(pc.field("text"), topic.wording, ignore_case=True)
        mentions = self.shard.mentions([*NOTE_ORDER, "start"], rows)
        places = np.rec.fromarrays(
            [self._patients(mentions), mentions["note_index"], mentions["start"]], formats="i8,i8,i8"
        )
        fits = np.isin(
            np.rec.fromarrays([events[name] for name in ("patient", "note_index", "start")], formats="i8,i8,i8"), places
        )
        if self.has_coded_rows:
            named = pc.match_substring_regex(events.table["name"], topic.wording, ignore_case=True)
            fits |= np.asarray(named.fill_null(False))
        return fits & events.of(topic.worded, self.hierarchy)

    def records(self, with_notes: bool) -> tuple[Ints, Ints]:
        """The patient and the time of each dated note and coded row. The end that a row foresees is no record."""
        parts = [schema.FACTS.empty_table().select(["patient_id", "known"])]
        if with_notes:
            parts.append(self.shard.notes(["patient_id", "time"]).rename_columns(["patient_id", "known"]))
        if self.has_coded_rows:
            keys = ["patient_id", "source", "row"]
            coded = self.shard.facts([*keys, "known", "status"], IS_CODED)
            is_over = pc.field("status").isin([status.value for status in OVER])
            begun = coded.filter(~is_over)
            ended = coded.filter(is_over).join(begun.select(keys), keys, join_type="left anti")
            parts += [own.select(["patient_id", "known"]) for own in (begun, ended)]
        records = pa.concat_tables(parts).drop_null()
        return self._patients(records), as_numbers(records["known"], TIMELESS)

    def _of_mentions(self, mentions: pa.Table) -> Events:
        """What is both given and measured, such as potassium, is read as a drug, so that it can be stopped."""
        concepts = self._concepts(mentions)
        statuses = status_codes(
            mentions, np.where(np.append(self.hierarchy.is_drug, False)[concepts], Role.DRUG, Role.PROBLEM)
        )
        notes = self.shard.notes([*NOTE_ORDER, "time"])
        own_keys, keys = ((self._patients(own) << 32) + own["note_index"].to_numpy() for own in (notes, mentions))
        order = np.argsort(own_keys)
        columns = {name: mentions[name] for name in SPAN}
        columns["known"] = notes["time"].take(order[np.searchsorted(own_keys, keys, sorter=order)])
        names = PLAIN + OF_CODED_ROWS * self.has_coded_rows
        filled = {name: columns.get(name, pa.nulls(len(mentions), schema.FACTS.field(name).type)) for name in names}
        return self._events(pa.table(filled), concepts, statuses)

    def _events(self, facts: pa.Table, concepts: Ints, statuses: Ints) -> Events:
        columns = {name: facts[name] for name in facts.column_names if name not in ("patient_id", "concept_id")}
        columns |= {name: as_numbers(facts[name], LONG_AGO) for name in ("known", "first_day", "last_day")}
        columns |= {name: facts[name].fill_null(-1) for name in ("note_index", "start", "end")}
        columns |= {
            "patient": self._patients(facts).astype(np.int32),
            "concept": concepts.astype(np.int32),
            "status": statuses.astype(np.int8),
            "section": np.asarray(pc.index_in(facts["section"], pa.array(SECTIONS)).fill_null(-1), np.int8),
        }
        return _in_order(pa.table(columns))

    def _ids(self, concepts: Collection[int]) -> pa.Array:
        listed = self.hierarchy.ids.take(pa.array([own for own in concepts if own >= 0], pa.int64()))
        return pa.concat_arrays([listed, pa.array([UNLISTED[own] for own in concepts if own in UNLISTED], pa.string())])

    def _concepts(self, facts: pa.Table) -> Ints:
        ids = facts["concept_id"].combine_chunks().dictionary_encode(null_encoding="encode")
        rows = self.hierarchy.rows(ids.dictionary).copy()
        for row, concept_id in UNLISTED.items():
            rows[np.asarray(pc.equal(ids.dictionary, concept_id).fill_null(False))] = row
        return np.asarray(rows[ids.indices.to_numpy()])

    def _patients(self, table: pa.Table) -> Ints:
        return np.asarray(pc.index_in(table["patient_id"], self.patient_ids), np.int64)


def _in_order(table: pa.Table) -> Events:
    """Of coded rows with one time, what ends comes before what goes on."""
    known, note, start, status, patient = (
        table[name].to_numpy() for name in ("known", "note_index", "start", "status", "patient")
    )
    place = (note.astype(np.int64) << 32) + np.where(note < 0, -status, start)
    return Events(table.take(np.lexsort((place, known, patient))))


def _escaped_words(phrase: str) -> list[str]:
    return list(map(re.escape, re.findall(r"[^\s-]+", phrase) or [phrase]))


def _may_hold(phrases: Collection[str]) -> pc.Expression:
    pattern = "|".join(r"[^\pL\pN]+".join(_escaped_words(phrase)) for phrase in phrases)
    return pc.match_substring_regex(pc.field("text"), pattern, ignore_case=True)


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
    keys = {name: notes[name].take(rows) for name in NOTE_ORDER}
    return pa.table(columns | keys | {"concept_id": pa.nulls(len(rows), pa.string()), "start": starts, "end": ends})
