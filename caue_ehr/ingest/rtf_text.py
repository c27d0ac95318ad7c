"""The text that a reader of an RTF note sees, and does not see struck out. The tables of words are striprtf's."""

import codecs
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from striprtf.striprtf import charset_map, destinations, specialchars

from caue_ehr.ingest.check_boxes import EMPTY, TICKED, drawn, one_kind_of_box
from caue_ehr.ingest.page_layout import MAX_TABLES, PARAGRAPH, Line, MarkupError, MarkupPage
from caue_ehr.ingest.traced_text import Run

RTF_START = re.compile(r"\{\\rtf\d?\s*+[\\{]")
_MORE_RTF = re.compile(r"\\(?:pard?|line|cell|plain)\b|\{\\")
_TOKEN = re.compile(
    r"\\(?P<word>[a-zA-Z]{1,32})(?P<number>-?\d{1,10})? ?|(?P<bytes>(?:\\'[\da-fA-F]{2})++)"
    r"|\\(?P<sign>\r\n|[^a-zA-Z])|(?P<brace>[{}])|(?P<text>[^\\{}\r\n\0]++)"
)
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(\d{1,5})\s.*?\\f\s*"([^"]*)"', re.IGNORECASE)
_UNSEEN = {"strike": "struck", "striked": "struck", "deleted": "deleted", "mvf": "moved", "v": "hidden"}
_LINE_ENDS = frozenset(["par", "line", "\n", "\r", "\r\n"])

TEXT, SKIPPED, FRAME, FONTS, INSTRUCTION, OPTION = "text", "skipped", "frame", "fonts", "instruction", "option"
"""Where a group's characters go. Those of a frame go nowhere, but a group inside it may be read."""
_BOXES = ("shptxt", "dptxbxtext", "footnote")
_DESTINATIONS = (
    dict.fromkeys(destinations - {"upr"}, SKIPPED)
    | dict.fromkeys(("shp", "shpgrp", "shpinst", "do", "formfield", "nesttableprops", "object"), FRAME)
    | dict.fromkeys((*_BOXES, "result"), TEXT)
    | {"fonttbl": FONTS, "fldinst": INSTRUCTION, "ffl": OPTION}
)
_CHECK_BOX, _DROP_DOWN, _NO_RESULT = 1, 2, 25
"""Values of \\fftype, and the \\ffres that stands for the default."""


@dataclass
class _Font:
    name: str = ""
    encoding: str | None = None


@dataclass
class _Document:
    fonts: dict[int, _Font] = field(default_factory=dict)
    default_font: int = 0
    encoding: str = "cp1252"


@dataclass
class _Field:
    instruction: list[str] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)
    options: list[Line] = field(default_factory=list)
    is_written: bool = False


@dataclass
class _Story:
    """The body, a text box or a footnote."""

    page: MarkupPage = field(default_factory=MarkupPage)
    is_in_row: bool = False
    boxes: list[list[Line]] = field(default_factory=list)
    """Those that wait for the end of the paragraph that they are tied to."""

    def place_boxes(self) -> None:
        for box in self.boxes:
            self.page.here.append_box(box)
        self.boxes = []

    def finished(self) -> list[Line]:
        self.place_boxes()
        return self.page.finished().lines


class _Group(NamedTuple):
    document: _Document
    story: _Story
    destination: str = TEXT
    unseen: frozenset[str] = frozenset()
    font: int | None = None
    fallback: int = 1
    """How many characters follow a Unicode one, for readers that do not know it."""
    table_depth: int = 0
    field: _Field | None = None


def rtf_runs(source: str, start: int) -> tuple[list[Run], int]:
    """The text of the document that starts here, and where it ends."""
    reader = _RtfReader()
    try:
        end = reader.read(source, start)
    except (ValueError, OverflowError):
        raise MarkupError("its RTF is damaged") from None
    reader.body.finished()
    return reader.body.page.here.runs(), end


def _end_of_remainder(source: str, closed: int) -> int:
    """Real files have a brace too many, which closes the document before its end."""
    following = RTF_START.search(source, closed)
    end = source.rfind("}", closed, following.start() if following else None) + 1
    return end if _MORE_RTF.search(source, closed, end) else closed


