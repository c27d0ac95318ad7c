"""From written criteria to their tree. What is not understood whole is refused."""

import re
from collections.abc import Sequence
from dataclasses import replace

from caue_ehr.concepts.facts.numerals import NUMBER, number
from caue_ehr.criteria.criterion import (
    Combination,
    Criterion,
    Inquiry,
    MisreadError,
    Mistake,
    Negation,
    TermCriterion,
)
from caue_ehr.criteria.lists import lists_of
from caue_ehr.criteria.syntax import Clause, Words, clauses_of, plain, split_at
from caue_ehr.criteria.term_lookup import TermLookup, UnknownNameError
from caue_ehr.criteria.term_reader import VISIT, TermReader, of_person
from caue_ehr.criteria.wording import NO, Phrasing, phrasing_of

_JOINERS = {"and/or": "or", "but": "and", "who have": "with", "who has": "with"}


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
        self._terms = TermReader(text, lookup, lambda other: self._criterion(other, None))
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
        lists = lists_of(phrasings, self._lookup)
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
            if any(VISIT.search(own.words.text) for own in last.timings) and last.group is None:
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
            own.timings = own.timings + [one for one in outer.timings if not VISIT.search(one.words.text)]
            own.before, own.asks = (
                own.before or outer.before,
                own.asks + [ask for ask in outer.asks if ask != NO and own.asks in ([], [NO])],
            )
            own.comparison = own.comparison or outer.comparison
            own.has_borrowed |= bool(outer.qualifiers or outer.timings or outer.before or outer.comparison)
        if not own.is_term and (own.timings or own.qualifiers or set(own.asks) - {NO}):
            raise MisreadError(clause.place, "age and sex have no status or time of their own.")
        parts: list[Criterion | None] = [of_person(trait) for trait in own.traits]
        if clause.group is not None:
            count = re.search(NUMBER, clause.least.removeprefix("at least")) if clause.least else None
            inner = self.sequence(clause.group, own, int(number(count[0])) if count else None)
            if any(VISIT.search(timing.words.text) for timing in clause.timings):
                inner = self._in_one_visit(inner, clause.place)
            is_one_step = isinstance(inner, Combination) and not (own.qualifiers and inner in self._listed)
            parts.append(
                replace(inner, written=plain(self._text[clause.place : clause.end])) if inner and is_one_step else inner
            )
        elif own.name:
            parts.insert(0, self._terms.read(own))
        return self._all(parts, clause.place, clause.end)
