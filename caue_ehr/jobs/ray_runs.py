"""Many independent runs side by side, each a Ray task on one device."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.jobs.baseline import run_baseline
from caue_ehr.jobs.checkpoints import Pace, keep_checkpoint, latest_checkpoint, resumed_trainer
from caue_ehr.jobs.cluster import Node, last_line, plan_workers, work_in
from caue_ehr.jobs.methods import PlannedRun
from caue_ehr.jobs.ranks import own_device
from caue_ehr.jobs.resume import Work
from caue_ehr.jobs.train import Fitted, train_run
from caue_ehr.tracking.runs import log_history

SECONDS_TO_STOP = 20

logger = logging.getLogger(__name__)


def run_all(runs: Sequence[PlannedRun], nodes: Sequence[Node], gpu: bool | None, overwrite: bool) -> None:
    """A run that fails does not stop the others. A task whose process is lost resumes from its checkpoint."""
    training, baseline = plan_workers(nodes, 1, gpu, len(runs)), plan_workers(nodes, 1, False, len(runs))
    task = ray.remote(_run)
    waiting = {}
    for run in runs:
        workers = training if isinstance(run.config, TrainConfig) else baseline
        waiting[task.options(**workers.task_options).remote(run, overwrite, Path.cwd())] = run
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
    start = time.monotonic()
    if isinstance(run.config, TrainConfig):
        train_run(Corpus(run.corpus), run.folder, run.config, overwrite, _fit_here)
    else:
        run_baseline(run.method, run.corpus, run.folder, run.config, overwrite)
    return time.monotonic() - start


def _fit_here(prepared: Path, config: TrainConfig, work: Work) -> Fitted:
    trainer = resumed_trainer(prepared, config, own_device(), work.folder)
    pace = Pace(config.epochs)
    while trainer.epoch < config.epochs:
        trainer.run_epoch(None)
        if pace.due(trainer):
            with pace.saving():
                keep_checkpoint(trainer, work.folder)
        log_history(work.run_id, trainer.history)
    return Fitted(latest_checkpoint(work.folder), trainer.history)
