"""From the end of training to a run's model, tagger and embeddings."""

import shutil
from pathlib import Path

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.corpus.reader import Corpus, Map
from caue_ehr.embed.bulk import embed_corpus, store_vectors
from caue_ehr.embed.saved_model import SavedModel, fingerprint_of
from caue_ehr.features.postings import POSTINGS
from caue_ehr.features.ragged import Arrays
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
    arrays = recipe_for(config).finish(prepared, read_arrays(prepared / START) | weights)
    tagger = Tagger.load(corpus.folder / "tagger") if corpus.manifest.concept_source == "tagger" else None
    return SavedModel(prepared / "model", config, corpus.manifest.settings, tagger, arrays, fingerprint_of(arrays))
