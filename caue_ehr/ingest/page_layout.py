"""The lines that a converted note is written to, and the order in which a table's cells are read."""

import re
from collections import defaultdict
from functools import cache

from caue_ehr.ingest.check_boxes import ANSWER, BOXES, EMPTY, TICKED
from caue_ehr.ingest.traced_text import Run
from caue_ehr.text.headings import FILLERS, HEADINGS, RELATIVES
from caue_ehr.text.phrases import spelled_out
from caue_ehr.text.sections import WITH_STATUS

LINE, PARAGRAPH = 1, 2
"""In line ends."""
MAX_TABLES = 50
HEADING_CHARACTERS = 60
NAME_WORDS = 3
_ANSWER = re.compile(ANSWER)
_MARK = re.compile(rf"[{BOXES}xX✓✔]?")
_FORM_CELL = re.compile(rf"[{BOXES}]|(?:[{BOXES}]?\s*{ANSWER}\s*)+[{BOXES}]?")

Line = list[Run]


class MarkupError(Exception):
    """The note cannot be converted. The caller knows where it stands."""


class Lines:
    """White space and line ends are held back until text follows them."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self._spaces: Line = []
        self._breaks = LINE
        self._has_omitted = False

    def write(self, text: str, place: int) -> None:
        text = text.replace("\xa0", " ")
        if words := text.rstrip():
            self.lines += [[] for _ in range(self._breaks if self.lines else LINE)]
            self.lines[-1] += [*self._spaces, (words, place)]
            self._spaces, self._breaks = [], 0
        if len(words) < len(text):
            self._spaces.append((text[len(words) :], place + len(words)))

    def space(self, place: int) -> None:
        """One that counts only between words, and only once."""
        if not self._breaks and not self._spaces:
            self._spaces.append((" ", place))

    def omit(self) -> None:
        """Text was left out here. A line that this empties must not become a gap, which would end its section."""
        self._has_omitted = True

    def end_line(self) -> None:
        self._breaks += not (self._breaks and self._has_omitted)
        self._spaces, self._has_omitted = [], False

    def part(self, breaks: int) -> None:
        """Put at least this many line ends before the next text."""
        self._breaks, self._spaces, self._has_omitted = max(self._breaks, breaks), [], False

    def append(self, lines: list[Line], breaks: int = LINE) -> None:
        if lines:
            self.part(breaks)
            self.lines += [[] for _ in range(self._breaks - LINE if self.lines else 0)] + lines
            self._breaks = breaks

    def append_box(self, lines: list[Line]) -> None:
        """A cell or a text box. One with a heading is a paragraph, so that its section ends where it does."""
        last = next((number for number in reversed(range(len(lines))) if _has_heading(lines[number])), None)
        if last is None:
            self.append(lines)
            return
        if lines[last + 1 : last + 2] == [[]]:  # A section that opens with a gap does not end at the next one.
            lines = lines[: last + 1] + [line for line in lines[last + 1 :] if line]
        self.append(lines, PARAGRAPH if _has_heading(lines[0]) else LINE)
        self.part(PARAGRAPH)

    def runs(self) -> list[Run]:
        return _joined(self.lines, "\n")


Cell = list[Line]


class MarkupPage:
    """`here` takes the text: it is the innermost open cell, or else the page's own lines."""

    def __init__(self) -> None:
        self.here = Lines()
        self._tables: list[tuple[Lines, list[list[Cell]]]] = []

    @property
    def depth(self) -> int:
        return len(self._tables)

    def open_table(self) -> None:
        if self.depth == MAX_TABLES:
            raise MarkupError("its tables are nested too deeply")
        self._tables.append((self.here, [[]]))
        self.here = Lines()

    def end_cell(self) -> None:
        self._tables[-1][1][-1].append(self.here.lines)
        self.here = Lines()

    def end_row(self) -> None:
        if self.here.lines:
            self.end_cell()
        self._tables[-1][1].append([])

    def close_table(self) -> None:
        self.end_row()
        self.here, rows = self._tables.pop()
        _write_table([row for row in rows if any(row)], self.here)

    def finished(self) -> Lines:
        while self.depth:
            self.close_table()
        return self.here


def _write_table(rows: list[list[Cell]], out: Lines) -> None:
    if not rows:
        return
    headers = [_cell_text(cell) for cell in rows[0]]
    if sum(bool(_ANSWER.fullmatch(header)) for header in headers) > 1:
        rows = [_with_answers(row, headers) for row in rows]
    elif _has_sections_for_columns(rows):
        columns = defaultdict[int, Cell](list)
        for row in rows:
            for number, cell in enumerate(row):
                columns[number] += cell
        for column in columns.values():
            out.append_box(column)
        return
    for row in rows:
        _write_row(row, out)


