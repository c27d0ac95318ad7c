"""What a statement comes to in the language of criteria."""

from collections.abc import Iterable
from dataclasses import dataclass


class UnreadError(Exception):
    """Why a statement is left for a person."""


@dataclass(frozen=True)
class Formula:
    text: str
    joiner: str = ""
    """What binds it most loosely: "and", "or", "not", "within", or nothing."""
    parts: tuple["Formula", ...] = ()

    def within(self, joiner: str) -> str:
        """Brackets also keep a window from spreading over a list."""
        is_plain = self.joiner in ("", joiner) or (joiner == "and" and self.joiner in ("not", "within"))
        return self.text if is_plain else f"({self.text})"


@dataclass(frozen=True)
class Bounds:
    """The statement holds where `sure` does, and fails where `possible` does. Between them a person must judge.

    "Severe asthma" is sure where a note says so, and possible for everyone with asthma.
    """

    sure: Formula
    possible: Formula

    @classmethod
    def exactly(cls, text: str, joiner: str = "") -> "Bounds":
        return cls(Formula(text, joiner), Formula(text, joiner))

    def negated(self) -> "Bounds":
        sides = (side.text if not side.joiner else f"({side.text})" for side in (self.possible, self.sure))
        return Bounds(*(Formula(f"not {side}", "not") for side in sides))


def joined(joiner: str, parts: Iterable[Bounds]) -> Bounds:
    def side(formulas: list[Formula]) -> Formula:
        flat = (part for whole in formulas for part in (whole.parts if whole.joiner == joiner else ()) or [whole])
        first, *others = dict.fromkeys(flat)
        return (
            Formula(f" {joiner} ".join(part.within(joiner) for part in (first, *others)), joiner, (first, *others))
            if others
            else first
        )

    listed = list(parts)
    return Bounds(side([part.sure for part in listed]), side([part.possible for part in listed]))


def at_least(count: int, parts: list[Bounds]) -> Bounds:
    if count in (1, len(parts)):
        return joined("or" if count == 1 else "and", parts)
    sides = ([part.sure for part in parts], [part.possible for part in parts])
    return Bounds(*(Formula(f"at least {count} of ({', '.join(one.within(',') for one in side)})") for side in sides))
