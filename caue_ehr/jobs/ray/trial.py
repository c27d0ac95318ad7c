"""One trial of a sweep, as Ray Tune runs it.

A trial keeps its own checkpoint and scores. Tune's way to resume would load pickles from the output folder.
Further workers are tasks inside the trial's own resources. Ray Train inside Tune can deadlock, since every trial
holds a CPU while it waits for its workers.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import ray
import torch
from numpy.typing import NDArray
from ray import tune
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.finishing import corpus_embeddings
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.leaks import without_leaks
from caue_ehr.evaluate.tasks import quick_scores
from caue_ehr.jobs.ray.cluster import Workers, work_in
from caue_ehr.jobs.ray.ranks import Address, own_device, process_group
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import PREPARED, prepare_once
from caue_ehr.recipes.trainers import new_trainer
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.places import LocalPlace
from caue_ehr.training.checkpoints import Checkpoints
from caue_ehr.training.loop import Trainer

VALIDATION = "validation_"
"""Begins the name of each score in a report."""


@dataclass(frozen=True)
class Trial:
    work: LocalPlace
    config: TrainConfig
    workers: Workers

    @property
    def reports(self) -> list[dict[str, float]]:
        """For each epoch: its number, the losses and the validation scores."""
        with stored_file(self.work / "reports.json") as file:
            return list(json.loads(file.read() or "[]"))

    def keep_reports(self, reports: list[dict[str, float]]) -> None:
        (self.work / "reports.json").write(json.dumps(reports).encode())

    def trainer(self, device: torch.device) -> Trainer:
        return new_trainer((self.work / PREPARED).local, self.config, device, Checkpoints(self.work))


def run_trial(
    choice: dict[str, int], trials: list[Trial], ended: set[int], corpus: Path, validation: NDArray[np.bool_], cwd: Path
) -> None:
    """Train and score one trial.

    Reports from before an interruption are sent again, so that ASHA compares new trials with them.
    """
    work_in(cwd)
    trial = trials[choice["trial"]]
    if choice["trial"] in ended:
        _replay(trial.reports)
        return
    try:
        _train(trial, Corpus(corpus), validation)
    except CaueError as error:  # Raised, it would make Ray try again.
        tune.report({"failure": str(error)})


def _train(trial: Trial, corpus: Corpus, validation: NDArray[np.bool_]) -> None:
    prepare_once(corpus, trial.config, trial.work)
    patients = without_leaks(corpus)
    with _rank_zero(trial) as trainer:
        reports = trial.reports[: trainer.epoch]
        _replay(reports)
        # An interruption may fall between a checkpoint and its scores, and a trial of no epochs is scored too.
        unscored = trainer.history[len(reports) :] if trial.config.epochs else [{}]
        for losses in chain(unscored, trainer.train(Checkpoints(trial.work))):
            embeddings = corpus_embeddings((trial.work / PREPARED).local, trainer.model.weights(), corpus, trial.config)
            scores = quick_scores(embeddings, patients, validation)
            reports.append({"epoch": trainer.epoch} | losses | {VALIDATION + name: scores[name] for name in scores})
            trial.keep_reports(reports)
            tune.report({"report": reports[-1]})


def _replay(reports: list[dict[str, float]]) -> None:
    for report in reports:
        tune.report({"report": report, "replayed": True})


@contextmanager
def _rank_zero(trial: Trial) -> Iterator[Trainer]:
    others: list[ray.ObjectRef[Any]] = []

    def start_others(address: Address | None) -> Address:
        group = ray.util.get_current_placement_group()
        assert address is not None and group is not None
        for rank in range(1, trial.workers.count):
            place = PlacementGroupSchedulingStrategy(group, rank)
            others.append(
                trial.workers.task(_other_rank, scheduling_strategy=place, max_retries=0).remote(trial, rank, address)
            )
        return address

    device = own_device()
    try:
        with process_group(0, trial.workers.count, device, start_others):
            yield trial.trainer(device)
    finally:
        for other in others:
            ray.cancel(other, force=True)


def _other_rank(trial: Trial, rank: int, address: Address) -> None:
    device = own_device()
    with process_group(rank, trial.workers.count, device, lambda _: address):
        trial.trainer(device).finish()
