"""Who meets each part of a few words."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from caue_ehr.criteria.criterion import Criterion, Inquiry, TermCriterion
from caue_ehr.criteria.moments import FAILED, MET, UNKNOWN
from caue_ehr.criteria.questions import Questions
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.search.nearby_words import asks_for_a_result, having_nearby
from caue_ehr.search.people import Flags
from caue_ehr.search.query_parts import Stretch, WantedPart
from caue_ehr.search.results import QueryPart, Results

WHOLE_BONUS = 20.0
"""More than all the rest of a score can differ by."""
PARTS_WEIGHT = 1.0


@dataclass(frozen=True)
class Fulfilment:
    written: list[str]
    truth_PN: Ints
    """For each part and patient: FAILED, UNKNOWN or MET."""

    @property
    def is_whole(self) -> Flags:
        return np.asarray((self.truth_PN == MET).all(axis=0))

    @property
    def bonus(self) -> Floats:
        """What is unknown counts half."""
        return np.asarray(WHOLE_BONUS * self.is_whole + PARTS_WEIGHT * self.truth_PN.mean(axis=0) / MET, np.float32)

    def marked(self, results: Results, rows: list[int], allowed: Flags) -> Results:
        """With the parts, and with what each match lacks. `rows` are those of the matches."""

        def those(row: int, truth: int) -> list[str]:
            return list(compress(self.written, self.truth_PN[:, row] == truth))

        matches = [
            replace(match, lacks=those(row, FAILED), unknown=those(row, UNKNOWN))
            for match, row in zip(results.matches, rows, strict=True)
        ]
        counts = np.count_nonzero((self.truth_PN == MET) & allowed, axis=1).tolist()
        parts = [QueryPart(*own) for own in zip(self.written, counts, strict=True)]
        whole = int(np.count_nonzero(self.is_whole & allowed))
        who = f"Only {whole:,} patients meet" if whole > 1 else "Only 1 patient meets" if whole else "Nobody meets"
        notices = [f"{who} the whole query. Each other result says what it lacks."] * (whole < len(matches))
        return replace(results, matches=matches, parts=parts, notices=[*results.notices, *notices])


def fulfilment(
    parts: list[WantedPart], questions: Questions, rows: Ints, having: Callable[[list[str]], Flags]
) -> Fulfilment:
    """`rows` has each searched patient's row in the corpus, and `having` says which of them have some words."""
    heads = {id(own): _head(own.criterion, own.words) for part in parts for own in part.choices if own.criterion}
    judged = dict(zip(heads, questions.judge(Inquiry(tuple(heads.values()))).step_SP, strict=True)) if heads else {}

    def truth(own: Stretch) -> Ints:
        if own.criterion is None:
            found = np.where(having(own.words), MET, FAILED)
        elif own.words and isinstance(own.criterion, TermCriterion):
            # Knee pain without a side may be the left one's.
            head = judged[id(own)]
            is_said = having_nearby(questions, own.criterion, own.words, np.flatnonzero(head == MET))
            found = np.where(is_said, MET, np.minimum(head, UNKNOWN))[rows]
        else:
            found = judged[id(own)][rows]
        return MET - found if own.is_denied else found

    truths = [np.max(list(map(truth, part.choices)), axis=0) for part in parts]
    return Fulfilment([part.written for part in parts], np.array(truths))


def _head(criterion: Criterion, words: list[str]) -> Criterion:
    if isinstance(criterion, TermCriterion) and asks_for_a_result(words):
        return replace(criterion, statuses=(*criterion.statuses, "denied"))
    return criterion
