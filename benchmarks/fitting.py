"""Training in this process. It is what `caue train` runs on one worker, without the start of Ray and MLflow."""

from pathlib import Path

import torch

from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.finishing import corpus_embeddings
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.trainers import new_trainer
from caue_ehr.storage.embeddings import Embeddings


def trained(prepared: Path, corpus: Corpus, config: TrainConfig) -> Embeddings:
    trainer = new_trainer(prepared, config, torch.device("cpu"))
    trainer.finish()
    return corpus_embeddings(prepared, trainer.model.weights(), corpus, config)
