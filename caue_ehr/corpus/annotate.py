"""The one path from raw notes to tokens, sentences and mentions, for building a corpus and for embedding new notes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.text.identifiers import DATE_MARK, mark_dates
from caue_ehr.text.pieces import Pieces, batches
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
