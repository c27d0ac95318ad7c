"""Times, flags and numbers from the text columns of `tables.read_table`, as people spell them."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.errors import CaueError

LINE = "_line"
SOURCE, PASSED_OVER = b"source", b"passed_over"
"""In a batch's metadata: its file, and how many lines beside its rows were no data."""
TIME = pa.timestamp("us")

UNKNOWN = {"na", "n/a", "nan", "nat", "none", "null", "unknown", "-", ".", "#n/a", "<na>"}
FLAGS = {
    **dict.fromkeys(["1", "true", "t", "yes", "y"], True),
    **dict.fromkeys(["0", "false", "f", "no", "n"], False),
}
SEXES = {
    **dict.fromkeys(["f", "female", "woman", "w", "8532"], "F"),  # 8532 and 8507 are OMOP's concepts.
    **dict.fromkeys(["m", "male", "man", "8507"], "M"),
}
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

_ZONE = r"z|utc|gmt|[+-]\d\d(?::?\d\d)?|[+-]\d:\d\d|[a-z]+(?:/[\w+-]+)+"
"""Oracle writes -5:00, or America/New_York."""
_CLOCK = (
    r"(?:[t ,:]+(?:at )?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    rf" ?(?P<half>[ap]m(?![a-z]*/))? ?(?P<offset>{_ZONE})?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
SPELLINGS = [
    re.compile(date + _CLOCK)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<first>\d\d?)[-/.](?P<next>\d\d?)[-/.](?P<year>\d{4})",
        _WEEKDAY + r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- ]?(?P<month>[a-z]{3,9})[-., ]*(?P<year>\d{4})",
        _WEEKDAY + r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]


def source_of(table: pa.Table) -> str:
    return str(table.schema.metadata[SOURCE].decode())


def refuse_rows(table: pa.Table, wrong: pa.Array, problem: str) -> None:
    """Stop at the first row that is wrong, naming its file and line. No message quotes a cell: it may be a note."""
    row = pc.index(wrong, True).as_py()
    if row >= 0:
        raise CaueError(f"{source_of(table)}: line {table[LINE][row]}: {problem}")


def cells(table: pa.Table, column: str) -> pa.Array:
    """A column, all null if the table lacks it."""
    return table[column].combine_chunks() if column in table.column_names else pa.nulls(len(table), pa.string())


def parse_flags(table: pa.Table, column: str) -> pa.Array:
    return _parse(
        table, column, lambda text: FLAGS[_whole(text)], pa.bool_(), "is not 1 or 0, true or false, yes or no."
    )


def parse_choices(table: pa.Table, column: str, choices: Mapping[str, str], problem: str) -> pa.Array:
    return _parse(table, column, lambda text: choices[_whole(text)], pa.string(), problem)


def parse_numbers(table: pa.Table, column: str) -> pa.Array:
    def number(text: str) -> float:
        if not re.fullmatch(r"\d+(\.\d+|,\d\d?|,\d{4,})?(e[+-]?\d\d?)?", text):  # 1,200 could be either.
            raise ValueError
        return float(text.replace(",", "."))

    return _parse(table, column, number, pa.float64(), "is not a plain number of 0 or more.")


def parse_sexes(table: pa.Table, column: str) -> pa.Array:
    """F, M, or null for any other value."""
    return _parse(table, column, lambda text: SEXES.get(_whole(text)), pa.string(), "")


