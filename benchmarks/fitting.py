"""Training in this process. It is what `caue train` runs on one worker, without the start of Ray and MLflow."""

from pathlib import Path

import torch

from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.export import corpus_embeddings
from caue_ehr.embeddings import Embeddings
from caue_ehr.train.loop import Trainer


def trained(prepared: Path, corpus: Corpus, config: TrainConfig) -> Embeddings:
    trainer = Trainer(prepared, config, torch.device("cpu"))
    for _ in range(config.epochs):
        trainer.run_epoch()
    return corpus_embeddings(prepared, trainer.model, corpus, config)
