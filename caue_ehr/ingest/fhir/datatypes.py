"""FHIR's references and times."""

import posixpath
import re
from collections.abc import MutableMapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import unquote

Json = dict[str, Any]

ATTACHMENTS = "attachments"
"""The folder into which bulk clients download."""
FILE = "file"
"""The kind of such a file, beside FHIR's own types."""
DAY = len("2024-01-31")
_TYPED = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)/([^/]+)$")
_SEARCH = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)\?(.+)")


@dataclass(frozen=True)
class Referrer:
    """Where a reference stands. A resource's address is its type and id, as in Patient/7."""

    address: str
    local: MutableMapping[str, str]
    """The addresses that hold only here: of "#p" in a container, and of each `fullUrl` in a Bundle."""
    file: str
    addition: int
    reads_coded: bool = False

    def target(self, reference: Json | None, expected: str) -> tuple[str, str | None]:
        """The type and id that a reference names. One that shows no type, such as urn:uuid:7, is of the expected."""
        reference = reference or {}
        written = reference.get("reference") or ""
        kind = reference.get("type", expected).rpartition("/")[2]
        if written in self.local:
            kind, _, name = self.local[written].partition("/")
            return kind, name
        if not written or written.startswith("#"):
            return kind, None
        return named(written) or (kind, re.split("[/:]", written)[-1] or None)

    def id(self, reference: Json | None, kind: str) -> str | None:
        """Null for a resource of another type, whose ids are numbered apart."""
        found, name = self.target(reference, kind)
        return name if found == kind else None

    def linked(self, url: str) -> str:
        """The address of the Binary or file that an attachment names. It is only ever looked up, and never opened."""
        kind, name = self.target({"reference": url}, "Binary" if url.startswith("urn:") else "")
        if kind == "Binary" and not re.search(f"(^|/){ATTACHMENTS}/", url):
            return f"Binary/{name}"
        return file_address(posixpath.join(posixpath.dirname(self.file), unquote(url)), self.addition)


def file_address(path: str, addition: int) -> str:
    """Next month's export may have another file at the same path."""
    return f"{FILE}/{addition}:{posixpath.normpath(path)}"


def named(url: str) -> tuple[str, str] | None:
    """The type and id in Patient/7, or in a whole address that may name a version. A search is its own id."""
    if search := _SEARCH.search(url):
        return search[1], f"{search[1]}?{search[2]}"
    typed = _TYPED.search(url.partition("/_history/")[0])
    return (typed[1], typed[2]) if typed else None


def earliest(written: str) -> datetime:
    """The first moment of a time, day, month or year. A time with an offset becomes UTC."""
    time = datetime.fromisoformat(written if len(written) > DAY else f"{written}-01-01"[:DAY])
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def latest(written: str) -> tuple[datetime, bool]:
    """The last moment, and whether it is in UTC. A field that must have a time writes a day as its midnight."""
    start, last = earliest(written), timedelta(days=1, microseconds=-1)
    if len(written) > DAY:
        local = datetime.fromisoformat(written)
        return start + last * (local.time() == datetime.min.time()), local.tzinfo is not None
    if len(written) < DAY:
        start = (start + timedelta(days=366 if len(written) == 4 else 31)).replace(day=1) - timedelta(days=1)
    return start + last, False


def calendar_days(written: str) -> tuple[datetime, datetime]:
    """The first and last moment of the days that a time may lie in, on the clock of its own place."""
    return earliest(written[:DAY]), latest(written[:DAY])[0]
