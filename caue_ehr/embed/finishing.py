"""From the end of training to a run's model, tagger and embeddings."""

import shutil
from pathlib import Path

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.corpus.reader import Corpus, Map
from caue_ehr.corpus.register import Register
from caue_ehr.embed.bulk import embed_corpus, store_vectors
from caue_ehr.embed.saved_model import SavedModel, fingerprint_of
from caue_ehr.embed.trained_people import remembered
from caue_ehr.features.postings import POSTINGS
from caue_ehr.features.ragged import Arrays
from caue_ehr.ingest.splitting import assign_split
from caue_ehr.recipes.catalog import TrainConfig, recipe_for
from caue_ehr.recipes.recipe import START
from caue_ehr.storage.embeddings import EMBEDDINGS, Embeddings
from caue_ehr.training.checkpoints import read_arrays


def write_run(
    prepared: Path, weights: Arrays, corpus: Corpus, config: TrainConfig, folder: Path, map: Map = map
) -> str:
    """Write a run's model, embeddings, tagger and postings.

    Without weights the model is the untrained start. Returns the model's fingerprint.
    """
    model = _finished(prepared, weights, corpus, config)
    shutil.copytree(prepared / "model", folder / "model", dirs_exist_ok=True)
    model.save_weights(folder / "model")
    store_vectors(model, corpus, folder / EMBEDDINGS, map, folder / POSTINGS if model.tagger else None)
    if model.tagger:
        shutil.copytree(corpus.folder / "tagger", folder / "tagger", dirs_exist_ok=True)
    return model.fingerprint


def corpus_embeddings(prepared: Path, weights: Arrays, corpus: Corpus, config: TrainConfig) -> Embeddings:
    """What `write_run` would give for the weights of a model that is still training."""
    return embed_corpus(_finished(prepared, weights, corpus, config), corpus)


def _finished(prepared: Path, weights: Arrays, corpus: Corpus, config: TrainConfig) -> SavedModel:
    """The fingerprint is of what the vectors depend on, so it is the same under any corpus's secret."""
    arrays = recipe_for(config).finish(prepared, read_arrays(prepared / START) | weights)
    tagger = Tagger.load(corpus.folder / "tagger") if corpus.manifest.concept_source == "tagger" else None
    register, trained = Register.of(corpus.folder), assign_split(corpus.patients, config.split, config.encoding).train
    people = remembered(corpus.patients["subject_id"].filter(trained).to_pylist(), register)
    settings = corpus.manifest.settings
    return SavedModel(prepared / "model", config, settings, tagger, arrays | people, fingerprint_of(arrays), register)
