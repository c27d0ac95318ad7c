"""The days that words allow: "in 2009", "07-Mar-19", "3 weeks ago", "at age 35"."""

import calendar
import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.facts.numerals import NUMBER, PERIOD, Page, number, one_of
from caue_ehr.text.pieces import DIGIT, Ints

Days = tuple[date, date]

_MONTHS = "january february march april may june july august september october november december"
_MONTH_WORDS = f"{_MONTHS} jan feb mar apr jun jul aug sep sept oct nov dec"
_MONTH_NUMBERS = {name[:3]: n for n, name in enumerate(_MONTHS.split(), 1)}
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_NEAR = "yesterday today tonight tomorrow age aged"
_SPANS = f"week month year night morning afternoon evening am {_WEEKDAYS}"
_COUNTED = "ago pta old age admission presentation"
_ALSO_WORDS = ("may", "march", "mar", "dec", "aug", "oct", "sep")
_VAGUE = {
    "a": (1, 1),
    "an": (1, 1),
    "a couple": (2, 3),
    "a couple of": (2, 3),
    "a few": (2, 5),
    "few": (2, 5),
    "several": (2, 9),
}
_M, _D = one_of(_MONTH_WORDS), r"(?:3[01]|[12]\d|0?[1-9])"
_Y = r"(?:19|2[0-2])\d\d"  # MIMIC shifts its dates into the 22nd century.
_SOME = rf"(?:{NUMBER}|a couple(?: of)?|a few|few|several|an?)"
_DATE = re.compile(
    rf"(?:(?P<y1>{_Y})(?P<mark>[-/.])(?P<m1>\d\d?)(?P=mark)(?P<iso>\d\d?)(?:t(?=\d\d:))?"
    rf"|(?P<a>\d\d?)(?P<part>[-/.])(?P<b>\d\d?)(?P=part)(?P<numeric>{_Y}|(?<!\.)\d\d)"
    rf"|(?P<m2>\d\d?)[/-](?P<monthly>{_Y})|(?P<c>\d\d?)/(?P<short>\d\d?)"
    rf"|(?P<d3>{_D})(?:st|nd|rd|th)?(?: of |[-/ ])?(?P<day_first>{_M})"
    rf"(?:\.?(?:,? |[-/])?(?P<y3>{_Y}|(?<=[-/a-z])\d\d))?"
    rf"|(?P<month>{_M})(?:\.? ?(?:the )?(?P<d4>{_D})(?:st|nd|rd|th)?(?!\d)(?:-{_D}\b)?)?"
    rf"(?:(?:(?<=[a-z])\.)?(?:,? (?:of )?|[-/,]| ?(?='))(?P<y4>{_Y}|'\d\d)|(?P<of_last> (?:of )?(?:last|this) year))?"
    rf"|(?P<decade>{_Y})'?s|(?P<year>{_Y})(?:(?:-| to )(?P<until>{_Y}))?|'(?P<clipped>\d\d)"
    rf"|(?P<some>{_SOME})(?:(?: ?- ?| to | or )(?P<more>{NUMBER}))?(?P<half> and a half|[ -]1/2)?[ -]?"
    rf"(?P<period>{PERIOD}|[dy])s?(?P<ago> ago| prior to (?:this )?(?:admission|presentation)| pta)"
    rf"|(?P<near>yesterday|today|tonight|tomorrow|this (?:morning|afternoon|evening|am|a\.m)|last (?:night|evening))"
    rf"|(?P<which>last|this|next|on) (?P<span>week|month|year|{one_of(_WEEKDAYS)})"
    rf"|(?:aged?(?: of)?|when (?:he|she|the patient) was) (?P<age>{NUMBER})(?: (?:years?|yrs?)(?: old)?)?"
    rf"|(?P<aged>{NUMBER})(?: (?:years?|yrs?) (?:of age|old)))"
    r"(?![a-z\d%]|[./]\d|-\d)"
)
_COUNTS = re.compile(
    rf"[ -]?(?:{PERIOD}|/|"
    + one_of(
        "mg mcg g gm grams ml cc l units unit u iu kcal cal calorie calories per cgy gy ng pg mm cm feet ft steps "
        "points point lbs pounds kg daily bid hrs cells copies meq strength murmur pain"
    )
    + r")| (?:[a-z]+ ){1,2}(?:road|rd|street|st|avenue|ave|drive|lane|boulevard|blvd|way|court)\b"
)
_INTRODUCED = re.compile(
    r"\b(?:in|on|since|from|of|dated?|until|around|circa|early|late|mid|last|this|next|by|before|after|during)[ :-]+"
    r"(?:the )?$"
)
_AS_DAY = re.compile(r"\b(?:on|since|from|dated?|until)[ :]+$")
_NO_YEAR = re.compile(
    r"(?:\b(?:at|room|suite|number|no|ext|model|limit|total|count|level|was|is|to|than|weighing)\.?|[#<>=$]) ?$"
    r"|\d[/:.-]$|(?<!spring)(?<!summer)(?<!fall)(?<!autumn)(?<!winter)(?<!end)(?<!middle)(?<!beginning)(?<!as) of $"
)
_AT_AGE = re.compile(r"\b(?:at|since|from|around)(?: about| around| approximately)?(?: the)? $|when s?he was $")
_ROUGHLY = re.compile(r"(?:\b(?:about|approximately|around|roughly|some|nearly|almost) |~ ?)$")
_UNBOUNDED = re.compile(r"\b(?:over|than|least|within|the|past|until|till) $")
_AHEAD = re.compile(
    r"\b(?:will|scheduled|schedule|planned|plan|next|due(?! to)|upcoming|return|recheck|follow[- ]?up|f/u"
    r"|appointment)\b"
)
_DAY_FIRST = re.compile(r"(?<![\d/.-])(?:1[3-9]|2\d|3[01])[/-](?:0?[1-9]|1[0-2])[/-]\d\d")
_UNPLACED = re.compile(
    rf"(?<![\w.,/-])(?:[0-2]?\d:[0-5]\d(?: ?[ap]m)?|1?\d ?[ap]m"
    rf"|(?:(?:for|x) ?)?{_SOME}(?:(?:-| to ){NUMBER})?[ -]{PERIOD}(?![ -]old| of age)"
    r"(?: (?:later|earlier|prior))?|(?:post-?operative|post-?op|hospital) day #?\d{1,3}|pod ?#?\d{1,3})(?!\w)"
)


