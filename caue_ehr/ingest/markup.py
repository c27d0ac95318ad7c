"""Notes in RTF or HTML, or with escaped line ends, as plain text that keeps its lines, lists and cells."""

import re
from enum import StrEnum
from functools import cache
from typing import Any


class Converted(StrEnum):
    RTF = "notes in RTF"
    HTML = "notes in HTML"
    ESCAPES = "notes with escaped line ends"


class MarkupError(Exception):
    """The note cannot be converted. The caller knows where it stands."""


_RTF = re.compile(r"[\s\ufeff]*\{\\rtf")
_BLOCKS = "html|body|div|p|table|tr|td|ul|ol|li|h[1-6]|pre"
# "<b" and "<p" also stand in "a<b" and "<p95", so only a closing tag counts, or one that needs none.
_HTML = re.compile(rf"<(?:/(?:{_BLOCKS}|span|font|b|i|u|em|strong|a|style|script)|br\s*/?|p|li|html[^<>]*)>", re.I)
_BLOCK = re.compile(rf"<(?:{_BLOCKS})(?:\s[^<>]*)?>", re.IGNORECASE)
_LINE_END = re.compile(r"_x000D_(?:_x000A_|\r?\n)?|_x000A_|\\r\\n|\\\.(?:br|sp\d*)\\|\\X0D0A\\|\\X0D\\(?:\\X0A\\)?")
_HL7_SIGNS = {"F": "|", "S": "^", "T": "&", "R": "~", "E": "\\"}
_LONE_END = re.compile(r"\\n(?![a-z])")


def plain_text(text: str) -> tuple[str, list[Converted]]:
    """The text, and what was converted in it."""
    done = []
    if (unescaped := _unescaped(text)) != text:
        text, done = unescaped, [Converted.ESCAPES]
    if _RTF.match(text):
        return _tidy(_from_rtf(text)), [*done, Converted.RTF]
    if "<" in text and _HTML.search(text):
        return _tidy(_from_html(text)), [*done, Converted.HTML]
    return text, done


def _unescaped(text: str) -> str:
    if "\\" not in text and "_x000" not in text:
        return text
    is_hl7, text = "\\.br\\" in text, _LINE_END.sub("\n", text)
    if is_hl7:
        return re.sub(r"\\([FSTRE])\\", lambda sign: _HL7_SIGNS[sign[1]], text)
    # A lone \n may be part of a path or of "and\nor". It ends lines in a note that has no others.
    if "\n" not in text.strip() and _LONE_END.search(text) and not _RTF.match(text):
        return text.replace("\\n", "\n").replace("\\t", "\t")
    return text


def _from_rtf(text: str) -> str:
    from striprtf.striprtf import rtf_to_text

    try:
        plain: str = rtf_to_text(text.lstrip("\ufeff").replace("\0", ""), errors="replace")
    except (ValueError, LookupError, OverflowError, TypeError):
        raise MarkupError("its RTF is damaged") from None
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # RTF writes an emoji in two halves.


def _from_html(text: str) -> str:
    from inscriptis import Inscriptis
    from lxml import etree, html

    if not _BLOCK.search(text):  # Plain text with a few tags in it, whose own line ends count
        text = re.sub(r"(?i)(?:<br\s*/?>)?\r?\n", "<br>", text)
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True)  # Otherwise it drops all after 256 unclosed tags.
    try:
        return str(
            Inscriptis(html.document_fromstring(text.replace("\0", "").encode(), parser), _html_settings()).get_text()
        )
    except etree.ParserError:  # Nothing but a comment
        return ""
    except RecursionError:
        raise MarkupError("its HTML is nested too deeply") from None


@cache
def _html_settings() -> Any:
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.model.config import ParserConfig

    return ParserConfig(CSS_PROFILES["strict"], table_cell_separator=" | ")


def _tidy(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.replace("\xa0", " ").split("\n")).strip("\n")
