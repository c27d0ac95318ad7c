"""A list of patients under review, and the order in which to read the rest."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from caue_ehr.cohorts.population import Population
from caue_ehr.criteria.questions import Answer
from caue_ehr.features.content import hashes
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.ingest.verdicts import NO, YES
from caue_ehr.search.nearest import best
from caue_ehr.search.people import Flags
from caue_ehr.search.query_files import PatientList
from caue_ehr.search.relevance import Precision


@dataclass
class Review:
    population: Population
    answer: Answer | None
    listed: Flags
    """By the criteria, or else by the file."""
    verdicts: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, population: Population, where: str | None, earlier: PatientList | None) -> "Review":
        """Without criteria, those in the earlier file apply."""
        if where is None and earlier:
            where = earlier.criteria
        answer = None if where is None else population.questions.answer(where)
        review = cls(population, answer, answer.met if answer else np.zeros(len(population.ids), bool))
        if earlier:
            for patient, row in zip(population.rows(list(earlier.rows)).tolist(), earlier.rows.values(), strict=True):
                if verdict := earlier.verdicts[row]:
                    review.verdicts[patient] = verdict
                if answer is None:
                    review.listed[patient] = earlier.meets[row]
        return review

    @property
    def precision(self) -> Precision:
        return Precision.of(self.verdicts.values(), self.listed[list(self.verdicts)].tolist())

    @property
    def members(self) -> Ints:
        """Accepted, or listed and not yet reviewed."""
        return np.union1d(self._judged(YES), np.flatnonzero(self.listed & self._unreviewed))

    @property
    def has_learned(self) -> bool:
        return not {YES, NO}.isdisjoint(self.verdicts.values())

    def scores(self) -> Floats | None:
        """None until a patient is accepted or rejected."""
        if not self.has_learned:
            return None
        accepted, rejected = self._judged(YES), self._judged(NO)
        return self.population.vectors @ self.population.relevance.direction(accepted, rejected, self._listed_mean)

    def waiting(self, scores: Floats | None, beyond: int) -> Ints:
        """The listed patients without a verdict, best first, and then this many of the others.

        Before the first verdict the order is random, so that the first rows are a fair sample.
        """
        rows = self._shuffled[self._unreviewed[self._shuffled]]
        if scores is None:
            return rows
        others = self._unreviewed & ~self.listed & (self.answer.eligible if self.answer else True)
        return np.concatenate([rows[np.argsort(-scores[rows], kind="stable")], best(scores, others, beyond)])

    @cached_property
    def _shuffled(self) -> Ints:
        rows = np.flatnonzero(self.listed)
        return rows[np.argsort(hashes(self.population.ids.take(rows).to_pylist()))]

    @cached_property
    def _listed_mean(self) -> Floats | None:
        return self.population.vectors[self.listed].mean(axis=0) if self.listed.any() else None

    @property
    def _unreviewed(self) -> Flags:
        unreviewed = np.ones(len(self.listed), bool)
        unreviewed[list(self.verdicts)] = False
        return unreviewed

    def _judged(self, verdict: str) -> Ints:
        return np.array([patient for patient, own in self.verdicts.items() if own == verdict], np.int64)