class WrittenDate(NamedTuple):
    start: int
    end: int
    days: Days | None
    """None if it takes the note's day or the patient's age, and that is not known."""
    by_age: bool


class Calendar(NamedTuple):
    """What is known of one text."""

    day: date | None
    born: Days | None


def find_dates(page: Page, calendars: Sequence[Calendar]) -> list[WrittenDate]:
    pieces, text = page.pieces, page.text
    at = _candidates(page)
    found: list[WrittenDate] = []
    # One date that can only be day first, such as 25/03/2020, makes all of its text's so.
    parted = at[pieces.among_at("/ -", at, 3) & pieces.among_at(" ".join(map(str, range(13, 32))), at)].tolist()
    day_first = {pieces.text_ids[own] for own in parted if _DAY_FIRST.match(text, pieces.starts[own])}
    read_to = 0
    columns = pieces.starts[at], pieces.text_ids[at], page.sentence_spans(at)[0], page.text_spans(at)[1]
    for start, text_id, sentence_start, text_end in zip(*(own.tolist() for own in columns), strict=True):
        if start < read_to or not (written := _DATE.match(text, start, text_end)):
            continue
        lead = text[max(sentence_start, start - 60) : start]
        if not _is_date(page, written, lead[-24:]):
            continue
        try:
            days = _days(written, lead, calendars[text_id], text_id in day_first)
        except (ValueError, OverflowError):  # No such day
            continue
        read_to = written.end()
        found.append(WrittenDate(start, read_to, days, bool(written["age"] or written["aged"])))
    return found


