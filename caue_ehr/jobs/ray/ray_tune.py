"""A sweep's trials on Ray Tune, followed by the driver, which alone writes to MLflow."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from caue_ehr.config.load import to_mapping
from caue_ehr.config.sweep import SweepConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.metrics import METRICS
from caue_ehr.jobs.ray.cluster import last_line
from caue_ehr.jobs.ray.trial import VALIDATION, Trial, run_trial
from caue_ehr.privacy import environment
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.manifests import typed
from caue_ehr.storage.places import LocalPlace
from caue_ehr.tracking.runs import Status, end_run, log_metrics, start_run

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # With it, an interrupted sweep returns as if it were whole.
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # A trial that fails reports no score, which would end the sweep.
}

State = Literal["finished", "stopped early", "failed", "interrupted"]
STATUS: dict[State, Status] = {
    "finished": "FINISHED",
    "stopped early": "KILLED",
    "failed": "FAILED",
    "interrupted": "KILLED",
}

logger = logging.getLogger(__name__)


@dataclass
class TrialOutcome:
    state: State = "interrupted"
    """Until the trial ends. Only such a trial runs when the sweep resumes."""
    failure: str | None = None
    mlflow_run_id: str | None = None


def run_trials(
    trials: list[Trial],
    names: Sequence[str],
    corpus: Corpus,
    validation: NDArray[np.bool_],
    sweep: SweepConfig,
    work: LocalPlace,
    run_id: str | None,
) -> list[TrialOutcome]:
    record = _Record(trials, names, corpus, sweep.metric, work, run_id)
    ended = {number for number, outcome in enumerate(record.outcomes) if outcome.state != "interrupted"}
    left = [number for number in range(len(trials)) if number not in ended]
    if not left:
        return record.outcomes
    logger.info("Running %d of %d trials, each on %s.", len(left), len(trials), trials[left[0]].workers)
    trainable = tune.with_resources(
        tune.with_parameters(
            run_trial, trials=trials, ended=ended, corpus=corpus.folder, validation=validation, cwd=Path.cwd()
        ),
        lambda choice: _resources(trials[choice["trial"]]),
    )
    (work / "ray").delete()
    try:
        with environment(TUNE_SETTINGS):
            tune.Tuner(
                trainable,
                param_space={"trial": tune.grid_search([*sorted(ended), *left])},
                tune_config=tune.TuneConfig(
                    scheduler=_scheduler(trials, sweep),
                    reuse_actors=all(trial.workers.count == 1 for trial in trials),  # Saves importing torch again.
                ),
                run_config=tune.RunConfig(
                    name="ray",
                    storage_path=work.path,
                    failure_config=tune.FailureConfig(max_failures=trials[0].config.cluster.max_failures),
                    callbacks=[record],
                    verbose=0,
                ),
            ).fit()
    finally:
        record.interrupt()
    return record.outcomes


def _resources(trial: Trial) -> tune.PlacementGroupFactory:
    return tune.PlacementGroupFactory([trial.workers.resources] * trial.workers.count)


def _scheduler(trials: Sequence[Trial], sweep: SweepConfig) -> ASHAScheduler | None:
    epochs = max(trial.config.epochs for trial in trials)
    if not sweep.early_stopping.enabled or epochs <= sweep.early_stopping.after_epochs:
        return None
    return ASHAScheduler(
        time_attr="report/epoch",
        metric=f"report/{VALIDATION}{sweep.metric}",
        mode="max" if METRICS[sweep.metric].higher_is_better else "min",
        max_t=epochs,
        grace_period=sweep.early_stopping.after_epochs,
        reduction_factor=sweep.early_stopping.factor,
    )


class _Record(tune.Callback):
    """Keeps each trial's outcome on disk and its child run in MLflow. Tune counts every stopped trial as complete."""

    def __init__(
        self,
        trials: Sequence[Trial],
        names: Sequence[str],
        corpus: Corpus,
        metric: str,
        work: LocalPlace,
        run_id: str | None,
    ) -> None:
        self._trials, self._names, self._metric, self._parent = trials, names, metric, run_id
        self._corpus = corpus.record
        self._path = work / "outcomes.json"
        self._running: set[int] = set()
        with stored_file(self._path) as file:
            self.outcomes = typed(list[TrialOutcome], json.loads(file.read() or "[]") or [{}] * len(trials))

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        number = trial.config["trial"]
        outcome = self.outcomes[number]
        if outcome.state == "interrupted":
            self._running.add(number)
            if self._parent:
                config = to_mapping(self._trials[number].config)
                run_id = start_run(
                    "trial", self._names[number], config, self._corpus, outcome.mlflow_run_id, self._parent
                )
                outcome.mlflow_run_id = run_id or outcome.mlflow_run_id
            self._keep()

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: Any, **info: Any) -> None:
        self._note(trial.config["trial"], result)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        number = trial.config["trial"]
        reports = self._trials[number].reports
        whole = reports and reports[-1]["epoch"] == self._trials[number].config.epochs
        self._end(number, "failed" if self.outcomes[number].failure else "finished" if whole else "stopped early")

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self.outcomes[trial.config["trial"]].failure = last_line(trial.get_error())
        self._end(trial.config["trial"], "failed")

    def interrupt(self) -> None:
        for number in sorted(self._running):
            self._end(number, "interrupted")

    def _note(self, number: int, result: dict[str, Any]) -> None:
        if "failure" in result:
            self.outcomes[number].failure = result["failure"]
        elif not result.get("replayed"):
            report = dict(result["report"])
            epoch = int(report.pop("epoch"))
            score = report[VALIDATION + self._metric]
            logger.info("%s, epoch %d: %s %.4f", self._names[number], epoch, self._metric, score)
            log_metrics(self.outcomes[number].mlflow_run_id, report, epoch)

    def _end(self, number: int, state: State) -> None:
        if number in self._running:
            self._running.remove(number)
            outcome = self.outcomes[number]
            outcome.state = state
            logger.info("%s: %s. %s", self._names[number], state, outcome.failure or "")
            end_run(outcome.mlflow_run_id, STATUS[state], {"state": state})
            self._keep()

    def _keep(self) -> None:
        self._path.write(json.dumps([asdict(outcome) for outcome in self.outcomes]).encode())
