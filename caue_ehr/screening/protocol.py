"""Eligibility text, cut into criteria by its headings, bullets, numbers and indents."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from caue_ehr.config.load import recipe_folder
from caue_ehr.errors import CaueError
from caue_ehr.ingest.text_files import read_lines

MAX_CHARACTERS = 200_000
MAX_CRITERIA = 300
MAX_LEVELS = 10
WHERE, UNKNOWN_IF, UNREAD = "where", "unknown if", "unread"
WRAPPED_FROM = 60
"""A line this long may have been broken by a page's margin."""

_FILE = re.compile(r".*\.[a-z]{2,4}|n2c2-2018")
_GIVEN = re.compile(rf"\s*({WHERE}|{UNKNOWN_IF}|{UNREAD}):\s*(.*)", re.IGNORECASE)
_HEADING = re.compile(
    r"[\s#*_•-]*(?:(?:[\d.]+|[A-Z]\.|[IVX]+\.)\)?\s+)?[*_]*"
    r"(?:(?:key|main|major|general|additional|other|the|study|patient|subject|participant)s?\s+)*"
    r"(?:criteri(?:a|on)\s+(?:for|of)\s+)?(?P<kind>in|ex|non-?\s?in)clusions?(?:\s+criteri(?:a|on))?"
    r"(?:\s+(?:are|include|for\s[^:]{1,60}(?=:))|\s*\([^()]*\))?[\s*_]*(?:[:.\-–][\s*_]*$|:[\s*_]*(?P<rest>.+)|$)",
    re.IGNORECASE,
)
_INLINE_HEADING = re.compile(r"(?<=[.;,])\s+(?=(?:key\s+)?exclusion\s+criteria\s*:)", re.IGNORECASE)
_TITLE = re.compile(
    r"[\s#*_\d.]*(?:eligibility(?: criteria)?|criteria|description|inclusion (?:and|&) exclusion criteria|n/?a|none)?"
    r"[\s*_:.=-]*",
    re.IGNORECASE,
)
_MARKER = re.compile(
    r"(?P<bullet>[•●○◦▪■□‣·\uf0b7\uf0a7]|[-*+–—o](?=\s)|-(?=[A-Za-z]))"
    r"|(?P<section>\d{1,2}(?:\.\d{1,2})+\.?(?=\s+[A-Z][a-z]))"
    r"|(?P<number>\(\d{1,3}\)|\[\d{1,3}\]|\d{1,3}\\?(?:\)|\.(?!\d)|(?=\t)))"
    r"|(?P<roman>\(?(?:i{2,3}|iv|vi{1,3}|ix)[.)](?=\s))"
    r"|(?P<letter>\(?[a-zA-Z]\)|[a-z]\.(?=\s)|[A-Z]\.(?=\s+[A-Z]))"
)
_DANGLING = re.compile(r"\b(?:of|the|an?|to|in|for|with|within|by|than|as|at|from|that|who|is|are)$|\([^)]*$")
_PREAMBLE = re.compile(
    r"(?!.*\b(?:within|past|last|at least|history|\d)\b)"
    r".*\b(?:eligib|exclu|inclu[ds](?!ing)|enrol|criteria|participat|all of the following).*"
    r"(?::|\b(?:following|below)\b.*)$",
    re.IGNORECASE,
)


@dataclass
class Entry:
    """A criterion as the protocol has it, or an item of a criterion's own list."""

    text: str
    line: int
    is_exclusion: bool
    indent: int = 0
    marker: str = ""
    """The kind of its bullet or number."""
    ordinal: int = 0
    """Its number, if it has one."""
    items: list["Entry"] = field(default_factory=list)
    given: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The lines below it in a corrected file, by their first words, each with its number."""

    @property
    def whole(self) -> str:
        return " ".join([self.text, "; ".join(item.whole.rstrip(";,") for item in self.items)]).strip()


@dataclass(frozen=True)
class Eligibility:
    source: str
    entries: list[Entry]


def entries_in(criteria: Path | str, encoding: str) -> Eligibility:
    """Of a file, a shipped example, or the text itself. One line that ends like a file's name is that."""
    if isinstance(criteria, str) and (
        "\n" in criteria
        or not (_FILE.fullmatch(criteria) or (len(criteria.encode()) < 200 and Path(criteria).is_file()))
    ):
        return Eligibility("The criteria", _entries_of(criteria, "The criteria"))
    path, example = Path(criteria), recipe_folder() / f"{Path(criteria).name}.txt"
    path = example if not path.is_file() and example.is_file() else path
    return Eligibility(str(path), _entries_of(_text_of(path, encoding), str(path)))


def _text_of(path: Path, encoding: str) -> str:
    if path.suffix.lower() in (".pdf", ".doc", ".docx", ".rtf", ".xlsx"):
        raise CaueError(f"{path}: not plain text. Paste the eligibility criteria into a .txt file.")
    lines, size = [], 0
    for line in read_lines(path, encoding):
        lines.append(line)
        if (size := size + len(line)) > MAX_CHARACTERS:
            break
    return "".join(lines)


