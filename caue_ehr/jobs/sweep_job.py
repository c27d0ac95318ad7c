"""The sweep job: trials compared on validation subjects, and the best one written out and scored on the others."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from caue_ehr.config.load import to_mapping
from caue_ehr.config.split import SplitConfig
from caue_ehr.config.sweep import SweepConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.leaks import mortality_leak, without_leaks
from caue_ehr.evaluate.metrics import METRICS
from caue_ehr.evaluate.tasks import quick_scores
from caue_ehr.ingest.splitting import assign_split
from caue_ehr.jobs.ray.cluster import plan_workers, ray_session
from caue_ehr.jobs.ray.working_copy import refuse_temporary_copy
from caue_ehr.jobs.resume import resumable
from caue_ehr.jobs.run_folder import write_result
from caue_ehr.jobs.sweep_manifest import ScoredCounts, SweepManifest, TrialRecord
from caue_ehr.jobs.sweep_space import points
from caue_ehr.recipes.catalog import recipe_for
from caue_ehr.recipes.devices import reserve
from caue_ehr.storage.embeddings import Embeddings, read_embeddings
from caue_ehr.storage.fingerprints import fingerprint
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.overlap import Paths
from caue_ehr.storage.places import LocalPlace
from caue_ehr.tracking.runs import end_run, log_metrics, log_run

BEST = "best"

Mask = NDArray[np.bool_]


def run_sweep(corpus: Path, output: Path, sweep: SweepConfig, overwrite: bool = False) -> SweepManifest:
    """Run or resume a sweep, and return its manifest. `output/best` is the best trial as an ordinary run."""
    refuse_temporary_copy(output)
    source = Corpus(corpus)
    planned = points(sweep)
    inputs: Paths = [corpus, *(path for point in planned for path in point.config.input_paths())]
    target = FolderOutput(LocalPlace.at(output), SweepManifest, overwrite, inputs)
    validation, test = validation_and_test(source.patients, planned[0].config.split, sweep, planned[0].config.encoding)
    _check_metric(source, sweep.metric, validation, test)
    for point in planned:
        recipe_for(point.config).check()
    settings = to_mapping(sweep)
    # A recipe's file may change between an interruption and the resumption.
    resolved = fingerprint([_computed_by(to_mapping(point.config)) for point in planned])

    with ray_session() as nodes:
        from caue_ehr.jobs.ray.ray_tune import run_trials
        from caue_ehr.jobs.ray.trial import VALIDATION, Trial

        clusters = [point.config.cluster for point in planned]
        workers = [plan_workers(nodes, cluster.workers or 1, cluster.gpu, len(planned)) for cluster in clusters]
        with resumable(target, "sweep", sweep.name, source, settings | {"trial_settings": resolved}) as (
            result,
            run_id,
        ):
            trials = [Trial(target.work / f"trial-{n}", point.config, workers[n]) for n, point in enumerate(planned)]
            outcomes = run_trials(trials, list(map(str, planned)), source, validation, sweep, target.work, run_id)
            rows = [
                TrialRecord(point.values, **vars(outcome), **_last_report(trial.reports, VALIDATION))
                for point, trial, outcome in zip(planned, trials, outcomes, strict=True)
            ]
            number = _best(rows, sweep.metric)
            best = trials[number]
            history = [{k: v for k, v in report.items() if k != "epoch"} for report in best.reports if report["epoch"]]
            with (result / BEST).filled() as folder:
                reserve("cpu")  # The driver has reserved nothing.
                write_result(best.work, source, best.config, folder, rows[number].mlflow_run_id, history)
            manifest = SweepManifest(
                name=sweep.name,
                corpus=source.record,
                config=settings,
                trials=rows,
                best=number,
                patients=ScoredCounts(int(validation.sum()), int(test.sum())),
                test=quick_scores(read_embeddings(folder), without_leaks(source), test),
                mlflow_run_id=run_id,
            ).write(result)
    for scored in (log_run(output / BEST), run_id):
        log_metrics(scored, {f"test_{name}": score for name, score in manifest.test.items()})
    end_run(run_id, "FINISHED", {"best": str(planned[number])})
    return manifest


def _computed_by(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that shape a trial, laid out as the digests of unfinished sweeps have them."""
    encoding = settings.pop("encoding")
    return settings | {"cluster": None, "split": settings["split"] | {"encoding": encoding}}


def validation_and_test(
    patients: pa.Table, split: SplitConfig, sweep: SweepConfig, encoding: str = "utf-8"
) -> tuple[Mask, Mask]:
    """No subject is in both. Where training holds out test patients, those are the test set here too."""
    if not split.is_set:
        split = SplitConfig(test_share=1 - sweep.validation_share, seed=sweep.seed)
    parts = assign_split(patients, split, encoding)
    return parts.train, parts.test


def _check_metric(corpus: Corpus, metric: str, *subsets: Mask) -> None:
    """Refuse a metric that the corpus cannot give.

    Score random vectors, so that a corpus that cannot be scored is refused before any training.
    """
    if metric.startswith("mortality") and (leak := mortality_leak(corpus)):
        raise CaueError(f'metric: "{metric}" is not scored: {leak}.')
    ids = corpus.patients["patient_id"].to_pylist()
    random = Embeddings(ids, np.random.default_rng(0).standard_normal((len(ids), 4), dtype=np.float32), "random")
    for subset in subsets:
        if metric not in (scores := quick_scores(random, without_leaks(corpus), subset)):
            raise CaueError(f'metric: "{metric}" is not a score of this corpus, which has {", ".join(scores)}.')


def _last_report(reports: list[dict[str, float]], prefix: str) -> dict[str, Any]:
    last = reports[-1] if reports else {"epoch": 0}
    scores = {name.removeprefix(prefix): value for name, value in last.items() if name.startswith(prefix)}
    return {"epochs": last["epoch"], "validation": scores}


def _best(rows: list[TrialRecord], metric: str) -> int:
    finished = [number for number, row in enumerate(rows) if row.state == "finished"]
    if not finished:
        raise CaueError(f"No trial finished. {next((row.failure for row in rows if row.failure), '')}")
    sign = 1 if METRICS[metric].higher_is_better else -1
    return max(finished, key=lambda number: np.nan_to_num(sign * rows[number].validation[metric], nan=-np.inf))
