"""Trains the baselines that are torch networks, in the loop that CAUE uses."""

from tqdm import tqdm

from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.training.loop import Trainer
from caue_ehr.training.optimizers import adam
from caue_ehr.training.steps import Batches
from caue_ehr.training.trainable import Trainable

LEARNING_RATE = 1e-3


def fit_network(name: str, model: Trainable, batches: Batches, config: BaselineConfig) -> None:
    trainer = Trainer(model, batches, adam(model, LEARNING_RATE), config.epochs, config.seed)
    list(tqdm(trainer.train(), name, config.epochs, unit="epoch", leave=False, disable=None))
