"""The training loop of every recipe. It needs torch and numpy alone, and transformers for BERT."""

import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from caue_ehr.config.train import TrainConfig
from caue_ehr.errors import CaueError
from caue_ehr.model.build import Model, build_model, load_weights, weights_of
from caue_ehr.model.losses import joint_loss
from caue_ehr.storage import read_manifest, write_manifest
from caue_ehr.train.lexicon import Lexicon
from caue_ehr.train.optimizers import Optimizers
from caue_ehr.train.paper.batches import SnippetBatches
from caue_ehr.train.parallel import current_share, gather, parallelize
from caue_ehr.train.pooled.batches import PooledBatches
from caue_ehr.train.steps import Batch, Batches

# Reading a loss makes the CPU wait for the GPU, so it is looked at only this often.
CHECK_EVERY_STEPS = 50


class Trainer:
    """Takes part in torch.distributed's default group, if there is one."""

    def __init__(self, prepared: Path, config: TrainConfig, device: torch.device) -> None:
        self.config = config
        self.share = current_share()
        with np.load(prepared / "start.npz") as start:
            self.model: Model = build_model(config, start, prepared / "model").to(device)
        self.parallel_model = parallelize(self.model, self.share)
        self.optimizers = Optimizers(self.model, config)
        self.batches: Batches
        lexicon = Lexicon.load(prepared / "model")
        if config.encoder == "pooled":
            self.batches = PooledBatches(prepared, config, self.share, len(lexicon.words))
        else:
            self.batches = SnippetBatches(prepared, config, self.share, len(lexicon.concepts))
        self.history: list[dict[str, float]] = []

    @property
    def epoch(self) -> int:
        """How many epochs are done."""
        return len(self.history)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        encoded = tuple(gather(part, batch.rows, self.share) for part in self.parallel_model(batch.inputs))
        terms = self.model.losses(encoded, batch.targets)
        loss = joint_loss(terms, self.config.concept_weight, self.config.mask_weight)
        return {"loss": loss} | {f"loss_{name}": term for name, term in terms.items()}

    def run_epoch(self, on_step: Callable[[int, int], None] | None = None) -> dict[str, float]:
        self.model.train()
        torch.manual_seed(int(np.random.default_rng([self.config.seed, self.epoch, self.share.rank]).integers(2**63)))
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
                f"Lower learning_rate, which is {self.config.learning_rate:g}."
            )

    def save_checkpoint(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        optimizer = {name: value.cpu().numpy() for name, value in self.optimizers.state().items()}
        np.savez(folder / "weights.npz", allow_pickle=False, **weights_of(self.model))
        np.savez(folder / "optimizer.npz", allow_pickle=False, **optimizer)
        write_manifest(folder, "checkpoint", {"history": self.history})

    def load_checkpoint(self, folder: Path) -> None:
        self.history = read_manifest(folder, "checkpoint")["history"]
        with np.load(folder / "weights.npz") as weights, np.load(folder / "optimizer.npz") as optimizer:
            load_weights(self.model, weights)
            self.optimizers.load_state({name: torch.from_numpy(value) for name, value in optimizer.items()})
