"""Excel's workbooks as lines of CSV, so that one reader finds headers and checks cells."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any, BinaryIO

from caue_ehr.errors import CaueError
from caue_ehr.ingest.archives import MAX_WORKBOOK_BYTES, open_archive

EXCEL_CELL_CHARACTERS = 32_767
EXCEL_DIGITS = 15


def sheet_lines(stream: BinaryIO, source: str) -> dict[str, Iterator[str]]:
    """For each visible sheet, a line for each row. A cell's own line breaks stay inside its row's line."""
    from openpyxl import load_workbook

    content = io.BytesIO(stream.read())
    open_archive(content, source, MAX_WORKBOOK_BYTES).close()
    try:
        book = load_workbook(content, read_only=True, data_only=True)
    except Exception:  # openpyxl fails with whatever its XML and zip readers raise.
        raise CaueError(f"{source}: damaged, or not an Excel workbook.") from None
    return {sheet.title: _lines(sheet, source) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _lines(sheet: Any, source: str) -> Iterator[str]:
    sheet.reset_dimensions()  # Some programs state too small a size, and the rest would be left out.
    width = 0
    try:
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells, line = list(map(_text, row)), io.StringIO()
            if any(len(cell) == EXCEL_CELL_CHARACTERS for cell in cells):
                raise CaueError(
                    f"{source}: line {number}: a cell has {EXCEL_CELL_CHARACTERS:,} characters, where Excel cuts text "
                    "off. Export as CSV without opening the file in Excel."
                )
            width = max(width, len(cells))
            csv.writer(line).writerow(cells + [""] * (width - len(cells)))
            yield line.getvalue()
    except (SyntaxError, ValueError, LookupError):
        raise CaueError(f"{source}: damaged, or not an Excel workbook.") from None


def _text(cell: Any) -> str:
    """What the cell shows, without rounding."""
    value = cell.value
    if isinstance(value, datetime):
        is_day = value.time() == time.min and "h" not in cell.number_format.lower()
        return str(value.date() if is_day else value)
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        if abs(value) >= 10**EXCEL_DIGITS:  # Excel has turned the further digits into zeros.
            return f"{value:E}"
        return str(int(value)).zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0)
    return "" if value is None else str(value)
