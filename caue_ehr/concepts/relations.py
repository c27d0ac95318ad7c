"""Relations inside one sentence: a mention and its quantities, or a drug and the problem that it treats."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from caue_ehr.concepts.mention import Mention
from caue_ehr.concepts.roles import Role, role_of

MAX_GAP = 120  # In characters
NEIGHBOURS = 6

_GIVEN_FOR = re.compile(r"\b(?:for|to treat|to control|against)\s+(?:(?:his|her|the|an?)\s+)?(?:\w+\s+)?$", re.I)
_TREATED_WITH = re.compile(r"\b(?:(?:treated|managed|controlled)\s+(?:with|by|on)|responded to)\b", re.IGNORECASE)
_CAUSED = re.compile(r"induced|caus|due to|secondary to|develop|because|allerg|side effect", re.IGNORECASE)


@dataclass(frozen=True)
class Quantity:
    """The words of a time, a dose or a value."""

    kind: Literal["time", "dose", "value"]
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Relation:
    kind: Literal["dose", "value", "time", "treats"]
    source: Mention
    target: Mention | Quantity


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
            if is_had and _gap(drug, problem) <= MAX_GAP:
                between = text[min(drug.end, problem.end) : max(drug.start, problem.start)]
                cue = _GIVEN_FOR if drug.start < problem.start else _TREATED_WITH
                if not _CAUSED.search(between):
                    stated += [problem] if cue.search(between) else []
                    implied += [problem] if known(drug, problem) else []
        if problems := [problem for problem in stated if problem in implied] or stated or implied:
            yield Relation("treats", drug, problems[0])


def _gap(one: Mention, other: Mention) -> int:
    return max(one.start, other.start) - min(one.end, other.end)
