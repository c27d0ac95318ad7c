"""From a corpus to what the loop reads: arrays on disk, and the model's starting weights."""

import json
import logging
import shutil
from pathlib import Path

import numpy as np
import torch

from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.model.pretrained import fetch_bert
from caue_ehr.train.content import hashes
from caue_ehr.train.paper.prepare import prepare_paper
from caue_ehr.train.pooled.prepare import prepare_pooled
from caue_ehr.train.reading import TrainingSet

logger = logging.getLogger(__name__)


def prepare(corpus: Corpus, config: TrainConfig, folder: Path) -> None:
    """`folder/model` is the start of the saved model. `folder/prepared.json` is written last."""
    torch.manual_seed(config.seed)  # An encoder that was published without its masked-word head gets a random one.
    bert = fetch_bert(config.bert.model) if config.encoder == "bert" else None  # If missing, fail before any work.
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "model").mkdir(parents=True)
    training = TrainingSet(corpus, config)
    if config.encoder == "pooled":
        lexicon, arrays = prepare_pooled(training, config, folder)
    else:
        lexicon, arrays = prepare_paper(training, config, folder, bert)
    lexicon.save(folder / "model")
    arrays |= {"boilerplate": training.reading.boilerplate, "subjects": np.unique(hashes(training.subject_ids))}
    np.savez(folder / "start.npz", allow_pickle=False, **arrays)

    counts = {
        "patients": len(training.patient_ids),
        "words": len(lexicon.words),
        "concepts": len(lexicon.concepts),
        "boilerplate sentences": len(training.reading.boilerplate),
    }
    logger.info("Training on %s.", ", ".join(f"{count:,} {name}" for name, count in counts.items() if count))
    (folder / "prepared.json").write_text(json.dumps(counts), encoding="utf-8")
