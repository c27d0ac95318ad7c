"""The one path from raw notes to tokens, mentions and facts, for building a corpus and for embedding new notes."""

from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.collection import without_collection
from caue_ehr.concepts.facts.fact_status import FactStatus, status_codes
from caue_ehr.concepts.metamap.exchange import place_records
from caue_ehr.concepts.roles import roles_of
from caue_ehr.concepts.status.flagging import status_reader
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import NOTE_ORDER, AnnotatedNotes
from caue_ehr.text.identifiers import DATE_MARK, mark_dates
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Ints, Pieces, batches
from caue_ehr.text.sentences import sentence_starts
from caue_ehr.text.tokens import DATE, sentence_tokens


class NoteTables(NamedTuple):
    """`schema.NOTES`, `MENTIONS` and `FACTS`, all in the order of the notes."""

    notes: pa.Table
    mentions: pa.Table
    facts: pa.Table

    @classmethod
    def joined(cls, parts: Iterable["NoteTables"]) -> "NoteTables":
        empty = (own.empty_table() for own in (schema.NOTES, schema.MENTIONS, schema.FACTS))
        return cls(*map(pa.concat_tables, zip(empty, *parts, strict=True)))


def annotate(notes: pa.Table, text: TextConfig, tagger: Tagger | None) -> AnnotatedNotes:
    """Notes (schema.RAW_NOTES) with their tokens, in the same order, and their mentions. Null text counts as empty.

    A further column, `birth`, says whether a result is an adult's.
    """
    return AnnotatedNotes(*_annotate(notes, text, tagger, False)[:2])


def annotate_with_facts(notes: pa.Table, text: TextConfig, tagger: Tagger | None) -> NoteTables:
    """As `annotate`. Dates count from each note's day, and "at age 35" from its `birth`."""
    return _annotate(notes, text, tagger, True)


def _annotate(notes: pa.Table, text: TextConfig, tagger: Tagger | None, with_facts: bool) -> NoteTables:
    lengths = pc.utf8_length(notes["text"]).fill_null(0).to_pylist()
    return NoteTables.joined(_annotate_batch(notes[batch], text, tagger, with_facts) for batch in batches(lengths))


def _annotate_batch(notes: pa.Table, config: TextConfig, tagger: Tagger | None, with_facts: bool) -> NoteTables:
    texts = [mark_dates(text or "") for text in notes["text"].to_pylist()]
    pieces = Pieces(texts)
    sentences = sentence_starts(pieces)
    tokens, lengths = sentence_tokens(pieces, sentences, config)
    first_sentences = np.searchsorted(sentences, pieces.first_pieces)
    starts = pieces.starts[sentences] - pieces.text_starts[pieces.text_ids[sentences]]
    columns = {name: notes[name] for name in schema.RAW_NOTES.names} | {
        "text": pa.array([text.replace(DATE_MARK, " ") for text in texts], pa.string()),
        "tokens": pa.ListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)])[first_sentences], tokens),
        "sentence_starts": pa.ListArray.from_arrays(first_sentences, starts),
        "sentence_lengths": pa.ListArray.from_arrays(first_sentences, lengths),
    }
    annotated = pa.table(columns).cast(schema.NOTES)
    if tagger is None:
        return NoteTables(annotated, schema.MENTIONS.empty_table(), schema.FACTS.empty_table())
    return _tagged(annotated, _days(notes, "birth"), pieces, sentences, tagger, with_facts)


def annotate_again(notes: pa.Table, text: TextConfig, tagger: Tagger) -> NoteTables:
    """As `annotate_with_facts`, for stored notes (`schema.NOTES`, and `birth`).

    Their text no longer shows where a date was removed, so a note that had one keeps its tokens and sentences.
    """
    parts = []
    for batch in batches(pc.utf8_length(notes["text"]).to_pylist()):
        stored, fresh = notes[batch].select(schema.NOTES.names), annotate(notes[batch], text, None).notes
        lost_dates = _date_counts(stored) > _date_counts(fresh)
        own = pa.concat_tables([fresh, stored]).take(np.arange(len(fresh)) + lost_dates * len(fresh))
        texts = own["text"].to_pylist()
        for row in np.flatnonzero(lost_dates):
            characters = list(texts[row])
            for start in own["sentence_starts"][row].as_py():
                characters[start] = characters[start].replace(" ", DATE_MARK)
            texts[row] = "".join(characters)
        pieces = Pieces(texts)
        sentences = np.searchsorted(pieces.starts, _sentence_places(own, pieces)[1])
        parts.append(_tagged(own, _days(notes[batch], "birth"), pieces, sentences, tagger, True))
    return NoteTables.joined(parts)


def _date_counts(notes: pa.Table) -> Ints:
    owners = pc.list_parent_indices(notes["tokens"]).filter(pc.equal(pc.list_flatten(notes["tokens"]), DATE))
    return np.bincount(owners.to_numpy(), minlength=len(notes))


def _sentence_places(notes: pa.Table, pieces: Pieces) -> tuple[Ints, Ints]:
    """Each sentence's note, and its first character within the batch."""
    owners = pc.list_parent_indices(notes["sentence_starts"]).to_numpy()
    return owners, pc.list_flatten(notes["sentence_starts"]).to_numpy() + pieces.text_starts[owners]


@without_collection()
def _tagged(
    notes: pa.Table, births: list[date | None], pieces: Pieces, sentences: Ints, tagger: Tagger, with_facts: bool
) -> NoteTables:
    if with_facts or any(births):
        found, stated = tagger.find_facts(pieces, sentences, _days(notes, "time"), births)
        facts = _facts_of_notes(stated, notes, stated["text_id"])
    else:
        found, facts = tagger.find(pieces, sentences), schema.FACTS.empty_table()
    for name in ("note_id", "patient_id", "note_index"):
        found = found.append_column(name, notes[name].take(found["text_id"]))
    return NoteTables(notes, found.select(schema.MENTIONS.names).cast(schema.MENTIONS), facts)


