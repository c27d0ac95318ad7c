"""What can be measured, as tables/measures.txt and a site's corrections list it, and how its units convert."""

from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from caue_ehr.concepts.wordlists import rows_of
from caue_ehr.text.phrases import spelled_out

_VOLUMES = ("/L", "/dL", "/mL", "/uL", "/mm3")


class Plausible(NamedTuple):
    units: tuple[str, ...]
    least: float
    most: float


@dataclass(frozen=True, eq=False)
class Measure:
    """A row of tables/measures.txt, which explains each field."""

    name: str
    plausible: tuple[Plausible, ...] = ()
    names: tuple[str, ...] = ()
    short_names: tuple[str, ...] = ()
    later_names: tuple[str, ...] = ()
    traits: dict[str, str] = field(default_factory=dict)
    concept_id: str = ""
    """Without it, the concept is the one of this name."""

    @cached_property
    def unit(self) -> str:
        """The first of its units."""
        return self.plausible[0].units[0] if self.plausible else ""

    def takes(self, unit: str, value: float) -> bool:
        """Whether a result can be written so. With its unit it may be far beyond what is plausible without."""
        for units, least, most in self.plausible:
            if unit in units:
                return "body" not in self.traits or least <= value <= most or not most
        own = [own.units[0] for own in self.plausible if is_concentration(own.units[0])]
        return is_concentration(unit) and (
            not self.plausible or (bool(own) and (is_count(unit) == is_count(own[0]) or "10*" in unit))
        )

    def units_for(self, low: float, high: float | None = None) -> list[str]:
        """The units in which this number, or this range, is plausible."""
        high = low if high is None else high
        return [units[0] for units, least, most in self.plausible if least <= low and high <= most and most]


@cache
def measures_of(table: str) -> list[Measure]:
    return [_measure(*row) for row in rows_of(table)]


def _measure(name: str, names: str, short: str = "", later: str = "", units: str = "", traits: str = "") -> Measure:
    ranges = [part.split() for part in units.split(",") if part]
    return Measure(
        name,
        tuple(Plausible(tuple(codes.split("=")), float(least), float(most)) for codes, least, most in ranges),
        tuple(spelled_out(names)),
        tuple(spelled_out(short)),
        tuple(spelled_out(later)),
        {key: value for part in traits.split(",") if part for key, _, value in [part.strip().partition(" ")]},
    )


def is_concentration(unit: str) -> bool:
    return unit.endswith(_VOLUMES)


def is_count(unit: str) -> bool:
    return unit.startswith(("/", "10*"))


def convert(value: float, unit: str, to: str, measure: Measure | None = None) -> float | None:
    """The value in another unit, or None if there is no way there. Between mass and moles it takes the measure."""
    line = (1.0, 0.0) if unit == to else _line(unit, to, measure)
    return line and float(f"{value * line[0] + line[1]:.12g}")


def is_ucum(unit: str) -> bool:
    return _quantity(unit) is not None


@lru_cache(4096)
def _line(unit: str, to: str, measure: Measure | None) -> tuple[float, float] | None:
    """The slope and the intercept."""
    traits, listed = (measure.traits, measure.plausible) if measure else ({}, ())
    if any(unit in own.units and to in own.units for own in listed):
        return 1.0, 0.0
    if "line" in traits:
        slope, intercept = map(float, traits["line"].split())
        first, second = (own.units[0] for own in listed)
        return {(second, first): (slope, intercept), (first, second): (1 / slope, -intercept / slope)}.get((unit, to))
    # UCUM keeps the unit of enzymes apart from the international one, and notes write either for both.
    one, other = (_quantity(own.replace("[iU]", "U")) for own in (unit, to))
    if one is None or other is None or {unit[0], to[0]} & {"{"}:
        return None
    valence = float(traits.get("charge", 1)) ** (("eq" in to) - ("eq" in unit))
    per_mole = _quantity("g/mol") * float(traits.get("grams", "nan"))
    for factor in (None, per_mole, 1 / per_mole) if "grams" in traits else (None,):
        if (one if factor is None else one * factor).is_compatible_with(other):
            sides = (type(one)(own * one.magnitude, one.units) for own in (0.0, 1.0))
            zero, unity = (
                (own if factor is None else own * factor).m_as(other.units) / other.magnitude for own in sides
            )
            return (unity - zero) * valence, zero
    return None


def _quantity(unit: str) -> Any:
    from lark.exceptions import LarkError
    from ucumvert import InvalidUcumError  # type: ignore[import-untyped]

    try:
        parsed = _registry().from_ucum(unit)
    except (InvalidUcumError, LarkError):
        return None
    return parsed if hasattr(parsed, "magnitude") else _registry().from_ucum("1")  # A bare "{score}"


@cache
def _registry() -> Any:
    """It takes a second to load, so only a conversion does that."""
    from ucumvert import PintUcumRegistry

    return PintUcumRegistry()
