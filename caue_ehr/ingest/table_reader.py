"""The one reader of users' tables: delimited text, Excel, JSON Lines or Parquet, as columns of text.

Spark's executors run it too, because Spark's own CSV reader replaces bytes that do not fit the encoding, rewrites
line ends inside notes, and accepts a file that is cut off inside a note.
"""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caue_ehr.errors import CaueError
from caue_ehr.ingest.values import LINE, SOURCE, parse_flags, parse_numbers, parse_times, refuse_rows
from caue_ehr.ingest.workbooks import sheet_lines

__all__ = ["LINE", "parse_flags", "parse_numbers", "parse_times", "read_table"]

MAX_CELL_CHARACTERS = 32_000_000
MAX_TITLE_ROWS = 30
MAX_COMMENT_ROWS = 100  # CTD's header follows about 28.
HAS_HEADER = b"has_header"
"""In the metadata of a delimited table."""
OTHER = "\0"
BATCH_CHARACTERS = 8_000_000
BATCH_ROWS = 50_000
SEPARATORS = ",\t;|"
COMPRESSIONS = (".gz", ".bz2", ".zst")
FORMATS = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "workbook",
}
UNSUPPORTED = (".xls", ".ods", ".zip", ".sas7bdat", ".dta", ".rds")
COLUMN_NAME = re.compile(r"(?!.*\d\d)[^\W\d][\w .()/:#-]{0,31}(?<!\.)")
NULLS = pa.array(["", "NULL", "\\N"])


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
    encoding_setting: str = "encoding"
    is_term_list: bool = False
    """As terminologies are published: a row is one line and may end early, and comments start with "#"."""
    keeps_others: bool = False
    """Further columns are read too, each under its header between two `OTHER`."""

    @property
    def required(self) -> list[Column]:
        return [column for column in self.columns if column.required]


def read_table(
    path: Path | str,
    required: Sequence[str | Column],
    optional: Sequence[str | Column] = (),
    *,
    encoding: str = "utf-8",
    encoding_setting: str = "encoding",
    header_optional: bool = False,
) -> pa.Table:
    """The required columns and those optional ones that the file has, as strings, and each row's `LINE`.

    Without a header, the file must hold the required columns alone, in this order.
    """
    columns = [Column(name) if isinstance(name, str) else name for name in required]
    columns += [Column(name, required=False) if isinstance(name, str) else name for name in optional]
    return read_whole(Path(path), TableLayout(tuple(columns), encoding, header_optional, encoding_setting))


def read_whole(path: Path, layout: TableLayout) -> pa.Table:
    batches = list(read_batches(path, layout))
    if not batches:
        raise CaueError(f"{path}: has no rows.")
    return pa.concat_tables(batches, promote_options="default")


def read_batches(path: Path, layout: TableLayout) -> Iterator[pa.Table]:
    """The table in pieces of bounded size."""
    if not path.is_file():
        raise CaueError(f"{path}: {'a folder, not a table' if path.is_dir() else 'no such file'}.")
    with reading(str(path), layout.encoding, layout.encoding_setting):
        if table_format(path.name) == "parquet":
            with pq.ParquetFile(path) as file:
                yield from read_typed(file.iter_batches(batch_size=1024), str(path), layout)
        else:
            with pa.input_stream(path) as stream:
                yield from read_stream(stream, str(path), layout)


def table_format(name: str) -> str | None:
    """The format that a file's name promises, compressed or not."""
    return FORMATS.get(PurePath(without_compression(name)).suffix.lower())


def without_compression(name: str) -> str:
    return PurePath(name).stem if name.endswith(COMPRESSIONS) else PurePath(name).name