def _days(notes: pa.Table, name: str) -> list[date | None]:
    return list(notes[name].cast(pa.date32()).to_pylist()) if name in notes.column_names else [None] * len(notes)


def _facts_of_notes(stated: pa.Table, notes: pa.Table, rows: pa.ChunkedArray | Ints) -> pa.Table:
    """`schema.FACTS`, from some of its columns and each fact's row among the notes."""
    columns = dict.fromkeys(("exclusive", "unit_inferred", "as_needed"), pa.repeat(False, len(stated)))
    columns |= {name: stated[name] for name in stated.column_names if name != "name"}
    columns |= {name: notes[name].take(rows) for name in ("patient_id", "note_index")}
    columns |= {"known": notes["time"].take(rows), "source": pa.repeat(schema.NOTE_SOURCE, len(stated))}
    return pa.table(
        [columns.get(own.name, pa.nulls(len(stated), own.type)) for own in schema.FACTS], schema=schema.FACTS
    )


class MetaMapJoin(NamedTuple):
    mentions: pa.Table
    concepts: pa.Table
    """Without parents, which MMI output does not give."""
    dropped: dict[str, int]


def join_metamap(notes: pa.Table, records: pa.Table, config: ConceptsConfig) -> MetaMapJoin:
    """Mentions for notes (schema.NOTES) from MetaMap's records. Negation is MetaMap's; the other flags are ours."""
    placed, dropped = place_records(notes, records, config)
    named: dict[str, dict[str, Any]] = {record["concept_id"]: record | {"parents": []} for record in placed}
    concepts = pa.Table.from_pylist([named[key] for key in sorted(named)], schema.CONCEPTS)
    return MetaMapJoin(_flagged(notes, placed), concepts, dropped)


def metamap_again(stored: AnnotatedNotes, concepts: pa.Table) -> NoteTables:
    """MetaMap's stored mentions with this release's flags, and their facts."""
    notes, mentions = stored.notes, stored.mentions
    types = dict(zip(concepts["concept_id"].to_pylist(), concepts["types"].to_pylist(), strict=True))
    records = [
        own | {"note": row, "starts": [own["start"]], "ends": [own["end"]], "types": types[own["concept_id"]]}
        for own, row in zip(mentions.to_pylist(), _note_rows(notes, mentions).tolist(), strict=True)
    ]
    mentions = _flagged(notes, records)
    return NoteTables(notes, mentions, plain_facts(notes, mentions, concepts))


def _flagged(notes: pa.Table, records: list[dict[str, Any]]) -> pa.Table:
    rows, parts = np.array([record["note"] for record in records], np.int64), []
    for batch in batches(pc.utf8_length(notes["text"]).to_pylist()):
        first, stop = np.searchsorted(rows, [batch.start, batch.stop])
        parts.append(_metamap_mentions(notes[batch], rows[first:stop] - batch.start, records[first:stop]))
    return pa.concat_tables(parts)


def _note_rows(notes: pa.Table, mentions: pa.Table) -> Ints:
    own_keys, keys = (zip(*own.select(NOTE_ORDER).to_pydict().values(), strict=True) for own in (notes, mentions))
    row_of = {key: row for row, key in enumerate(own_keys)}
    return np.array([row_of[key] for key in keys], np.int64)


def plain_facts(notes: pa.Table, mentions: pa.Table, concepts: pa.Table) -> pa.Table:
    """For MetaMap's mentions: a fact with the status of each, and without amounts or dates."""
    types = concepts["types"].take(pc.index_in(mentions["concept_id"], concepts["concept_id"])).combine_chunks()
    statuses = pa.array([own.value for own in FactStatus]).take(status_codes(mentions, roles_of(types)))
    stated = mentions.select(["concept_id", "start", "end", "section", "confidence"]).append_column("status", statuses)
    return _facts_of_notes(stated, notes, _note_rows(notes, mentions))


def _metamap_mentions(notes: pa.Table, rows: Ints, records: list[dict[str, Any]]) -> pa.Table:
    if not records:
        return schema.MENTIONS.empty_table()
    texts = notes["text"].to_pylist()
    pieces = Pieces(texts)
    starts = np.array([record["starts"][0] for record in records])
    ends = np.array([max(record["ends"]) for record in records])
    owners, sentences = _sentence_places(notes, pieces)
    shifts = pieces.text_starts[rows]
    firsts = np.searchsorted(pieces.ends, starts + shifts, side="right").clip(max=len(pieces) - 1)
    stops = np.searchsorted(pieces.starts, ends + shifts)
    roles = roles_of(pa.array([record["types"] for record in records], pa.list_(pa.string())))
    layout = Layout(pieces, np.searchsorted(pieces.starts, sentences))
    negated = np.array([record["negated"] for record in records])
    columns = status_reader().columns(layout, Spans(firsts, stops, roles), negated) | {
        **{name: notes[name].take(rows) for name in ("note_id", "patient_id", "note_index")},
        "concept_id": [record["concept_id"] for record in records],
        "start": starts,
        "end": ends,
        "text": [texts[row][start:end] for row, start, end in zip(rows, starts, ends, strict=True)],
        "sentence": (np.searchsorted(sentences, starts + shifts, "right") - 1 - np.searchsorted(owners, rows)).clip(0),
    }
    return pa.table(columns).select(schema.MENTIONS.names).cast(schema.MENTIONS)
