"""Embed a corpus, or files of notes, with a saved model."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.tagger_files import TaggerManifest
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import AnnotatedNotes, Corpus, Map, Shard
from caue_ehr.corpus.register import Register, without_removed
from caue_ehr.embed.note_files import Records, read_notes
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.embed.trained_people import were_trained_on
from caue_ehr.errors import CaueError
from caue_ehr.features.postings import ShardPostings, postings_table, postings_writer, shard_postings
from caue_ehr.features.ragged import Floats
from caue_ehr.ingest.selection import whole_patients
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.storage.embeddings import EMBEDDINGS, ROWS_IN_A_GROUP, Embeddings, read_embeddings, write_embeddings
from caue_ehr.storage.scratch import scratch_folder

logger = logging.getLogger(__name__)


def embed_corpus(model: SavedModel, corpus: Corpus, map: Map = map) -> Embeddings:
    """Every patient of a corpus, in memory."""
    with scratch_folder() as scratch:
        store_vectors(model, corpus, scratch / EMBEDDINGS, map)
        return read_embeddings(scratch / EMBEDDINGS)


def store_vectors(
    model: SavedModel, corpus: Corpus, path: Path, map: Map = map, postings: Path | None = None
) -> Embeddings:
    """Embed a corpus into a file, and with the same pass write its postings. Returns all but the vectors.

    A corpus that was cleaned or tagged in another way is read again from its text, the model's way.
    """
    corpus = without_removed(corpus, model.register)
    if not (as_stored := read_alike(model, corpus)):
        logger.info("The corpus was built with another tagger or tokenizer, so the model reads its text again.")
    ids, row_bytes = corpus.patients["patient_id"].to_pylist(), 4 * model.size
    rows, known = {patient: row for row, patient in enumerate(ids)}, np.zeros(len(ids), bool)
    with tempfile.TemporaryFile(dir=path.parent) as unsorted:
        with postings_writer(postings, known) if postings else nullcontext() as add_postings:
            embed = partial(_embed_shard, model, as_stored, postings is not None)
            for own_ids, vectors, found in map(embed, corpus.shards_of()):
                for patient, vector in zip(own_ids, vectors, strict=True):
                    known[rows[patient]] = not np.isnan(vector[0])
                    os.pwrite(unsorted.fileno(), vector.tobytes(), rows[patient] * row_bytes)
                if add_postings and found:
                    add_postings(postings_table(*found, rows))

        kept = [patient for patient, own in zip(ids, known, strict=True) if own]
        subjects = corpus.patients["subject_id"].filter(known).to_pylist()
        trained_on = were_trained_on(subjects, model.arrays, model.register, Register.of(corpus.folder))
        skipped = [patient for patient, own in zip(ids, known, strict=True) if not own]
        about = model.config.name, model.fingerprint, corpus.fingerprint, trained_on, skipped
        embeddings = _reported(Embeddings(kept, np.empty((0, model.size), np.float32), *about), corpus.folder)
        blocks = (known[start : start + ROWS_IN_A_GROUP] for start in range(0, len(known), ROWS_IN_A_GROUP))
        parts = (
            np.frombuffer(unsorted.read(len(own) * row_bytes), np.float32).reshape(len(own), -1)[own] for own in blocks
        )
        write_embeddings(embeddings, path, parts)
    return embeddings


def _embed_shard(
    model: SavedModel, as_stored: bool, with_postings: bool, shard: Shard
) -> tuple[list[str], Floats, ShardPostings | None]:
    content = model.read(annotated := _annotated(model, as_stored, shard))
    vectors = np.asarray(model.encoder.vectors(content), np.float32)
    if not with_postings:
        return content.patient_ids, vectors, None
    return (
        content.patient_ids,
        vectors,
        shard_postings(content if model.reads_with_status else model.read_with_status(annotated)),
    )


def corpus_postings(model: SavedModel, corpus: Corpus, patient_ids: list[str], map: Map = map) -> Iterator[pa.Table]:
    """Shard by shard, with each patient as its place among these ids."""
    rows = {patient: row for row, patient in enumerate(patient_ids)}
    for found in map(partial(_shard_postings, model, read_alike(model, corpus)), corpus.shards_of()):
        yield postings_table(*found, rows)


def _shard_postings(model: SavedModel, as_stored: bool, shard: Shard) -> ShardPostings:
    return shard_postings(model.read_with_status(_annotated(model, as_stored, shard)))


def _annotated(model: SavedModel, as_stored: bool, shard: Shard) -> AnnotatedNotes:
    if as_stored:
        return shard.read_coded()
    return model.annotate(shard.read().notes.select(schema.RAW_NOTES.names))


def embed_files(
    model: SavedModel, path: Path, config: BuildConfig, cohort: Path | None, map: Map = map
) -> tuple[Embeddings, dict[str, int]]:
    """Embed the notes in a table or folder. Also how many notes each rule dropped."""
    if (config.text, config.concepts) != (model.build.text, model.build.concepts):
        raise CaueError("The settings under text and concepts are the model's own, and cannot be changed to embed.")
    records = _without_removed(read_notes(path, config, cohort), model.register)
    copies = (own.take(np.arange(len(own))) for own in whole_patients(records.notes))  # A slice would travel whole.
    shards = map(model.embed_raw, copies)
    return _reported(model.embeddings(shards, records.subjects), path), records.dropped


def _without_removed(records: Records, register: Register) -> Records:
    ids = list(records.subjects)
    removed = set(compress(ids, register.excludes(ids, list(records.subjects.values()))))
    if not removed:
        return records
    notes = records.notes.filter(~pc.field("patient_id").isin(list(removed)))
    dropped = records.dropped | {Dropped.REMOVED.value: len(records.notes) - len(notes)}
    return Records(notes, {own: records.subjects[own] for own in ids if own not in removed}, dropped)


def read_alike(model: SavedModel, corpus: Corpus) -> bool:
    tagged = corpus.manifest.concept_source == "tagger"
    tagger = TaggerManifest.read(corpus.folder / "tagger").fingerprint if tagged else None
    same_text = corpus.manifest.settings.text == model.build.text
    if model.tagger is None and not tagged and not same_text:
        raise CaueError(
            f"{corpus.folder}: build it with text.tokenizer={model.build.text.tokenizer}, as the model's was."
        )
    return bool(same_text and tagger == (model.tagger and model.tagger.fingerprint))


def _reported(embeddings: Embeddings, source: Path) -> Embeddings:
    if not embeddings.patient_ids:
        raise CaueError(f"{source}: the model knows no word or concept in any of these notes.")
    if embeddings.skipped:
        logger.warning(
            "%d patients get no vector: the model knows nothing in their notes. "
            'The embeddings file lists them in its metadata, under "skipped".',
            len(embeddings.skipped),
        )
    return embeddings
