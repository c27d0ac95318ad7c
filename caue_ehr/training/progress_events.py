"""What rank 0 tells of its progress. The processes that only pass it on or show it need not load torch."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from caue_ehr.training.checkpoints import Checkpoints
    from caue_ehr.training.loop import Trainer

SECONDS_BETWEEN_STEP_EVENTS = 0.2


@dataclass(frozen=True)
class Started:
    """Sent again by workers that replace lost ones."""

    epochs_done: int


@dataclass(frozen=True)
class Stepped:
    epochs_done: int
    steps_done: int
    steps: int


@dataclass(frozen=True)
class EpochEnded:
    history: list[dict[str, float]]


Event = Started | Stepped | EpochEnded


def lead(trainer: "Trainer", checkpoints: "Checkpoints", tell: Callable[[Event], object]) -> None:
    """Run the epochs as rank 0, which also saves checkpoints and tells how far it is."""
    told = 0.0

    def on_step(done: int, steps: int) -> None:
        nonlocal told
        if done == steps or time.monotonic() - told > SECONDS_BETWEEN_STEP_EVENTS:
            tell(Stepped(trainer.epoch, done, steps))
            told = time.monotonic()

    tell(Started(trainer.epoch))
    for _ in trainer.train(checkpoints, on_step):
        tell(EpochEnded(trainer.history))
