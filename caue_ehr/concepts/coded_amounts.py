"""The value, unit and route of a coded row, read with the tables that notes are read with."""

import re
from typing import NamedTuple

from caue_ehr.concepts.facts.directions import DirectionReader, Directions
from caue_ehr.concepts.facts.measures import Measure, convert, is_concentration, is_ucum
from caue_ehr.concepts.facts.numerals import AmountReader
from caue_ehr.concepts.tagger import Tagger

LONGEST_CELL = 60
LABORATORY_UNITS = {"m/ul": "10*6/uL", "#/ul": "/uL", "#/hpf": "/[HPF]", "ratio": "1", "in": "[in_i]"}
"""What tables write and notes do not."""
_NO_UNITS = ("", "n/a", "none", "no matching concept")
_SIGNED = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?")


class CodedAmount(NamedTuple):
    low: float | None = None
    high: float | None = None
    exclusive: bool = False
    unit: str | None = None
    unit_inferred: bool = False


class CodedAmounts:
    def __init__(self, tagger: Tagger) -> None:
        self._reader, self._directions = AmountReader(tagger._tables.units), DirectionReader(tagger._tables.dosing)
        self._units: dict[tuple[str, Measure | None], str | None] = {}

    def amount(self, value: str | None, unit: str | None, measure: Measure | None) -> CodedAmount:
        """Nothing unless the whole cell is a number, a bound or a range. A unit that is not understood is left out."""
        text = " ".join((value or "").lower().replace("−", "-").split())
        low: float | None
        high: float | None
        if _SIGNED.fullmatch(text):
            low, high, exclusive = float(text), float(text), False
        elif len(text) <= LONGEST_CELL and (read := self._reader.at(text, 0, len(text))) and read.end == len(text):
            low, high, exclusive, unit = read.low, read.high, read.exclusive, read.unit or unit
        else:
            return CodedAmount()
        if (unit or "").lower() not in _NO_UNITS or not measure:
            return CodedAmount(low, high, exclusive, self.unit(unit, measure))
        likely = measure.units_for(*(own for own in (low, high) if own is not None))
        return CodedAmount(low, high, exclusive, likely[0] if len(likely) == 1 else None, len(likely) == 1)

    def unit(self, written: str | None, measure: Measure | None) -> str | None:
        """In UCUM."""
        if not written or written.lower() in _NO_UNITS or len(written) > LONGEST_CELL:
            return None
        if (written, measure) not in self._units:
            self._units[written, measure] = self._ucum(written, measure)
        return self._units[written, measure]

    def _ucum(self, written: str, measure: Measure | None) -> str | None:
        text = written.lower().replace("µ", "u").replace("μ", "u")
        if measure and any(written in own.units for own in measure.plausible):
            return written
        if measure and measure.unit in ("[pH]", "{score}") and text in ("units", "ph", "points", "score"):
            return measure.unit
        code, end = self._reader.unit_at(text, 0, len(text))
        if known := LABORATORY_UNITS.get(text) or (code if end == len(text) else None):
            return known
        return written if re.search(r"[\[{*/]", written) and is_ucum(written) else None

    def fits(self, written: str | None, measure: Measure) -> bool:
        """False if the unit shows that something else of this name was measured."""
        unit = self.unit(written, measure)
        if not unit or not measure.plausible or any(unit in own.units for own in measure.plausible):
            return True
        return measure.takes(unit, 0) or convert(1, unit, measure.unit, measure) is not None

    def is_dose_unit(self, written: str | None) -> bool:
        unit = self.unit(written, None)
        return bool(unit and not is_concentration(unit) and unit != "%")

    def route(self, written: str | None) -> str | None:
        text = (written or "").lower()[:LONGEST_CELL]
        return self._directions.read(text, 0, len(text), Directions(0)).route
