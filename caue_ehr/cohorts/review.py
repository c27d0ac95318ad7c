"""A list of patients under review, and the order in which to read the rest."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from caue_ehr.cohorts.population import Population
from caue_ehr.criteria.questions import Answer
from caue_ehr.errors import CaueError
from caue_ehr.features.content import hashes
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.ingest.values import source_of
from caue_ehr.ingest.verdicts import NO, YES
from caue_ehr.search.nearest import best
from caue_ehr.search.people import Flags
from caue_ehr.search.query_files import PatientList
from caue_ehr.search.relevance import LEAST_SAMPLE, Precision

SAMPLED_EVERY = 3


@dataclass
class Review:
    """The listed patients have a random order that never changes. Those before the first unread one are the sample.

    So the sample is known from the verdicts alone. Whoever was read for being likely lies in it only by chance.
    """

    population: Population
    answer: Answer | None
    listed: Flags
    """By the criteria, or else by the file."""
    verdicts: dict[int, str] = field(default_factory=dict)
    earlier: PatientList | None = None
    """The file that it goes on from."""
    again: set[int] = field(default_factory=set)
    """Those who were accepted for other criteria, and fail these."""

    @classmethod
    def of(
        cls, population: Population, where: str | None, earlier: PatientList | None, carry_verdicts: bool = False
    ) -> "Review":
        """Without criteria, those in the earlier file apply."""
        if where is None and earlier:
            where = earlier.criteria
        answer = None if where is None else population.questions.answer(where)
        if answer and earlier and not earlier.answers(answer.criteria):
            if not carry_verdicts:
                raise CaueError(
                    f"{source_of(earlier.table)}: its verdicts do not answer these criteria. Leave out --where to go "
                    "on with that review, or --seeds to start anew. If they hold here too, add --carry-verdicts."
                )
            earlier = earlier.carried_to(answer.criteria, set(population.ids.filter(answer.met).to_pylist()))
        review = cls(population, answer, answer.met if answer else np.zeros(len(population.ids), bool), {}, earlier)
        if earlier:
            for patient, row in zip(population.rows(list(earlier.rows)).tolist(), earlier.rows.values(), strict=True):
                if verdict := earlier.verdicts[row]:
                    review.verdicts[patient] = verdict
                if answer is None:
                    review.listed[patient] = earlier.meets[row]
                if earlier.again[row] and not review.listed[patient]:
                    review.again.add(patient)
        return review

    @property
    def precision(self) -> Precision:
        listed = [verdict for patient, verdict in self.verdicts.items() if self.listed[patient]]
        beyond = [verdict for patient, verdict in self.verdicts.items() if not self.listed[patient]]
        size = np.argmax(np.append(self._unreviewed[self._shuffled], True))
        sample = [self.verdicts[patient] for patient in self._shuffled[:size].tolist()]
        return Precision.of(listed, beyond, sample, is_whole=len(sample) == len(self._shuffled))

    @property
    def to_read_again(self) -> Ints:
        return np.array(sorted(self.again - self.verdicts.keys()), np.int64)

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
        """Those to be read again, the listed patients without a verdict, and then this many of the others."""
        again, rows = self.to_read_again, self._shuffled[self._unreviewed[self._shuffled]]
        if scores is None:
            return np.concatenate([again, rows])
        others = self._unreviewed & ~self.listed & (self.answer.eligible if self.answer else True)
        others[again] = False
        return np.concatenate([again, rows[self._reading_order(scores[rows])], best(scores, others, beyond)])

    def _reading_order(self, scores: Floats) -> Ints:
        """For unread patients in their random order: those that the sample lacks, then two likeliest to each random.

        The turns are counted from the review's start, so the mix is the same however often this is asked.
        """
        lacking, places = max(LEAST_SAMPLE - self.precision.sampled, 0), np.arange(len(scores))
        read = len(self._shuffled) - len(scores)
        drawn_at = SAMPLED_EVERY * (places - lacking) + -(read + lacking) % SAMPLED_EVERY
        ranked_at = np.empty(len(scores))
        ranked_at[np.argsort(-scores, kind="stable")] = (places + 0.25) * SAMPLED_EVERY / (SAMPLED_EVERY - 1)
        return np.argsort(np.minimum(drawn_at, ranked_at), kind="stable")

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
