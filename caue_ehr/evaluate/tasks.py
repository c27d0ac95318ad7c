"""All the tasks that a cohort supports, ready to score any number of runs alike."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import TypeVar

import numpy as np
import pyarrow as pa

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.alignment import vectors_of, with_vectors
from caue_ehr.evaluate.leaks import untimed
from caue_ehr.evaluate.logistic import Matrix
from caue_ehr.evaluate.metrics import SAME_PERIOD
from caue_ehr.evaluate.outcome import Outcome
from caue_ehr.evaluate.phenotype import Phenotype
from caue_ehr.evaluate.scored_patients import Mask, NotScorable, ScoredPatients
from caue_ehr.evaluate.scores import Scores
from caue_ehr.evaluate.similarity import Similarity
from caue_ehr.storage.embeddings import Embeddings

RANDOM_DIMENSIONS = 300

T = TypeVar("T")


class Tasks:
    """All the tasks that these patients support.

    The user's own outcome is scored if the cohort's patients have a column `outcome`. `leaks` has, by the name of an
    outcome, any reason beside a lack of index times why it cannot be predicted.
    """

    def __init__(self, cohort: ScoredPatients, leaks: Mapping[str, str | None] | None = None) -> None:
        self.cohort = cohort
        self.left_out: dict[str, str] = {}
        self.phenotype = self._if_possible("Phenotype", lambda: Phenotype(cohort))
        self.similarity = self._if_possible("Similarity", lambda: Similarity(cohort))
        self.outcomes: list[Outcome] = []
        patients, leaks = cohort.patients, leaks or {}
        if patients["died"].null_count < len(patients):
            if leak := leaks.get("mortality") or untimed(patients, "died"):
                self.left_out["Mortality"] = leak
            elif mortality := self._if_possible("Mortality", lambda: Outcome(cohort, "mortality", patients["died"])):
                self.outcomes.append(mortality)
        if "outcome" in patients.column_names:
            self.outcomes.append(_own_outcome(cohort, untimed(patients, "outcome") or leaks.get("outcome")))
        if not (self.phenotype or self.similarity or self.outcomes):
            advice = "" if cohort.label_ids else " Build it with --labels, or give `caue evaluate` an --outcome."
            raise CaueError(f"Nothing can be scored: {'; '.join(dict.fromkeys(self.left_out.values()))}.{advice}")

    def score(self, vectors: Matrix) -> Scores:
        """`vectors` has a row for each of the cohort's patients."""
        tasks: list[Phenotype | Similarity | Outcome | None] = [self.phenotype, self.similarity, *self.outcomes]
        return reduce(or_, (task.score(vectors) for task in tasks if task), Scores())

    def floor(self) -> Scores:
        # A stream of its own, or these could be the very numbers that a model drew from the same seed.
        generator = np.random.default_rng([self.cohort.config.seed, RANDOM_DIMENSIONS])
        return self.score(generator.standard_normal((len(self.cohort.patients), RANDOM_DIMENSIONS), dtype=np.float32))

    def ceiling(self) -> Scores:
        return self.similarity.ceiling() if self.similarity else Scores()

    def without_notes(self) -> Scores:
        return reduce(or_, (outcome.without_notes() for outcome in self.outcomes), Scores())

    def _if_possible(self, title: str, make: Callable[[], T]) -> T | None:
        try:
            return make()
        except NotScorable as reason:
            self.left_out[title] = str(reason)
            return None


def _own_outcome(cohort: ScoredPatients, leak: str | None) -> Outcome:
    if leak and not cohort.config.same_period:
        raise CaueError(
            f"The outcome cannot be predicted: {leak}. If it describes the notes' own period, as a diagnosis from a "
            "chart review does, pass --same-period."
        )
    try:
        return Outcome(cohort, SAME_PERIOD if cohort.config.same_period else "outcome", cohort.patients["outcome"])
    except NotScorable as reason:
        raise CaueError(f"The outcome cannot be scored: {reason}.") from None


def quick_scores(
    embeddings: Embeddings, patients: pa.Table, subset: Mask | None = None, config: EvaluateConfig | None = None
) -> dict[str, float]:
    """Every figure, without intervals. With a subset, no other patient's vector or label is read."""
    chosen = with_vectors(patients if subset is None else patients.filter(subset), embeddings.skipped)
    tasks = Tasks(ScoredPatients(chosen, replace(config or EvaluateConfig(), resamples=0)))
    return {name: estimate.value for name, estimate in tasks.score(vectors_of(embeddings, chosen)).metrics.items()}
