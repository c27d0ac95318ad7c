"""Why a patient is similar.

Its vector is the sum of its terms' vectors, so its cosine with a query is the sum of theirs with that query. A term
therefore counts by what the model has learned about it, whether or not the query has the same term.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.features.ragged import Floats
from caue_ehr.features.statuses import Status
from caue_ehr.search.results import Reason
from caue_ehr.search.terms import Terms

VIEW = "(sentence model)"


class TermLink(NamedTuple):
    """A term of the match, and its counterpart among the query's terms."""

    term: int
    counterpart: int | None
    contribution: float
    status: Status
    """The status with which it is quoted, if the notes have it so."""


def strongest_links(
    match: Terms, direction_D: Floats, query: Terms | None, count: int, asked: Sequence[tuple[list[str], Status]] = ()
) -> list[TermLink]:
    """By contribution. A concept that a few words asked for is always among them, since it set the rank."""
    contributions_T = match.vectors @ direction_D * [bool(term.key) for term in match.terms]
    chosen = {
        max(found, key=contributions_T.__getitem__): status
        for kinds, status in asked
        if (found := match.with_status(kinds, status))
    }
    for term in np.argsort(-contributions_T, kind="stable")[: min(count, int((contributions_T > 0).sum()))].tolist():
        chosen.setdefault(term, Status.HAD)
    return [
        TermLink(term, _counterpart(match, term, query) if query else None, float(contributions_T[term]), chosen[term])
        for term in sorted(list(chosen)[:count], key=lambda term: -contributions_T[term])
    ]


def reason_for(link: TermLink, match: Terms, query: Terms | None) -> Reason:
    counterpart = None if query is None or link.counterpart is None else query.evidence(link.counterpart)
    return Reason(**vars(match.evidence(link.term, link.status)), contribution=link.contribution, query=counterpart)


def view_reason(contribution: float) -> Reason:
    """The share of the sentence model, which reads the notes as a whole and so has nothing to quote."""
    unset = dict.fromkeys(FLAGS, False)
    return Reason(VIEW, None, **unset, note_id="", sentence="", contribution=contribution, query=None)


def _counterpart(match: Terms, term: int, query: Terms) -> int:
    same = query.numbers.get(match.terms[term])
    if same is not None and query.vectors[same].any():
        return same
    return int(np.argmax(query.vectors @ match.vectors[term]))
