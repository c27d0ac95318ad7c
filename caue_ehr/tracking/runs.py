"""Runs in MLflow. The results on disk come first: a store that cannot be reached costs a warning, never the work."""

import functools
import logging
import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar

from caue_ehr.errors import CaueError
from caue_ehr.storage.access import make_folder
from caue_ehr.storage.embeddings import EMBEDDINGS
from caue_ehr.storage.home import home
from caue_ehr.storage.places import LocalPlace
from caue_ehr.storage.run_manifest import CorpusRecord, RunManifest
from caue_ehr.tracking.parameters import Kind, parameters
from caue_ehr.tracking.serving import log_model
from caue_ehr.tracking.store import Store, open_store

Status = Literal["FINISHED", "FAILED", "KILLED"]
P = ParamSpec("P")
T = TypeVar("T")

logger = logging.getLogger(__name__)


def _or_warn(record: Callable[P, T]) -> Callable[P, T | None]:
    @functools.wraps(record)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return record(*args, **kwargs)
        except CaueError as error:
            logger.warning("%s\nThe results are kept on disk, and `caue log RUN` records a finished run later.", error)
            return None

    return attempt


@_or_warn
def start_run(
    kind: Kind,
    name: str,
    config: Mapping[str, Any],
    corpus: CorpusRecord,
    run_id: str | None = None,
    parent_id: str | None = None,
) -> str:
    """Start a run, or go on with `run_id` if the store has it."""
    with open_store() as store:
        return _start(store, kind, name, config, corpus, run_id, parent_id)


@_or_warn
def log_metrics(run_id: str | None, metrics: Mapping[str, float], step: int = 0) -> None:
    if run_id:
        with open_store() as store:
            _log_steps(store, run_id, {step: metrics})


@_or_warn
def log_history(run_id: str | None, history: Sequence[Mapping[str, float]]) -> bool:
    """Record the epochs that the run lacks, as steps from 1. True if the store took them."""
    if run_id:
        with open_store() as store:
            _log_history(store, run_id, history)
    return True


@dataclass(frozen=True)
class EvaluationRecord:
    """What one evaluation says of one run."""

    run_name: str
    config: Mapping[str, Any]
    corpus: CorpusRecord
    scores: Mapping[str, Mapping[str, float]]
    """Each metric's figures: its value and any interval."""
    is_standard: bool
    caveats: Sequence[str]
    tags: Mapping[str, str]
    """What must stand beside the scores wherever they are shown."""
    report: Path | None


@_or_warn
def log_evaluation(run_id: str | None, record: EvaluationRecord) -> None:
    """Record an evaluation as a child run, or by itself if the store no longer has the run."""
    if not run_id:
        return
    with open_store() as store:
        child = _start(
            store, "evaluation", f"{record.run_name}: evaluation", record.config, record.corpus, None, run_id
        )
        _log_scores(store, child, record, list(record.scores))
        store.client.set_tag(child, "mlflow.note.content", "\n\n".join(record.caveats))
        if record.report:
            store.client.log_artifact(child, str(record.report))
        store.client.set_terminated(child, "FINISHED")
        if _is_open(store, run_id):
            _show_on_run(store, run_id, record)


def _show_on_run(store: Store, run_id: str, record: EvaluationRecord) -> None:
    """So that runs compare in one table, a run takes the scores that it lacks, and all of a standard evaluation's.

    It holds a report only while it shows that report's scores. Each evaluation keeps its own.
    """
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    run = store.client.get_run(run_id)
    shown = run.data.metrics
    agrees = all(
        math.isclose(shown.get(_metric_name(key), value), value, abs_tol=1e-6)
        for figures in record.scores.values()
        for key, value in figures.items()
    )
    _log_scores(store, run_id, record, [n for n in record.scores if record.is_standard or _metric_name(n) not in shown])
    earlier = run.data.tags.get("report")
    if earlier and record.is_standard and (record.report or not agrees):
        get_artifact_repository(run.info.artifact_uri, store.client.tracking_uri).delete_artifacts(earlier)
        store.client.delete_tag(run_id, "report")
    if record.report and (record.is_standard or (agrees and not earlier)):
        store.client.log_artifact(run_id, str(record.report))
        store.client.set_tag(run_id, "report", record.report.name)


def _log_scores(store: Store, run_id: str, record: EvaluationRecord, names: Sequence[str]) -> None:
    for key, text in record.tags.items():
        store.client.set_tag(run_id, key, text)
    _log_steps(store, run_id, {0: {key: value for name in names for key, value in record.scores[name].items()}})


def corpus_of(run_id: str) -> str | None:
    """The path of the corpus that a run was made from."""
    with open_store() as store:
        return store.client.get_run(run_id).data.tags.get("corpus") if _exists(store, run_id) else None


