"""Which columns to read from a table, and how to find them under a header as people write it."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from caue_ehr.errors import CaueError

LONGEST_HEAD = 8_000_000
SEPARATORS = ",\t;|"
OTHER = "\0"
COLUMN_NAME = re.compile(r"(?!.*\d\d)[^\W\d][\w .()/:#-]{0,31}(?<!\.)")


@dataclass(frozen=True)
class Column:
    name: str
    spellings: tuple[str, ...] = ()
    """The headers that stand for it, best first. By default its name."""
    required: bool = True
    setting: str | None = None
    """The setting that names it, for the message when it is missing."""

    @property
    def headers(self) -> tuple[str, ...]:
        return self.spellings or (self.name,)


@dataclass(frozen=True)
class TableLayout:
    """What to read from a table. Cells are trimmed, and empty ones are null, except in a column named `text`."""

    columns: tuple[Column, ...]
    encoding: str = "utf-8"
    header_optional: bool = False
    is_term_list: bool = False
    """As terminologies are published: a row is one line and may end early, and comments start with "#"."""
    keeps_others: bool = False
    """Further columns are read too, each under its header between two `OTHER`."""

    @property
    def required(self) -> list[Column]:
        return [column for column in self.columns if column.required]


def head_of(lines: Iterator[str], titles: int) -> list[str]:
    """The lines among which a header may stand."""
    head = []
    for line in islice(lines, titles + 1):
        head.append(line)
        if len(line) > LONGEST_HEAD:
            break
    return head


def find_header(head: Sequence[str], source: str, layout: TableLayout) -> tuple[int, str, list[str] | None]:
    """The header's line, the separator and the header's cells; or the first row's line, the separator and None."""
    if not any(line.strip() for line in head):
        raise CaueError(f"{source}: is empty.")
    readings = [
        (
            number,
            separator,
            next(
                csv.reader([re.sub("[\r\n]+(?=.)", " ", line[:100_000])], delimiter=separator, skipinitialspace=True),
                [],
            ),
        )
        for number, line in enumerate(head)
        for separator in SEPARATORS
    ]

    def filled(cells: list[str]) -> int:
        return sum(bool(cell.strip()) for cell in cells)

    def recognised(cells: list[str]) -> int:
        keys = set(map(_key, cells))
        return sum(any(_key(header) in keys for header in column.headers) for column in layout.required)

    best = max(readings, key=lambda reading: recognised(reading[2]))
    if not recognised(best[2]):
        best = max(readings[: len(SEPARATORS)], key=lambda reading: filled(reading[2]))
    is_wider_header = recognised(best[2]) and filled(best[2]) > len(layout.required)
    if layout.header_optional and recognised(best[2]) < len(layout.required) and not is_wider_header:
        fitting = [reading for reading in readings if filled(reading[2]) == len(layout.required)]
        fitting = [reading for reading in fitting if not (layout.is_term_list and reading[2][0].startswith("#"))]
        if fitting:
            separator = max(SEPARATORS, key=[reading[1] for reading in fitting].count)
            number, _, cells = next(reading for reading in fitting if reading[1] == separator)
            return number, separator, _completed(cells, layout) if recognised(cells) else None
    return best


def _completed(header: list[str], layout: TableLayout) -> list[str]:
    """A header with one name for each required column, in which the unknown names stand for the missing columns."""
    known = {_key(name) for column in layout.columns for name in column.headers}
    keys = set(map(_key, header))
    missing = (column.headers[0] for column in layout.required if keys.isdisjoint(map(_key, column.headers)))
    return [next(missing, name) if name.strip() and _key(name) not in known else name for name in header]


def is_header(line: str, layout: TableLayout) -> bool:
    """Whether the line names every required column."""
    keys = set(map(_key, re.split(f"[{SEPARATORS}]", line)))
    return all(keys & set(map(_key, column.headers)) for column in layout.required)


def _key(header: str) -> str:
    """`Patient ID`, `patientId` and `PATIENT_ID` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


def read_columns(header: Sequence[str], source: str, layout: TableLayout, may_be_data: bool = False) -> dict[str, int]:
    """The place of each of the layout's columns that the header has."""
    keys = [_key(cell) for cell in header]
    places = {}
    for column in layout.columns:
        spelling = next((spelling for spelling in column.headers if _key(spelling) in keys), None)
        if spelling is not None:
            if keys.count(_key(spelling)) > 1:
                raise CaueError(f'{source}: two columns are named "{spelling}". Remove one.')
            places[column.name] = keys.index(_key(spelling))
        elif column.required:
            names = [cell.strip() for cell in header if cell.strip()]
            # A first row that is not a header holds patient data, which no message may show.
            is_known = any(_key(name) in keys for own in layout.columns for name in own.headers)
            are_names = names and all(map(COLUMN_NAME.fullmatch, names)) and (is_known or not may_be_data)
            found = f"found {', '.join(names[:30])}" if are_names else "found no header row with a name that is known"
            advice = f" Set {column.setting}." if column.setting else ""
            if layout.header_optional and not are_names:
                advice = f" Without one, a row holds just {' and '.join(one.name for one in layout.required)}."
            raise CaueError(f'{source}: no column "{column.headers[0]}"; {found}.{advice}')
    for place, cell in enumerate(header if layout.keeps_others else ()):
        if place not in places.values() and (place or cell.strip()):  # pandas and R put row numbers first, unnamed.
            name = cell.strip() or f"Unnamed: {place}"
            is_repeat = f"{OTHER}{name}{OTHER}" in places
            places[f"{OTHER}{name}{f'.{place}' * is_repeat}{OTHER}"] = place
    return places
