"""The sweep job: trials compared on validation subjects, and the best one written out and scored on the others."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from caue_ehr.config.load import to_mapping
from caue_ehr.config.split import SplitConfig
from caue_ehr.config.sweep import SweepConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.corpus.split import assign_split
from caue_ehr.embeddings import Embeddings, read_embeddings
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.metrics import METRICS
from caue_ehr.evaluate.tasks import quick_scores
from caue_ehr.jobs.cluster import plan_workers, ray_session
from caue_ehr.jobs.outputs import refuse_temporary_copy
from caue_ehr.jobs.resume import corpus_record, resumable
from caue_ehr.jobs.space import points
from caue_ehr.jobs.train import PREPARED, Fitted, require_encoders, write_result
from caue_ehr.storage import check_replaceable, fingerprint, read_manifest, write_manifest
from caue_ehr.tracking.runs import end_run, log_metrics, log_run

BEST = "best"

Mask = NDArray[np.bool_]


def run_sweep(corpus: Path, output: Path, sweep: SweepConfig, overwrite: bool = False) -> dict[str, Any]:
    """Run or resume a sweep, and return its manifest. `output/best` is the best trial as an ordinary run."""
    refuse_temporary_copy(output)
    source = Corpus(corpus)
    check_replaceable(output, "sweep", overwrite)
    planned = points(sweep)
    validation, test = validation_and_test(source.patients, planned[0].config.split, sweep)
    _check_metric(source, sweep.metric, validation, test)
    require_encoders(point.config for point in planned)
    settings = to_mapping(sweep)
    # A recipe's file may change between an interruption and the resumption.
    resolved = fingerprint([to_mapping(point.config) | {"cluster": None} for point in planned])

    with ray_session() as nodes:
        from caue_ehr.jobs.checkpoints import latest_checkpoint
        from caue_ehr.jobs.ray_tune import run_trials
        from caue_ehr.jobs.trial import VALIDATION, Trial

        clusters = [point.config.cluster for point in planned]
        workers = [plan_workers(nodes, cluster.workers or 1, cluster.gpu, len(planned)) for cluster in clusters]
        with resumable("sweep", sweep.name, source, settings | {"trial_settings": resolved}, output, overwrite) as work:
            trials = [Trial(work.folder / f"trial-{n}", point.config, workers[n]) for n, point in enumerate(planned)]
            outcomes = run_trials(trials, [str(point) for point in planned], source, validation, sweep, work)
            rows = [
                {"values": point.values, **dataclasses.asdict(outcome), **_last_report(trial.reports, VALIDATION)}
                for point, trial, outcome in zip(planned, trials, outcomes, strict=True)
            ]
            number = _best(rows, sweep.metric)
            best, folder = trials[number], work.result / BEST
            history = [{k: v for k, v in report.items() if k != "epoch"} for report in best.reports if report["epoch"]]
            folder.mkdir()
            fitted = Fitted(latest_checkpoint(best.folder), history)
            write_result(best.folder / PREPARED, fitted, source, best.config, folder, rows[number]["mlflow_run_id"])
            scores = quick_scores(read_embeddings(folder), source.patients, test)
            manifest = {
                "name": sweep.name,
                "corpus": corpus_record(source),
                "config": settings,
                "trials": rows,
                "best": number,
                "patients": {"validation": int(validation.sum()), "test": int(test.sum())},
                "test": scores,
                "mlflow_run_id": work.run_id,
            }
            write_manifest(work.result, "sweep", manifest)
    for run_id in (log_run(output / BEST), work.run_id):
        log_metrics(run_id, {f"test_{name}": score for name, score in scores.items()})
    end_run(work.run_id, "FINISHED", {"best": str(planned[number])})
    return read_manifest(output, "sweep")


def validation_and_test(patients: pa.Table, split: SplitConfig, sweep: SweepConfig) -> tuple[Mask, Mask]:
    """No subject is in both. Where training holds out test patients, those are the test set here too."""
    if not split.is_set:
        split = SplitConfig(test_share=1 - sweep.validation_share, seed=sweep.seed)
    parts = assign_split(patients, split)
    return parts.train, parts.test


def _check_metric(corpus: Corpus, metric: str, *subsets: Mask) -> None:
    """Score random vectors, so that a corpus that cannot be scored is refused before any training."""
    ids = corpus.patients["patient_id"].to_pylist()
    random = Embeddings(ids, np.random.default_rng(0).standard_normal((len(ids), 4), dtype=np.float32), "random")
    for subset in subsets:
        if metric not in (scores := quick_scores(random, corpus.patients, subset)):
            raise CaueError(f'metric: "{metric}" is not a score of this corpus, which has {", ".join(scores)}.')


def _last_report(reports: list[dict[str, float]], prefix: str) -> dict[str, Any]:
    last = reports[-1] if reports else {"epoch": 0}
    scores = {name.removeprefix(prefix): value for name, value in last.items() if name.startswith(prefix)}
    return {"epochs": last["epoch"], "validation": scores}


def _best(rows: list[dict[str, Any]], metric: str) -> int:
    finished = [number for number, row in enumerate(rows) if row["state"] == "finished"]
    if not finished:
        raise CaueError(f"No trial finished. {next((row['failure'] for row in rows if row['failure']), '')}")
    sign = 1 if METRICS[metric].higher_is_better else -1
    return max(finished, key=lambda number: np.nan_to_num(sign * rows[number]["validation"][metric], nan=-np.inf))