def _candidates(page: Page) -> Ints:
    """The pieces at which a date could start. Most numbers and most "on"s are not among them."""
    pieces, among = page.pieces, page.pieces.among_at
    at = page.numbers[pieces.initial_kinds[page.numbers] == DIGIT]
    lengths, then = pieces.ends[at] - pieces.starts[at], page.is_number.take(at + 2, mode="clip")
    is_parted = among("/ - .", at, 1) & then & (among("/", at, 1) | among("- .", at, 3))
    is_parted |= among("-", at, 1) & (pieces.lengths.take(at + 2, mode="clip") == 4)
    is_inner = among("/ - .", at, -1) & pieces.attached[at] & pieces.attached[at - 1] & page.is_number[(at - 2).clip(0)]
    is_start = (lengths == 4) | (lengths >= 7) | is_parted | among(_MONTH_WORDS, at, 1) | among(_MONTH_WORDS, at, 2)
    words = np.flatnonzero(pieces.among(f"{_MONTH_WORDS} {_NEAR} {_SPANS} {_COUNTED}"))
    counted = words[among(_COUNTED, words)]
    counted = counted[~among("old", counted) | among("was", counted, -3)]
    vague = (counted[:, None] - np.arange(2, 6)).ravel()
    spans = words[among(_SPANS, words)] - 1
    starts = (
        at[is_start & ~is_inner],
        at[(lengths == 2) & among("'", at, -1)] - 1,
        np.concatenate([at[among("when", at, -step)] - step for step in (3, 4)]),
        words[among(f"{_MONTH_WORDS} {_NEAR}", words)],
        spans[among("last this next on", spans)],
        page.numbers_before(counted, 6),
        vague[among("a an few several", vague)],
    )
    return np.unique(np.concatenate(starts))


def unplaced_times(text: str) -> list[tuple[int, int]]:
    """Times that name no day: "at 14:30", "for 3 days"."""
    return [found.span() for found in _UNPLACED.finditer(text)]


def _is_date(page: Page, found: re.Match[str], lead: str) -> bool:
    """Not "Hemoglobin dec 2 points", "2040 Elm Road" or "pain 3/10"."""
    start, end = found.span()
    if found["ago"] or found["span"]:
        return not _UNBOUNDED.search(lead)
    if found["near"] or found["iso"] or found["y3"] or found["y4"] or found["of_last"]:
        return True
    if name := found["month"] or found["day_first"]:
        written = page.written[start:end]
        if (
            name in _ALSO_WORDS
            and name.title() not in written
            and not _INTRODUCED.search(lead if written.isupper() else "")
        ):
            return False
        is_named = _INTRODUCED.search(lead) or ((found["d3"] or found["d4"]) and name.title() in written)
        return bool(is_named) and not (found["d4"] and _COUNTS.match(page.text, end))
    if _COUNTS.match(page.text, end):
        return False
    if found["short"]:
        is_year = found["short"][0] == "0" or int(found["short"]) > 31
        return bool(_AS_DAY.search(lead) or (is_year and lead.endswith("in ")))
    if found["age"] or found["aged"]:
        return bool(
            _AT_AGE.search(lead) or found[0].startswith("when") or (found["age"] and lead.endswith(("(", ", ")))
        )
    return bool(found["numeric"] or found["monthly"]) or not _NO_YEAR.search(lead)


