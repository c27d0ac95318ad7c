"""An amount as the result of a given measure, with the flags and the normal range that follow it."""

import re
from math import inf
from typing import NamedTuple

from caue_ehr.concepts.facts.measures import Measure, is_concentration, is_count
from caue_ehr.concepts.facts.numerals import DIGITS, NUMBER, PERIOD, Amount, AmountReader, Page, number, one_of

Item = list[tuple[Measure, Amount]]
"""One result, or those of a pair."""

_COUNTS_OTHERS = re.compile(
    rf"[ -]?(?:{PERIOD}|(?:x|times)\b(?! ?\d)|"
    + one_of(
        "h y yo y.o y/o old tab tabs tablet tablets cap caps capsule capsules pill pills puffs drops dose doses "
        "bags packs point points percentile fold po p.o iv bid b.i.d tid t.i.d qid q.i.d qd q.d qhs qam daily twice "
        "prn st nd rd th view views more other different separate sets episodes vessel weekly once"
    )
    + r")|\+|['\":/]\d|[a-z]{3}| ?q\.? ?\d| ?[ap]\.?m\b|-[a-z]{2}"
)
CLOSES = re.compile(
    r"[ \t]*(?:[^\sa-z\d]|[\r\n]|$|"
    + one_of(
        "and with on at in which that today yesterday this but after before to while when respectively or then from "
        "for since as was is during prior up down h l hh ll high low now last despite per by over without within "
        "overnight"
    )
    + r")|\s\s|\t"
)
_FLAGS = re.compile(r"(?:[ \t|]*(?:\*+|[(\[]?(?:hh?|ll?|high|low|a|abnormal|critical|!)[)\]]?(?![\w/:-]| [a-z]))){0,3}")
_RANGE = re.compile(
    rf"(?:\s*[,;]?\s*[(\[]\s*|[ \t|]{{2,}}|\t|[,;]? (?=normal|ref))(?P<label>[a-z][a-z :,.=]{{0,30}})?"
    rf"(?:(?P<least>{DIGITS}) ?(?:-|to|~) ?(?P<most>{DIGITS})|[<≤]=? ?(?P<under>{DIGITS})|[>≥]=? ?(?P<over>{DIGITS}))"
    rf"(?![-/]\d)"
)
_RANGE_END = re.compile(r"[^()\[\]\n,;]{0,20}[)\]]")
_PARTS = re.compile(r" ?/ ?|,? (?:and|&) |[,;] ?| over ")
_OVER = re.compile(r"(?: ?/ ?| over )(?:(?:mid|low|high) )?")
_CELL = re.compile(r"[ \t|]*")
_SMALLER = re.compile(
    rf"(?: ?')?(?:[,.]? {{1,2}}(?:and )?|-)?(?P<rest>{NUMBER})(?P<half>[ -]1/2)?"
    rf"(?: ?(?:inch(?:es)?|in\b|\"|''|ounces?|oz)|(?= ?[,.;)]| tall| and|\s*$)|(?<=\d)(?= ))"
)
_ROMAN = re.compile(r"(iv|i{1,3})[ab]?(?:(?: ?[-/] ?| to )(iv|i{1,3}))?\b")
_ROMANS = {"i": 1.0, "ii": 2.0, "iii": 3.0, "iv": 4.0}
_OUT_OF = re.compile(
    rf"(?: ?/ ?| (?:out )?of (?:a possible )?| over )({NUMBER})(?!/\d)"
    rf"| on (?:a|the) (?:pain )?scale (?:of|from) (?:0|1|zero|one)(?: to |-)(10|ten)"
)
_SIDE = re.compile(r"(?: range)? (systolic|diastolic)")
_IS_NORMAL = re.compile(r"normal|nl\b|ref|range|n\b|nv|nr|rr|expected")
_IS_GOAL = re.compile(r"goal|target|therap")
_INCHES = re.compile(r" ?in\b")
_NUMBER_NEXT = re.compile(r"[ :=]{0,3}\d")
_NAMES_NEXT = re.compile(r"[ :=+-]{1,3}\d")


class Tail(NamedTuple):
    end: int
    unit: str | None
    """The amount's, or one that stands apart, as in a table."""
    normal: tuple[float, float] | None