@_or_warn
def end_run(run_id: str | None, status: Status, tags: Mapping[str, str] | None = None) -> None:
    if run_id:
        with open_store() as store:
            for key, value in (tags or {}).items():
                store.client.set_tag(run_id, key, value)
            store.client.set_terminated(run_id, status)


def record_run(folder: Path) -> str:
    """Record whatever MLflow lacks of a finished run's folder, and return the run's id, which the manifest keeps."""
    manifest = RunManifest.open(folder)
    with open_store() as store:
        kind: Kind = "training" if (folder / "model").is_dir() else "baseline"
        earlier = manifest.mlflow_run_id
        earlier = None if earlier and _lost_its_model(store, earlier) else earlier
        run_id = _start(store, kind, manifest.name, manifest.config, manifest.corpus, earlier)
        try:
            if run_id != manifest.mlflow_run_id:
                replace(manifest, mlflow_run_id=run_id).save(LocalPlace.at(folder))
            store.client.set_tag(run_id, "folder", str(folder.absolute()))
            store.client.set_tag(run_id, "model_fingerprint", manifest.model_fingerprint)
            _log_history(store, run_id, manifest.history)
            store.client.log_artifact(run_id, str(folder / EMBEDDINGS))
            if kind == "training":
                log_model(store, run_id, folder)
        finally:  # The run itself is whole, whatever became of its record.
            store.client.set_terminated(run_id, "FINISHED")
    return run_id


log_run = _or_warn(record_run)


def fetch_embeddings(run_id: str) -> Path:
    """Download a run's embeddings under CAUE_HOME, and return the file."""
    with open_store() as store:
        if not _exists(store, run_id):
            raise CaueError(f"{run_id}: no such file, folder or MLflow run.")
        if not _has_embeddings(store, run_id):
            raise CaueError(f"MLflow run {run_id}: has no {EMBEDDINGS}. It did not finish, or is a trial of a sweep.")
        folder = home() / "downloads" / run_id
        make_folder(folder)
        return Path(store.client.download_artifacts(run_id, EMBEDDINGS, str(folder)))


def _start(
    store: Store,
    kind: Kind,
    name: str,
    config: Mapping[str, Any],
    corpus: CorpusRecord,
    run_id: str | None,
    parent_id: str | None = None,
) -> str:
    from mlflow.entities import Param

    if run_id and _is_open(store, run_id):
        store.client.update_run(run_id, status="RUNNING")
    else:
        tags = {"corpus": corpus.path, "synthetic": str(corpus.synthetic).lower()}
        run_id = str(store.client.create_run(store.experiment_id, tags=tags, run_name=name).info.run_id)
    if parent_id and _is_open(store, parent_id):
        store.client.set_tag(run_id, "mlflow.parentRunId", parent_id)
    # MLflow refuses to change a parameter, and a run may resume on another number of workers.
    logged = store.client.get_run(run_id).data.params
    values = parameters(kind, name, config) | {"corpus_fingerprint": corpus.fingerprint}
    params = [Param(key, str(value)) for key, value in values.items() if key not in logged]
    store.client.log_batch(run_id, params=params)
    return run_id


def _exists(store: Store, run_id: str) -> bool:
    from mlflow import MlflowException

    try:
        return bool(store.client.get_run(run_id).info.lifecycle_stage == "active")
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return False
        raise


def _is_open(store: Store, run_id: str) -> bool:
    """Whether more can be recorded in this run."""
    client = store.client
    return _exists(store, run_id) and store.takes_runs(client.get_experiment(client.get_run(run_id).info.experiment_id))


def _lost_its_model(store: Store, run_id: str) -> bool:
    """Whether the store lists a model for this run, but its artifacts are gone."""
    if not _is_open(store, run_id):
        return False
    outputs = store.client.get_run(run_id).outputs
    return bool(outputs and outputs.model_outputs) and not _has_embeddings(store, run_id)


def _has_embeddings(store: Store, run_id: str) -> bool:
    return EMBEDDINGS in {artifact.path for artifact in store.client.list_artifacts(run_id)}


def _log_history(store: Store, run_id: str, history: Sequence[Mapping[str, float]]) -> None:
    logged = {metric.step for metric in store.client.get_metric_history(run_id, "loss")}
    _log_steps(store, run_id, {epoch: row for epoch, row in enumerate(history, 1) if epoch not in logged})


def _log_steps(store: Store, run_id: str, steps: Mapping[int, Mapping[str, float]]) -> None:
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    metrics = [
        Metric(_metric_name(name), float(value), now, step)
        for step, row in steps.items()
        for name, value in row.items()
        if math.isfinite(value)
    ]
    store.client.log_batch(run_id, metrics=metrics)


def _metric_name(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name.replace("@", "_at_"))
