"""The text that a reader of an HTML note sees, and does not see struck out."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import unescape
from itertools import pairwise
from typing import NamedTuple

from caue_ehr.ingest.check_boxes import EMPTY, TICKED, drawn, one_kind_of_box
from caue_ehr.ingest.html_tags import BLOCKS, PARAGRAPHS, STRUCK, Tag, Text, names, tags_and_text
from caue_ehr.ingest.page_layout import LINE, PARAGRAPH, Lines, MarkupError, MarkupPage
from caue_ehr.ingest.style_sheets import Marks, StyleSheet
from caue_ehr.ingest.traced_text import Run

MAX_DEPTH = 2000
_UNSET = "pre-line, outside all blocks"
"""There a note is plain text with a few tags in it, whose own line ends count."""
_NEVER_SHOWN = names("script style template datalist")
_CELLS, _LISTS, _ITEMS = ("td", "th"), ("ul", "ol", "list"), ("li", "item")
_ROW_GROUPS = ("thead", "tbody", "tfoot")
_ENDS = {
    **dict.fromkeys(_CELLS, (_CELLS, ("table",))),
    **dict.fromkeys(_ROW_GROUPS, ((*_CELLS, "tr", "caption", *_ROW_GROUPS), ("table",))),
    **dict.fromkeys(("dt", "dd"), (("dt", "dd"), ("dl", "table"))),
    "tr": ((*_CELLS, "tr", "caption"), ("table",)),
    "li": (("li",), (*_LISTS, "table")),
    "option": (("option",), ("select",)),
    "body": (("head",), ()),
}
"""A start tag ends these elements, whose end tags are optional, unless one of those lies between."""
_NOT_TYPED = names("hidden password button submit reset image file")
_ZERO = re.compile(r"(?:0++\.?|\.0)0*+[a-z%]*")
_ENTITIES = re.compile(r"&(?:#\d{1,8}(?!\d);?|#[xX][\da-fA-F]{1,6};?|[a-zA-Z]\w{1,31};|(?:nbsp|amp|lt|gt)\b)")
_PIECE = re.compile(rf"([ \t\r\n\f\0]+)|({_ENTITIES.pattern})|[^ \t\r\n\f\0&]+(?: [^ \t\r\n\f\0&]+)*|&")
_NEW_LINE = re.compile(r"\r\n?|\n")


class _Look(NamedTuple):
    """What an element hands down to those inside it."""

    is_gone: bool = False
    is_invisible: bool = False
    is_tiny: bool = False
    """Unlike the first, an inner element can undo these two."""
    font: str = ""
    white_space: str = _UNSET

    @property
    def is_seen(self) -> bool:
        return not (self.is_gone or self.is_invisible or self.is_tiny)


@dataclass
class _Element:
    tag: Tag
    look: _Look
    breaks: int = 0
    items: int = 0
    options: list[tuple[Tag, list[Text]]] = field(default_factory=list)


def html_runs(source: str, start: int, end: int) -> list[Run]:
    """Of each document in this part of the source, and of whatever stands between and after them."""
    page, document = MarkupPage(), list[Tag | Text]()
    for token in tags_and_text(source, start, end):
        document.append(token)
        if isinstance(token, Tag) and token.name == "html" and token.closes:
            _HtmlReader(source, page, document).read()
            page.here.part(PARAGRAPH)
            document = []
    _HtmlReader(source, page, document).read()
    return page.finished().runs()


class _HtmlReader:
    def __init__(self, source: str, page: MarkupPage, tokens: list[Tag | Text]) -> None:
        self._source, self._page, self._tokens = source, page, tokens
        self._sheet = StyleSheet(
            source[text.start : text.end]
            for tag, text in pairwise(tokens)
            if isinstance(tag, Tag) and isinstance(text, Text) and tag.name == "style" and not tag.closes
            if _value(tag, "media") != "print"
        )
        self._open = [_Element(Tag("", 0, {}, True, False), _Look())]
        self._path: list[Marks] = []
        self._depths: dict[str, list[int]] = defaultdict(list)
        self._marker: Run | None = None
        self._follows_break = False

    def read(self) -> None:
        for token in self._tokens:
            if isinstance(token, Text):
                self._text(token)
                continue
            self._follows_break = token.name == "br" or token.name in BLOCKS
            if token.opens:
                self._start(token)
            if token.closes:
                is_of_table = token.name in ("table", "body", "html")
                self._end((token.name,), () if is_of_table else ("table",))
        self._close_from(1)

    def _innermost(self, among: tuple[str, ...]) -> int:
        return max((depths[-1] for name in among if (depths := self._depths.get(name))), default=0)

    def _end(self, ended: tuple[str, ...], bounds: tuple[str, ...]) -> None:
        while (depth := self._innermost(ended)) > self._innermost(bounds):
            self._close_from(depth)
            if len(ended) == 1:
                return

    def _start(self, tag: Tag) -> None:
        name = tag.name
        if name in BLOCKS:
            self._end(("p",), ("table", *STRUCK))
        if name in _ENDS:
            self._end(*_ENDS[name])
        if name in ("tr", *_CELLS) and not self._innermost(("table",)):
            self._start(tag._replace(name="table", attributes={}))
        if len(self._open) > MAX_DEPTH:
            raise MarkupError("its HTML is nested too deeply")
        classes = [f".{own}" for own in _value(tag, "class").split()]
        self._path.append(frozenset([name, f"#{_value(tag, 'id')}", *classes]))
        style = self._sheet.style(self._path, _value(tag, "style"))
        element = _Element(tag, self._look(tag, style))
        self._depths[name].append(len(self._open))
        self._open.append(element)
        if name == "table":
            self._page.open_table()
        elif name in _CELLS and self._page.here.lines:  # Text between cells
            self._page.end_row()
        elif name == "option" and (select := self._innermost(("select",))):
            self._open[select].options.append((tag, []))
        elif name in BLOCKS or style.get("display") in ("block", "list-item", "flex"):
            if not element.look.is_gone:
                element.breaks = PARAGRAPH if name in PARAGRAPHS else LINE
            self._part(element)
            if name in _ITEMS and element.look.is_seen:
                self._number(tag)
        elif name == "br":
            if self._open[-2].look.is_seen or self._innermost(tuple(STRUCK)):
                self._page.here.end_line()
        elif element.look.is_seen:
            self._control(tag)

    def _look(self, tag: Tag, style: Mapping[str, str]) -> _Look:
        parent, name = self._open[-1], tag.name
        look = parent.look
        if name in ("pre", "textarea"):
            look = look._replace(white_space="pre")
        elif name in BLOCKS and look.white_space == _UNSET:
            look = look._replace(white_space="normal")
        if name in STRUCK or name in _NEVER_SHOWN or (name == "title" and parent.tag.name in ("head", "html")):
            return look._replace(is_gone=True)
        if not style and not tag.attributes:
            return look
        is_gone = (
            style.get("display", "none" if "hidden" in tag.attributes else "") == "none"
            or "line-through" in style.get("text-decoration", "")
            or style.get("mso-hide") == "all"
            or bool(_ZERO.fullmatch(style.get("opacity", "")))
            or _value(tag, "revised") == "delete"
        )
        visibility, size = style.get("visibility"), style.get("font-size")
        return _Look(
            look.is_gone or is_gone,
            visibility in ("hidden", "collapse") if visibility else look.is_invisible,
            bool(_ZERO.fullmatch(size)) if size else look.is_tiny,
            style.get("font-family", _value(tag, "face")).partition(",")[0].strip("\"' ") or look.font,
            style.get("white-space", look.white_space),
        )

    def _close_from(self, depth: int) -> None:
        while len(self._open) > depth:
            element = self._open.pop()
            name = element.tag.name
            self._path.pop()
            self._depths[name].pop()
            if name == "table":
                self._page.close_table()
            elif name in _CELLS:
                self._page.end_cell()
            elif name == "tr":
                self._page.end_row()
            elif name == "select":
                self._write_choice(element)
            elif name in _ITEMS:
                self._marker = None
            self._part(element)

    def _part(self, element: _Element) -> None:
        if element.breaks and not self._marker:
            self._page.here.part(element.breaks)

    def _number(self, item: Tag) -> None:
        """The marker waits for the item's text, which may all be struck out."""
        owner = self._open[self._innermost(_LISTS)]
        owner.items += 1
        is_ordered = owner.tag.name == "ol" or _value(owner.tag, "listtype") == "ordered"
        self._marker = f"{owner.items}. " if is_ordered else "* ", item.place

    def _control(self, tag: Tag) -> None:
        kind = _value(tag, "type") if tag.name == "input" else _value(tag, "role")
        if kind in ("checkbox", "radio"):
            is_ticked = "checked" in tag.attributes or _value(tag, "aria-checked") == "true"
            self._page.here.space(tag.place)
            self._write(TICKED if is_ticked else EMPTY, tag.place)
            self._page.here.space(tag.place)
        elif tag.name == "input" and kind not in _NOT_TYPED and "value" in tag.attributes:
            value, place = tag.attributes["value"]
            self._write_field([Text(place, place + len(value))], self._open[-1].look)

    def _write_choice(self, select: _Element) -> None:
        """A drop-down list in which nothing was chosen shows its first option."""
        chosen = [texts for option, texts in select.options if "selected" in option.attributes]
        if not chosen and "multiple" not in select.tag.attributes and _value(select.tag, "size") in ("", "1"):
            chosen = [texts for _, texts in select.options[:1]]
        for number, texts in enumerate(chosen if select.look.is_seen else ()):
            if number:
                self._write(",", select.tag.place)
            self._write_field(texts, select.look)

    def _write_field(self, texts: list[Text], look: _Look) -> None:
        for text in texts:
            self._page.here.space(text.start)
            self._write_text(text, look._replace(white_space="normal"))
            self._page.here.space(text.end)

    def _text(self, text: Text) -> None:
        look = self._open[-1].look
        if self._depths.get("select"):
            if self._depths.get("option") and (options := self._open[self._depths["select"][-1]].options):
                options[-1][1].append(text)
        elif look.is_seen:
            self._write_text(text, look)
        else:
            self._page.here.omit()

    def _write_text(self, text: Text, look: _Look) -> None:
        lines = self._page.here
        for piece in _PIECE.finditer(self._source, *text):
            if piece[1]:
                self._write_space(piece, look.white_space, lines)
            else:
                self._write(drawn(unescape(piece[0]) if piece[2] else piece[0], look.font), piece.start())
            self._follows_break = False

    def _write_space(self, space: re.Match[str], white_space: str, lines: Lines) -> None:
        *ended, last = _NEW_LINE.split(space[0].replace("\0", "")) if white_space.startswith("pre") else [space[0]]
        for _ in ended[self._follows_break :]:
            lines.end_line()
        if white_space in ("pre", "pre-wrap"):
            lines.write(last, space.end() - len(last))
        elif last.strip("\0"):
            lines.space(space.start())

    def _write(self, text: str, place: int) -> None:
        if self._marker and not text.isspace():
            self._page.here.write(*self._marker)
            self._marker = None
        self._page.here.write(one_kind_of_box(text), place)


def _value(tag: Tag, name: str) -> str:
    if name not in tag.attributes:
        return ""
    return _ENTITIES.sub(lambda entity: unescape(entity[0]), tag.attributes[name][0]).strip().lower()
