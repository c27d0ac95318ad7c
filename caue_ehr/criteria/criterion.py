"""A question as a tree, with every name resolved."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from math import inf
from typing import Literal

from caue_ehr.concepts.facts.measures import Measure
from caue_ehr.errors import CaueError

SHOWN_AROUND = 50

At = Literal["last", "first"] | date
Pick = Literal["first", "last", "highest", "lowest"]


class Mistake(CaueError):
    """Something wrong at one place of the criteria."""

    def __init__(self, criteria: str, place: int, problem: str) -> None:
        line = "".join(c if c.isprintable() else " " for c in criteria)
        start = max(place - SHOWN_AROUND, 0)
        super().__init__(
            f"The criteria, at character {place + 1}: {problem}\n"
            f"  {line[start : place + SHOWN_AROUND]}\n  {' ' * (place - start)}^"
        )
        self.problem = problem


class MisreadError(Exception):
    """As `Mistake`, from code that does not hold the criteria."""

    def __init__(self, place: int, problem: str) -> None:
        self.place, self.problem = place, problem


@dataclass(frozen=True)
class Topic:
    """What a name stands for. Concepts are rows of the corpus's hierarchy."""

    concept_id: str | None
    """None for a phrase."""
    name: str
    concepts: frozenset[int] = frozenset()
    worded: frozenset[int] = frozenset()
    """These are wider than what was asked, and count only where their words fit `wording`."""
    wording: str = ""
    said: str = ""
    """The words that make it narrower."""
    roles: int = 0
    measure: Measure | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Limits:
    low: float = -inf
    high: float = inf
    above_low: bool = False
    below_high: bool = False
    unit: str | None = None
    is_assumed: bool = False
    """Whether the question left the unit out."""

    def __str__(self) -> str:
        low, high = (
            f"{'>' if self.above_low else '>='} {self.low:g}",
            f"{'<' if self.below_high else '<='} {self.high:g}",
        )
        sides = [side for side, number in ((low, self.low), (high, self.high)) if abs(number) < inf]
        words = f"= {self.low:g}" if self.low == self.high else " and ".join(sides)
        return f"{words} {self.unit}".strip() if self.unit and self.unit[0] != "{" and self.unit != "1" else words


@dataclass(frozen=True)
class Link:
    """A fact of the term lies on this side of one of another term."""

    other: "TermCriterion"
    side: Literal["after", "before", "of"]
    days: int | None = None


@dataclass(frozen=True)
class TermCriterion:
    written: str
    topic: Topic
    statuses: tuple[str, ...] = ()
    """Any of these. With none, `Topic.concepts` that are drugs must be current, and any others had."""
    sections: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    """Each is "notes", "codes", or the name of a coded table."""
    least_notes: int = 1
    least_days: int = 1
    first_day: date | None = None
    last_day: date | None = None
    within_days: int | None = None
    ago_days: int | None = None
    noted: bool = False
    """Whether times are those of the records, and not those that their words give."""
    pick: Pick | None = None
    kind: Literal["value", "dose"] | None = None
    limits: Limits | None = None
    """With a kind. Those without ends ask for any amount."""
    link: Link | None = None
    place: int = field(default=0, compare=False)

    @property
    def is_timed(self) -> bool:
        own = self.first_day, self.last_day, self.within_days, self.ago_days, self.link
        return any(one is not None for one in own)

    @property
    def needs_facts(self) -> bool:
        """Whether the mentions of an earlier release's corpus cannot answer it."""
        return bool(self.kind or self.sources or (self.is_timed and not self.noted))


@dataclass(frozen=True)
class PersonCriterion:
    written: str
    trait: Literal["age", "sex", "observed"]
    """In completed years; F or M; the days since the first record."""
    wanted: Limits | str
    place: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Combination:
    written: str
    parts: tuple["Criterion", ...]
    least: int
    """How many of the parts must hold."""
    in_one_visit: bool = False

    @property
    def is_all(self) -> bool:
        return self.least == len(self.parts) and not self.in_one_visit


@dataclass(frozen=True)
class Negation:
    written: str
    part: "Criterion"


Criterion = TermCriterion | PersonCriterion | Combination | Negation


@dataclass(frozen=True)
class Inquiry:
    steps: tuple[Criterion, ...]
    """What `and` joins at the top."""
    at: At = "last"
    notices: tuple[str, ...] = ()


def leaves_in(criterion: Criterion, negated: bool = False) -> Iterator[tuple[TermCriterion | PersonCriterion, bool]]:
    """Each with whether it stands under a `not`. The other side of a link follows its term."""
    if isinstance(criterion, Negation):
        yield from leaves_in(criterion.part, not negated)
    elif isinstance(criterion, Combination):
        for part in criterion.parts:
            yield from leaves_in(part, negated)
    else:
        yield criterion, negated
        if isinstance(criterion, TermCriterion) and criterion.link:
            yield criterion.link.other, negated


def terms_in(*criteria: Criterion) -> dict[TermCriterion, bool]:
    """Each term once, with whether it stands only under a `not`."""
    terms: dict[TermCriterion, bool] = {}
    for leaf, negated in (own for criterion in criteria for own in leaves_in(criterion)):
        if isinstance(leaf, TermCriterion):
            terms[leaf] = terms.get(leaf, True) and negated
    return terms