@contextmanager
def reading(source: str, encoding: str, setting: str = "encoding") -> Iterator[None]:
    """Turn a failure to decode or decompress into a message."""
    try:
        yield
    except UnicodeError:
        raise CaueError(
            f"{source}: not valid {encoding}. Save it as UTF-8, or name its encoding: --set {setting}=cp1252."
        ) from None
    except (OSError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or f"damaged or cut off ({str(error).splitlines()[0]})"
        raise CaueError(f"{source}: {cause}.") from None


def read_stream(stream: BinaryIO, source: str, layout: TableLayout) -> Iterator[pa.Table]:
    """Any format but Parquet, from bytes that are already decompressed."""
    if source.lower().endswith(UNSUPPORTED):
        raise CaueError(f"{source}: not a format that can be read. Save it as CSV, .xlsx, JSON Lines or Parquet.")
    if table_format(source) == "workbook":
        return _read_workbook(stream, source, layout)
    read = _read_json if table_format(source) == "json" else read_delimited
    return read(text_lines(stream, layout.encoding), source, layout)


def _read_workbook(stream: BinaryIO, source: str, layout: TableLayout) -> Iterator[pa.Table]:
    """Every sheet that has the header, or else the first that holds anything."""
    sheets = {name: (_head(lines, MAX_TITLE_ROWS), lines) for name, lines in sheet_lines(stream, source).items()}
    headed = [name for name, (head, _) in sheets.items() if any(is_header(line, layout) for line in head)]
    for name in headed or [name for name, (head, _) in sheets.items() if head][:1]:
        yield from read_delimited(
            chain(*sheets[name]), f'{source}, sheet "{name}"' if len(sheets) > 1 else source, layout
        )


def text_lines(stream: BinaryIO, encoding: str) -> Iterator[str]:
    """Lines with their ends as written. One of twice a cell's limit comes in pieces, the first of which is refused."""
    text = io.TextIOWrapper(stream, encoding=encoding, newline="")
    lines = iter(partial(text.readline, 2 * MAX_CELL_CHARACTERS), "")
    return chain([next(lines, "").removeprefix("\ufeff")], lines)


def read_typed(batches: Iterable[pa.RecordBatch], source: str, layout: TableLayout) -> Iterator[pa.Table]:
    """Columns that have types already become text, so that the same rules apply to them."""
    done = 0
    for batch in batches:
        cells = {}
        for name, place in _locate(batch.schema.names, source, layout).items():
            column = batch.column(place)
            if pa.types.is_nested(column.type):
                raise CaueError(f'{source}: column "{batch.schema.names[place]}" holds lists. Give each value a row.')
            if pa.types.is_floating(column.type):  # Arrow would write a long id as 1e+10.
                column = pa.array([None if x is None or x != x else repr(x) for x in column.to_pylist()], pa.string())
            cells[name] = column.cast(pa.string())
        yield _tidy(cells, range(done + 1, done + len(batch) + 1), source)
        done += len(batch)


def read_frame(frame: Any, source: str, layout: TableLayout) -> pa.Table:
    """A pandas DataFrame. A named index counts as a column, and columns that are not read may hold anything."""
    frame = frame.reset_index(drop=any(name is None or name in frame.columns for name in frame.index.names))
    places = sorted(set(_locate(list(map(str, frame.columns)), source, layout).values()))
    cells = pa.Table.from_pandas(frame.iloc[:, places].astype("string"), preserve_index=False)
    batch = pa.record_batch([column.combine_chunks() for column in cells.columns], cells.column_names)
    return next(read_typed([batch], source, layout))


def _read_json(lines: Iterable[str], source: str, layout: TableLayout) -> Iterator[pa.Table]:
    def records() -> Iterator[tuple[int, int, dict[str, Any]]]:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            if len(line) >= 2 * MAX_CELL_CHARACTERS:
                raise CaueError(f"{source}: line {number}: longer than {len(line):,} characters, the limit.")
            try:
                record = json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise CaueError(f"{source}: line {number}: not one whole JSON object, as JSON Lines has on each line.")
            yield number, len(line), record

    for numbers, batch in _batched(records()):
        keys = list(dict.fromkeys(chain.from_iterable(batch)))
        cells = {}
        for name, place in _locate(keys, source, layout).items():
            values = [record.get(keys[place]) for record in batch]
            for number, value in zip(numbers, values, strict=True):
                if isinstance(value, list | dict):
                    raise CaueError(f'{source}: line {number}: "{keys[place]}" holds several values. Give each a line.')
            cells[name] = pa.array([None if value is None else str(value) for value in values], pa.string())
        yield _tidy(cells, numbers, source)


def read_delimited(lines: Iterator[str], source: str, layout: TableLayout) -> Iterator[pa.Table]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    head = _head(lines, MAX_COMMENT_ROWS if layout.is_term_list else MAX_TITLE_ROWS)
    start, separator, header = _find_header(head, source, layout)
    spaced = separator != "\t" and f"{separator} " in head[start]
    metadata = {SOURCE: source, HAS_HEADER: "" if header is None else "yes"}
    if header is None:
        header = [column.headers[0] for column in layout.required]
    else:
        start += 1
    places = _locate(header, source, layout, may_be_data=True)
    width = max(place + 1 for place, cell in enumerate(header) if cell.strip())
    body = chain(head[start:], lines)

    def rows() -> Iterator[tuple[int, int, list[str]]]:
        number = start + 1
        try:
            for row, read in (
                _term_rows(body, separator, width) if layout.is_term_list else _rows(body, separator, spaced)
            ):
                if any(map(str.strip, row)) and row != header:
                    if len(row) < width or any(map(str.strip, row[len(header) :])):
                        raise CaueError(
                            f"{source}: line {number}: {len(row)} cells where {width} are expected. "
                            "The file is cut off, or a cell with a separator or a line break lacks its quotes."
                        )
                    yield number, sum(map(len, row)), row
                number = start + read + 1
        except csv.Error as error:
            raise CaueError(f"{source}: line {number}: {_explain(error, layout)}") from None

    for numbers, batch in _batched(rows()):
        cells = {name: pa.array([row[place] for row in batch], pa.string()) for name, place in places.items()}
        yield _tidy(cells, numbers, source).replace_schema_metadata(metadata)


def _rows(lines: Iterable[str], separator: str, spaced: bool) -> Iterator[tuple[list[str], int]]:
    """Each row, and how many lines have been read."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
    return ((row, reader.line_num) for row in reader)


def _term_rows(lines: Iterable[str], separator: str, width: int) -> Iterator[tuple[list[str], int]]:
    """As `_rows`, for a list of terms.

    Tab-separated lists are often written without quoting, and chemical names hold quotes.
    """
    for number, line in enumerate(lines, 1):
        try:
            row = [] if line.startswith("#") else next(_rows([line], separator, True))[0]
        except csv.Error:
            if separator != "\t":
                raise
            row = line.split("\t")
        yield row + [""] * (width - len(row)), number


def _explain(error: csv.Error, layout: TableLayout) -> str:
    if layout.is_term_list:
        return "a row must be one line, with whole quotes."
    if "field limit" in str(error):
        return f"a cell is longer than {MAX_CELL_CHARACTERS:,} characters, the limit, or a quote is never closed."
    if "end of data" in str(error):
        return "the file ends inside a quoted cell. It is cut off, or a quote is never closed."
    return 'a quote inside a quoted cell is not doubled. CSV writes " as "".'


def _head(lines: Iterator[str], titles: int) -> list[str]:
    """The lines among which a header may stand."""
    head = []
    for line in islice(lines, titles + 1):
        head.append(line)
        if len(line) > BATCH_CHARACTERS:
            break
    return head


def _find_header(head: Sequence[str], source: str, layout: TableLayout) -> tuple[int, str, list[str] | None]:
    """The header's line, the separator and the header's cells; or the first row's line, the separator and None."""
    if not any(line.strip() for line in head):
        raise CaueError(f"{source}: is empty.")
    readings = [
        (number, separator, next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []))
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


def _locate(header: Sequence[str], source: str, layout: TableLayout, may_be_data: bool = False) -> dict[str, int]:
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
        if cell.strip() and place not in places.values():
            places.setdefault(f"{OTHER}{cell.strip()}{OTHER}", place)
    return places


def _batched(rows: Iterable[tuple[int, int, Any]]) -> Iterator[tuple[list[int], list[Any]]]:
    """Rows with their line numbers and sizes, in batches of bounded size."""
    numbers: list[int] = []
    batch: list[Any] = []
    total = 0
    for number, size, row in rows:
        numbers.append(number)
        batch.append(row)
        total += size
        if total >= BATCH_CHARACTERS or len(batch) >= BATCH_ROWS:
            yield numbers, batch
            numbers, batch, total = [], [], 0
    if batch:
        yield numbers, batch


def _tidy(cells: dict[str, pa.Array], numbers: Iterable[int], source: str) -> pa.Table:
    for name in cells.keys() - {"text"}:
        column = pc.utf8_normalize(pc.utf8_trim_whitespace(pc.replace_substring(cells[name], "\xa0", " ")), "NFC")
        if name.endswith("_id"):  # pandas writes 17 as 17.0 in a column that has gaps.
            column = pc.replace_substring_regex(column, r"^(\d+)\.0$", r"\1")
            column = pc.replace_substring_regex(column, r"^'([-=+@])", r"\1")  # Kept from running as a formula
        cells[name] = pc.if_else(pc.is_in(column, NULLS), None, column)
    table = pa.table({**cells, LINE: pa.array(numbers, pa.int64())}, metadata={SOURCE: source})
    for name in cells:
        if name == "text":
            too_long = pc.greater(pc.utf8_length(table[name]), MAX_CELL_CHARACTERS)
            refuse_rows(table, too_long, f"the note is longer than {MAX_CELL_CHARACTERS:,} characters, the limit.")
        if name.endswith("_id"):
            rounded = pc.match_substring_regex(table[name], r"^\d([.,]\d+)?[eE]\+\d+$")
            refuse_rows(table, rounded, f"{name} was rounded to a number such as 1.2E+11. Export ids as text.")
    return table
