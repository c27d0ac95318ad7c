"""The state of training after an epoch, and the one layout in which every job keeps it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from caue_ehr.features.ragged import Arrays
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.manifests import Manifest
from caue_ehr.storage.places import MANIFEST, ArrowPlace

FILES = ("weights.npz", "optimizer.npz")
# The first release let Ray Train keep them, under names that sort by time.
LAYOUTS = (r"ray/checkpoint_[^/]+", r"checkpoint-\d+")


@dataclass(frozen=True, kw_only=True)
class CheckpointManifest(Manifest):
    CHECKSUMS = False  # An .npz file has its own.

    kind: str = "checkpoint"
    history: list[dict[str, float]]


@dataclass(frozen=True)
class Checkpoint:
    history: list[dict[str, float]]
    """The losses of each epoch that is done."""
    weights: Arrays
    optimizer: Arrays

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, arrays in zip(FILES, (self.weights, self.optimizer), strict=True):
            np.savez(folder / name, allow_pickle=False, **arrays)
        CheckpointManifest(history=self.history).write(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(CheckpointManifest.open(folder).history, *(read_arrays(folder / name) for name in FILES))


@dataclass(frozen=True)
class Checkpoints:
    """The folders `checkpoint-EPOCH` in a job's work."""

    place: ArrowPlace

    def latest(self) -> Checkpoint | None:
        if not (names := self._whole()):
            return None
        with (self.place / names[-1]).opened() as folder:
            return Checkpoint.load(folder)

    def keep(self, checkpoint: Checkpoint) -> None:
        """The earlier ones go only once this one is whole."""
        name = f"checkpoint-{len(checkpoint.history):06}"
        with (self.place / name).filled() as folder:
            checkpoint.save(folder)
        for earlier in set(self._whole()) - {name}:
            (self.place / earlier).delete()

    def _whole(self) -> list[str]:
        """From the oldest to the newest."""
        folders = sorted(name.removesuffix(f"/{MANIFEST}") for name in self.place.sizes() if name.endswith(MANIFEST))
        return [folder for layout in LAYOUTS for folder in folders if re.fullmatch(layout, folder)]


def read_arrays(path: Path) -> Arrays:
    with stored_file(path), np.load(path) as arrays:
        return dict(arrays)
