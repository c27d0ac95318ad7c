"""Why a patient is similar.

Its vector is the sum of its terms' vectors, so its cosine with a query is the sum of theirs with that query. A term
therefore counts by what the model has learned about it, whether or not the query has the same term.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.features.statuses import Status
from caue_ehr.search.namesakes import namesakes_among
from caue_ehr.search.results import Evidence, Reason
from caue_ehr.search.terms import Terms

VIEW = "(sentence model)"
SPARE = 3
"""So many more terms are looked at than are wanted, to stand in for namesakes."""


class TermLink(NamedTuple):
    """A term of the match, and its counterpart among the query's terms."""

    term: int
    counterpart: int | None
    contribution: float
    status: Status
    """The status with which it is quoted, if the notes have it so."""


def strongest_links(
    matches: Terms,
    direction_D: Floats,
    query: Terms | None,
    count: int,
    lookup: TermLookup,
    asked: Sequence[tuple[list[str], Status]] = (),
) -> list[TermLink]:
    """Up to `count` for each patient, by contribution.

    A concept that a few words asked for is always among them, since it set the rank.
    """
    contributions_T = matches.shares.along(direction_D) * ~matches.is_stop_word

    def strongest(terms: Ints, most: int) -> list[int]:
        terms = terms[np.lexsort((-contributions_T[terms], matches.patient[terms]))]
        patients = matches.patient[terms]
        return list(terms[np.arange(len(terms)) - np.searchsorted(patients, patients) < most].tolist())

    required = {term: status for kinds, status in asked for term in strongest(matches.with_status(kinds, status), 1)}
    terms = list(dict.fromkeys([*required, *strongest(np.flatnonzero(contributions_T > 0), count + SPARE)]))
    counterparts = _counterparts(matches, terms, query) if query else {}
    pairs = {
        term: (matches[term], query[other]) for term, other in counterparts.items() if query and term not in required
    }
    misleading, chosen = namesakes_among(set(pairs.values()), lookup), defaultdict[int, list[TermLink]](list)
    for term, patient in zip(terms, matches.patient[terms].tolist(), strict=True):
        if len(chosen[patient]) < count and pairs.get(term) not in misleading:
            status = required.get(term, Status.HAD)
            chosen[patient].append(TermLink(term, counterparts.get(term), float(contributions_T[term]), status))
    return [link for own in chosen.values() for link in sorted(own, key=lambda link: -link.contribution)]


def reasons_for(links: Sequence[TermLink], matches: Terms, query: Terms | None) -> list[Reason]:
    own = matches.evidence({link.term: link.status for link in links})
    counterparts = {link.counterpart: Status.HAD for link in links if link.counterpart is not None}
    asked: dict[int | None, Evidence] = dict(query.evidence(counterparts).items()) if query else {}
    return [
        Reason(**vars(own[link.term]), contribution=link.contribution, query=asked.get(link.counterpart))
        for link in links
    ]


def view_reason(contribution: float) -> Reason:
    """The share of the sentence model, which reads the notes as a whole and so has nothing to quote."""
    unset = dict.fromkeys(FLAGS, False)
    return Reason(VIEW, None, **unset, note_id="", sentence="", contribution=contribution, query=None)


def _counterparts(matches: Terms, terms: list[int], query: Terms) -> dict[int, int]:
    """The same term, or else the one through which it adds most."""
    is_said = np.count_nonzero(query.vectors, axis=1)
    same = {term: query.numbers.get(matches[term]) for term in terms}
    found = {term: other for term, other in same.items() if other is not None and is_said[other]}
    if (rest := [term for term in terms if term not in found]) and not query.is_stop_word.all():
        products = matches.shares.of(np.array(rest)) @ query.vectors.T
        found |= zip(rest, np.where(query.is_stop_word, -np.inf, products).argmax(axis=1).tolist(), strict=True)
    return found