class ResultAmounts:
    def __init__(self, page: Page, amounts: AmountReader) -> None:
        self._text, self._written, self._amounts = page.text, page.written, amounts

    def item(self, measures: tuple[Measure, ...], at: int, limit: int, is_trend: bool = False) -> Item:
        text, is_pair = self._text, len(measures) > 1
        if len(measures) > 2:
            amounts = self.parts(list(measures), at, limit)
            return list(zip(measures, amounts, strict=True)) if len(amounts) == len(measures) else []
        if not (one := self.amount(measures[0], at, limit, is_trend, is_pair)):
            return []
        if not is_pair:
            return [(measures[0], one)]
        is_pressure = "body" in measures[0].traits
        part = (_OVER if is_pressure else _PARTS).match(text, one.end, limit)
        if not part or not (other := self.amount(measures[1], part.end(), limit, is_trend=True)):
            side = _SIDE.match(text, one.end, limit)
            if side and is_pressure:
                return [(measures[side[1] == "diastolic"], one)]
            is_systolic = one.size >= 60 and text.endswith("s", at, one.number_end) and not part  # "In the 80s"
            return [(measures[0], one)] if is_pressure and is_systolic else []
        if not is_pressure:  # "H&H 41/14.3" is turned around.
            return list(zip(measures[:: -1 if one.size > other.size else 1], (one, other), strict=True))
        if one.size <= other.size or not measures[0].units_for(one.size):
            return []
        if one.low is None or one.high is None:  # "<130/80" bounds both.
            other = other._replace(low=one.low and other.low, high=one.high and other.high, exclusive=one.exclusive)
        return [(measures[0], one._replace(unit=other.unit) if other.unit else one), (measures[1], other)]

    def parts(self, measures: list[Measure], at: int, limit: int) -> list[Amount]:
        """An amount for each measure, for as far as a list of them goes: "2.1, 8.3 and 54"."""
        amounts: list[Amount] = []
        for measure in measures:
            if not (amount := self.amount(measure, at, limit, in_pair=True)):
                break
            amounts.append(amount)
            if not (part := _PARTS.match(self._text, self.tail(amount, limit).end, limit)):
                break
            at = part.end()
        return amounts

    def next_cell(self, at: int, limit: int) -> int:
        """Past a result's flags, and the gap to a table's next column."""
        for pattern in (_FLAGS, _CELL):
            at = found.end() if (found := pattern.match(self._text, at, limit)) else at
        return at

    def amount(
        self, measure: Measure, at: int, limit: int, is_trend: bool = False, in_pair: bool = False
    ) -> Amount | None:
        """The amount here, unless its number counts something else."""
        amount = self._amounts.at(self._text, at, limit, is_trend)
        if "scale" in measure.traits:
            return self._score(measure, amount, at, limit)
        if amount is None:
            return None
        if measure.unit in ("cm", "kg"):
            amount = self._of_body(amount, measure.unit, limit)
        elif amount.unit == "g" and "g/dL" in measure.units_for(amount.size):  # "Hemoglobin 9 g"
            return amount._replace(unit=None)
        elif amount.unit and amount.unit != measure.unit:
            amount = self._respelled(amount, measure.unit)
        if amount.unit is None and (counts := _COUNTS_OTHERS.match(self._text, amount.end, limit)):
            word = self._written[amount.end : counts.end()].strip()
            is_next_name = word == "HR" and _NUMBER_NEXT.match(self._text, counts.end())  # "BP 160/86 HR 100"
            return amount if word == "H" or is_next_name or (in_pair and counts[0][0] == "/") else None
        return amount

    def _respelled(self, amount: Amount, usual: str) -> Amount:
        """Units that only the measure can tell: a count's "G/L" and "K". In "Plt 61L K 5.4" neither letter is one."""
        unit, written = amount.unit or "", self._written[amount.number_end : amount.end].strip()
        is_name = unit in ("10*3", "mg") and _NAMES_NEXT.match(self._text, amount.end)
        if is_name or written == "U/A" or (written == "L" and usual != "L"):
            return amount._replace(unit=None, end=amount.number_end)
        if (written == "mM" and is_concentration(usual)) or (unit == "uL" and is_count(usual)):
            return amount._replace(unit="mmol/L" if written == "mM" else "/uL")
        if is_count(usual) and written == "G/L":
            return amount._replace(unit="10*9/L")
        if is_count(usual) and unit.startswith("10*") and "/" not in unit:
            return amount._replace(unit=f"{unit}/{'L' if unit in ('10*9', '10*12') else 'uL'}")
        return amount

    def _of_body(self, amount: Amount, usual: str, limit: int) -> Amount:
        """Feet and inches as inches, and pounds and ounces as pounds."""
        text, unit, end = self._text, amount.unit, amount.end
        if unit is None and usual == "cm" and (inches := _INCHES.match(text, end)) and CLOSES.match(text, inches.end()):
            return amount._replace(unit="[in_i]", end=inches.end())
        if unit is None and usual == "kg" and text.startswith("#", end):
            amount = amount._replace(unit="[lb_av]", end=end + 1)
        if amount.low != amount.high:
            return amount
        rest = _SMALLER.match(text, amount.end, limit)
        if amount.unit == "[lb_av]" and rest and rest[0].endswith(("oz", "ounce", "ounces")):
            total, unit = amount.size + number(rest["rest"]) / 16, amount.unit
        elif unit == "[ft_i]" or (unit is None and text.startswith(("'", " '"), end)):
            rest = rest if rest and (number(rest["rest"]) < 12 or not amount.size) else None
            total, unit = amount.size * 12 + (number(rest["rest"]) + 0.5 * bool(rest["half"]) if rest else 0), "[in_i]"
        else:
            return amount
        return amount._replace(low=total, high=total, unit=unit, end=rest.end() if rest else amount.end)

    def _score(self, measure: Measure, amount: Amount | None, at: int, limit: int) -> Amount | None:
        """It has its unit only if it is written over its most, as "7/10"."""
        text, most = self._text, measure.plausible[0].most
        if amount is None:
            if most > len(_ROMANS) + 1 or not (roman := _ROMAN.match(text, at, limit)):
                return None
            return Amount(_ROMANS[roman[1]], _ROMANS[roman[2] or roman[1]], None, at, roman.end(), roman.end())
        if over := _OUT_OF.match(text, amount.number_end, limit):
            return amount._replace(unit="{score}", end=over.end()) if number(over[1] or over[2]) == most else None
        counts = _COUNTS_OTHERS.match(text, amount.end, limit)
        is_the_scale = amount.size <= 1 and amount.high == most > amount.size
        if is_the_scale or (counts and "poi" not in counts[0]):
            return None
        return amount if amount.unit is None or amount.unit in measure.plausible[0].units else None

    def tail(self, amount: Amount, limit: int) -> Tail:
        text, at, unit = self._text, amount.end, amount.unit
        if text[at : at + 2] in (", ", ". ", ".\n") and not text.startswith(("normal", "ref"), at + 2):
            return Tail(at, unit, None)
        at, unit = self._past_unit(at, unit, limit)
        found = _RANGE.match(text, at, limit)
        label = found and found["label"]
        if not found or (label and not _IS_NORMAL.search(label) and not _IS_GOAL.search(label)):
            return Tail(at, unit, None)
        own_unit, at = self._amounts.unit_at(text, found.end(), limit)
        if ("(" in found[0] or "[" in found[0]) and (closed := _RANGE_END.match(text, at, limit)):
            at = closed.end()
        if (label and _IS_GOAL.search(label)) or (unit and own_unit and own_unit != unit):
            return Tail(at, unit, None)
        least, most = found["least"] or found["over"], found["most"] or found["under"]
        normal = number(least) if least else -inf, number(most) if most else inf
        return Tail(*self._past_unit(at, unit or own_unit, limit), normal)

    def _past_unit(self, at: int, unit: str | None, limit: int) -> tuple[int, str | None]:
        flags = _FLAGS.match(self._text, at, limit)
        if unit is None:
            apart, end = self._amounts.unit_at(self._text, self.next_cell(at, limit), limit)
            if apart and ("/" in apart or apart in ("%", "fL")):
                return end, apart
        return flags.end() if flags else at, unit