class _RtfReader:
    def __init__(self) -> None:
        self.body = _Story()
        self._group, self._outer = _Group(_Document(), self.body), list[_Group]()
        self._is_optional, self._to_skip = False, 0
        self._first_half: Run | None = None

    def read(self, source: str, at: int) -> int:
        end, was_closed = len(source), False
        while token := _TOKEN.search(source, at, end):
            place, at = token.span()
            if token["brace"] == "{":
                self._outer.append(self._group)
                self._to_skip, self._is_optional = 0, False
            elif token["brace"]:
                self._close_group(place)
                if not self._outer and not was_closed:
                    end, was_closed = _end_of_remainder(source, at), True
            elif token["word"] == "bin":
                at += max(int(token["number"] or 0), 0)
            elif self._group.destination == SKIPPED and token["word"] != "rtf":
                continue
            elif token["word"]:
                self._word(token["word"], int(token["number"]) if token["number"] else None, place)
            elif token["sign"] == "*":
                self._is_optional = True
            elif token["sign"]:
                self._word(token["sign"], None, place)
            elif token["bytes"]:
                self._bytes(token["bytes"], place)
            else:
                skipped = min(self._to_skip, at - place)
                self._to_skip -= skipped
                self._write(token["text"][skipped:], place + skipped)
        while self._outer:
            self._close_group(end)
        return end

    def _close_group(self, place: int) -> None:
        closed, self._to_skip = self._group, 0
        self._group = self._outer.pop() if self._outer else closed
        if not self._outer:
            self._group = self._group._replace(document=closed.document)
        if closed.story is not self._group.story:
            self._group.story.boxes.append(closed.story.finished())
        elif closed.field and closed.destination == INSTRUCTION and self._group.destination == TEXT:
            self._write_field(closed.field, closed.unseen, place)

    def _word(self, word: str, number: int | None, place: int) -> None:
        group, is_optional = self._group, self._is_optional
        self._is_optional, self._to_skip = False, 0
        if word == "rtf":  # Also where the document before it was cut short
            self._group = _Group(_Document(), group.story, table_depth=group.table_depth)
            if group.destination != TEXT or len(self._outer) == 2:
                group.story.page.here.part(PARAGRAPH)
        elif word in _DESTINATIONS or is_optional:
            self._enter(word)
        elif word in _UNSEEN:
            kind = {_UNSEEN[word]}
            self._group = group._replace(unseen=group.unseen - kind if number == 0 else group.unseen | kind)
        elif word == "plain":
            self._group = group._replace(unseen=frozenset(), font=None)
        elif word == "field":
            self._group = group._replace(field=_Field())
        elif word == "fldrslt" and group.field and group.field.is_written:
            self._group = group._replace(destination=SKIPPED)
        elif word in ("pard", "intbl", "itap"):
            depth = {"pard": 0, "intbl": max(group.table_depth, 1), "itap": number or 0}[word]
            self._group = group._replace(table_depth=max(0, min(depth, MAX_TABLES + 1)))
        elif word == "nestrow" or (word in ("trowd", "cell", "row", "nestcell") and group.destination == TEXT):
            self._table(word, place)
        elif word in _LINE_ENDS or word in ("sect", "page"):
            self._end_line(word)
        elif word in specialchars:
            self._write("" if word == "-" else specialchars[word], place)
        elif number is not None:
            self._setting(word, number, place)

    def _enter(self, word: str) -> None:
        group = self._group
        self._group = group._replace(destination=_DESTINATIONS.get(word, SKIPPED))
        if word in _BOXES:
            is_unseen = (group.unseen and word == "footnote") or "deleted" in group.unseen
            self._group = self._group._replace(destination=SKIPPED if is_unseen else TEXT, table_depth=0)
            if self._outer:
                self._group = self._group._replace(story=_Story())
        elif word == "ffl" and group.field:
            group.field.options.append([])

    def _setting(self, word: str, number: int, place: int) -> None:
        group = self._group
        if word == "u":
            self._write_unicode(chr(number + 0x10000 if number < 0 else number), place)
            self._to_skip = group.fallback
        elif word == "uc":
            self._group = group._replace(fallback=max(number, 0))
        elif word == "f":
            self._group = group._replace(font=number)
            if group.destination == FONTS:
                group.document.fonts[number] = _Font()
        elif word == "fcharset" and number > 2:  # Below that are the document's own, and symbols.
            self._font().encoding = _known(charset_map.get(number))
        elif word == "deff":
            group.document.default_font = number
        elif word == "ansicpg":
            group.document.encoding = _known(f"cp{number}") or "utf-8"
        elif word in ("fftype", "ffres", "ffdefres") and group.field:
            group.field.numbers[word] = number

    def _font(self) -> _Font:
        document, number = self._group.document, self._group.font
        return document.fonts.get(document.default_font if number is None else number) or _Font()

    def _bytes(self, written: str, place: int) -> None:
        font, values = self._font(), bytes.fromhex(written.replace("\\'", ""))
        skipped = min(self._to_skip, len(values))
        self._to_skip -= skipped
        encoding = "cp1252" if "dings" in font.name else font.encoding or self._group.document.encoding
        decoder, first = codecs.getincrementaldecoder(encoding)("replace"), skipped
        for last in range(skipped, len(values)):
            if text := decoder.decode(values[last : last + 1], last == len(values) - 1):
                self._write(text, place + first * len("\\'00"))
                first = last + 1

    def _write_unicode(self, character: str, place: int) -> None:
        """RTF writes an emoji in two halves."""
        if "\ud800" <= character < "\udc00":
            self._first_half = character, place
            return
        first, place = self._first_half or ("", place)
        self._first_half = None
        self._write((first + character).encode("utf-16", "surrogatepass").decode("utf-16", "replace"), place)

    def _write(self, text: str, place: int) -> None:
        group = self._group
        if group.destination == FONTS:
            font = self._font()
            font.name = (font.name + text.lower())[:100]
        elif group.destination == INSTRUCTION and group.field:
            group.field.instruction.append(text)
        elif group.destination == OPTION and group.field and group.field.options:
            group.field.options[-1].append((text, place))
        elif group.destination == TEXT and text:
            if not text.isspace():
                self._fit_tables(group.table_depth)
            if group.unseen:
                group.story.page.here.omit()
            elif text in ("\n", "\r"):
                group.story.page.here.end_line()
            else:
                text = drawn(text, self._font().name.partition(";")[0].strip())
                group.story.page.here.write(one_kind_of_box(text), place)

    def _write_field(self, own: _Field, unseen: frozenset[str], place: int) -> None:
        """A check box, a drop-down list or a symbol. Their state is not in the field's result."""
        instruction, kind = "".join(own.instruction), own.numbers.get("fftype")
        own.instruction.clear()
        chosen = own.numbers.get("ffres", _NO_RESULT)
        chosen = own.numbers.get("ffdefres", 0) if chosen == _NO_RESULT else chosen
        if kind == _CHECK_BOX or "FORMCHECKBOX" in instruction:
            runs = [(TICKED if chosen else EMPTY, place)]
        elif kind == _DROP_DOWN and 0 <= chosen < len(own.options):
            runs = own.options[chosen]
        elif (symbol := _SYMBOL_FIELD.match(instruction[:200])) and int(symbol[1]) < 0x100:
            box = drawn(chr(int(symbol[1])), symbol[2].lower())
            runs = [(box, place)] * (box in (EMPTY, TICKED))
        else:
            return
        own.is_written = bool(runs)
        for run in () if unseen else runs:
            self._write(*run)

    def _end_line(self, word: str) -> None:
        group, story = self._group, self._group.story
        if group.destination != TEXT:
            return
        self._fit_tables(group.table_depth)
        if group.unseen:
            story.page.here.omit()
        story.page.here.end_line()
        if word in ("sect", "page"):
            story.page.here.part(PARAGRAPH)
        story.place_boxes()

    def _table(self, word: str, place: int) -> None:
        story, depth = self._group.story, self._group.table_depth
        if word == "trowd":
            story.is_in_row = True
            return
        if word == "cell" and not (depth or story.is_in_row or story.page.depth):  # No row was opened.
            self._write(" | ", place)
            return
        self._fit_tables(max(depth, 2) if word.startswith("nest") else 1)
        story.place_boxes()
        if word.endswith("cell"):
            story.page.end_cell()
        else:
            story.page.end_row()
            story.is_in_row &= word != "row"

    def _fit_tables(self, depth: int) -> None:
        """RTF has no tables, only paragraphs that say in how many they lie."""
        story = self._group.story
        depth = max(depth, story.is_in_row)
        while story.page.depth < depth:
            story.page.open_table()
        while story.page.depth > depth:
            story.page.close_table()


def _known(encoding: str | None) -> str | None:
    try:
        return encoding and codecs.lookup(encoding).name
    except LookupError:
        return None
