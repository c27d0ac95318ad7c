"""Relations inside one sentence, by rule: each quantity or drug goes to the nearest mention that can take it."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from caue_ehr.concepts.mention import Mention
from caue_ehr.concepts.quantities import Quantity
from caue_ehr.concepts.roles import Role, role_of

MAX_GAP = {"dose": 40, "value": 30, "time": 80, "treats": 120}  # In characters
NEIGHBOURS = 6

_LEADS_ON = re.compile(r"\s+(?:of\s+|history\s+of\s+)", re.IGNORECASE)  # "40 mg of furosemide"
_GIVEN_FOR = re.compile(r"\b(?:for|to treat|to control|against)\s+(?:(?:his|her|the|an?)\s+)?(?:\w+\s+)?$", re.I)
_TREATED_WITH = re.compile(r"\b(?:(?:treated|managed|controlled)\s+(?:with|by|on)|responded to)\b", re.IGNORECASE)
_CAUSED = re.compile(r"induced|caus|due to|secondary to|develop|because|allerg|side effect", re.IGNORECASE)


@dataclass(frozen=True)
class Relation:
    kind: Literal["dose", "value", "time", "treats"]
    source: Mention
    target: Mention | Quantity


def is_measured(mention: Mention) -> bool:
    """Whether a mention can have a value. A substance is also what a test measures: "digoxin 1.2"."""
    return bool(role_of(mention.types) & (Role.TEST | Role.DRUG))


def _has_a_time(mention: Mention) -> bool:
    return bool(role_of(mention.types) & ~(Role.SITE | Role.ORGANISM))


def quantity_relations(text: str, mentions: Sequence[Mention], quantities: Iterable[Quantity]) -> Iterator[Relation]:
    """Relate each quantity to a mention. The mentions and quantities are one sentence's, in order."""
    starts = [mention.start for mention in mentions]
    for quantity in quantities:
        at = bisect_left(starts, quantity.start)
        before, after = mentions[max(0, at - NEIGHBOURS) : at][::-1], mentions[at : at + NEIGHBOURS]
        led_to = [mention for mention in after[:1] if _LEADS_ON.fullmatch(text, quantity.end, mention.start)]
        if quantity.kind == "time":
            able = sorted(filter(_has_a_time, [*before, *after]), key=lambda mention: _gap(mention, quantity))
        elif quantity.kind == "dose":
            able = [mention for mention in (*led_to, *before, *after[:1]) if is_measured(mention)]
        else:
            able = list(filter(is_measured, (*led_to, *before[:1])))
        if near := [mention for mention in able if _gap(mention, quantity) <= MAX_GAP[quantity.kind]]:
            # A test's result can have a dose's unit, but no route or frequency: "hemoglobin 9 g".
            is_result = (
                quantity.kind == "dose" and Role.TEST in role_of(near[0].types) and len(quantity.text.split()) <= 2
            )
            yield Relation("value" if is_result else quantity.kind, near[0], quantity)


def treatments(text: str, mentions: Sequence[Mention], known: Callable[[Mention, Mention], bool]) -> Iterator[Relation]:
    """Relate drugs to the problems that they treat.

    A drug treats a problem if the words between say so, or if the vocabulary knows it and they do not object.
    """
    for at, drug in enumerate(mentions):
        if Role.DRUG not in role_of(drug.types):
            continue
        near = mentions[max(0, at - NEIGHBOURS) : at + NEIGHBOURS + 1]
        stated, implied = [], []
        for problem in sorted(near, key=lambda mention: _gap(mention, drug)):
            is_had = Role.PROBLEM in role_of(problem.types) and not problem.negated
            if is_had and _gap(drug, problem) <= MAX_GAP["treats"]:
                between = text[min(drug.end, problem.end) : max(drug.start, problem.start)]
                cue = _GIVEN_FOR if drug.start < problem.start else _TREATED_WITH
                if not _CAUSED.search(between):
                    stated += [problem] if cue.search(between) else []
                    implied += [problem] if known(drug, problem) else []
        if problems := [problem for problem in stated if problem in implied] or stated or implied:
            yield Relation("treats", drug, problems[0])


def _gap(one: Mention | Quantity, other: Mention | Quantity) -> int:
    return max(one.start, other.start) - min(one.end, other.end)
