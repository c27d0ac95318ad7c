"""Tables for people and their programs: CSV, Excel or Parquet. In each, text stays text."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

from caue_ehr.errors import CaueError
from caue_ehr.storage.scratch import libraries_in_scratch

ENDINGS = (".csv", ".xlsx", ".parquet")
FORMULA_START = r"^ *[-=+@\t\r\n]"
MAX_WORKBOOK_ROWS = 1_048_575
WIDEST_COLUMN = 60


def write_sheet(
    table: pa.Table,
    path: Path,
    choices: Mapping[str, Sequence[str]] | None = None,
    further: Mapping[str, pa.Table] | None = None,
) -> None:
    """In the format of the name's ending.

    In a workbook, the cells of a column with `choices` offer those, and `further` sheets follow under their titles.
    """
    if path.suffix.lower() == ".parquet":
        pq.write_table(table, path)
    elif path.suffix.lower() == ".xlsx":
        with libraries_in_scratch():  # openpyxl keeps each sheet in a temporary file.
            _write_workbook({"Sheet": table, **(further or {})}, path, choices or {})
    else:  # Excel reads a file as UTF-8 only if it has a byte order mark.
        write_csv([table], path, "\ufeff")


def write_csv(tables: Iterable[pa.Table], path: Path, start: str = "") -> None:
    """One file of tables with the same columns. The first gives the header."""
    with path.open("wb") as file:
        file.write(start.encode())
        for number, table in enumerate(tables):
            names = _cells(pa.array(table.column_names, pa.string())).to_pylist()
            csv.write_csv(
                pa.table(list(map(_cells, table.columns)), names), file, csv.WriteOptions(include_header=not number)
            )


def _cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe comes first."""
    if pa.types.is_floating(column.type):
        return pc.round(column, 6)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "")
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    is_risky = pc.any(pc.match_substring_regex(column, FORMULA_START)).as_py()
    return pc.replace_substring_regex(column, FORMULA_START, r"'\0") if is_risky else column


def _write_workbook(tables: Mapping[str, pa.Table], path: Path, choices: Mapping[str, Sequence[str]]) -> None:
    from openpyxl import Workbook

    if max(map(len, tables.values())) > MAX_WORKBOOK_ROWS:
        raise CaueError(f"{path.name}: a workbook holds at most {MAX_WORKBOOK_ROWS:,} rows. Write .csv or .parquet.")
    book = Workbook(write_only=True)
    for title, table in tables.items():
        _fill(book.create_sheet(title), table, choices)
    book.save(path)


def _fill(sheet: Any, table: pa.Table, choices: Mapping[str, Sequence[str]]) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    wrapped = Alignment(wrap_text=True, vertical="top")
    columns = [[name, *table[name].to_pylist()] for name in table.column_names]
    sheet.freeze_panes = "B2"
    for number, column in enumerate(columns, 1):
        letter = get_column_letter(number)
        sheet.column_dimensions[letter].width = min(max(len(str(value or "")) for value in column) + 2, WIDEST_COLUMN)
        if column[0] in choices:
            offered = f'"{",".join(choices[column[0]])}"'
            sheet.data_validations.append(DataValidation("list", offered, sqref=f"{letter}2:{letter}{len(column) + 1}"))

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type, text.number_format, text.alignment = "s", "@", wrapped
        return text

    for row in zip(*columns, strict=True):
        sheet.append(list(map(cell, row)))
