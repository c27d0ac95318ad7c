"""The one reader of users' tables: delimited text, Excel, JSON Lines or Parquet, as columns of text.

Spark's executors run it too, because Spark's own CSV reader replaces bytes that do not fit the encoding, rewrites
line ends inside notes, and accepts a file that is cut off inside a note.
"""

import csv
import io
import json
import logging
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caue_ehr.errors import CaueError
from caue_ehr.ingest.headers import Column, TableLayout, find_header, head_of, is_header, read_columns
from caue_ehr.ingest.values import (
    LINE,
    PASSED_OVER,
    SOURCE,
    UNKNOWN,
    refuse_rows,
)
from caue_ehr.ingest.workbooks import sheet_lines

logger = logging.getLogger(__name__)

MAX_CELL_CHARACTERS = 32_000_000
MAX_TITLE_ROWS = 30
MAX_COMMENT_ROWS = 100  # CTD's header follows about 28.
HAS_HEADER = b"has_header"
"""In the metadata of a delimited table."""

BATCH_CHARACTERS = 8_000_000
BATCH_ROWS = 50_000

COMPRESSIONS = (".gz", ".bz2", ".zst")
FORMATS = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".psv": "delimited",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "workbook",
}
UNSUPPORTED = (".xls", ".ods", ".sas7bdat", ".dta", ".rds")

NULLS = pa.array(["", "NULL", "\\N"])
NO_IDS = pa.array(sorted({*UNKNOWN, "#ref!", "#value!", "#null!", "(null)"}))
NO_DATA = re.compile(
    r"\(\d[\d,]* rows?(?:\(s\))?(?: affected)?\)|\d[\d,]* rows? (?:selected|affected|in set)\b.{0,20}"
    r"|completion time: [-\d:.T+ ]+|-{2,}[-+,;|\s]*",
    re.IGNORECASE,
)
"""What the clients of databases write around the rows: a count, a time, or a rule under the header."""


def read_table(
    path: Path | str,
    required: Sequence[str | Column],
    optional: Sequence[str | Column] = (),
    *,
    encoding: str = "utf-8",
    header_optional: bool = False,
) -> pa.Table:
    """The required columns and those optional ones that the file has, as strings, and each row's `LINE`.

    Without a header, the file must hold the required columns alone, in this order.
    """
    columns = [Column(name) if isinstance(name, str) else name for name in required]
    columns += [Column(name, required=False) if isinstance(name, str) else name for name in optional]
    return read_whole(Path(path), TableLayout(tuple(columns), encoding, header_optional))


def read_whole(path: Path, layout: TableLayout) -> pa.Table:
    batches = list(read_batches(path, layout))
    if not any(batches):
        raise CaueError(f"{path}: has no rows.")
    if passed_over := sum(int(batch.schema.metadata.get(PASSED_OVER, 0)) for batch in batches):
        logger.warning(
            "%s: lines that a database added, such as a count of rows, are passed over: %d.", path, passed_over
        )
    return pa.concat_tables(batches, promote_options="default")


def read_batches(path: Path, layout: TableLayout) -> Iterator[pa.Table]:
    """The table in pieces of bounded size."""
    if not path.is_file():
        raise CaueError(f"{path}: {'a folder, not a table' if path.is_dir() else 'no such file'}.")
    with reading(str(path), layout.encoding):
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
def reading(source: str, encoding: str) -> Iterator[None]:
    """Turn a failure to decode or decompress into a message."""
    try:
        yield
    except UnicodeError:
        raise CaueError(
            f"{source}: not valid {encoding}. Save it as UTF-8, or name its encoding: --set encoding=cp1252."
        ) from None
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or f"damaged or cut off ({str(error).splitlines()[0]})"
        raise CaueError(f"{source}: {cause}.") from None


def read_stream(stream: BinaryIO, source: str, layout: TableLayout) -> Iterator[pa.Table]:
    """Any format but Parquet, from bytes that are already decompressed."""
    if source.lower().endswith(".zip"):
        raise CaueError(
            f"{source}: only notes and a build's labels are read from a zip, and only a local one. Unpack it."
        )
    if source.lower().endswith(UNSUPPORTED):
        raise CaueError(f"{source}: not a format that can be read. Save it as CSV, .xlsx, JSON Lines or Parquet.")
    if table_format(source) == "workbook":
        return _read_workbook(stream, source, layout)
    read = _read_json if table_format(source) == "json" else read_delimited
    return read(text_lines(stream, layout.encoding), source, layout)


