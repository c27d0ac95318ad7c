"""A concept as a text names it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mention:
    concept_id: str
    name: str
    """The concept's preferred name."""
    types: tuple[str, ...]
    start: int
    end: int
    text: str
    sentence: int
    section: str | None
    negated: bool
    uncertain: bool
    family: bool
