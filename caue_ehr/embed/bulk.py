"""Embed a corpus, or files of notes, with a saved model."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
from scipy import sparse

from caue_ehr.concepts.tagger import TaggerManifest
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import AnnotatedNotes, Corpus, Map, Shard
from caue_ehr.embed.note_files import read_notes
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.errors import CaueError
from caue_ehr.features.postings import postings_table, shard_postings
from caue_ehr.features.ragged import Floats
from caue_ehr.ingest.selection import whole_patients
from caue_ehr.storage.embeddings import Embeddings

logger = logging.getLogger(__name__)


def embed_corpus(model: SavedModel, corpus: Corpus, map: Map = map) -> Embeddings:
    """Embed every patient of a corpus.

    A corpus that was cleaned or tagged in another way is read again from its text, the model's way.
    """
    if not (as_stored := read_alike(model, corpus)):
        logger.info("The corpus was built with another tagger or tokenizer, so the model reads its text again.")
    shards = map(partial(_embed_shard, model, as_stored), corpus.shards_of())
    subjects = dict(
        zip(corpus.patients["patient_id"].to_pylist(), corpus.patients["subject_id"].to_pylist(), strict=True)
    )
    return _reported(model.embeddings(shards, subjects, corpus.fingerprint), corpus.folder)


def _embed_shard(model: SavedModel, as_stored: bool, shard: Shard) -> tuple[list[str], Floats]:
    return model.embed(_annotated(model, as_stored, shard))


def corpus_postings(model: SavedModel, corpus: Corpus, patient_ids: list[str], map: Map = map) -> Iterator[pa.Table]:
    """Shard by shard, with each patient as its place among these ids."""
    rows = {patient: row for row, patient in enumerate(patient_ids)}
    for found in map(partial(_shard_postings, model, read_alike(model, corpus)), corpus.shards_of()):
        yield postings_table(*found, rows)


def _shard_postings(model: SavedModel, as_stored: bool, shard: Shard) -> tuple[list[str], list[str], sparse.csr_array]:
    return shard_postings(model.read_with_status(_annotated(model, as_stored, shard)))


def _annotated(model: SavedModel, as_stored: bool, shard: Shard) -> AnnotatedNotes:
    if as_stored:
        return shard.read(with_text=False)
    return model.annotate(shard.read().notes.select(schema.RAW_NOTES.names))


def embed_files(
    model: SavedModel, path: Path, config: BuildConfig, cohort: Path | None
) -> tuple[Embeddings, dict[str, int]]:
    """Embed the notes in a table or folder. Also how many notes each rule dropped."""
    if (config.text, config.concepts) != (model.build.text, model.build.concepts):
        raise CaueError("The settings under text and concepts are the model's own, and cannot be changed to embed.")
    records = read_notes(path, config, cohort)
    shards = map(model.embed_raw, whole_patients(records.notes))
    return _reported(model.embeddings(shards, records.subjects), path), records.dropped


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
