"""The two tasks that need no probe: retrieval (Section 4.6) and relatedness (Section 4.5)."""

import numpy as np
from numpy.typing import NDArray

from caue_ehr.evaluate.logistic import Matrix
from caue_ehr.evaluate.probe import unit_length
from caue_ehr.evaluate.relatedness import relatedness
from caue_ehr.evaluate.retrieval import NEIGHBOURS, mean_jaccard, nearest_by_cosine, nearest_by_labels
from caue_ehr.evaluate.scored_patients import NotScorable, ScoredPatients
from caue_ehr.evaluate.scores import Scores


class Similarity:
    """The retrieval and relatedness tasks.

    Scored patients look for neighbours among all labelled patients, as a new patient would in an archive.
    """

    def __init__(self, cohort: ScoredPatients) -> None:
        cohort.require_labels()
        self.cohort = cohort
        self.scored = cohort.scored & cohort.labelled
        self.labels = cohort.labels[cohort.labelled]
        self.subjects = cohort.subjects[cohort.labelled]
        self.queries = np.flatnonzero(cohort.scored[cohort.labelled])
        if cohort.subjects_among(self.scored) < 2:
            raise NotScorable("fewer than two scored subjects have a label")
        if (others := len(self.subjects) - np.bincount(self.subjects).max()) < NEIGHBOURS:
            raise NotScorable(f"a patient needs {NEIGHBOURS} labelled neighbours, and one has only {others}")

    def score(self, vectors: Matrix) -> Scores:
        unit = unit_length(vectors[self.cohort.labelled])
        correlation, error = relatedness(
            unit[self.queries], self.labels[self.queries], self.cohort.resamples[self.scored]
        )
        retrieval = self._retrieval(nearest_by_cosine(unit, self.subjects, self.queries))
        return retrieval | Scores({"relatedness_r": correlation, "relatedness_mse": error})

    def ceiling(self) -> Scores:
        return self._retrieval(nearest_by_labels(self.labels, self.subjects, self.queries))

    def _retrieval(self, neighbours: NDArray[np.int64]) -> Scores:
        jaccard = mean_jaccard(self.labels, self.queries, neighbours)
        return Scores(
            metrics={"jaccard_at_10": self.cohort.resamples[self.scored].mean(jaccard)},
            by_group={"jaccard_at_10": self.cohort.means_by_group(self.scored, jaccard)},
            group_sizes={"jaccard_at_10": self.cohort.group_sizes(self.scored)},
        )
