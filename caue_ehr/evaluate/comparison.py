"""Several runs on the same tasks, folds and resamples, beside the floor and the ceiling."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.alignment import vectors_of
from caue_ehr.evaluate.bootstrap import Estimate
from caue_ehr.evaluate.caveats import caveats
from caue_ehr.evaluate.leaks import from_other_notes, mortality_leak
from caue_ehr.evaluate.outcome import read_outcome
from caue_ehr.evaluate.scored_patients import ScoredPatients
from caue_ehr.evaluate.scores import Scores
from caue_ehr.evaluate.tasks import Tasks
from caue_ehr.ingest.splitting import Split, assign_split, subject_numbers
from caue_ehr.storage.embeddings import Embeddings

logger = logging.getLogger(__name__)

WITHOUT_NOTES, FLOOR, CEILING = REFERENCES = ("age, sex, note count", "random vectors", "best possible")


@dataclass(frozen=True)
class Evaluation:
    corpus: Corpus
    tasks: Tasks
    runs: dict[str, Scores]
    references: dict[str, Scores]
    caveats: list[str]

    @property
    def rows(self) -> dict[str, Scores]:
        return self.runs | self.references

    def differences(self) -> dict[tuple[str, str], dict[str, Estimate]]:
        """Each run minus each later one, and minus the model without notes."""
        pairs = [*combinations(self.runs, 2), *((run, WITHOUT_NOTES) for run in self.runs if self.tasks.outcomes)]
        rows = self.rows
        return {
            (first, second): {name: rows[first].metrics[name] - other for name, other in rows[second].metrics.items()}
            for first, second in pairs
        }


def choose_split(corpus: Corpus, runs: Sequence[Embeddings], config: EvaluateConfig) -> Split | None:
    """The configured split, or under `held_out` the one that the runs were trained with. None means folds."""
    patients = corpus.patients
    if not config.held_out:
        return assign_split(patients, config.split, config.encoding) if config.split.is_set else None
    ids = patients["patient_id"].to_pylist()
    trained = np.zeros(len(patients), dtype=bool)
    for run in runs:
        if run.trained_on is None:
            raise CaueError(f"{run.name}: does not record who it was trained on. Use --split in place of --held-out.")
        seen = {id for id, was_seen in zip(run.patient_ids, run.trained_on, strict=True) if was_seen}
        trained |= [id in seen for id in ids]
    subjects = subject_numbers(patients)
    trained = np.isin(subjects, subjects[trained])
    unseen = ~trained & ~np.isin(ids, [id for run in runs for id in run.skipped])
    if not unseen.any():
        raise CaueError(
            "--held-out: every subject shaped one of the runs. "
            "Train each with the same --split, or with --set split.test_share=0.2."
        )
    if not trained.any():
        raise CaueError("--held-out: no run was trained on this corpus, so all of it is held out. Leave the flag off.")
    return Split(trained, ~trained)


def prepare_tasks(
    corpus: Corpus, runs: Sequence[Embeddings], split: Split | None, config: EvaluateConfig, outcome: Path | None = None
) -> Tasks:
    """The tasks on which all runs are scored.

    Patients whom any run could not embed are left out for all, so that the runs stay comparable.
    """
    patients = corpus.patients
    if outcome:
        patients = patients.append_column("outcome", read_outcome(outcome, patients, config))
    elif config.same_period:
        raise CaueError("--same-period describes an --outcome, and none is given.")
    skipped = {id for run in runs for id in run.skipped}
    kept = np.array([id not in skipped for id in patients["patient_id"].to_pylist()])
    split = split and Split(split.train[kept], split.test[kept])
    other_notes = from_other_notes(corpus, runs)
    leaks = {"mortality": mortality_leak(corpus) or other_notes, "outcome": other_notes}
    return Tasks(ScoredPatients(patients.filter(kept), config, split), leaks)


def compare(corpus: Corpus, tasks: Tasks, runs: Sequence[Embeddings]) -> Evaluation:
    """Score every run on the same tasks. The runs must have distinct names."""
    patients: pa.Table = tasks.cohort.patients
    scores = {}
    for run in runs:
        logger.info("Scoring %s.", run.name)
        scores[run.name] = tasks.score(vectors_of(run, patients))
    logger.info("Scoring the floor and the ceiling.")
    references = {WITHOUT_NOTES: tasks.without_notes(), FLOOR: tasks.floor(), CEILING: tasks.ceiling()}
    return Evaluation(
        corpus,
        tasks,
        scores,
        {name: reference for name, reference in references.items() if reference.metrics},
        caveats(corpus, tasks, runs),
    )
