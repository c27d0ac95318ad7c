"""Bring together a run's model, some vectors and their corpus, and refuse any that do not belong together."""

import logging
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from caue_ehr.corpus.reader import Corpus
from caue_ehr.corpus.register import Register, without_removed
from caue_ehr.embed.bulk import embed_corpus
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.errors import CaueError
from caue_ehr.features.postings import POSTINGS, Postings
from caue_ehr.search.index import Index
from caue_ehr.search.people import People
from caue_ehr.storage.embeddings import Embeddings, read_embeddings
from caue_ehr.storage.places import MANIFEST
from caue_ehr.storage.run_manifest import CorpusRecord, RunManifest

logger = logging.getLogger(__name__)


def load_index(run: Path, corpus_folder: Path | None = None, embeddings_file: Path | None = None) -> Index:
    manifest = RunManifest.read(run)
    model = SavedModel.load(run) if (run / "model").is_dir() else None
    register = model.register if model else Register.behind(manifest.corpus)
    corpus = without_removed(Corpus(corpus_folder), register) if corpus_folder else None

    is_other_corpus = corpus is not None and corpus.fingerprint != manifest.corpus.fingerprint
    if embeddings_file is None and corpus and is_other_corpus:
        if model is None:
            raise CaueError(f"{run}: was fitted on another corpus than {corpus.folder}, and has no model to embed it.")
        logger.info("Embedding the corpus. To do that only once, run `caue embed --corpus` and pass --embeddings.")
        embeddings = embed_corpus(model, corpus)
    else:
        embeddings = read_embeddings(embeddings_file or run)
    source = embeddings_file or run
    if embeddings.model_fingerprint is None:
        model = None
    elif embeddings.model_fingerprint != manifest.model_fingerprint:
        raise CaueError(f"{source}: was made by another model than {run}. Name that one with --model.")

    kept = ~register.had_patients(embeddings.patient_ids)
    if corpus is not None and register.has_removals and embeddings.corpus_fingerprint == corpus.fingerprint:
        kept = np.isin(embeddings.patient_ids, corpus.patients["patient_id"].to_pylist())  # It knows the people.
    if not kept.any():
        raise CaueError(f"{source}: all its patients were removed from the corpus.")
    if not kept.all():
        logger.warning("%s: leaves out %d who were removed from the corpus. Train again.", source, (~kept).sum())
        embeddings = replace(
            embeddings, patient_ids=list(compress(embeddings.patient_ids, kept)), vectors=embeddings.vectors[kept]
        )
    corpus = corpus or _own_corpus(manifest.corpus, embeddings)
    if corpus is None:
        logger.warning(
            "%s: the corpus is not at hand, so there are no notes or filters, and each patient counts as a person of "
            "its own. Name it with --corpus.",
            source,
        )
    elif embeddings.corpus_fingerprint not in (None, corpus.fingerprint):
        raise CaueError(f"{source}: was made from another corpus than {corpus.folder}.")
    elif strangers := len(set(embeddings.patient_ids) - set(corpus.patients["patient_id"].to_pylist())):
        raise CaueError(f"{source}: {strangers:,} of its patients are not in {corpus.folder}.")
    people = People(embeddings.patient_ids, corpus.patients if corpus else None)
    is_stored = embeddings_file is None and not is_other_corpus and POSTINGS in (manifest.parts or ())
    postings = Postings.open(run / POSTINGS, kept) if is_stored else None
    registers = [register, Register.of(corpus.folder)] if corpus else [register]
    return Index(embeddings.name, people, embeddings.vectors, model, corpus, postings, registers)


def _own_corpus(record: CorpusRecord, embeddings: Embeddings) -> Corpus | None:
    """The corpus that the run names, or None.

    Only if the vectors were made from it: another set of patients may use the same ids.
    """
    folder = Path(record.path)
    corpus = Corpus(folder) if (folder / MANIFEST).is_file() else None
    return corpus if corpus and corpus.fingerprint == embeddings.corpus_fingerprint else None
