"""Excel's workbooks as lines of CSV, so that one reader finds headers and checks cells."""

import csv
import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any, BinaryIO

from caue_ehr.errors import CaueError
from caue_ehr.ingest.archives import MAX_WORKBOOK_BYTES, open_archive

EXCEL_CELL_CHARACTERS = 32_767
EXCEL_DIGITS = 15
STRICT = re.compile(rb'(?<==")http://purl\.oclc\.org/ooxml/(\w+)/')
"""Strict Open XML differs from the usual kind in the names of its namespaces, and in little else."""
_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
"""How a workbook writes a character such as the carriage return."""


def sheet_lines(stream: BinaryIO, source: str) -> dict[str, Iterator[str]]:
    """For each visible sheet, a line for each row. A cell's own line breaks stay inside its row's line."""
    from openpyxl import load_workbook

    content = io.BytesIO(stream.read())
    with open_archive(content, source, MAX_WORKBOOK_BYTES) as archive:
        try:
            book = load_workbook(_as_usual(archive) or content, read_only=True, data_only=True)
        except Exception:  # openpyxl fails with whatever its XML and zip readers raise.
            book = None
    if not (book and book.worksheets):
        raise CaueError(f"{source}: damaged, or not an Excel workbook.")
    return {sheet.title: _lines(sheet, source) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _as_usual(archive: zipfile.ZipFile) -> io.BytesIO | None:
    """A Strict workbook with the namespaces that openpyxl knows. None for any other."""
    links = [member for member in archive.infolist() if member.filename.endswith(".rels")]
    if not any(STRICT.search(archive.read(member)) for member in links):
        return None
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for member in archive.infolist():
            with archive.open(member) as old, copy.open(member.filename, "w", force_zip64=True) as new:
                head = old.read(1 << 20)  # Larger parts are sheets and strings, which name them in their first tag.
                new.write(STRICT.sub(rb"http://schemas.openxmlformats.org/\1/2006/", head))
                shutil.copyfileobj(old, new)
    return content


def _lines(sheet: Any, source: str) -> Iterator[str]:
    sheet.reset_dimensions()  # Some programs state too small a size, and the rest would be left out.
    width = 0
    try:
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells, line = list(map(_text, row)), io.StringIO()
            if any(_is_cut(cell.value) for cell in row if isinstance(cell.value, str)):
                raise CaueError(
                    f"{source}: line {number}: a cell has {EXCEL_CELL_CHARACTERS:,} characters, where Excel cuts text "
                    "off. Export as CSV without opening the file in Excel."
                )
            width = max(width, len(cells))
            csv.writer(line).writerow(cells + [""] * (width - len(cells)))
            yield line.getvalue()
    except (SyntaxError, ValueError, LookupError, zipfile.BadZipFile, zlib.error):
        raise CaueError(f"{source}: damaged, or not an Excel workbook.") from None


def _is_cut(stored: str) -> bool:
    """Excel counts an escaped character as one, and an emoji as two. A CRLF that was not escaped is read as LF."""
    if len(stored) < EXCEL_CELL_CHARACTERS // 2:
        return False
    units = len(_unescaped(stored).encode("utf-16-le")) // 2
    return EXCEL_CELL_CHARACTERS in (len(stored), units, units + stored.count("\n") * ("\r" not in _unescaped(stored)))


def _unescaped(stored: str) -> str:
    return _CONTROL.sub(lambda escape: chr(int(escape[1], 16)), stored)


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
    return "" if value is None else _unescaped(str(value))
