"""A table's columns, from how they are written. Each is criteria, or a word or two around one term."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from typing import Literal

from caue_ehr.concepts.roles import Role
from caue_ehr.criteria.criterion import (
    Combination,
    Criterion,
    Limits,
    MisreadError,
    Mistake,
    Negation,
    PersonCriterion,
    TermCriterion,
    leaves_in,
    terms_in,
)
from caue_ehr.criteria.limits import of_amount
from caue_ehr.criteria.question_reader import read_criteria
from caue_ehr.criteria.syntax import Words, plain, split_at
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.errors import CaueError

DAYS_TO = "days to "
_DOSE = re.compile(r"(?i)(?P<daily>daily )?dose of (?P<term>.+)")
_DATE = re.compile(r"(?i)(?P<pick>first|last) date of (?P<term>.+)")
_UNIT = re.compile(r"(?i)(?P<term>.+) in (?P<unit>(?!\d{4}$)[^\s()]*[^\s()\]])")
_WINDOW = re.compile(r"(?i)(?= within )")
_AFTER_INDEX = re.compile(r"(?i) after (?:the )?index(?: time| date)?\b")


@dataclass(frozen=True)
class Variable:
    name: str
    kind: Literal["truth", "age", "sex", "amount", "date", "outcome"]
    criterion: Criterion
    notices: tuple[str, ...] = ()


def read_variable(written: str, lookup: TermLookup) -> Variable:
    name = plain(written)
    if name.lower().startswith(DAYS_TO) or _AFTER_INDEX.search(name):
        return read_outcome(name, lookup)
    if name.lower() == "age":
        return Variable(name, "age", PersonCriterion(name, "age", Limits()))
    if name.lower() == "sex":
        return Variable(name, "sex", PersonCriterion(name, "sex", "F"))
    if found := _DATE.fullmatch(name):
        return _date(name, found["term"], found["pick"].lower() == "first", lookup)
    text, unit = found.group("term", "unit") if (found := _UNIT.fullmatch(name)) else (name, None)
    if found := _DOSE.fullmatch(text):
        unit = (unit or "mg").removesuffix("/day") + "/day" if found["daily"] else unit or "mg"
        term = _term(name, f"{found['term']} >= 0 {unit}", lookup)
        if term.kind != "dose":
            raise CaueError(f'The column "{name}": {term.topic.name} is measured, and has no dose.')
        return _amount(name, term)
    head, *window = _WINDOW.split(text, 1)
    criterion, notices = _criterion(name, "".join([head, "[last]" * _is_measure(head, lookup), *window]), lookup)
    if isinstance(criterion, TermCriterion) and (own := criterion.limits) and (own.low, own.high) == (-inf, inf):
        return _amount(name, _in_unit(name, criterion, unit) if unit else criterion)
    return (
        Variable(name, "truth", *_criterion(name, name, lookup))
        if unit
        else Variable(name, "truth", criterion, notices)
    )


def read_outcome(written: str, lookup: TermLookup) -> Variable:
    text = re.sub(f"(?i)^{DAYS_TO}", "", _AFTER_INDEX.sub("", plain(written)))
    criterion, notices = _criterion(text, text, lookup)
    if any(term.ago_days is not None for term in terms_in(criterion)):
        raise CaueError(f'The outcome "{text}": its window starts at the index time. Write "within 30 days".')
    if not _needs_an_event(criterion) or any(isinstance(leaf, PersonCriterion) for leaf, _ in leaves_in(criterion)):
        raise CaueError(f'The outcome "{text}": expected something that happens, such as stroke or creatinine > 2.')
    return Variable(text, "outcome", criterion, notices)


def _needs_an_event(criterion: Criterion) -> bool:
    if isinstance(criterion, Combination):
        return sum(not _needs_an_event(part) for part in criterion.parts) < criterion.least
    return not isinstance(criterion, Negation)


def _is_measure(name: str, lookup: TermLookup) -> bool:
    """Potassium is, though it is given too. Digoxin and anemia are not, though a number may follow them."""
    roles = lookup.roles_of(name)
    return bool(lookup.measures_called(name)) and (not roles or roles & (Role.TEST | Role.PROBLEM) == Role.TEST)


def _in_unit(name: str, term: TermCriterion, unit: str) -> TermCriterion:
    with suppress(MisreadError):
        kind, limits = of_amount(Words(f">= 0 {unit}", 0), term.topic)
        if kind == "value":
            return replace(term, limits=limits)
    raise CaueError(f'The column "{name}": {term.topic.name} cannot be given in {unit}.')


def _amount(name: str, term: TermCriterion) -> Variable:
    return Variable(name, "amount", replace(term, limits=Limits(unit=term.limits.unit if term.limits else None)))


def _date(name: str, text: str, is_first: bool, lookup: TermLookup) -> Variable:
    """A late "history of" is the first by its words, so the first record is asked for beside it."""
    term = _term(name, text, lookup)
    if term.kind or term.pick:
        raise CaueError(f'The column "{name}": a date is that of a term without a comparison, a first or a last.')
    term = replace(term, pick="first" if is_first else "last", statuses=term.statuses or ("had",))
    return Variable(name, "date", Combination(name, (term, *[replace(term, noted=True)] * is_first), 1))


def _term(name: str, text: str, lookup: TermLookup) -> TermCriterion:
    if not isinstance(term := _criterion(name, text, lookup)[0], TermCriterion):
        raise CaueError(f'The column "{name}": expected one term.')
    return term


def _criterion(name: str, text: str, lookup: TermLookup) -> tuple[Criterion, tuple[str, ...]]:
    if not text:
        raise CaueError("A column is empty. Write criteria or a value, such as diabetes or creatinine[last].")
    if split_at(text)[0] != text:
        raise CaueError(f'The column "{name}": it is judged at the index time, which --at sets.')
    try:
        inquiry = read_criteria(text, lookup)
    except Mistake as mistake:
        raise CaueError(f'The column "{name[:200]}": {mistake.problem}') from None
    steps = inquiry.steps
    return steps[0] if len(steps) == 1 else Combination(text, steps, len(steps)), inquiry.notices
