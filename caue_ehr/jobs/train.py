"""The training job: a corpus in, a run's folder and an MLflow run out."""

import functools
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from caue_ehr.config.load import to_mapping
from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.jobs.cluster import plan_workers, ray_session
from caue_ehr.jobs.outputs import refuse_temporary_copy
from caue_ehr.jobs.resume import Work, corpus_record, resumable
from caue_ehr.storage import check_replaceable, read_manifest, write_manifest
from caue_ehr.tracking.runs import log_run

PREPARED = "prepared"


@dataclass(frozen=True)
class Fitted:
    checkpoint: Path | None
    history: Sequence[dict[str, float]]


Fit = Callable[[Path, TrainConfig, Work], Fitted]
"""Runs the epochs that are left, from the prepared folder."""


def run_training(corpus: Path, output: Path, config: TrainConfig, overwrite: bool = False) -> dict[str, Any]:
    """Train on Ray Train, or resume, and return the run's manifest."""
    refuse_temporary_copy(output)
    source = Corpus(corpus)
    check_replaceable(output, "run", overwrite)
    require_encoders([config])
    with ray_session() as nodes:
        from caue_ehr.jobs.ray_train import fit_on_ray

        workers = plan_workers(nodes, config.cluster.workers, config.cluster.gpu)
        return train_run(source, output, config, overwrite, functools.partial(fit_on_ray, workers))


def train_run(corpus: Corpus, output: Path, config: TrainConfig, overwrite: bool, fit: Fit) -> dict[str, Any]:
    with resumable("run", config.name, corpus, to_mapping(config), output, overwrite) as work:
        prepared = prepare_once(corpus, config, work.folder)
        fitted = fit(prepared, config, work) if config.epochs else Fitted(None, [])
        write_result(prepared, fitted, corpus, config, work.result, work.run_id)
    log_run(output)
    return read_manifest(output, "run")


def require_encoders(configs: Iterable[TrainConfig]) -> None:
    """A pretrained encoder that is missing is reported before any work starts."""
    for name in sorted({config.bert.model for config in configs if config.encoder == "bert"}):
        from caue_ehr.model.pretrained import fetch_bert  # It imports torch, for which no refusal should wait.

        fetch_bert(name)


def prepare_once(corpus: Corpus, config: TrainConfig, folder: Path) -> Path:
    from caue_ehr.train.prepare import prepare

    prepared = folder / PREPARED
    if not (prepared / "prepared.json").exists():
        prepare(corpus, config, prepared)
    return prepared


def write_result(
    prepared: Path, fitted: Fitted, corpus: Corpus, config: TrainConfig, folder: Path, run_id: str | None
) -> None:
    from caue_ehr.embed.export import write_run

    model_fingerprint = write_run(prepared, fitted.checkpoint, corpus, config, folder)
    if fitted.checkpoint:
        shutil.copytree(fitted.checkpoint, folder / "checkpoint")
    settings = to_mapping(config)
    (folder / "config.yaml").write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
    manifest = {
        "name": config.name,
        "corpus": corpus_record(corpus),
        "config": settings,
        "model_fingerprint": model_fingerprint,
        "history": fitted.history,
        "mlflow_run_id": run_id,
    }
    write_manifest(folder, "run", manifest)
