"""Cues and boundaries as records. The built-in ones lie in tables/cues.yaml, which explains each field."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import yaml

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.roles import Role
from caue_ehr.text.phrases import spelled_out

STATUSES = (*FLAGS, "present", "own")
"""The last two are set like flags, but never stored: they overrule the status that a section gives."""

Direction = Literal["forward", "backward", "answer", "sign"]
Reach = Literal["next", "item", "list", "clause", "sentence"]
BoundaryKind = Literal["stop", "verb", "item", "aside"]


@dataclass(frozen=True)
class Effect:
    """What a cue does. Without `sets` and `ends` it only hides the shorter cues inside it, as "not only" does."""

    sets: tuple[str, ...] = ()
    direction: Direction = "forward"
    reach: Reach = "clause"
    roles: Role = Role.PROBLEM | Role.ORGANISM | Role.PROCEDURE
    ends: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cue:
    phrase: str
    effect: Effect


@dataclass(frozen=True)
class Boundary:
    phrase: str
    kind: BoundaryKind
    ends: tuple[str, ...]
    direction: Literal["forward", "backward", "both"]


@dataclass(frozen=True)
class SectionStatus:
    section: str
    flag: str
    roles: Role
    unless: tuple[str, ...]


@dataclass(frozen=True)
class Rules:
    cues: tuple[Cue, ...]
    boundaries: tuple[Boundary, ...]
    sections: tuple[SectionStatus, ...]
    results: str
    """Words after which the test or procedure before them has no status, as in "no CT evidence of"."""


@cache
def cue_rules(text: str) -> Rules:
    table = yaml.safe_load(text)

    def phrases(row: dict[str, Any]) -> list[str]:
        pattern = "|".join(row["phrases"].strip().splitlines())
        for name, choices in table["words"].items():
            pattern = pattern.replace(f"<{name}>", choices)
        return spelled_out(pattern)

    cues = [Cue(phrase, effect) for row in table["cues"] for effect in [_effect(row)] for phrase in phrases(row)]
    boundaries = [
        Boundary(phrase, row["kind"], _statuses(row["ends"]), row.get("direction", "both"))
        for row in table["boundaries"]
        for phrase in phrases(row)
    ]
    sections = [
        SectionStatus(row["section"], row["sets"], _roles(row["roles"]), _statuses(row["unless"]))
        for row in table["sections"]
    ]
    return Rules(tuple(cues), tuple(boundaries), tuple(sections), table["results"])


def _effect(row: dict[str, Any]) -> Effect:
    readers = {"sets": _statuses, "ends": _statuses, "roles": _roles, "direction": str, "reach": str}
    fields: dict[str, Any] = {key: readers[key](value) for key, value in row.items() if key != "phrases"}  # type: ignore[operator]
    return Effect(**fields)


def _statuses(names: str) -> tuple[str, ...]:
    return STATUSES if names == "all" else tuple(names.split())


def _roles(names: str) -> Role:
    """The roles with these names. An organism takes the status that a problem would."""
    return Role(sum(Role[name.upper()] for name in names.replace("problem", "problem organism").split()))
