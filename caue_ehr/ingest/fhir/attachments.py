"""A note's attachments as one text."""

import re
from email.message import Message

import pyarrow as pa

from caue_ehr.ingest.engine import Row
from caue_ehr.ingest.fhir.cda import CdaBody, cda_body
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.ingest.table_reader import MAX_CELL_CHARACTERS

# `data` is null until a link is found, and empty for what is not text.
ATTACHMENT = pa.struct([("type", pa.string()), ("link", pa.string()), ("data", pa.binary())])

CDA = "application/cda+xml"
TEXT_TYPES = ("text/plain", "text/html", "application/xhtml+xml", "text/rtf", "application/rtf", "text/markdown", CDA)
"""The best first."""
UNTYPED = ("", "application/octet-stream")
NOT_TEXT = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0|\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|\x1f\x8b"
    rb"|RIFF....WAVE|.{128}DICM",
    re.DOTALL,
)
"""How PDF, Office files, scans, archives and recordings start, whatever type they are given."""


def attachment(content_type: str | None, data: bytes) -> Row:
    """Without the bytes of what is not text, which would only be carried about."""
    is_text = len(data) <= MAX_CELL_CHARACTERS and _format(content_type, data)
    return {"type": content_type, "data": data if is_text else b""}


def note_text(attachments: list[Row], conclusion: str | None, encoding: str) -> str | Dropped:
    """Attachments of several formats are the same document, and those of one format are its parts."""
    parts: dict[str, list[str | Dropped]] = {}
    for own in attachments:
        if own["data"] and (kind := _format(own["type"], own["data"])):
            parts.setdefault(kind, []).append(_text(own["type"], own["data"], encoding))
    for kind in sorted(parts, key=TEXT_TYPES.index):
        if not any(isinstance(part, Dropped) for part in parts[kind]) and any(map(str.strip, parts[kind])):
            return "\n\n".join(dict.fromkeys(parts[kind]))
    found = [part for texts in parts.values() for part in texts]
    if any(part is Dropped.UNDECODED for part in found):
        return Dropped.UNDECODED
    if conclusion:
        return conclusion
    if found and not any(isinstance(part, Dropped) for part in found):
        return ""
    if any(own["data"] is None and own["link"] for own in attachments):
        return Dropped.LINKED
    return Dropped.UNREADABLE if any(own["data"] is not None for own in attachments) else Dropped.NO_NARRATIVE


def _format(content_type: str | None, data: bytes) -> str | None:
    """One of `TEXT_TYPES`, or none for what is not text."""
    kind = (content_type or "").partition(";")[0].strip().lower()
    if NOT_TEXT.match(data):
        return None
    is_xml = data[:100].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    if (is_xml and re.search(rb"<(?:\w+:)?ClinicalDocument\b", data[:20_000])) or re.search("[/+]xml$", kind):
        return kind if "html" in kind else CDA
    return "text/plain" if kind in UNTYPED else kind if kind in TEXT_TYPES else None


def _text(content_type: str | None, data: bytes, encoding: str) -> str | Dropped:
    kind, header = _format(content_type, data), Message()
    header["Content-Type"] = content_type or ""
    charset = header.get_content_charset()
    if kind is None:
        return Dropped.UNREADABLE
    if kind == CDA and not charset:  # XML declares its own.
        return _cda_text(cda_body(data), encoding)
    try:
        text = data.decode(charset or encoding).removeprefix("\ufeff").rstrip("\0")
        text.encode()
    except (ValueError, LookupError):
        return Dropped.UNDECODED
    if "\0" in text:  # UTF-16 decodes as UTF-8 without an error.
        return Dropped.UNDECODED
    return _cda_text(cda_body(text), encoding) if kind == CDA else text + "</html>" * ("html" in kind)


def _cda_text(body: CdaBody | None, encoding: str) -> str | Dropped:
    return _text(body.content_type, body.data, encoding) if body else Dropped.UNREADABLE
