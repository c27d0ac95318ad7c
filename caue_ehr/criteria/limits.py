"""A comparison in words, such as ">= 20 mg/day" or "18 to 65 years", as limits."""

import re
from dataclasses import replace
from functools import cache
from math import inf
from typing import Literal

from caue_ehr.concepts.facts.measures import Measure, convert, is_concentration
from caue_ehr.concepts.facts.numerals import DIGITS, NUMBER, AmountReader, number
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.wordlists import builtin_tables
from caue_ehr.criteria.criterion import Limits, MisreadError, Topic
from caue_ehr.criteria.syntax import Words

LONGEST_WINDOW = 100_000  # In days
SPREAD = 10
"""A threshold this many times beyond what a patient can show was written in another unit, or misprinted."""
_MORE, _LESS = "more|greater|higher|older|over|above", "less|lower|fewer|younger|under|below"
_OR_EQUAL = r"{sign}\s*(?:/|or\s*)?=|={sign}|(?:{word})(?: than)? or equal to|equal to or (?:{word})(?: than)?"
_OPERATORS = {
    ">=": _OR_EQUAL.format(sign=">", word=_MORE) + "|≥|at least|not? less than",
    "<=": _OR_EQUAL.format(sign="<", word=_LESS) + "|≤|at most|up to|not? more than",
    ">": rf">|(?:{_MORE})(?: than)?|exceeding",
    "<": rf"<|(?:{_LESS})(?: than)?",
    "=": "=|equal to",
}
_ROMANS = {"i": 1, "ii": 2, "iii": 3, "iv": 4}
_NUMBER = rf"(?:-?{DIGITS}|(?:iv|i{{1,3}})\b)"
_LOW, _UNIT = rf"(?P<low>{_NUMBER}) ?", r"(?P<unit>.*?)"
_TO = rf"(?P<first_unit>[^\d\s]\S*?)?(?: ?[-–~] ?| to | and )(?P<high>{_NUMBER}) ?"
_OR = rf" ?(?:(?P<more>\+|(?:or|and) (?:{_MORE}))|(?P<less>(?:or|and) (?:{_LESS})))(?: years| of age)?"
_FORMS = [
    re.compile(rf"(?:between|from)? ?{_LOW}{_TO}{_UNIT}(?: inclusive)?"),
    re.compile(rf"(?P<operator>{'|'.join(_OPERATORS.values())}) ?{_LOW}{_UNIT}"),
    re.compile(_LOW + _UNIT + _OR),
    re.compile(_LOW + _UNIT),
]
STARTS = re.compile(
    rf"(?:^|(?<=\s)|(?=[<>=≤≥]))(?:[<>=≤≥]|(?:(?:{'|'.join(_OPERATORS.values())}|between|from) )?{_NUMBER})",
    re.IGNORECASE,
)
"""Where a comparison may start within some words."""
_YEARS = re.compile(r"(?:(?:years?|yrs?|y)(?:[ -]old| of age)?|y/?o)?")
_DAYS_IN = {"day": 1, "week": 7, "month": 30.4375, "year": 365.25}
_DAILY = re.compile(r" (?:daily|a day|qd|per day)$")


def limits_in(words: Words) -> Limits:
    """With the unit as written."""
    text = (
        words.text.lower()
        .replace("µ", "u")
        .replace("μ", "u")
        .replace("×", "x")
        .translate(str.maketrans("²³⁶⁹", "2369"))
    )
    if not (found := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)):
        raise MisreadError(words.place, "expected a comparison such as > 1.5 mg/dL, or between 6.5 and 9.5.")
    if re.search(r"(?<![\d.])[1-9]\d{0,2}\.[05]00(?!\d)", text):
        raise MisreadError(words.place, "this point could mark thousands or a fraction. Leave it out, or its zeros.")
    parts = found.groupdict()
    low, high = (
        _ROMANS.get(own) or number(own.lstrip("-")) * (-1 if own[0] == "-" else 1)
        for own in (parts["low"], parts.get("high") or parts["low"])
    )
    if low > high:
        raise MisreadError(words.place, "the range ends before it starts.")
    if parts.get("first_unit") and not parts["unit"].startswith(parts["first_unit"]):
        raise MisreadError(words.place, "write the unit once, after the range.")
    signs = (sign for sign, own in _OPERATORS.items() if re.fullmatch(own, parts.get("operator") or ""))
    sign = next(signs, ">=" if parts.get("more") else "<=" if parts.get("less") else "=")
    return Limits(
        -inf if "<" in sign else low, inf if ">" in sign else high, sign == ">", sign == "<", parts["unit"] or None
    )