def parse_times(table: pa.Table, column: str, *, day_as_end: bool = False, day_first: bool | None = None) -> pa.Array:
    """Timestamps. A day counts as its start, or as its end. A time with an offset becomes UTC.

    pandas, Parquet and databases write a day as its midnight, so a midnight on the value's own clock is a day.
    """
    texts = cells(table, column)
    if pc.all(pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d$"), min_count=0).as_py():
        with suppress(pa.ArrowInvalid):  # The general way below names the line.
            times = texts.cast(TIME)
            is_day = pc.equal(times, pc.floor_temporal(times, unit="day"))
            return pc.if_else(is_day, end_of_day(times), times) if day_as_end else times
    parts = {text: _time_parts(text) for text in map(_plain, pc.unique(texts).drop_null().to_pylist())}
    if day_first is None:
        day_first = _day_comes_first(table, column, parts)
    if len({part["offset"] is None for part in parts.values() if part and part["hour"]}) > 1:
        refuse_rows(table, _offsets(texts), f"{column} has a UTC offset here and none elsewhere. Give all one or none.")
    advice = "is not a date. Write it as 2024-01-31 or 2024-01-31 14:30, with a four-digit year."
    return _parse(table, column, lambda text: _time(parts[text], day_first, day_as_end), TIME, advice)


def later(one: pa.Array, other: pa.Array) -> pa.Array:
    """The later of two times, or the one that is known."""
    return pc.max_element_wise(one, other)


def end_of_day(times: pa.Array) -> pa.Array:
    return pc.add(pc.floor_temporal(times, unit="day"), timedelta(days=1, microseconds=-1))


def parse_offsets(table: pa.Table, column: str) -> pa.Array:
    """Each time's offset from UTC as a duration. Null where it has none."""
    if not pc.any(_offsets(cells(table, column))).as_py():
        return pa.nulls(len(table), pa.duration("us"))
    return _parse(table, column, lambda text: _offset(_time_parts(text)), pa.duration("us"), "is not a date.")


def _offset(part: dict[str, Any]) -> timedelta | None:
    if not (written := part["offset"]):
        return None
    if "/" in written:  # A zone's offset depends on the date, so the order of day and month must be plain.
        if "first" in part:
            raise ValueError
        return ZoneInfo(_zone_names()[written]).utcoffset(_on_its_clock(part, None).replace(fold=1))
    hours = re.sub(r"^([+-])(\d:)", r"\g<1>0\2", written) if written[0] in "+-" else "Z"
    return datetime.fromisoformat(f"2000-01-01T00:00{hours}").utcoffset()


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _offsets(texts: pa.Array) -> pa.Array:
    return pc.match_substring_regex(texts, rf"(?i):\d\d.*({_ZONE})$")


def _whole(text: str) -> str:
    """A whole number in its shortest spelling, whether it was saved as 1.00 or 1E+00. Any other text as it is."""
    if (
        re.fullmatch(r"[+-]?\d*[.,]?\d*(?<=[\d.])(e[+-]?\d{1,3})?", text)
        and (number := float(text.replace(",", "."))).is_integer()
    ):
        return str(int(number))
    return text


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def _parse(table: pa.Table, column: str, parse: Callable[[str], Any], kind: pa.DataType, problem: str) -> pa.Array:
    """Parse a column, or refuse its first bad row. Each distinct value is parsed once."""
    texts = cells(table, column)
    encoded = texts.dictionary_encode()
    values = []
    for text in encoded.dictionary.to_pylist():
        plain = _plain(text)
        try:
            values.append(None if plain in UNKNOWN else parse(plain))
        except (KeyError, ValueError, OverflowError):
            refuse_rows(table, pc.equal(texts, text), f"{column} {problem}")
    return pa.array(values, kind).take(encoded.indices)


def _time_parts(text: str) -> dict[str, Any]:
    return next((match.groupdict() for spelling in SPELLINGS if (match := spelling.fullmatch(text))), {})


def _day_comes_first(table: pa.Table, column: str, parts: dict[str, dict[str, Any]]) -> bool:
    pairs = {text: (int(part["first"]), int(part["next"])) for text, part in parts.items() if "first" in part}
    day_first = any(first > 12 for first, _ in pairs.values())
    month_first = any(second > 12 for _, second in pairs.values())
    unclear = [text for text, (first, second) in pairs.items() if first != second]
    if unclear and day_first == month_first:
        wrong = pa.array([text is not None and _plain(text) == unclear[0] for text in table[column].to_pylist()])
        refuse_rows(
            table,
            wrong,
            f"{column} does not show whether the day or the month comes first. "
            "Write dates as 2024-01-31, or in a build set day_first.",
        )
    return day_first


def _time(part: dict[str, Any], day_first: bool | None, day_as_end: bool) -> datetime:
    moment = _on_its_clock(part, day_first)
    if day_as_end and moment.time() == time.min:
        moment = datetime.combine(moment, time.max)
    return moment - (_offset(part) or timedelta())


def _on_its_clock(part: dict[str, Any], day_first: bool | None) -> datetime:
    if "first" in part:
        day, month = (part["first"], part["next"]) if day_first else (part["next"], part["first"])
    else:
        day, month = part["day"], part["month"]
    if month.isalpha():
        month = [name.startswith(month) for name in MONTHS].index(True) + 1
    date = datetime(int(part["year"]), int(month), int(day))
    if part["hour"] is None:
        return date
    hour = int(part["hour"]) % 12 + 12 * (part["half"] == "pm") if part["half"] else int(part["hour"])
    microsecond = int((part["fraction"] or "").ljust(6, "0")[:6])
    return date.replace(hour=hour, minute=int(part["minute"]), second=int(part["second"] or 0), microsecond=microsecond)


def plain_names(names: pa.Array) -> pa.Array:
    """So that case, surrounding spaces and the form of a character do not matter."""
    return pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(names, "NFKC")))
