"""A recipe's parts, put into the training loop."""

from pathlib import Path

import torch

from caue_ehr.recipes.catalog import TrainConfig, recipe_for
from caue_ehr.recipes.recipe import START
from caue_ehr.storage.damage import stored_file
from caue_ehr.training.checkpoints import Checkpoints, read_arrays
from caue_ehr.training.loop import Trainer
from caue_ehr.training.parallel import current_share


def new_trainer(
    prepared: Path, config: TrainConfig, device: torch.device, checkpoints: Checkpoints | None = None
) -> Trainer:
    """At the latest of the checkpoints, if there is one."""
    recipe = recipe_for(config)
    with stored_file(prepared):
        model = recipe.model(read_arrays(prepared / START), prepared / "model")
        batches = recipe.batches(prepared, current_share())
    trainer = Trainer(model.to(device), batches, recipe.optimizers(model), config.epochs, config.seed)
    if checkpoints and (latest := checkpoints.latest()):
        trainer.restore(latest)
    return trainer
