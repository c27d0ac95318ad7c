"""At which moments one term holds, and by which facts."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from caue_ehr.concepts.facts.fact_status import ASKED, CURRENT, HAD, OVER, has_status
from caue_ehr.criteria.amounts import Extent, doses, in_unit
from caue_ehr.criteria.criterion import Link, TermCriterion
from caue_ehr.criteria.moments import DAY, FAILED, MET, NEVER, UNKNOWN, Claims, Moments, after_days, start_of
from caue_ehr.criteria.timeline import DOUBTFUL, Timeline
from caue_ehr.text.pieces import Flags, Ints, expand
from caue_ehr.text.sections import SECTIONS

TELLING_SECTIONS = ("diagnoses", "discharge_medications", "assessment", "medications", "past_history", "procedures")
"""Where a clinician states a thing rather than mentions it, best first."""
_SECTION_RANKS = np.array([(*TELLING_SECTIONS, name).index(name) for name in (*SECTIONS, "none")])
PAIRS_AT_ONCE = 1_000_000


class TermMatch:
    def __init__(
        self,
        term: TermCriterion,
        timeline: Timeline,
        own: Flags,
        moments: Moments,
        other: "TermMatch | None",
        after: Ints | None = None,
    ) -> None:
        """`own` marks the term's facts; the rest may end them. `other` is the match of the other side of its link.

        With `after`, a window starts at each patient's time in it.
        """
        self._after = after
        self.term, self.timeline, self.own, self._moments = term, timeline, own, moments
        self._asked = [status for word in term.statuses for status in ASKED[word]]
        self.source = np.arange(len(own))
        """For each fact, the one that gave its amount."""
        self.extent: Extent | None = None
        replaced = np.full(len(own), NEVER)
        if term.limits and term.limits.unit and term.kind == "dose":
            self.extent, self.source, replaced = doses(timeline, term.limits.unit)
        elif term.limits and term.limits.unit:
            self.extent = in_unit(timeline.events, term.limits.unit, term.topic.measure)

        claims = self._by_status(replaced)
        # The first fact of a thing is the first ever. The highest value is that of the window.
        claims = (
            self._picked(self._in_window(claims)) if term.kind == "value" else self._in_window(self._picked(claims))
        )
        if term.link and other:
            claims = self._linked(claims, term.link, other)
        self.weighed = claims
        """Those whose amounts were compared."""
        if term.limits and self.extent:
            truth = self.extent.truth(term.limits)[claims.event]
            claims = claims._replace(sure=claims.sure & (truth == MET)).take(truth != FAILED)
        self.claims = claims

    @cached_property
    def truth(self) -> Ints:
        """At each moment. A missing value is unknown, and not normal."""
        is_possible = self._enough(self.claims)
        if self.term.kind == "value":
            is_possible |= self._moments.count(self.weighed.take(self.weighed.sure)) == 0
        return np.select([self._enough(self.claims.take(self.claims.sure)), is_possible], [MET, UNKNOWN], FAILED)

    @cached_property
    def happened(self) -> tuple[Ints, Ints]:
        is_of_the_end = not set(self._asked).isdisjoint(OVER) and not set(self._asked) >= set(HAD)
        return self.timeline.happened(self.term.noted, is_of_the_end)

    def evidence(self, chosen: Ints) -> tuple[Ints, Ints]:
        """For each patient's chosen moment the best fact and its partner, or -1. Failing that, the nearest miss."""
        line, events = self.timeline, self.timeline.events
        rows = np.flatnonzero(self.own)
        known = self._moments.claims(rows, line.patient[rows], line.known[rows], np.full(len(rows), NEVER), False)
        claims = Claims.joined(self.claims, self.weighed, known)
        tier = np.repeat([1, 2, 3], [len(own.event) for own in (self.claims, self.weighed, known)])
        tier[: len(self.claims.event)] -= self.claims.sure
        moment = chosen[line.patient[claims.event]]
        covers = (claims.first <= moment) & (moment < claims.stop)
        claims, tier = claims.take(covers), tier[covers]
        rows = claims.event
        is_over = (tier == 3) & self._must_be_current[rows]
        is_over &= line.is_current[rows] if is_over.any() else False
        is_latest_best = self._must_be_current[rows] | (tier > 1)
        keys = (
            rows,
            np.where(is_latest_best, -line.record[rows], 0),
            _SECTION_RANKS[events["section"][rows]],
            line.status[rows],
            events["confidence"][rows] < DOUBTFUL,
            is_over,
            tier,
        )
        order = np.lexsort(keys)[::-1]  # The last to be written is the best.
        best, partner = np.full((2, len(chosen)), -1)
        best[line.patient[rows[order]]], partner[line.patient[rows[order]]] = rows[order], claims.partner[order]
        return best, partner

    @cached_property
    def _must_be_current(self) -> Flags:
        if self.term.statuses:
            return np.full(len(self.own), CURRENT in self.term.statuses)
        return self.timeline.is_drug

    def _by_status(self, replaced: Ints) -> Claims:
        term, line, own = self.term, self.timeline, self.own.copy()
        if term.sections:
            own &= np.isin(line.events["section"], [SECTIONS.index(name) for name in term.sections])
        if term.kind:
            own &= line.events.has("kind", ["value"]) == (term.kind == "value")
        stated = has_status(line.status, self._asked) if term.statuses else has_status(line.status, HAD) & ~line.is_drug
        until, sure = np.where(stated, NEVER, line.known), ~line.is_outvoted
        if (current := own & ~stated & self._must_be_current).any():
            lasts = np.minimum(line.current_until, replaced)
            if term.last_day:  # What held at the end of a window has held, whatever came later.
                lasts = np.where(lasts >= start_of(term.last_day) + DAY, NEVER, lasts)
            until = np.where(current & line.is_current, lasts, until)
            sure &= stated | line.is_surely_current
        rows = np.flatnonzero(own)
        return self._moments.claims(rows, line.patient[rows], line.known[rows], until[rows], sure[rows])

    def _in_window(self, claims: Claims) -> Claims:
        """A fact is surely in a window if all its days are, and perhaps if any is."""
        term, line = self.term, self.timeline
        if term.first_day or term.last_day or self._after is not None:
            earliest, latest = (own[claims.event] for own in self.happened)
            start: Ints | int = start_of(term.first_day) if term.first_day else -NEVER
            end: Ints | int = start_of(term.last_day) + DAY if term.last_day else NEVER + 1
            if self._after is not None:
                after = self._after[line.patient[claims.event]]
                start = np.maximum(start, after + 1)
                end = end if term.within_days is None else np.minimum(end, after_days(after, term.within_days))
            is_remote = self._is_remote[claims.event] & (start > -NEVER)
            sure = claims.sure & (earliest >= start) & (latest < end)
            claims = claims._replace(sure=sure).take((latest >= start) & (earliest < end) & ~is_remote)
        if term.ago_days is not None:
            surely, perhaps = (after_days(own, term.ago_days) for own in self.happened[::-1])
            claims = self._cut(claims, surely, np.full(len(surely), NEVER), perhaps, np.full(len(surely), NEVER))
        if term.within_days is not None and self._after is None:
            surely, perhaps = (after_days(own, term.within_days) for own in self.happened)
            perhaps = np.where(self._is_remote, line.known, perhaps)
            if not (term.noted or term.pick or term.kind == "value") and line.is_drug.any():
                # Whoever still takes a drug, or has ended its course since, took it in the window.
                until = np.where(line.is_drug & line.is_current & line.is_dated, line.current_until, line.known)
                ended = np.where(until > line.known, after_days(until - 1, term.within_days), line.known)
                surely, perhaps = (
                    np.maximum(surely, np.where(line.course < 0, until, ended)),
                    np.maximum(perhaps, ended),
                )
            surely = np.where(line.is_dated | (line.known > -NEVER // 2), surely, line.known)
            claims = self._cut(
                claims, line.known, surely, line.known, np.where(line.is_dated | self._is_remote, perhaps, NEVER)
            )
        return claims

    def _cut(self, claims: Claims, sure_from: Ints, sure_until: Ints, since: Ints, until: Ints) -> Claims:
        """To the times, given for each fact, at which it surely counts and at which it may."""
        patient, parts = self.timeline.patient[claims.event], []
        for start, end, sure in ((sure_from, sure_until, claims.sure), (since, until, np.zeros_like(claims.sure))):
            first, stop = (self._moments.place(patient, own[claims.event]) for own in (start, end))
            cut = claims._replace(first=np.maximum(claims.first, first), stop=np.minimum(claims.stop, stop), sure=sure)
            parts.append(cut.take(cut.first < cut.stop))
        return Claims.joined(*parts)

    @cached_property
    def _is_remote(self) -> Flags:
        return np.asarray(self.timeline.is_history & (not self.term.noted))

    def _picked(self, claims: Claims) -> Claims:
        if not self.term.pick:
            return claims
        rows, (earliest, latest) = claims.event, self.happened
        if self.term.pick == "last":
            # Within a day the later record wins: what was drawn before midnight and stored after it has only its day.
            keys = [rows, -self.timeline.status[rows], earliest[rows], self.timeline.known[rows], earliest[rows] // DAY]
        elif self.term.pick == "first" or not self.extent:
            # A value that is only said to be earlier is not the first of a series. A history of a thing is its start.
            keys = [-rows, -(latest if self.term.kind == "value" else earliest)[rows]]
        else:
            numbers = self.extent.high if self.term.pick == "highest" else -self.extent.low
            keys = [-rows, np.nan_to_num(numbers[rows], nan=-np.inf)]
        return self._moments.winners(claims.take(np.lexsort([*keys, claims.sure])))

    def _linked(self, claims: Claims, link: Link, other: "TermMatch") -> Claims:
        """Each claim, for as long as one of the other term's stands in the wanted order to it."""
        mine, theirs = self._distinct(claims), other._distinct(other.claims)
        patients = other.timeline.patient[theirs.event]
        firsts, stops = (
            np.searchsorted(patients, self.timeline.patient[mine.event], side) for side in ("left", "right")
        )
        parts = [mine.take(np.zeros(0, int))]
        for rows in np.split(
            np.arange(len(firsts)), np.flatnonzero(np.diff(np.cumsum(stops - firsts) // PAIRS_AT_ONCE))
        ):
            owners, partners = expand(firsts[rows], stops[rows])
            one, two = mine.take(rows[owners]), theirs.take(partners)
            sides = [
                (*(own[claim.event] for own in match.happened), match._is_remote[claim.event])
                for match, claim in ((self, one), (other, two))
            ]
            surely, perhaps = _in_order(link, *(sides[::-1] if link.side == "before" else sides))
            first, stop = np.maximum(one.first, two.first), np.minimum(one.stop, two.stop)
            pairs = Claims(one.event, first, stop, one.sure & two.sure & surely, two.event)
            pairs = pairs.take(perhaps & (first < stop))
            parts.append(pairs.take(_first_of_each(*pairs[:4])))
        return Claims.joined(*parts)

    def _distinct(self, claims: Claims) -> Claims:
        """One of those that a link cannot tell apart, in the order of the patients."""
        line, rows = self.timeline, claims.event
        keys = [line.patient[rows], line.record[rows], *(own[rows] for own in self.happened), *claims[1:4]]
        if self.term.limits and self.extent:
            keys.append(self.extent.truth(self.term.limits)[rows])
        return claims.take(_first_of_each(*keys))

    def _enough(self, claims: Claims) -> Flags:
        term, line, rows = self.term, self.timeline, claims.event
        is_enough = self._moments.count(claims, line.record[rows] if term.least_notes > 1 else None) >= term.least_notes
        if term.least_days > 1:
            earliest, latest = (own[rows] // DAY for own in self.happened)
            is_enough &= (
                self._moments.count(claims, np.where(earliest == latest, latest, line.known[rows] // DAY))
                >= term.least_days
            )
        return is_enough


def _in_order(link: Link, later: Sequence[Any], earlier: Sequence[Any]) -> tuple[Flags, Flags]:
    """Whether it surely holds for each pair, and whether it may. Each side has its earliest, latest and is_remote."""
    (first, last, is_remote), (their_first, their_last, their_remote) = later, earlier
    surely, perhaps = (first > their_last, last > their_first) if link.side != "of" else np.ones((2, len(first)), bool)
    if link.days is not None:
        widest = np.maximum(last // DAY - their_first // DAY, their_last // DAY - first // DAY)
        nearest = np.maximum(first // DAY - their_last // DAY, their_first // DAY - last // DAY)
        surely &= widest <= link.days
        perhaps &= (nearest <= link.days) & ~(is_remote | their_remote)
    return surely, perhaps


def _first_of_each(*keys: Ints | Flags) -> Ints:
    """The first row of each combination of the keys, sorted by them."""
    order = np.lexsort(keys[::-1])
    is_new = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    return np.asarray(order[np.append(True, is_new)[: len(order)]])
