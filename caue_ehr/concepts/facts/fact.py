"""A fact, as a record and as a row."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

import pyarrow as pa

from caue_ehr.concepts.facts.fact_status import FactStatus

AmountKind = Literal["value", "dose"]


@dataclass(frozen=True)
class Fact:
    concept_id: str
    name: str
    start: int
    end: int
    """The concept's words."""
    status: FactStatus
    mention: int | None
    """The place among the text's mentions of the one with these words, which has the cues."""
    section: str | None
    kind: AmountKind | None
    low: float | None
    high: float | None
    """As written: equal for a plain number, and one is None for a bound. A dose is what is taken at once."""
    exclusive: bool
    """Whether a bound leaves out its own number, as "under 40" does."""
    unit: str | None
    """In UCUM."""
    unit_inferred: bool
    per_day: float | None
    route: str | None
    as_needed: bool
    days: float | None
    """For how long it lasts at most: a drug's course, or what is left of a pregnancy."""
    amount_start: int | None
    amount_end: int | None
    first_day: date | None
    last_day: date | None
    """The days within which it happened or began."""
    date_start: int | None
    date_end: int | None
    confidence: float | None = None
    """Its mention's: from 0 to 1, the chance that the concept and the status are right."""


FACT_ROWS = pa.schema(
    [
        ("text_id", pa.int32()),
        *((name, pa.string()) for name in ("concept_id", "name")),
        *((name, pa.int32()) for name in ("start", "end")),
        ("status", pa.string()),
        ("mention", pa.int32()),
        ("section", pa.string()),
        ("kind", pa.string()),
        *((name, pa.float64()) for name in ("low", "high")),
        ("exclusive", pa.bool_()),
        ("unit", pa.string()),
        ("unit_inferred", pa.bool_()),
        ("per_day", pa.float64()),
        ("route", pa.string()),
        ("as_needed", pa.bool_()),
        ("days", pa.float64()),
        *((name, pa.int32()) for name in ("amount_start", "amount_end")),
        *((name, pa.date32()) for name in ("first_day", "last_day")),
        *((name, pa.int32()) for name in ("date_start", "date_end")),
        ("confidence", pa.float32()),
    ]
)


class Detail(NamedTuple):
    """What a reader adds to a mention, or a fact without one. Positions count into the whole batch."""

    concept: int
    """A row of the vocabulary, or past its end one of the person's concepts."""
    start: int
    end: int
    mention: int = -1
    """The mention whose plain fact this replaces."""
    status: FactStatus | None = None
    """None is the mention's."""
    kind: AmountKind | None = None
    low: float | None = None
    high: float | None = None
    exclusive: bool = False
    unit: str | None = None
    unit_inferred: bool = False
    amount_start: int = -1
    amount_end: int = -1
    per_day: float | None = None
    route: str | None = None
    as_needed: bool = False
    days: float | None = None


class Stated(NamedTuple):
    """A mention, with the status that its flags give."""

    mention: int
    concept: int
    start: int
    end: int
    status: FactStatus
    text_id: int
    sentence_start: int
    sentence_end: int
    text_end: int