def _write_row(row: list[Cell], out: Lines) -> None:
    """Cells of one line stand side by side, as does a question with its answer. Others follow one another."""
    cells = [cell for cell in row if cell]
    is_question = len(cells) > 1 and _has_form_cell(row)
    first = _cell_text(cells[0]) if len(cells) > 1 and not is_question and len(cells[0]) == 1 else ""
    if _is_heading(first, WITH_STATUS):
        out.append_box([line for cell in cells for line in cell])
    elif _ANSWER.match(first) and not _ANSWER.fullmatch(first):  # "No fever" denies nothing in the next cell.
        for cell in cells:
            out.append_box(cell)
            out.part(PARAGRAPH)
    elif is_question or not any(len(cell) > 1 or _is_whole_section(cell[0]) for cell in cells):
        filled = [number for number, cell in enumerate(row) if cell]
        out.append([_joined([_joined(cell, " ") for cell in row[filled[0] : filled[-1] + 1]], " | ")])
    elif _is_record(cells):
        _write_record(cells, out)
    else:
        boxes: list[Cell] = []
        for cell in cells:
            if boxes and len(boxes[-1]) == 1 and _is_label(_text(boxes[-1][0])) and not _has_heading(cell[0]):
                boxes[-1] += cell
            else:
                boxes.append(list(cell))
        for box in boxes:
            out.append_box(box)


def _is_record(cells: list[Cell]) -> bool:
    """Whether the first cell names what the others are about."""
    name = _text(cells[0][0])
    is_name = len(cells[0]) == 1 and len(name.split()) <= NAME_WORDS and not _ANSWER.match(name)
    return is_name and not name.endswith(":") and not any(_has_heading(cell[0]) for cell in cells)


def _write_record(cells: list[Cell], out: Lines) -> None:
    name, longer = cells[0][0], [cell for cell in cells if len(cell) > 1]
    if _text(name).lower().split()[-1] in RELATIVES.split():  # The whole row is the relative's, and no more.
        out.append([_joined([name, []], ":"), *(line for cell in cells[1:] for line in cell if line)])
        out.part(PARAGRAPH)
        return
    short = [cell[0] for cell in cells if len(cell) == 1]
    out.append([_joined([*short, longer[0][0]], " | ")])
    for cell in (longer[0][1:], *longer[1:]):
        out.append_box(cell)


def _with_answers(row: list[Cell], headers: list[str]) -> list[Cell]:
    """A mark in the column "No" becomes a box with that word."""
    if len(row) != len(headers):
        return row
    answered = []
    for cell, header in zip(row, headers, strict=True):
        mark = _cell_text(cell)
        if _ANSWER.fullmatch(header) and _MARK.fullmatch(mark):
            place = next(run[1] for own in (cell, *row) for line in own for run in line)
            cell = [[(f"{EMPTY if mark in EMPTY else TICKED} {header}", place)]]
        answered.append(cell)
    return answered


def _has_sections_for_columns(rows: list[list[Cell]]) -> bool:
    """As under "Family history | Problems". Under "Lab | Results" the rows belong together."""
    headers = [_cell_text(cell) for cell in rows[0] if cell]
    are_headings = len(headers) > 1 and all(map(_is_heading, headers))
    gives_status = are_headings and any(_is_heading(header, WITH_STATUS) for header in headers)
    return gives_status and not any(map(_has_form_cell, rows))


def _has_form_cell(row: list[Cell]) -> bool:
    return any(_FORM_CELL.fullmatch(_cell_text(cell)) for cell in row)


def _has_heading(line: Line) -> bool:
    return _is_heading(_text(line).partition(":")[0])


def _is_whole_section(line: Line) -> bool:
    label, _, rest = _text(line).partition(":")
    return bool(rest) and _is_heading(label)


def _is_label(text: str) -> bool:
    return text.endswith(":") or _is_heading(text)


def _is_heading(text: str, sections: tuple[str, ...] = tuple(HEADINGS)) -> bool:
    if len(text) > HEADING_CHARACTERS:
        return False
    return bool(_headings(sections).fullmatch(" ".join(text.lower().strip(" :").split())))


@cache
def _headings(sections: tuple[str, ...]) -> re.Pattern[str]:
    names = "|".join(re.escape(name) for section in sections for name in spelled_out(HEADINGS[section]))
    fillers = "|".join(map(re.escape, FILLERS.split()))
    return re.compile(rf"(?:(?:{fillers}) )*(?:{names})(?:[ /]+(?:{fillers}|{names})){{0,4}}")


def _text(line: Line) -> str:
    return "".join(text for text, _ in line).strip()


def _cell_text(cell: Cell) -> str:
    """Enough of it to tell an answer or a mark."""
    return " ".join(map(_text, cell[:9]))[: 2 * HEADING_CHARACTERS]


def _joined(lines: list[Line], separator: str) -> Line:
    joined: Line = []
    for number, line in enumerate(lines):
        if number and joined:
            text, place = joined[-1]
            joined.append((separator, place + len(text)))
        joined += line
    return joined
