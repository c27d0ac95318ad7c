"""A FHIR bulk export: NDJSON files of R4 resources, under any names."""

import base64
import binascii
import gzip
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from email.message import Message
from itertools import chain, islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.config.build import BuildConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest.source_rows import NOTE_ROWS, PEOPLE, Dropped, note_rows
from caue_ehr.ingest.table_reader import MAX_CELL_CHARACTERS, batched, reading, text_lines
from caue_ehr.ingest.values import SEXES, TIME

Resource = dict[str, Any]
Streams = Iterable[tuple[str, BinaryIO]]

IN_ERROR = "entered-in-error"
TEXT_TYPES = ("text/plain", "text/html", "application/xhtml+xml", "text/rtf", "application/rtf", "text/markdown")
"""The best first."""
ICD_SYSTEMS = {
    "icd10": r"icd-?10(?!-?pcs)|2\.16\.840\.1\.113883\.6\.90$",
    "icd9": r"icd-?9|2\.16\.840\.1\.113883\.6\.103$",
}

DOCUMENTS = pa.schema(
    [*(field for field in NOTE_ROWS if field.name not in ("key", "birth", "sex")), ("visit_id", pa.string())]
)
VISITS = pa.schema(
    [
        ("visit_id", pa.string()),
        ("visitor", pa.string()),
        ("visit_time", TIME),
        ("visit_has_offset", pa.bool_()),
        ("visit_in_error", pa.bool_()),
    ]
)
CONDITIONS = pa.schema(
    [(name, pa.string()) for name in ("subject_id", "visit_id", "system", "code", "name", "dropped")]
)


def is_fhir(stream: BinaryIO) -> bool:
    return bool(re.search(rb'"resourceType"\s*:', _decompressed(stream).readline(2 * MAX_CELL_CHARACTERS)))


def read_documents(files: Streams, config: BuildConfig) -> Iterator[pa.Table]:
    return _read(files, None, lambda resource: _document(resource, config.encoding), DOCUMENTS)


def read_people(files: Streams) -> Iterator[pa.Table]:
    def person(resource: Resource) -> Iterator[Resource]:
        born = resource.get("birthDate")  # Of a year or month alone, the middle stands in.
        birth = born and datetime.fromisoformat({4: f"{born}-07-01", 7: f"{born}-15"}.get(len(born), born[:10]))
        yield {"subject_id": resource["id"], "birth": birth, "sex": SEXES.get(resource.get("gender", ""))}

    return _read(files, "Patient", person, PEOPLE)


def read_visits(files: Streams) -> Iterator[pa.Table]:
    def visit(resource: Resource) -> Iterator[Resource]:
        period = resource.get("period", {})
        facts = (
            _id(resource.get("subject")),
            *_moment(period.get("end") or period.get("start")),
            resource.get("status") == IN_ERROR,
        )
        yield dict(zip(VISITS.names, (resource["id"], *facts), strict=True))

    return _read(files, "Encounter", visit, VISITS)


def read_conditions(files: Streams) -> Iterator[pa.Table]:
    """Each by its ICD code if it has one, with that system's name, and else by its first code."""

    def condition(resource: Resource) -> Iterator[Resource]:
        codings = resource.get("code", {}).get("coding", [])
        icd = (
            (system, own)
            for system, pattern in ICD_SYSTEMS.items()
            for own in codings
            if re.search(pattern, own.get("system", ""), re.I)
        )
        first: Resource = codings[0] if codings else {}
        system, coding = next(icd, (None, first))
        statuses = {own.get("code") for own in resource.get("verificationStatus", {}).get("coding", [])}
        yield {
            "subject_id": _id(resource.get("subject")),
            "visit_id": _id(resource.get("encounter")),
            "system": system,
            "code": coding.get("code"),
            "name": coding.get("display"),
            "dropped": Dropped.REFUTED.value if statuses & {IN_ERROR, "refuted"} else None,
        }

    return _read(files, "Condition", condition, CONDITIONS)


def joined_notes(table: pa.Table, config: BuildConfig) -> pa.Table:
    """`NOTE_ROWS` from documents that were joined to their visits, and then to their people."""
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    is_dated = columns["time"].is_valid()
    columns["category"] = pc.utf8_trim_whitespace(pc.replace_substring(columns["category"], "\xa0", " "))
    columns["key"] = columns["visit_id" if config.notes.unit == "visit" else "subject_id"]
    columns["has_offset"] = pc.if_else(is_dated, columns["has_offset"], columns["visit_has_offset"])
    columns["time"] = pc.coalesce(columns["time"], columns["visit_time"])
    return note_rows(config.notes, columns["visit_in_error"], **columns)


def _document(resource: Resource, encoding: str) -> Iterator[Resource]:
    if (kind := resource["resourceType"]) == "DocumentReference":
        context, category = resource.get("context", {}), resource.get("type", {})
        attachments, visits = (
            [content.get("attachment", {}) for content in resource.get("content", [])],
            context.get("encounter", []),
        )
        written = [resource.get("date"), *(own.get("creation") for own in attachments)]
        period = context.get("period", {})
    elif kind == "DiagnosticReport":
        category, attachments, visits = (
            resource.get("code", {}),
            resource.get("presentedForm", []),
            [resource.get("encounter")],
        )
        written, period = (
            [resource.get("issued"), resource.get("effectiveDateTime")],
            resource.get("effectivePeriod", {}),
        )
    else:
        return
    times = [_moment(own) for own in written if own] or [_moment(period.get("end") or period.get("start"))]
    text, dropped = None, Dropped.ERROR
    if IN_ERROR not in (resource.get("status"), resource.get("docStatus")):
        text = _text(attachments, encoding) or resource.get("conclusion")
        dropped = _why_no_text(attachments)
    yield {
        "subject_id": _id(resource.get("subject")),
        "visit_id": _id(next(iter(visits), None)),
        "note_id": f"{kind}/{resource['id']}" if "id" in resource else None,
        "category": category.get("text")
        or next((own.get("display") or own.get("code") for own in category.get("coding", [])), None),
        **dict(zip(("time", "has_offset"), max(times), strict=True)),
        "text": text,
        "replaces": [
            f"{kind}/{_id(own.get('target'))}" for own in resource.get("relatesTo", []) if own.get("code") == "replaces"
        ],
        "dropped": None if text else dropped.value,
    }


