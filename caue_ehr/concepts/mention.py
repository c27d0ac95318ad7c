"""A concept as a text names it."""

from dataclasses import dataclass

FLAGS = ("negated", "uncertain", "family", "historical", "hypothetical", "allergy")


@dataclass(frozen=True)
class CueSpan:
    """The words that set a flag: a phrase, or the heading of the section."""

    flag: str
    start: int
    end: int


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
    historical: bool = False
    hypothetical: bool = False
    allergy: bool = False
    cues: tuple[CueSpan, ...] = ()
    """One for each flag that is set."""
    confidence: float | None = None
    """From 0 to 1, the chance that the concept and the status are right."""


def flags_of(flagged: object) -> list[str]:
    """The names of the flags that are set on a mention, or on anything else that has them."""
    return [flag for flag in FLAGS if getattr(flagged, flag)]