def _days(found: re.Match[str], lead: str, known: Calendar, day_first: bool) -> Days | None:
    day = known.day
    if found["iso"]:
        return _span(int(found["y1"]), int(found["m1"]), int(found["iso"]))
    if found["numeric"]:
        a, b = int(found["a"]), int(found["b"])
        is_turned = a > 12 or (b <= 12 and (day_first or found["part"] == "."))
        return _span(_year(found["numeric"], day), *((b, a) if is_turned else (a, b)))
    if found["monthly"]:
        return _span(int(found["monthly"]), int(found["m2"]))
    if found["short"]:
        a, b = int(found["c"]), int(found["short"])
        if lead.endswith("in ") or b > 31 or (found["short"][0] == "0" and lead.endswith(("since ", "from "))):
            return _span(_year(found["short"], day), a)
        return _nearest(*((b, a) if a > 12 or (day_first and b <= 12) else (a, b)), day, lead)
    if name := found["day_first"] or found["month"]:
        month, number_, year = _MONTH_NUMBERS[name[:3]], found["d3"] or found["d4"], found["y3"] or found["y4"]
        of_month = int(number_) if number_ else None
        if found["of_last"]:
            return _span(day.year - ("last" in found["of_last"]), month, of_month) if day else None
        return _span(_year(year, day), month, of_month) if year else _nearest(month, of_month, day, lead)
    if year := found["year"] or found["clipped"] or found["decade"]:
        first = _year(year, day)
        last = first + 9 if found["decade"] else int(found["until"] or first)
        if last < first or first > (day.year + 5 if day else 2099):
            raise ValueError
        return date(first, 1, 1), date(last, 12, 31)
    if age := found["age"] or found["aged"]:
        if not known.born:
            return None
        years = int(number(age))
        first_day, last_day = (
            months_on(known.born[0], 12 * years),
            months_on(known.born[1], 12 * years + 12) - timedelta(1),
        )
        return (first_day, min(last_day, day or last_day)) if first_day <= (day or last_day) else None
    return _from_today(found, lead, day) if day else None


def _from_today(found: re.Match[str], lead: str, day: date) -> Days:
    if near := found["near"]:
        day += timedelta((near == "tomorrow") - (near == "yesterday" or near.startswith("last")))
        return day, day + timedelta(near.startswith("last night"))
    if span := found["span"]:
        step = {"last": -1, "next": 1}.get(found["which"], 0)
        if found["which"] == "on" and not span.endswith("day"):
            raise ValueError
        if span.endswith("day"):
            back = (day.weekday() - _WEEKDAYS.split().index(span)) % 7
            day += timedelta(7 - back if step > 0 or (step == 0 and _AHEAD.search(lead)) else -(back or -7 * step))
            return day, day
        if span == "week":
            monday = day + timedelta(7 * step - day.weekday())
            return monday, monday + timedelta(6)
        moved = months_on(day, 12 * step if span == "year" else step)
        return _span(moved.year, moved.month if span == "month" else None)
    least, most = _VAGUE.get(found["some"]) or (number(found["some"]), number(found["more"] or found["some"]))
    blur = 0.5 * bool(_ROUGHLY.search(lead) and least == most)
    half = 0.5 * bool(found["half"])
    return _back(day, max(least, most) + half + blur, found["period"]), _back(
        day, max(0, min(least, most) + half - blur), found["period"]
    )


def _back(day: date, count: float, period: str) -> date:
    if period[0] == "y" or period[:2] == "mo":
        months = count * (12 if period[0] == "y" else 1)
        return months_on(day, -int(months)) - timedelta(round(months % 1 * 30))
    return day - timedelta(int(count * {"w": 7, "d": 1, "h": 1 / 24}.get(period[0], 0)))


def months_on(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _span(year: int, month: int | None, day: int | None = None) -> Days:
    if month is None:
        return date(year, 1, 1), date(year, 12, 31)
    if day is None:
        return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])
    return date(year, month, day), date(year, month, day)


def _year(written: str, day: date | None) -> int:
    """Two digits are the latest such year up to the one after the note's. Without its day, 1941 to 2040."""
    if len(digits := written.lstrip("'")) == 4:
        return int(digits)
    last = day.year + 1 if day else 2040
    return last - (last - int(digits)) % 100


def _nearest(month: int, of_month: int | None, day: date | None, lead: str) -> Days | None:
    """A date without a year is the last such, or the next after a word of plans."""
    _span(2000, month, of_month)
    if day is None:
        return None
    place, today = (month, of_month or day.day), (day.month, day.day)
    if _AHEAD.search(lead):
        return _span(day.year + (place < today), month, of_month)
    return _span(day.year - (place > today or (place == today and lead.endswith("last "))), month, of_month)
