"""The evaluation job: find the runs, add the lsa baseline, score them all, and record the figures in MLflow."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.config.load import to_mapping
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.alignment import check_embeddings
from caue_ehr.evaluate.caveats import NO_PREDICTION
from caue_ehr.evaluate.comparison import REFERENCES, Evaluation, choose_split, compare, prepare_tasks
from caue_ehr.evaluate.metrics import SAME_PERIOD
from caue_ehr.evaluate.score_summary import plain_estimate
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.recipes.baselines.by_name import fit_baseline
from caue_ehr.storage.embeddings import Embeddings, read_embeddings
from caue_ehr.storage.home import home
from caue_ehr.storage.places import MANIFEST
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.tracking.runs import EvaluationRecord, corpus_of, fetch_embeddings, log_evaluation

logger = logging.getLogger(__name__)

METHOD_SETTINGS = ("seed", "folds", "resamples", "probe", "min_label_patients")
"""An evaluation is standard if these have their defaults."""


@dataclass(frozen=True)
class Run:
    given_as: str
    embeddings: Embeddings
    mlflow_run_id: str | None = None
    history: list[dict[str, Any]] = field(default_factory=list)


def run_evaluation(
    runs: Sequence[str | Path], corpus: Path | None, config: EvaluateConfig | None = None, outcome: Path | None = None
) -> Evaluation:
    """A run is a folder, a Parquet file or an MLflow run id. With none, those under CAUE_HOME/runs are scored."""
    source, config = corpus_for(runs, corpus), config or EvaluateConfig()
    opened = open_runs(runs, source, config)
    evaluation = evaluate_runs(opened, source, config, outcome)
    record_evaluation(opened, evaluation, config, outcome)
    return evaluation


def corpus_for(runs: Sequence[str | Path], named: Path | None) -> Corpus:
    """The corpus that is named; or else the first that a run was made from, if it is still there; or the home's."""
    if named:
        return Corpus(named)
    for run in map(str, runs):
        path = RunManifest.read(Path(run)).corpus.path if Path(run).is_dir() else _is_id(run) and corpus_of(run)
        if path and Path(path, MANIFEST).is_file():
            return Corpus(path)
        if path and not (home() / "corpus" / MANIFEST).is_file():
            raise CaueError(f"{run}: its corpus is no longer at {path}. Name it with --corpus.")
    return Corpus(home() / "corpus")


def open_runs(runs: Sequence[str | Path], corpus: Corpus, config: EvaluateConfig) -> list[Run]:
    """Checked against the corpus, and with distinct names."""
    opened = [_open(run) for run in dict.fromkeys(map(str, runs or _runs_at_home(corpus)))]
    for run in opened:
        check_embeddings(replace(run.embeddings, name=run.given_as), corpus, config.allow_other_corpus)
    for spell in (lambda run: Path(run.given_as).name, lambda run: run.given_as):
        uses = Counter([*REFERENCES, *(run.embeddings.name for run in opened)])
        opened = [
            replace(run, embeddings=replace(run.embeddings, name=spell(run))) if uses[run.embeddings.name] > 1 else run
            for run in opened
        ]
    return opened


def evaluate_runs(runs: Sequence[Run], corpus: Corpus, config: EvaluateConfig, outcome: Path | None) -> Evaluation:
    embeddings = [run.embeddings for run in runs]
    split = choose_split(corpus, embeddings, config)
    tasks = prepare_tasks(corpus, embeddings, split, config, outcome)  # Before lsa, so that a refusal comes at once.
    if "lsa" not in {run.name for run in embeddings}:
        logger.info("Fitting lsa to compare with.")
        embeddings.append(fit_baseline("lsa", corpus, BaselineConfig(), split))
        if embeddings[-1].skipped:
            tasks = prepare_tasks(corpus, embeddings, split, config, outcome)

    return compare(corpus, tasks, embeddings)


def record_evaluation(
    runs: Sequence[Run],
    evaluation: Evaluation,
    config: EvaluateConfig,
    outcome: Path | None,
    report: Path | None = None,
) -> None:
    prefix = "held_out_" if evaluation.tasks.cohort.split else ""
    own = {field.name for field in fields(EvaluateConfig)} - ({"folds"} if prefix else set())
    settings = {key: value for key, value in to_mapping(config).items() if key in own}
    settings["outcome"] = outcome and str(outcome.absolute())
    is_standard = all(getattr(config, key) == getattr(EvaluateConfig, key) for key in METHOD_SETTINGS)
    tags = {SAME_PERIOD: NO_PREDICTION} if config.same_period else {}
    for run in runs:
        scores = {
            prefix + metric: {
                prefix + metric + f"_{part}" * (part != "value"): value
                for part, value in plain_estimate(estimate).items()
                if value is not None
            }
            for metric, estimate in evaluation.runs[run.embeddings.name].metrics.items()
        }
        name, corpus = run.embeddings.name, evaluation.corpus.record
        record = EvaluationRecord(name, settings, corpus, scores, is_standard, evaluation.caveats, tags, report)
        log_evaluation(run.mlflow_run_id, record)


def _is_id(run: str) -> bool:
    return not Path(run).exists() and bool(re.fullmatch("[0-9a-f]{32}", run))


def _open(run: str) -> Run:
    path = Path(run)
    if _is_id(run):
        return Run(run, read_embeddings(fetch_embeddings(run)), mlflow_run_id=run)
    if path.is_dir():
        manifest = RunManifest.read(path)
        return Run(run, read_embeddings(path), manifest.mlflow_run_id, manifest.history)
    return Run(run, read_embeddings(path))


def _runs_at_home(corpus: Corpus) -> list[Path]:
    """The finished runs of this corpus: the default one first, and lsa last."""
    folder = home() / "runs"
    finished = [path.parent for path in folder.glob(f"*/{MANIFEST}") if path.parent.suffix != ".replaced"]
    own = [run for run in finished if RunManifest.read(run).corpus.fingerprint == corpus.fingerprint]
    if not own:
        raise CaueError(f"{folder}: holds no finished run of {corpus.folder}. Run `caue train`, or name a RUN.")
    if len(own) < len(finished):
        logger.info("%s: %d runs of other corpora are left out.", folder, len(finished) - len(own))
    return sorted(own, key=lambda run: (run.name != "caue", run.name == "lsa", run.name))
