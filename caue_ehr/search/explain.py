"""Why a patient is similar.

Its vector is the sum of its terms' vectors, so its cosine with a query is the sum of theirs with that query. A term
therefore counts by what the model has learned about it, whether or not the query has the same term.
"""

from typing import NamedTuple

import numpy as np

from caue_ehr.features.ragged import Floats
from caue_ehr.search.results import Reason
from caue_ehr.search.terms import Terms


class TermLink(NamedTuple):
    """A term of the match, and its counterpart among the query's terms."""

    term: int
    counterpart: int | None
    contribution: float


def strongest_links(match: Terms, direction_D: Floats, query: Terms | None, count: int) -> list[TermLink]:
    contributions_T = match.vectors @ direction_D
    terms = np.argsort(-contributions_T, kind="stable")[: min(count, int((contributions_T > 0).sum()))]
    return [
        TermLink(term, _counterpart(match, term, query) if query else None, float(contributions_T[term]))
        for term in terms.tolist()
    ]


def reason_for(link: TermLink, match: Terms, query: Terms | None) -> Reason:
    counterpart = None if query is None or link.counterpart is None else query.evidence(link.counterpart)
    return Reason(**vars(match.evidence(link.term)), contribution=link.contribution, query=counterpart)


def _counterpart(match: Terms, term: int, query: Terms) -> int:
    same = query.numbers.get(match.terms[term])
    if same is not None and query.vectors[same].any():
        return same
    return int(np.argmax(query.vectors @ match.vectors[term]))