def _read_workbook(stream: BinaryIO, source: str, layout: TableLayout) -> Iterator[pa.Table]:
    """Every sheet that has the header, or else the first that holds anything."""
    sheets = {name: (head_of(lines, MAX_TITLE_ROWS), lines) for name, lines in sheet_lines(stream, source).items()}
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
        for name, place in read_columns(batch.schema.names, source, layout).items():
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
    places = read_columns(list(map(str, frame.columns)), source, layout).values()
    cells = pa.Table.from_pandas(frame.iloc[:, sorted(set(places))].astype("string"), preserve_index=False)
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

    for numbers, batch in batched(records()):
        keys = list(dict.fromkeys(chain.from_iterable(batch)))
        cells = {}
        for name, place in read_columns(keys, source, layout).items():
            values = [record.get(keys[place]) for record in batch]
            for number, value in zip(numbers, values, strict=True):
                if isinstance(value, list | dict):
                    raise CaueError(f'{source}: line {number}: "{keys[place]}" holds several values. Give each a line.')
            cells[name] = pa.array([None if value is None else str(value) for value in values], pa.string())
        yield _tidy(cells, numbers, source)


def read_delimited(lines: Iterator[str], source: str, layout: TableLayout) -> Iterator[pa.Table]:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    head = head_of(lines, MAX_COMMENT_ROWS if layout.is_term_list else MAX_TITLE_ROWS)
    start, separator, header = find_header(head, source, layout)
    spaced = separator != "\t" and f"{separator} " in head[start]
    metadata = {SOURCE: source, HAS_HEADER: "" if header is None else "yes"}
    if header is None:
        header = [column.headers[0] for column in layout.required]
    else:
        start += 1
    places = read_columns(header, source, layout, may_be_data=True)
    width = max(place + 1 for place, cell in enumerate(header) if cell.strip())
    body, passed_over = chain(head[start:], lines), 0

    def rows() -> Iterator[tuple[int, int, list[str]]]:
        nonlocal passed_over
        number = start + 1
        try:
            for row, read in (
                _term_rows(body, separator, width) if layout.is_term_list else _rows(body, separator, spaced)
            ):
                if row and len(row[0]) < 200 and NO_DATA.fullmatch(separator.join(row).strip(f"{separator} ")):
                    passed_over += 1
                elif any(map(str.strip, row)) and row != header:
                    if len(row) < width or any(map(str.strip, row[len(header) :])):
                        raise CaueError(
                            f"{source}: line {number}: {len(row)} cells where {width} are expected. "
                            "The file is cut off, or a cell with a separator or a line break lacks its quotes."
                        )
                    yield number, sum(map(len, row)), row + [""] * (len(header) - len(row))
                number = start + read + 1
        except csv.Error as error:
            raise CaueError(f"{source}: line {number}: {_explain(error, layout)}") from None

    for numbers, batch in chain(batched(rows()), [([], [])]):
        if batch or passed_over:
            cells = {name: pa.array([row[place] for row in batch], pa.string()) for name, place in places.items()}
            yield _tidy(cells, numbers, source).replace_schema_metadata(metadata | {PASSED_OVER: str(passed_over)})
            passed_over = 0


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


def batched(rows: Iterable[tuple[int, int, Any]]) -> Iterator[tuple[list[int], list[Any]]]:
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


def _is_id(name: str) -> bool:
    """A vocabulary's ids are codes, in which 250.00 is not 250."""
    return name.endswith("_id") and name != "concept_id"


def _tidy(cells: dict[str, pa.Array], numbers: Iterable[int], source: str) -> pa.Table:
    for name in cells.keys() - {"text"}:
        column = pc.utf8_normalize(pc.utf8_trim_whitespace(pc.replace_substring(cells[name], "\xa0", " ")), "NFC")
        if _is_id(name):  # pandas writes 17 as 17.0 in a column that has gaps, and a database as 17.000000000.
            column = pc.replace_substring_regex(column, r"^(\d+)(?:\.0+|,0{1,2}|,0{4,})$", r"\1")
            column = pc.replace_substring_regex(column, r"^'([-=+@])", r"\1")  # Kept from running as a formula
            column = pc.if_else(pc.is_in(pc.utf8_lower(column), NO_IDS), None, column)
        cells[name] = pc.if_else(pc.is_in(column, NULLS), None, column)
    if "text" in cells:
        cells["text"] = pc.if_else(pc.is_in(cells["text"], NULLS[1:]), None, cells["text"])
    table = pa.table({**cells, LINE: pa.array(numbers, pa.int64())}, metadata={SOURCE: source})
    for name in cells:
        if name == "text":
            too_long = pc.greater(pc.utf8_length(table[name]), MAX_CELL_CHARACTERS)
            refuse_rows(table, too_long, f"the note is longer than {MAX_CELL_CHARACTERS:,} characters, the limit.")
        if name.endswith("_id"):
            rounded = pc.match_substring_regex(table[name], r"^\d([.,]\d+)?[eE]\+\d+$")
            refuse_rows(table, rounded, f"{name} was rounded to a number such as 1.2E+11. Export ids as text.")
    return table
