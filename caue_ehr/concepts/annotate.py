"""The one path from raw notes to tokens, sentences and mentions, for building a corpus and for embedding new notes."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.metamap.exchange import place_records
from caue_ehr.concepts.roles import roles_of
from caue_ehr.concepts.status.flagging import status_reader
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.text.identifiers import DATE_MARK, mark_dates
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Ints, Pieces, batches
from caue_ehr.text.sentences import sentence_starts
from caue_ehr.text.tokens import sentence_tokens


def annotate(notes: pa.Table, text: TextConfig, tagger: Tagger | None) -> AnnotatedNotes:
    """Notes (schema.RAW_NOTES) with their tokens, in the same order, and their mentions. Null text counts as empty."""
    lengths = pc.utf8_length(notes["text"]).fill_null(0).to_pylist()
    parts = [_annotate_batch(notes[batch], text, tagger) for batch in list(batches(lengths))]
    return AnnotatedNotes(*(pa.concat_tables(tables) for tables in zip(*parts, strict=True)))


def _annotate_batch(notes: pa.Table, config: TextConfig, tagger: Tagger | None) -> tuple[pa.Table, pa.Table]:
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
        return annotated, schema.MENTIONS.empty_table()
    found = tagger.find(pieces, sentences)
    for name in ("note_id", "patient_id", "note_index"):
        found = found.append_column(name, notes[name].take(found["text_id"]))
    return annotated, found.select(schema.MENTIONS.names).cast(schema.MENTIONS)


class MetaMapJoin(NamedTuple):
    mentions: pa.Table
    concepts: pa.Table
    """Without parents, which MMI output does not give."""
    dropped: dict[str, int]


def join_metamap(notes: pa.Table, records: pa.Table, config: ConceptsConfig) -> MetaMapJoin:
    """Mentions for notes (schema.NOTES) from MetaMap's records. Negation is MetaMap's; the other flags are ours."""
    placed, dropped = place_records(notes, records, config)
    rows = np.array([record["note"] for record in placed], np.int64)
    parts = []
    for batch in batches(pc.utf8_length(notes["text"]).to_pylist()):
        first, stop = np.searchsorted(rows, [batch.start, batch.stop])
        parts.append(_metamap_mentions(notes[batch], rows[first:stop] - batch.start, placed[first:stop]))
    named: dict[str, dict[str, Any]] = {record["concept_id"]: record | {"parents": []} for record in placed}
    concepts = pa.Table.from_pylist([named[key] for key in sorted(named)], schema.CONCEPTS)
    return MetaMapJoin(pa.concat_tables(parts), concepts, dropped)


def _metamap_mentions(notes: pa.Table, rows: Ints, records: list[dict[str, Any]]) -> pa.Table:
    if not records:
        return schema.MENTIONS.empty_table()
    texts = notes["text"].to_pylist()
    pieces = Pieces(texts)
    starts = np.array([record["starts"][0] for record in records])
    ends = np.array([max(record["ends"]) for record in records])
    owners = pc.list_parent_indices(notes["sentence_starts"]).to_numpy()
    sentences = pc.list_flatten(notes["sentence_starts"]).to_numpy() + pieces.text_starts[owners]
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