def _entries_of(text: str, source: str) -> list[Entry]:
    """Those before any heading are inclusions, unless a heading of inclusions follows: then they are a title."""
    if len(text) > MAX_CHARACTERS:
        raise CaueError(
            f"{source}: longer than {MAX_CHARACTERS:,} characters, the limit. Keep only the eligibility criteria."
        )
    sections: list[tuple[bool, list[tuple[int, str]]]] = [(False, [])]
    is_corrected = any(map(_GIVEN.match, text.splitlines()))
    for number, whole in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        for line in [whole] if is_corrected else _INLINE_HEADING.split(html.unescape(whole)):
            heading = _HEADING.match(line)
            if heading and not (is_corrected and heading["rest"] and _MARKER.match(line)):
                sections.append((heading["kind"].lower() != "in", [(number, heading["rest"] or "")]))
            elif not (is_corrected and line.lstrip().startswith("#")):
                sections[-1][1].append((number, line))
    listed = [_entries(lines, is_exclusion, source) for is_exclusion, lines in sections]
    if len(sections) > 1 and not sections[1][0] and not any(entry.marker or entry.given for entry in listed[0]):
        del listed[0]
    entries = [entry for section in listed for entry in _without_preamble(section)]
    if not entries:
        raise CaueError(f"{source}: holds no criterion. Write one on each line, such as: Age 18 years or older")
    if len(entries) > MAX_CRITERIA:
        raise CaueError(f"{source}: holds {len(entries):,} criteria, and the limit is {MAX_CRITERIA}.")
    return entries


def _entries(lines: Iterable[tuple[int, str]], is_exclusion: bool, source: str) -> list[Entry]:
    entries: list[Entry] = []
    opened: list[Entry] = []
    """The last entry, below those whose lists it is in."""
    before = ""
    for number, raw in lines:
        line = "".join(c if c.isprintable() or c in "\t\uf0b7\uf0a7" else " " for c in raw).rstrip()
        words, indent = line.lstrip(), len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        if given := _GIVEN.match(line):
            key = given[1].lower()
            if not entries or key in entries[-1].given:
                raise CaueError(f'{source}: line {number}: a criterion has one "{key}:", on a line below its text.')
            entries[-1].given[key], opened = (number, given[2]), []
        elif not _TITLE.fullmatch(words):
            marker = _MARKER.match(words)
            kind = _kind_of(marker, opened) if marker else ""
            entry = Entry(" ".join(words[marker.end() if marker else 0 :].split()), number, is_exclusion, indent, kind)
            entry.ordinal = int(re.sub(r"\D", "", marker[0])) if marker and kind == "number" else 0
            if opened and before and not marker and _goes_on(opened[-1], entry, before):
                opened[-1].text += f" {entry.text}"
            elif entry.text:
                while opened and (len(opened) >= MAX_LEVELS or not _is_below(opened, entry)):
                    opened.pop()
                (opened[-1].items if opened else entries).append(entry)
                opened.append(entry)
        before = line
    return entries


def _kind_of(marker: re.Match[str], opened: list[Entry]) -> str:
    if marker.lastgroup == "section":
        return f"section {marker[0].rstrip('.').count('.')}"
    if (
        marker[0].strip("().") in ("i", "v", "x")
        and opened
        and (opened[-1].marker == "roman" or opened[-1].text[-1] == ":")
    ):
        return "roman"
    return marker[0] if marker.lastgroup == "bullet" else str(marker.lastgroup)


def _goes_on(last: Entry, entry: Entry, line_before: str) -> bool:
    """Whether a line without a marker is the rest of the one above it."""
    if last.text.endswith(":"):
        return False
    if last.marker and entry.indent > last.indent:
        return True
    is_broken = len(line_before) >= WRAPPED_FROM and bool(last.marker or last.indent) and last.text[-1] not in ".;"
    return is_broken or bool(_DANGLING.search(last.text) and not entry.text[0].isupper())


def _is_below(opened: list[Entry], entry: Entry) -> bool:
    parent = opened[-1]
    # Numbers are set flush right, so " 9." and "10." are level.
    if abs(entry.indent - parent.indent) > 1:
        return entry.indent > parent.indent
    if entry.ordinal and (parent.items or parent.text.endswith(":")):
        return entry.ordinal == (parent.items[-1].ordinal if parent.items else 0) + 1
    if entry.marker in [above.marker for above in opened if abs(above.indent - entry.indent) <= 1]:
        return False
    if parent.items:
        return entry.marker == parent.items[-1].marker
    return parent.text.endswith(":") or (parent.marker == "number" and entry.marker.startswith(("letter", "section")))


def _without_preamble(entries: list[Entry]) -> list[Entry]:
    """ "To be eligible, a patient must meet all of these:" is no criterion. One that offers a choice is."""
    first = entries[0] if entries else None
    if (
        not first
        or first.given
        or not _PREAMBLE.match(first.text)
        or (first.marker and len(entries) > 1 and first.items)
    ):
        return entries
    if not first.is_exclusion and re.search(r"\b(?:any|one|two|three|either)\b", first.text, re.IGNORECASE):
        return entries
    is_general = re.match(
        r"(?i)(?:\W*(?:all|an?|the|each|any|potential|eligible)\s)*(?:patient|subject|participant"
        r"|individual|to be|in order|"
        r"for |(?:of the )?following|must|meet|presence of any)",
        first.text,
    )
    return (
        [*first.items, *entries[1:]] if is_general and not re.search(r"(?i)\bwith\b(?! any)", first.text) else entries
    )
