"""From one clause's words to its term, with all that it asks."""

import re
from collections.abc import Callable
from dataclasses import replace

from caue_ehr.concepts.facts.fact_status import CURRENT
from caue_ehr.concepts.roles import Role
from caue_ehr.criteria import limits
from caue_ehr.criteria.criterion import (
    Combination,
    Criterion,
    Limits,
    Link,
    MisreadError,
    Negation,
    PersonCriterion,
    TermCriterion,
    Topic,
)
from caue_ehr.criteria.qualifiers import is_a_time, qualified, timed
from caue_ehr.criteria.syntax import Timing, Words, plain
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.criteria.wording import FORMER, NEVER_HAD, NO, NOT_NOW, TAKEN, Phrasing, phrasing_of

_TWO_TERMS = {
    FORMER: (("stopped",), CURRENT),
    NEVER_HAD: (("denied",), "had"),
    NOT_NOW: (("denied", "stopped"), CURRENT),
}
"""The statuses that the first must have, and the one that the second must not."""
VISIT = re.compile(r"visit|same day")
CURRENT_BY_DEFAULT = ("Pregnancy",)


class TermReader:
    def __init__(self, text: str, lookup: TermLookup, read_other: Callable[[Phrasing], Criterion | None]) -> None:
        """`read_other` reads what a link leads to, which may be in brackets."""
        self._text, self._lookup, self._read_other = text, lookup, read_other

    def read(self, own: Phrasing) -> Criterion:
        """One, unless its words ask for two."""
        clause, lookup = own.clause, self._lookup
        name = Words(
            own.name,
            max(self._text.find(own.name, clause.place, clause.end), clause.place)
            if clause.quoted is None
            else clause.place,
        )
        written = self._written(own)
        if any(qualifier.text.lower() == "text" for qualifier in own.qualifiers):
            return self._term(own, written, Topic(None, own.name), None)
        topics = (
            lookup.measured(name)
            if own.comparison or any(own.text.lower() in ("last", "highest", "lowest") for own in own.qualifiers)
            else [lookup.topic(name)]
        )
        if len(topics) > 1:  # A blood pressure
            sides = re.fullmatch(r"([^\d]+)(\d+) ?/ ?(\d+)(.*)", own.comparison.text) if own.comparison else None
            if not own.comparison or not sides or len(topics) > 2:
                names = " or ".join(topic.name for topic in topics)
                raise MisreadError(
                    name.place, f"this has several numbers. Ask for {names}, or for both, as in BP > 140/90."
                )
            both = [Words(sides[1] + side + sides[4], own.comparison.place) for side in sides.group(2, 3)]
            parts = [
                self._term(own, f"{topic.name} {side.text}", topic, side)
                for topic, side in zip(topics, both, strict=True)
            ]
            return Combination(written, tuple(parts), 2 if limits.limits_in(both[0]).high < 1e9 else 1)
        if ask := next((ask for ask in own.asks if ask in _TWO_TERMS), None):
            statuses, refuted = _TWO_TERMS[ask]
            one, other = (
                self._term(replace(own, asks=asks, timings=timings), text, topics[0], own.comparison)
                for asks, timings, text in (
                    (list(statuses), own.timings, written),
                    ([refuted], [], f"{own.name}[{refuted}]"),
                )
            )
            return Combination(written, (one, Negation(f"not {other.written}", other)), 2)
        term = self._term(own, written, topics[0], own.comparison)
        # Codes have concepts of their own for "family history of stroke" and "penicillin allergy".
        whole = plain(f"{own.before} {own.name} {own.after}")
        if (
            whole != own.name
            and own.asks
            and lookup.knows(whole)
            and (coded := lookup.topic(Words(whole, name.place))).concepts
        ):
            other = self._term(replace(own, asks=[]), f'"{whole}"', coded, own.comparison)
            return term if coded == topics[0] else Combination(written, (term, other), 1)
        return term

    def _written(self, own: Phrasing) -> str:
        if not (own.has_borrowed or own.traits or NO in own.asks):
            return plain(self._text[own.clause.place : own.clause.end])
        name = own.name if own.clause.quoted is None else f'"{own.name}"'
        name += f"[{', '.join(one.text for one in own.qualifiers)}]" * bool(own.qualifiers)
        timings = (
            f"{words.text} {self._text[other.place : other.end] if other else ''}" for words, other in own.timings
        )
        before = re.sub(r"(?i)^(?:no|absence of|free of)\b", "", own.before)
        return plain(" ".join([before, name, own.after, own.comparison.text if own.comparison else "", *timings]))

    def _term(self, own: Phrasing, written: str, topic: Topic, comparison: Words | None) -> Criterion:
        place, asks = own.clause.place, [ask for ask in own.asks if ask != NO]
        if TAKEN in asks and topic.concept_id and not topic.roles & (Role.DRUG | Role.PROCEDURE):
            raise MisreadError(place, f"a patient is on a drug or a treatment, and {topic.name} is neither.")
        if "allergy" in asks and topic.concept_id and not topic.roles & Role.DRUG:
            raise MisreadError(place, f"an allergy is to a drug or a substance, and {topic.name} is neither.")
        # "History of allergy to" and "prior use of" ask for the last that says more than "had".
        statuses = (
            asks
            if asks == ["had", "uncertain"] or asks == ["denied", "stopped"]
            else [ask for ask in asks if ask != "had"][:1] or asks[:1]
        )
        statuses = ["had"] if asks[:2] == ["had", TAKEN] else statuses
        term = TermCriterion(written, topic, tuple(CURRENT if ask == TAKEN else ask for ask in statuses), place=place)
        for qualifier in own.qualifiers:
            term = term if qualifier.text.lower() == "text" else qualified(term, qualifier, self._lookup)
        links = [timing for timing in own.timings if timing.other and not is_a_time(timing.other.words)]
        for words, other in own.timings:
            if Timing(words, other) not in links and not VISIT.search(words.text):
                term = timed(term, words, other.words if other else None)
        if comparison:
            kind, wanted = limits.of_amount(comparison, topic)
            if kind == "value" and not topic.measure and self._lookup.measures_called(level := f"{topic.name} level"):
                term = replace(term, topic=self._lookup.measured(Words(level, place))[0])
            term = replace(term, kind=kind, limits=wanted)
        elif term.pick and topic.measure and topic.measure.unit:
            term = replace(term, kind="value", limits=Limits(unit=topic.measure.unit, is_assumed=True))
        elif term.pick in ("highest", "lowest"):
            raise MisreadError(place, f"say what the {term.pick} is to be, such as >= 20 mg/day.")
        if term.kind == "value":
            term = replace(term, topic=self._lookup.without_kinds(term.topic))
            if term.statuses == (CURRENT,):
                term = replace(term, statuses=(), pick=term.pick or "last")
        is_of_the_past = (
            links
            or term.within_days is not None
            or term.ago_days is not None
            or term.pick in ("first", "highest", "lowest")
        )
        if not term.statuses or (is_of_the_past and asks == [TAKEN]):
            is_current = topic.name in CURRENT_BY_DEFAULT and not term.is_timed
            term = replace(
                term, statuses=("had",) if is_of_the_past or term.kind == "value" else (CURRENT,) * is_current
            )
        return self._linked(term, links)

    def _linked(self, term: TermCriterion, links: list[Timing]) -> Criterion:
        if not links:
            return term
        (words, clause), *more = links
        if more or (term.kind == "value" and term.pick) or words.text == "since" or clause is None:
            place = more[0].words.place if more else words.place
            raise MisreadError(place, 'a term takes one "before" or "after", and a value then counts whichever it is.')
        phrasing = phrasing_of(clause, self._lookup, None)
        other = self._read_other(phrasing)
        others = other.parts if isinstance(other, Combination) and other.least == 1 else (other,)
        days = limits.days_in(words) if re.search("hour|day|week|month|year", words.text) else None
        parts = []
        for own in others:
            if not isinstance(own, TermCriterion) or own.link or NO in phrasing.asks:
                raise MisreadError(clause.place, 'expected a term, or several with "or" in brackets.')
            own = replace(own, statuses=own.statuses or ("had",))
            link = Link(
                own,
                "of"
                if words.text.endswith(" of")
                else "after"
                if words.text.endswith(("after", "following"))
                else "before",
                days,
            )
            parts.append(replace(term, link=link, written=term.written + f" [{own.written}]" * (len(others) > 1)))
        return parts[0] if len(parts) == 1 else Combination(term.written, tuple(parts), 1)


def of_person(trait: Words) -> PersonCriterion:
    name, _, comparison = trait.text.partition(" ")
    words = Words(comparison, trait.place)
    if name == "sex":
        if not (found := re.fullmatch(r"(?i)= ?(f|m|female|male)", comparison)):
            raise MisreadError(
                trait.place + len(comparison) - len(comparison.lstrip("<>=≤≥ ")), "expected sex = F or sex = M."
            )
        return PersonCriterion(trait.text, "sex", found[1][0].upper(), trait.place)
    if name == "observed":
        return PersonCriterion(trait.text, "observed", limits.of_days(words), trait.place)
    return PersonCriterion(trait.text, "age", limits.of_age(words), trait.place)