def _text(attachments: list[Resource], encoding: str) -> str | None:
    """Several attachments are one document in several formats."""
    typed = [(_content_type(own), own["data"]) for own in attachments if own.get("data")]
    typed = [(header, data) for header, data in typed if header.get_content_type() in TEXT_TYPES]
    if not typed:
        return None
    header, data = min(typed, key=lambda own: TEXT_TYPES.index(own[0].get_content_type()))
    try:
        text = base64.b64decode("".join(data.split()), validate=True).decode(header.get_content_charset(encoding))
    except binascii.Error:
        raise CaueError("its attachment is not base64") from None
    except (UnicodeError, LookupError):
        raise CaueError(
            f"its attachment is not in its stated charset or, lacking one, in {encoding}. Set encoding"
        ) from None
    return "<html>" * ("html" in header.get_content_subtype()) + text.removeprefix("\ufeff")


def _content_type(attachment: Resource) -> Message:
    header = Message()
    header["Content-Type"] = attachment.get("contentType", "text/plain")
    return header


def _why_no_text(attachments: list[Resource]) -> Dropped:
    if any(own.get("data") for own in attachments):
        return Dropped.UNREADABLE
    return Dropped.LINKED if any(own.get("url") for own in attachments) else Dropped.NO_NARRATIVE


def _id(reference: Resource | None) -> str | None:
    """Of "Patient/7", "urn:uuid:7", or a whole address that may name a version."""
    written = (reference or {}).get("reference", "")
    return (written if "?" in written else re.split("[/:]", written.partition("/_history/")[0])[-1]) or None


def _moment(written: str | None) -> tuple[datetime | None, bool]:
    """A time, and whether it is in UTC. A bare day, month or year counts as its end."""
    if not written:
        return None, False
    if len(written) > len("2024-01-31"):
        time = datetime.fromisoformat(written)
        return (time.astimezone(UTC).replace(tzinfo=None), True) if time.tzinfo else (time, False)
    start = datetime.fromisoformat(f"{written}-01-01"[:10])
    after = start + timedelta(days={4: 366, 7: 31}.get(len(written), 1))
    return (after if len(written) == 10 else after.replace(day=1)) - timedelta(microseconds=1), False


def _read(
    files: Streams, kind: str | None, rows_of: Callable[[Resource], Iterator[Resource]], schema: pa.Schema
) -> Iterator[pa.Table]:
    """The rows that the resources of one kind give. Without a kind, every line is parsed and so checked."""
    texts = [field.name for field in schema if field.type == pa.string()]

    def rows() -> Iterator[tuple[int, int, Resource]]:
        for name, stream in files:
            with reading(name, "utf-8"):
                for number, line in _resource_lines(stream):
                    if kind is None or f'"{kind}"' in line:
                        yield from ((number, len(line), row | {"row": number}) for row in parsed(name, number, line))

    def parsed(name: str, number: int, line: str) -> list[Resource]:
        try:
            resource = json.loads(line)
            is_bundle = resource["resourceType"] == "Bundle"
            resources = (
                [entry["resource"] for entry in resource.get("entry", []) if "resource" in entry]
                if is_bundle
                else [resource]
            )
            found = [row for own in resources if kind in (None, own["resourceType"]) for row in rows_of(own)]
            if any(not isinstance(row.get(key), str | None) for row in found for key in texts):
                raise TypeError
        except CaueError as error:
            raise CaueError(f"{name}: line {number}: {error}.") from None
        except (json.JSONDecodeError, RecursionError):
            raise CaueError(f"{name}: line {number}: not one whole JSON object, as NDJSON has on each line.") from None
        except (AttributeError, TypeError, ValueError, KeyError, OverflowError):
            raise CaueError(
                f"{name}: line {number}: not a resource of FHIR R4: a field is missing or of another form."
            ) from None
        return found

    return (pa.Table.from_pylist(batch, schema) for _, batch in batched(rows()))


def _resource_lines(stream: BinaryIO) -> Iterator[tuple[int, str]]:
    """Nothing of a file that does not start with resources, such as a licence or the export's log."""
    content = _decompressed(stream)
    if not re.search(rb"(?m)^[\s\xbb-\xff\0]*[\[{]", content.peek(4096)[:4096]):
        return
    lines = ((number, line) for number, line in enumerate(text_lines(content, "utf-8"), 1) if line.strip())
    head = list(islice(lines, 5))
    if any('"resourceType"' in line for _, line in head):
        yield from chain(head, lines)


def _decompressed(stream: Any) -> io.BufferedReader:
    content = io.BufferedReader(stream)
    return io.BufferedReader(gzip.GzipFile(fileobj=content)) if content.peek(2).startswith(b"\x1f\x8b") else content
