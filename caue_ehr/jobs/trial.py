"""One trial of a sweep, as Ray Tune runs it.

A trial keeps its own checkpoint and scores. Tune's way to resume would load pickles from the output folder.
Further workers are tasks inside the trial's own resources. Ray Train inside Tune can deadlock, since every trial
holds a CPU while it waits for its workers.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray
from ray import tune
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.export import corpus_embeddings
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.tasks import quick_scores
from caue_ehr.jobs.checkpoints import Pace, keep_checkpoint, resumed_trainer
from caue_ehr.jobs.cluster import Workers, work_in
from caue_ehr.jobs.ranks import Address, own_device, process_group
from caue_ehr.jobs.train import prepare_once
from caue_ehr.storage import new_file
from caue_ehr.train.loop import Trainer

VALIDATION = "validation_"
"""Begins the name of each score in a report."""


@dataclass(frozen=True)
class Trial:
    folder: Path
    config: TrainConfig
    workers: Workers

    @property
    def reports(self) -> list[dict[str, float]]:
        """For each epoch: its number, the losses and the validation scores."""
        path = self.folder / "reports.json"
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else []

    def keep_reports(self, reports: list[dict[str, float]]) -> None:
        with new_file(self.folder / "reports.json") as path:
            path.write_text(json.dumps(reports), encoding="utf-8")


def run_trial(
    choice: dict[str, int], trials: list[Trial], ended: set[int], corpus: Path, validation: NDArray[np.bool_], cwd: Path
) -> None:
    """Reports from before an interruption are sent again, so that ASHA compares new trials with them."""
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
    prepared = prepare_once(corpus, trial.config, trial.folder)
    with _rank_zero(trial, prepared) as trainer:
        reports = trial.reports[: trainer.epoch]
        _replay(reports)
        pace = Pace(trial.config.epochs)
        while not reports or trainer.epoch < trial.config.epochs:
            losses = trainer.run_epoch(None) if trial.config.epochs else {}
            embeddings = corpus_embeddings(prepared, trainer.model, corpus, trial.config)
            scores = quick_scores(embeddings, corpus.patients, validation)
            reports.append({"epoch": trainer.epoch} | losses | {VALIDATION + name: scores[name] for name in scores})
            trial.keep_reports(reports)
            if losses and pace.due(trainer):
                with pace.saving():
                    keep_checkpoint(trainer, trial.folder)
            tune.report({"report": reports[-1]})


def _replay(reports: list[dict[str, float]]) -> None:
    for report in reports:
        tune.report({"report": report, "replayed": True})


@contextmanager
def _rank_zero(trial: Trial, prepared: Path) -> Iterator[Trainer]:
    others: list[ray.ObjectRef[Any]] = []

    def start_others(address: Address | None) -> Address:
        group = ray.util.get_current_placement_group()
        assert address is not None and group is not None
        for rank in range(1, trial.workers.count):
            place = PlacementGroupSchedulingStrategy(group, rank)
            options = trial.workers.task_options | {"scheduling_strategy": place, "max_retries": 0}
            others.append(ray.remote(_other_rank).options(**options).remote(trial, prepared, rank, address))
        return address

    device = own_device()
    try:
        with process_group(0, trial.workers.count, device, start_others):
            yield resumed_trainer(prepared, trial.config, device, trial.folder)
    finally:
        for other in others:
            ray.cancel(other, force=True)


def _other_rank(trial: Trial, prepared: Path, rank: int, address: Address) -> None:
    device = own_device()
    with process_group(rank, trial.workers.count, device, lambda _: address):
        trainer = resumed_trainer(prepared, trial.config, device, trial.folder)
        while trainer.epoch < trial.config.epochs:
            trainer.run_epoch(None)
