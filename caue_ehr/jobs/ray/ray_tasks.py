"""Many independent runs side by side, each a Ray task on one device."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.jobs.ray.cluster import Node, last_line, plan_workers, work_in
from caue_ehr.jobs.ray.ranks import own_device
from caue_ehr.jobs.table_runs import PlannedRun
from caue_ehr.jobs.train_job import train_run
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import PREPARED
from caue_ehr.recipes.trainers import new_trainer
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import ArrowPlace, LocalPlace
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.tracking.runs import log_history
from caue_ehr.training.checkpoints import Checkpoints

SECONDS_TO_STOP = 20

logger = logging.getLogger(__name__)


def run_all(runs: Sequence[PlannedRun], nodes: Sequence[Node], gpu: bool | None, overwrite: bool) -> None:
    """Run each as a Ray task, and report the failures at the end.

    A run that fails does not stop the others. A task whose process is lost resumes from its checkpoint.
    """
    training, baseline = plan_workers(nodes, 1, gpu, len(runs)), plan_workers(nodes, 1, False, len(runs))
    waiting = {}
    for run in runs:
        workers = training if isinstance(run.config, TrainConfig) else baseline
        waiting[workers.task(_run).remote(run, overwrite, Path.cwd())] = run
    failures = []
    try:
        while waiting:
            (ready,), _ = ray.wait(list(waiting))
            run = waiting.pop(ready)
            try:
                outcome = f"done in {ray.get(ready):,.0f} s"
            except RayError as error:
                cause = error.cause if isinstance(error, RayTaskError) else error
                failures.append(f"{run.folder}: {cause if isinstance(cause, CaueError) else last_line(error)}")
                outcome = f"FAILED: {failures[-1]}"
            logger.info("Run %d of %d, %s: %s", len(runs) - len(waiting), len(runs), run, outcome)
    finally:
        _stop(list(waiting))
    if failures:
        count = f"{len(failures)} of {len(runs)} runs failed. The others are kept, and the same command goes on."
        raise CaueError("\n".join([count, *failures]))


def _stop(tasks: "list[ray.ObjectRef[Any]]") -> None:
    """Interrupt the tasks, and give them time to tell MLflow."""
    for task in reversed(tasks):  # The waiting ones first, or they would start in the place of the others.
        ray.cancel(task)
    if tasks:
        ray.wait(tasks, num_returns=len(tasks), timeout=SECONDS_TO_STOP)


def _run(run: PlannedRun, overwrite: bool, cwd: Path) -> float:
    """Returns the seconds that it took."""
    work_in(cwd)
    own_device()
    start = time.monotonic()
    if isinstance(run.config, TrainConfig):
        output = FolderOutput[ArrowPlace](LocalPlace.at(run.folder), RunManifest, overwrite)
        train_run(Corpus(run.corpus), output, run.config, _fit_here)
    else:
        run_baseline(run.method, run.corpus, run.folder, run.config, overwrite)
    return time.monotonic() - start


def _fit_here(work: ArrowPlace, config: TrainConfig, run_id: str | None) -> None:
    with (work / PREPARED).opened() as prepared:
        trainer = new_trainer(prepared, config, own_device(), Checkpoints(work))
        for _ in trainer.train(Checkpoints(work)):
            log_history(run_id, trainer.history)