def of_age(words: Words) -> Limits:
    limits = limits_in(words) if STARTS.match(words.text) and re.search(r"\d", words.text) else None
    if (
        not limits
        or not _YEARS.fullmatch(limits.unit or "")
        or any(abs(own) < inf and own % 1 for own in (limits.low, limits.high))
    ):
        raise MisreadError(words.place + len(words.text) - len(words.text.lstrip("<>=≤≥ ")), "expected whole years.")
    if limits.unit:
        _refuse_equals(words)
    return replace(limits, unit=None)


def of_days(words: Words) -> Limits:
    limits = limits_in(words)
    if (days := _DAYS_IN.get((limits.unit or "").removesuffix("s"))) is None:
        raise MisreadError(words.place, "expected days, weeks, months or years.")
    low, high = (round(own * days) if abs(own) < inf else own for own in (limits.low, limits.high))
    return replace(limits, low=low, high=high, unit="days")


def days_in(period: Words) -> int:
    """Of the length of time in these words. A month has 30.44 days."""
    found = re.search(rf"(?:\b({NUMBER})[ -]?)?(hour|day|week|month|year)", period.text)
    if not found or found[2] == "hour":
        raise MisreadError(period.place, "windows count calendar days. Write days, weeks, months or years.")
    if not found[1] and period.text[found.end() :].startswith("s"):
        raise MisreadError(period.place, f"say how many {found[2]}s.")
    return min(round(number(found[1] or "1") * _DAYS_IN[found[2]]), LONGEST_WINDOW)


def of_amount(words: Words, topic: Topic) -> tuple[Literal["value", "dose"], Limits]:
    limits, measure = limits_in(words), topic.measure
    unit = _ucum(limits.unit, measure, words.place)
    if measure and "scale" not in measure.traits and measure.unit != "{score}":
        _refuse_equals(words)
    if (
        topic.roles & Role.DRUG
        and not (unit and is_concentration(unit))
        and (not measure or (unit and "given" in measure.traits and not _fits(unit, measure)))
    ):
        if not unit:
            raise MisreadError(words.place, "say what the dose is in, such as mg for each dose or mg/day for a day's.")
        return "dose", replace(limits, unit=unit)
    if not measure and not topic.roles & (Role.TEST | Role.DRUG):
        raise MisreadError(words.place, f"{topic.name} has no value or dose to compare.")
    numbers = [own for own in (limits.low, limits.high) if abs(own) < inf]
    if not unit:
        if not measure or not measure.unit:
            raise MisreadError(words.place, f"say in which unit {topic.name} is meant.")
        likely = measure.units_for(*numbers) or measure.units_for(numbers[-1]) or [measure.unit]
        return "value", replace(limits, unit=likely[0], is_assumed=True)
    if measure and measure.plausible:
        ranges = [
            (convert(numbers[-1], unit, units[0], measure), least, most) for units, least, most in measure.plausible
        ]
        if not any(
            own is not None and (least / SPREAD <= own <= most * SPREAD or own <= 0 or not most)
            for own, least, most in ranges
        ):
            usual = " or ".join(own.units[0] for own in measure.plausible)
            raise MisreadError(
                words.place, f"no patient's {topic.name} is near {numbers[-1]:g} {unit}. It is measured in {usual}."
            )
    return "value", replace(limits, unit=unit)


def _refuse_equals(words: Words) -> None:
    """Text that went through another program often has "=" where it had "≥" or "≤", or before an age nothing."""
    if re.match(r"=(?![<>])|\d+ years?(?: old| of age)?$", words.text):
        raise MisreadError(words.place, 'write ">=" or "<=". If just this number is meant, write a range: 5 to 5.')


def _fits(unit: str, measure: Measure) -> bool:
    return any(convert(1, unit, own.units[0], measure) is not None for own in measure.plausible)


def _ucum(written: str | None, measure: Measure | None, place: int) -> str | None:
    if not written or written in ("points", "degrees"):
        return None
    listed = {unit.lower(): unit for own in (measure.plausible if measure else ()) for unit in own.units}
    text = _DAILY.sub("/day", written)
    code, end = _reader().unit_at(text, 0, len(text))
    if unit := listed.get(written) or (code if end == len(text) else None):
        return unit
    if re.search(r"\bu[ln][ln]\b|normal", written):
        raise MisreadError(
            place, "a laboratory's limit of normal is not in the record. Write the number that it gives."
        )
    raise MisreadError(place, "this is no unit, such as mg/dL or mg/day.")


@cache
def _reader() -> AmountReader:
    return AmountReader(builtin_tables().units)
