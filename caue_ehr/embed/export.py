"""From the end of training to a run's model, tagger and embeddings."""

import shutil
from pathlib import Path

import numpy as np

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import from_mapping
from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.fitting import fitting_arrays
from caue_ehr.embed.inputs import embed_corpus
from caue_ehr.embed.saved import SavedModel, fingerprint_of
from caue_ehr.embeddings import EMBEDDINGS, Embeddings, write_embeddings
from caue_ehr.model.build import Arrays, Model, weights_of


def write_run(prepared: Path, checkpoint: Path | None, corpus: Corpus, config: TrainConfig, folder: Path) -> str:
    """Without a checkpoint the model is the untrained start. Returns the model's fingerprint."""
    model = _finished(prepared, dict(np.load(checkpoint / "weights.npz")) if checkpoint else {}, corpus, config)
    shutil.copytree(prepared / "model", folder / "model", dirs_exist_ok=True)
    model.save_weights(folder / "model")
    if model.tagger:
        shutil.copytree(corpus.folder / "tagger", folder / "tagger", dirs_exist_ok=True)
    write_embeddings(embed_corpus(model, corpus), folder / EMBEDDINGS)
    return model.fingerprint


def corpus_embeddings(prepared: Path, model: Model, corpus: Corpus, config: TrainConfig) -> Embeddings:
    """What `write_run` would give for a model that is still training."""
    return embed_corpus(_finished(prepared, weights_of(model), corpus, config), corpus)


def _finished(prepared: Path, weights: Arrays, corpus: Corpus, config: TrainConfig) -> SavedModel:
    with np.load(prepared / "start.npz") as start:
        arrays = {name: weights[name] if name in weights else start[name] for name in start.files}
    if config.encoder != "pooled":
        arrays |= fitting_arrays(prepared, config, arrays)
    tagger = Tagger.load(corpus.folder / "tagger") if corpus.manifest["concept_source"] == "tagger" else None
    build = from_mapping(BuildConfig, corpus.manifest["settings"], str(corpus.folder))
    return SavedModel(prepared / "model", config, build, tagger, arrays, fingerprint_of(arrays))
