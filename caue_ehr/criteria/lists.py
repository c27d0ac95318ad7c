"""What neighbouring clauses lend each other: "no kidney or liver transplant within 5 years"."""

import re
from dataclasses import replace
from itertools import pairwise

from caue_ehr.concepts.roles import Role
from caue_ehr.criteria.criterion import MisreadError
from caue_ehr.criteria.syntax import Words
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.criteria.wording import NO, PEOPLE, TAKEN, Phrasing

_NOBODY_IS_BOTH = (("sex = F", "sex = M"), ("age >= 18", "age < 18"))


def lists_of(phrasings: list[Phrasing], lookup: TermLookup) -> list[list[Phrasing]]:
    """Clauses that "or" joins and that share words are one list. Any other is a list by itself."""
    phrasings = _share_nouns(phrasings, lookup)
    for one, other in pairwise(phrasings):
        _check_joiner(one, other)
    pairs = [(at, *pair) for at, pair in enumerate(pairwise(phrasings), 1) if pair[1].clause.joiner.text == "or"]
    is_tied = [False] * len(phrasings)
    for at, one, other in pairs:
        is_led = one.clause.joiner.text in ("with", "without") or (is_tied[at - 1] and not one.before)
        is_tied[at] = _lend_forwards(one, other, lookup) or (is_led and other.is_term)
    for at, one, other in reversed(pairs):
        is_tied[at] |= not (one.clause.is_negated or other.clause.is_negated) and _lend_back(one, other, lookup)
    lists: list[list[Phrasing]] = []
    for phrasing, tied in zip(phrasings, is_tied, strict=True):
        lists += [[]] * (not tied or phrasing.clause.is_negated)
        lists[-1].append(phrasing)
    return lists


def _check_joiner(one: Phrasing, other: Phrasing) -> None:
    word, place = other.clause.joiner
    nouns = [{trait.text for trait in own.traits if trait.text in PEOPLE.values()} for own in (one, other)]
    if word == "and" and not one.is_term and any({*pair} <= nouns[0] | nouns[1] for pair in _NOBODY_IS_BOTH):
        other.clause.joiner = Words("or", place)  # "Men and women"
    elif word == "and" and one.shares_a_noun and (one.asks or one.clause.is_negated) and one.asks != ["had"]:
        raise MisreadError(place, 'write "or" if either is meant, and else write each out.')
    elif "allergy" in other.asks and re.search("(?i)allerg|reaction|sensitiv|intoleran|contraindic", one.name):
        raise MisreadError(one.clause.place, 'only an allergy can be asked of a drug, as in "allergy to penicillin".')


def _lend_forwards(one: Phrasing, other: Phrasing, lookup: TermLookup) -> bool:
    """What stands before a name holds for the next too. Returns whether the two belong together."""
    can_be_taken = TAKEN not in one.asks or lookup.roles_of(other.name) & (Role.DRUG | Role.PROCEDURE)
    if other.is_bare and one.before and can_be_taken and (not other.comparison or NO in one.asks):
        other.before, other.asks, other.has_borrowed = one.before, list(one.asks), True
    are_people = one.traits and other.traits and not (one.is_term or other.is_term or one.clause.is_negated)
    return bool(other.has_borrowed or one.shares_a_noun or are_people)


def _lend_back(one: Phrasing, other: Phrasing, lookup: TermLookup) -> bool:
    """What stands after a name holds for the one before too, if that lacks its own."""
    before = replace(one)
    if other.after and not (one.after or one.asks or one.qualifiers) and lookup.roles_of(one.name) & Role.DRUG:
        one.after, one.asks = other.after, list(other.asks)
    if other.comparison and not one.comparison and lookup.measures_called(one.name):
        one.comparison = other.comparison
    if other.timings and not one.timings and one.is_term:
        one.timings = other.timings
    if one.traits and not one.is_term:  # "men or women over 65"
        own = {trait.text.split()[0] for trait in one.traits}
        lacking = [trait for trait in other.traits if trait.text.split()[0] not in own]
        one.traits = one.traits + lacking * (len(other.traits) > 1)
    elif one.name and other.name and not one.traits:  # "pregnant or nursing women"
        one.traits = other.traits
    has_borrowed = one != before
    one.has_borrowed |= has_borrowed
    return has_borrowed


def _share_nouns(run: list[Phrasing], lookup: TermLookup) -> list[Phrasing]:
    """Neighbours share a noun or its like: "kidney or liver transplant", "hepatitis B or C"."""
    run = list(run)
    for at in range(len(run) - 2, -1, -1):
        one, other = run[at : at + 2]
        if not (
            _is_open(one)
            and other.is_bare
            and other.clause.quoted is None
            and other.clause.joiner.text in ("and", "or")
        ):
            continue
        own, words = one.name.split(), other.name.split()
        roles = lookup.roles_of(one.name)
        if not roles & ~Role.SITE and lookup.knows(whole := f"{one.name} {other.clause.joiner.text} {other.name}"):
            clause = replace(one.clause, end=other.clause.end)
            run[at : at + 2] = [
                replace(other, clause=clause, name=whole, before=one.before, asks=one.asks + other.asks)
            ]
        elif len(words) > 1 and not _stands_alone(one.name, lookup):
            longer = (" ".join([*own, *words[cut:]]) for cut in range(1, len(words)))
            if name := next(filter(lookup.knows, longer), None):
                _lend_start(one, other, len(name.split()) - len(words), lookup)
                one.name, one.has_borrowed, one.shares_a_noun = name, True, True
            elif roles == Role.SITE:
                problem = f'"{one.name}" alone is a body site, and "{one.name} {words[-1]}" is no name. Write each out.'
                raise MisreadError(one.clause.place, problem)
    for one, other in pairwise(run):
        is_stub = len(other.name) < 3 or not lookup.roles_of(other.name) & ~Role.SITE
        if other.is_bare and other.clause.quoted is None and is_stub and " " in one.name:
            own = one.name.split()
            longer = (" ".join([*own[:cut], other.name]) for cut in range(len(own) - 1, 0, -1))
            if name := next(filter(lookup.knows, longer), None):
                other.name, other.has_borrowed = name, True
    return run


def _stands_alone(name: str, lookup: TermLookup) -> bool:
    """Whether it is a problem's or a procedure's name as it stands. "Abnormal renal" is one only in another order."""
    roles = lookup.roles_of(name)
    is_whole = " " not in name or lookup.among_names([name])[0]
    return bool(roles & (Role.PROBLEM | Role.PROCEDURE) and not roles & Role.DRUG and is_whole)


def _is_open(own: Phrasing) -> bool:
    """Nothing stands after its name."""
    return (
        bool(own.name)
        and own.clause.quoted is None
        and not (own.after or own.comparison or own.qualifiers or own.timings)
    )


def _lend_start(one: Phrasing, other: Phrasing, count: int, lookup: TermLookup) -> None:
    """In "chronic kidney or liver disease" both are chronic, and in "type 1 or 2 diabetes" both have a type."""
    start = " ".join(one.name.split()[: max(count, 0)])
    if start and lookup.knows(name := f"{start} {other.name}"):
        other.name, other.has_borrowed = name, True
    elif start and lookup.narrows(start):
        raise MisreadError(other.clause.place, f'"{start} {other.name}" is no name. If any is meant, put this first.')
