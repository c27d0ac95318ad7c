"""The training loop of every recipe. It needs torch and numpy alone."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import reduce
from operator import add

import numpy as np
import torch
from torch import Tensor

from caue_ehr.errors import CaueError
from caue_ehr.training.checkpoints import Checkpoint, Checkpoints
from caue_ehr.training.optimizers import Optimizers
from caue_ehr.training.parallel import current_share, gather, parallelize
from caue_ehr.training.steps import Batch, Batches
from caue_ehr.training.trainable import Trainable

# Reading a loss makes the CPU wait for the GPU, so it is looked at only this often.
CHECK_EVERY_STEPS = 50
WORK_PER_SAVE = 5

OnStep = Callable[[int, int], None]
"""Told how many of an epoch's steps are done, and how many it has."""


class Trainer:
    """Runs a model's epochs. Takes part in torch.distributed's default group, if there is one."""

    def __init__(self, model: Trainable, batches: Batches, optimizers: Optimizers, epochs: int, seed: int) -> None:
        self.model, self.batches, self.optimizers = model, batches, optimizers
        self.epochs, self.seed = epochs, seed
        self.share = current_share()
        self.parallel_model = parallelize(model, self.share)
        self.history: list[dict[str, float]] = []

    @property
    def epoch(self) -> int:
        """How many epochs are done."""
        return len(self.history)

    def train(
        self, checkpoints: Checkpoints | None = None, on_step: OnStep | None = None
    ) -> Iterator[dict[str, float]]:
        """Run the epochs that are left, and yield each one's figures.

        Rank 0 first saves a checkpoint, unless epochs are so short that saving would take over a sixth of the time.
        """
        not_before = 0.0
        while self.epoch < self.epochs:
            figures = self.run_epoch(on_step)
            now = time.monotonic()
            if checkpoints and self.share.rank == 0 and (now >= not_before or self.epoch == self.epochs):
                checkpoints.keep(self.checkpoint())
                not_before = time.monotonic() + WORK_PER_SAVE * (time.monotonic() - now)
            yield figures

    def finish(self, checkpoints: Checkpoints | None = None, on_step: OnStep | None = None) -> None:
        deque(self.train(checkpoints, on_step), maxlen=0)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        encoded = tuple(gather(part, batch.rows, self.share) for part in self.parallel_model(batch.inputs))
        terms = self.model.losses(encoded, batch.targets)
        loss = reduce(add, (weight * terms[name] for name, weight in self.model.loss_weights.items()))
        return {"loss": loss} | {f"loss_{name}": term for name, term in terms.items()}

    def run_epoch(self, on_step: OnStep | None = None) -> dict[str, float]:
        self.model.train()
        torch.manual_seed(int(np.random.default_rng([self.seed, self.epoch, self.share.rank]).integers(2**63)))
        steps, batches = self.batches.epoch(self.epoch)
        sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros(()))
        snippets, started = 0, time.perf_counter()
        for step, batch in enumerate(batches, 1):
            losses = self.losses(batch)
            losses["loss"].backward()
            self.optimizers.step()
            for name, loss in losses.items():
                sums[name] = sums[name] + loss.detach()
            snippets += batch.snippets
            if step % CHECK_EVERY_STEPS == 0 or step == steps:
                self._check_finite(sums, step)
            if on_step:
                on_step(step, steps)
        self._check_finite({"a weight": torch.stack([w.sum() for w in self.model.state_dict().values()]).sum()}, steps)
        figures = {name: float(total) / steps for name, total in sums.items()}
        self.history.append(figures | {"snippets_per_second": snippets / (time.perf_counter() - started)})
        return self.history[-1]

    def _check_finite(self, values: dict[str, Tensor], step: int) -> None:
        if broken := [name for name, value in values.items() if not value.isfinite()]:
            raise CaueError(
                f"Training diverged: {broken[-1]} is not finite by step {step} of epoch {self.epoch + 1}. "
                f"Lower learning_rate, which is {self.optimizers.learning_rate:g}."
            )

    def checkpoint(self) -> Checkpoint:
        optimizer = {name: value.cpu().numpy().copy() for name, value in self.optimizers.state().items()}
        return Checkpoint(list(self.history), self.model.weights(), optimizer)

    def restore(self, checkpoint: Checkpoint) -> None:
        self.history = list(checkpoint.history)
        self.model.with_weights(checkpoint.weights)
        self.optimizers.load_state({name: torch.tensor(value) for name, value in checkpoint.optimizer.items()})
