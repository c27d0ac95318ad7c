"""When to save a checkpoint, and a place for it where Ray Train does not keep one."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from caue_ehr.config.train import TrainConfig
from caue_ehr.storage import partial
from caue_ehr.train.loop import Trainer

WORK_PER_SAVE = 5


class Pace:
    """Save after each epoch, unless epochs are so short that saving would take over a sixth of the time."""

    def __init__(self, epochs: int) -> None:
        self._epochs = epochs
        self._not_before = 0.0

    def due(self, trainer: Trainer) -> bool:
        return trainer.epoch == self._epochs or time.monotonic() >= self._not_before

    @contextmanager
    def saving(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        end = time.monotonic()
        self._not_before = end + WORK_PER_SAVE * (end - start)


def latest_checkpoint(folder: Path) -> Path | None:
    return max(folder.glob("checkpoint-*[0-9]"), default=None)


def resumed_trainer(prepared: Path, config: TrainConfig, device: torch.device, folder: Path) -> Trainer:
    trainer = Trainer(prepared, config, device)
    if checkpoint := latest_checkpoint(folder):
        trainer.load_checkpoint(checkpoint)
    return trainer


def keep_checkpoint(trainer: Trainer, folder: Path) -> None:
    """The one before goes only once this one is whole."""
    before, checkpoint = latest_checkpoint(folder), folder / f"checkpoint-{trainer.epoch:06}"
    staging = partial(checkpoint)
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    trainer.save_checkpoint(staging)
    staging.rename(checkpoint)
    if before:
        shutil.rmtree(before)
