"""From written criteria to their tree. What is not understood whole is refused."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from caue_ehr.concepts.facts.fact_status import CURRENT
from caue_ehr.concepts.facts.numerals import NUMBER, number
from caue_ehr.concepts.roles import Role
from caue_ehr.criteria import limits
from caue_ehr.criteria.criterion import (
    Combination,
    Criterion,
    Inquiry,
    Limits,
    Link,
    MisreadError,
    Mistake,
    Negation,
    PersonCriterion,
    TermCriterion,
    Topic,
)
from caue_ehr.criteria.qualifiers import is_a_time, qualified, timed
from caue_ehr.criteria.syntax import Clause, Timing, Words, clauses_of, plain, split_at
from caue_ehr.criteria.term_lookup import TermLookup, UnknownNameError
from caue_ehr.criteria.wording import FORMER, NEVER_HAD, NO, NOT_NOW, TAKEN, Phrasing, phrasing_of, share_words

_TWO_TERMS = {
    FORMER: (("stopped",), CURRENT),
    NEVER_HAD: (("denied",), "had"),
    NOT_NOW: (("denied", "stopped"), CURRENT),
}
"""The statuses that the first must have, and the one that the second must not."""
_JOINERS = {"and/or": "or", "but": "and", "who have": "with", "who has": "with"}
_VISIT = re.compile(r"visit|same day")
CURRENT_BY_DEFAULT = ("Pregnancy",)


def read_criteria(criteria: str, lookup: TermLookup) -> Inquiry:
    text, at = split_at(criteria)
    reader = _QuestionReader(text, lookup)
    try:
        tree = reader.sequence(clauses_of(text, lookup.among_names), None)
    except UnknownNameError as error:
        end = error.place + len(error.name)
        is_there = error.nearest and text[error.place : end] == error.name
        nearest = f" The nearest question is: {text[: error.place]}{error.nearest}{criteria[end:]}" * bool(is_there)
        raise Mistake(criteria, error.place, plain(error.problem + nearest)) from None
    except MisreadError as error:
        raise Mistake(criteria, error.place, error.problem) from None
    if tree is None:
        raise Mistake(criteria, 0, "this asks nothing of the patients.")
    return Inquiry(tuple(reader.steps(tree)), at, tuple(reader.notices))


class _QuestionReader:
    def __init__(self, text: str, lookup: TermLookup) -> None:
        self._text, self._lookup = text, lookup
        self._listed: list[Criterion | None] = []
        """The combinations whose parts are shown as steps."""
        self.notices: list[str] = []

    def steps(self, tree: Criterion) -> list[Criterion]:
        if isinstance(tree, Combination) and any(tree is own for own in self._listed):
            return [step for part in tree.parts for step in self.steps(part)]
        return [tree]

    def sequence(self, clauses: list[Clause], outer: Phrasing | None, least: int | None = None) -> Criterion | None:
        """Lists that share words bind most tightly, then `with`, `not`, `and` and `or`. None stands for anyone."""
        self._name_joiners(clauses, least is not None)
        phrasings: list[Phrasing] = []
        for clause in clauses:
            phrasings.append(phrasing_of(clause, self._lookup, phrasings[-1] if phrasings else None))
        lists = self._lists(share_words(phrasings, self._lookup))
        units: list[list[list[Phrasing]]] = []
        for before, own in zip([None, *lists], lists, strict=False):
            joiner = own[0].clause.joiner
            if joiner.text in ("with", "without"):
                if before and len(before) == 1 and before[0].is_term and before[0].clause.joiner.text == "or":
                    raise MisreadError(joiner.place, "add brackets, to say whether this holds for all of the list.")
                units[-1].append(own)
            else:
                units.append([own])

        listed: list[list[list[tuple[Criterion | None, Clause, Clause]]]] = []
        for unit in units:
            first, last = unit[0][0].clause, unit[-1][-1].clause
            listed += [[]] * (first.joiner.text in ("", ","))
            listed[-1] += [[]] * (first.joiner.text != "and")
            listed[-1][-1].append((self._unit(unit, outer), first, last))
            if any(_VISIT.search(own.words.text) for own in last.timings) and last.group is None:
                parts, start = [own[0] for own in listed[-1][-1]], listed[-1][-1][0][1]
                listed[-1][-1] = [
                    (self._in_one_visit(self._all(parts, start.start, last.end), last.place), start, last)
                ]
        choices = [self._any_of(own) for own in listed]
        if least is None:
            return choices[0]
        if not 1 <= least <= len(choices) or None in choices:
            raise MisreadError(clauses[0].start, f"expected at least {max(least, 1)} criteria, parted by commas.")
        return Combination("", tuple(filter(None, choices)), least)

    def _name_joiners(self, clauses: list[Clause], is_counted: bool) -> None:
        """A comma is the "and" or the "or" that ends its list, unless it parts what is counted."""
        following = ""
        for clause in reversed(clauses):
            word = _JOINERS.get(clause.joiner.text, clause.joiner.text)
            if word == "," and not is_counted:
                if following not in ("and", "or"):
                    raise MisreadError(
                        clause.joiner.place, 'expected "and" or "or". Put a name with a comma in quotes.'
                    )
                word = following
            clause.joiner, following = Words(word, clause.joiner.place), word

    def _lists(self, phrasings: list[Phrasing]) -> list[list[Phrasing]]:
        """What stands before the first of a list with "or", or after its last, holds for all that lack their own."""
        is_tied = [False] * len(phrasings)
        for at, (one, other) in enumerate(pairwise(phrasings), 1):
            if other.clause.joiner.text != "or":
                continue
            is_led = one.clause.joiner.text in ("with", "without") or (is_tied[at - 1] and not one.before)
            is_drug = TAKEN not in one.asks or self._lookup.roles_of(other.name) & (Role.DRUG | Role.PROCEDURE)
            if other.is_bare and one.before and is_drug and (not other.comparison or NO in one.asks):
                other.before, other.asks, other.has_borrowed = one.before, list(one.asks), True
                is_tied[at] = True
            is_tied[at] |= (is_led and other.is_term) or other.has_borrowed or one.has_borrowed
            is_tied[at] |= bool(
                one.traits and other.traits and not one.is_term and not other.is_term and not one.clause.is_negated
            )
        for at in range(len(phrasings) - 1, 0, -1):
            one, other = phrasings[at - 1 : at + 1]
            if other.clause.joiner.text != "or" or one.clause.is_negated or other.clause.is_negated:
                continue
            is_drug = bool(one.name) and self._lookup.roles_of(one.name) & Role.DRUG
            lent = {
                "after": other.after and is_drug and not one.after and not one.asks and not one.qualifiers,
                "comparison": other.comparison
                and not one.comparison
                and one.name
                and self._lookup.measures_called(one.name),
                "timings": other.timings and not one.timings and one.is_term,
            }
            for name in filter(lent.get, lent):
                setattr(one, name, getattr(other, name))
                one.asks += other.asks * (name == "after")
                one.has_borrowed = is_tied[at] = True
            if one.traits and not one.is_term and len(other.traits) > len(one.traits):  # "men or women over 65"
                one.traits += [
                    own for own in other.traits if own.text[:3] not in {mine.text[:3] for mine in one.traits}
                ]
                is_tied[at] = True
            elif one.name and not one.traits and other.name and other.traits:  # "pregnant or nursing women"
                one.traits, is_tied[at] = list(other.traits), True
        lists: list[list[Phrasing]] = []
        for phrasing, tied in zip(phrasings, is_tied, strict=True):
            lists += [[]] * (not tied or phrasing.clause.is_negated)
            lists[-1].append(phrasing)
        return lists

    def _unit(self, lists: list[list[Phrasing]], outer: Phrasing | None) -> Criterion | None:
        """A list, and those that `with`, `without` and `on` join to it."""
        parts = []
        for own in lists:
            first, last = own[0].clause, own[-1].clause
            choices = [self._criterion(phrasing, outer) for phrasing in own]
            part = self._combined(choices, 1, first.place, last.end)
            if own is not lists[0] and (first.is_negated ^ (first.joiner.text == "without") ^ (NO in own[0].asks)):
                part = self._negated(part, first.joiner.place, last.end)
            parts.append(part)
        first, end = lists[0][0].clause, lists[-1][-1].clause.end
        unit = self._all(parts, first.place, end)
        return self._negated(unit, first.start, end) if first.is_negated ^ (NO in lists[0][0].asks) else unit

    def _any_of(self, choices: list[list[tuple[Criterion | None, Clause, Clause]]]) -> Criterion | None:
        parts = [self._all([own[0] for own in part], part[0][1].start, part[-1][2].end) for part in choices]
        if len(choices) > 1 and any(len(part) > 1 for part in choices):
            # Whoever writes "a and b or c" may well mean "a and (b or c)".
            read = " or ".join(
                f"({own.written})" if len(part) > 1 else own.written
                for own, part in zip(parts, choices, strict=True)
                if own
            )
            self.notices.append(
                f'"and" binds more tightly than "or", so this reads: {read}. Add brackets if you mean otherwise.'
            )
        return self._combined(parts, 1, choices[0][0][1].start, choices[-1][-1][2].end)

    def _all(self, parts: Sequence[Criterion | None], start: int, end: int) -> Criterion | None:
        own = list(filter(None, parts))
        whole = self._combined(own, len(own), start, end) if own else None
        if len(own) > 1:
            self._listed.append(whole)
        return whole

    def _combined(self, parts: Sequence[Criterion | None], least: int, start: int, end: int) -> Criterion | None:
        if len(parts) == 1 or None in parts:
            return parts[0] if len(parts) == 1 else None
        return Combination(plain(self._text[start:end]), tuple(filter(None, parts)), least)

    def _negated(self, part: Criterion | None, start: int, end: int) -> Criterion:
        if part is None:
            raise MisreadError(start, "this leaves nobody.")
        return Negation(plain(self._text[start:end]), part)

    def _in_one_visit(self, whole: Criterion | None, place: int) -> Criterion:
        def is_plain(part: Criterion) -> bool:
            is_choice = isinstance(part, Combination) and part.least == 1
            return all(
                isinstance(own, TermCriterion)
                for own in (part.parts if isinstance(part, Combination) and is_choice else [part])
            )

        if not isinstance(whole, Combination) or not whole.is_all or not all(map(is_plain, whole.parts)):
            raise MisreadError(place, 'one visit holds terms that "and" joins, as in: (fever and cough) in one visit.')
        return replace(whole, in_one_visit=True)

    def _criterion(self, own: Phrasing, outer: Phrasing | None) -> Criterion | None:
        """`outer` stands around the brackets that it is in."""
        clause = own.clause
        if outer and own.is_term:
            kept = {qualifier.text.split()[0].lower() for qualifier in own.qualifiers if qualifier.text}
            own.qualifiers += [
                one for one in outer.qualifiers if one.text.partition(" ")[0].lower() not in kept & {"from", "until"}
            ]
            own.timings = own.timings + [one for one in outer.timings if not _VISIT.search(one.words.text)]
            own.before, own.asks = (
                own.before or outer.before,
                own.asks + [ask for ask in outer.asks if ask != NO and own.asks in ([], [NO])],
            )
            own.comparison = own.comparison or outer.comparison
            own.has_borrowed |= bool(outer.qualifiers or outer.timings or outer.before or outer.comparison)
        if not own.is_term and (own.timings or own.qualifiers or set(own.asks) - {NO}):
            raise MisreadError(clause.place, "age and sex have no status or time of their own.")
        parts: list[Criterion | None] = [_of_person(trait) for trait in own.traits]
        if clause.group is not None:
            count = re.search(NUMBER, clause.least.removeprefix("at least")) if clause.least else None
            inner = self.sequence(clause.group, own, int(number(count[0])) if count else None)
            if any(_VISIT.search(timing.words.text) for timing in clause.timings):
                inner = self._in_one_visit(inner, clause.place)
            is_one_step = isinstance(inner, Combination) and not (own.qualifiers and inner in self._listed)
            parts.append(
                replace(inner, written=plain(self._text[clause.place : clause.end])) if inner and is_one_step else inner
            )
        elif own.name:
            parts.insert(0, self._terms(own))
        return self._all(parts, clause.place, clause.end)

    def _terms(self, own: Phrasing) -> Criterion:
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
            if Timing(words, other) not in links and not _VISIT.search(words.text):
                term = timed(term, words, other.words if other else None)
        if comparison:
            kind, wanted = limits.of_amount(comparison, topic)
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
        other = self._criterion(phrasing, None)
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


def _of_person(trait: Words) -> PersonCriterion:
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
