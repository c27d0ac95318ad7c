"""Notes in RTF or HTML, or with escaped line ends, as plain text that keeps its lines, lists and cells."""

import re
from enum import StrEnum
from typing import NamedTuple

from caue_ehr.ingest.check_boxes import filled_in
from caue_ehr.ingest.html_tags import KNOWN
from caue_ehr.ingest.html_text import html_runs
from caue_ehr.ingest.rtf_text import RTF_START, rtf_runs
from caue_ehr.ingest.traced_text import Run, Traced


class Converted(StrEnum):
    RTF = "notes in RTF"
    HTML = "notes in HTML"
    ESCAPES = "notes with escaped line ends"


class PlainText(NamedTuple):
    text: str
    converted: list[Converted]
    origins: list[int] | None
    """As in `schema.RAW_NOTES`."""


REWRITTEN = "<!--rewritten-->"
"""Opens HTML that a source made of another format, such as CDA. Places in it are none in the note as given."""

_OPENS_WITH_RTF = re.compile(r"[\s\ufeff]*+(?=\{\\rtf)")
_BLANK = re.compile(r"[\s\ufeff\0}]*+")
# "<b" and "<p" also stand in "a<b" and "<p95", so only a closing tag counts, or one that needs none.
_HTML = re.compile(
    rf"<(?:/(?:{'|'.join(sorted(KNOWN))})\s*+|br\s*+/?|p|li|td|html[^<>]*+|input\s[^<>=]*+=[^<>]*+)>", re.IGNORECASE
)
_LINE_END = re.compile(r"_x000D_(?:_x000A_|\r?\n)?|_x000A_|\\r\\n|\\\.(?:br|sp\d*)\\|\\X0D0A\\|\\X0D\\(?:\\X0A\\)?")
_HL7_SIGN, _HL7_SIGNS = re.compile(r"\\([FSTRE])\\"), {"F": "|", "S": "^", "T": "&", "R": "~", "E": "\\"}
_LONE_END, _LONE_ESCAPE = re.compile(r"\\n(?![a-z])"), re.compile(r"\\[nt]")


def plain_text(text: str) -> PlainText:
    unescaped = _unescaped(text) if "\\" in text or "_x000" in text else None
    done = [Converted.ESCAPES] if unescaped and unescaped.text != text else []
    source = unescaped.text if unescaped else text
    if _has_rtf(source) or ("<" in source and _HTML.search(source)):
        runs, kinds = _documents(source)
        plain = filled_in((unescaped or Traced.given(text)).rewritten(runs))
        plain = plain.rewritten([(plain.text.rstrip(), 0)])
        return PlainText(plain.text, done + kinds, None if text.startswith(REWRITTEN) else plain.origins())
    return PlainText(source, done, unescaped.origins() if unescaped and done else [])


def _has_rtf(text: str) -> bool:
    return "{\\rtf" in text and bool(_OPENS_WITH_RTF.match(text) or RTF_START.search(text))


def _unescaped(text: str) -> Traced:
    traced = Traced.given(text).substituted(_LINE_END, lambda _: "\n")
    if "\\.br\\" in text:
        return traced.substituted(_HL7_SIGN, lambda sign: _HL7_SIGNS[sign[1]])
    # A lone \n may be part of a path or of "and\nor". It ends lines in a note that has no others.
    if "\n" not in traced.text.strip() and _LONE_END.search(traced.text) and not _has_rtf(text):
        return traced.substituted(_LONE_ESCAPE, lambda escape: "\n" if escape[0] == "\\n" else "\t")
    return traced


def _documents(source: str) -> tuple[list[Run], list[Converted]]:
    """A note may be several documents, such as a letter in RTF and an addendum in HTML or plain text."""
    runs: list[Run] = []
    kinds, at = set(), 0
    while at < len(source):
        start = at
        if opening := _OPENS_WITH_RTF.match(source, at):
            own, at = rtf_runs(source, opening.end())
            kinds.add(Converted.RTF)
        else:
            at = following.start() if (following := RTF_START.search(source, at)) else len(source)
            if _HTML.search(source, start, at):
                own = html_runs(source, start, at)
                kinds.add(Converted.HTML)
            else:
                blank = _BLANK.match(source, start, at)
                start = blank.end() if blank else start
                own = [(words, start)] if (words := source[start:at].rstrip("\0 \t\r\n")) else []
        runs += [("\n\n", start)] * bool(runs and own) + own
    return runs, [kind for kind in Converted if kind in kinds]
