"""An export's files as `RESOURCES`: a row for each version of a resource, each deletion and each attached file."""

import gzip
import hashlib
import io
import json
import os
import re
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, BinaryIO

import pyarrow as pa

from caue_ehr.config.build import BuildConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest.engine import Row, Streams, as_tables
from caue_ehr.ingest.fhir.attachments import attachment
from caue_ehr.ingest.fhir.datatypes import ATTACHMENTS, FILE, Json, Referrer, earliest, file_address, named
from caue_ehr.ingest.fhir.resource_rows import IN_ERROR, NOTE_KINDS, RESOURCES, is_read, resource_row, statuses
from caue_ehr.ingest.fhir.versions import DELETED, stage
from caue_ehr.ingest.input_files import TEXT_ENDINGS, File, opened
from caue_ehr.ingest.source_rows import Dropped, is_wanted
from caue_ehr.ingest.table_reader import MAX_CELL_CHARACTERS, batched, reading, text_lines

FILES_TO_TELL = 10
CONTAINED_KINDS = ("Patient", "Encounter", "Binary")
PASSED_OVER = "passed over"
"""The kind of a row that counts, in `row`, one file's resources of the type in `category`."""
NOT_FHIR = "not a resource of FHIR R4: a field is missing or of another form"


def is_fhir(files: Sequence[File]) -> bool:
    paths = [
        own.path for own in split_files(files)[0] if own.suffix not in (*TEXT_ENDINGS, ".csv", ".parquet", ".xlsx")
    ]
    lines = (_decompressed(stream).readline(2 * MAX_CELL_CHARACTERS) for _, stream in opened(paths[:FILES_TO_TELL]))
    return any(re.search(rb'"resourceType"\s*:', line) for line in lines)


def split_files(files: Sequence[File]) -> tuple[list[File], list[File]]:
    """Those that may hold resources, and the attachments. A symbolic link that leaves the export is neither."""
    root = files[0].folder if files else ""
    while root and not all(file.path.startswith(f"{root}/") for file in files):
        root = root.rpartition("/")[0]
    resources, attached = [], []
    for file in files:
        export, folder, _ = file.path.removeprefix(root).partition(f"/{ATTACHMENTS}/")
        if not folder:
            resources.append(file)
        elif not file.path.startswith("/") or os.path.realpath(file.path).startswith(
            f"{os.path.realpath(root + export)}/"
        ):
            attached.append(file)
    return resources, attached


def read_attached(files: Streams, addition: int) -> Iterator[pa.Table]:
    def rows() -> Iterator[Row]:
        for name, stream in files:
            with reading(name, "utf-8"):
                content = attachment(None, stream.read(MAX_CELL_CHARACTERS + 1))
            yield {
                "address": file_address(name, addition),
                "kind": FILE,
                "addition": addition,
                "attachments": [content],
            }

    return as_tables(rows(), RESOURCES)


def read_resources(files: Streams, config: BuildConfig, addition: int) -> Iterator[pa.Table]:
    rows = (row for name, stream in files for row in _file_rows(name, stream, config, addition))
    return (_table(batch) for _, batch in batched(rows))


def _file_rows(name: str, stream: BinaryIO, config: BuildConfig, addition: int) -> Iterator[tuple[int, int, Row]]:
    passed_over = Counter[str]()
    with reading(name, "utf-8"):
        for number, line in _resource_lines(stream):
            try:
                rows = list(_rows(json.loads(line), Referrer("", {}, name, addition, config.coded_tables), passed_over))
            except CaueError as error:
                raise CaueError(f"{name}: line {number}: {error}.") from None
            except (json.JSONDecodeError, RecursionError):
                raise CaueError(
                    f"{name}: line {number}: not one whole JSON object, as NDJSON has on each line."
                ) from None
            except (AttributeError, TypeError, ValueError, KeyError, OverflowError):
                raise CaueError(f"{name}: line {number}: {NOT_FHIR}.") from None
            for row in rows:
                row |= {"file": name, "row": number, "addition": addition, "encoding": config.encoding}
                if (
                    row["kind"] in NOTE_KINDS
                    and not row.get("dropped")
                    and not is_wanted(row["category"], config.notes)
                ):
                    row |= {"dropped": Dropped.CATEGORY.value, "attachments": None}
                yield number, len(line) // len(rows), row
    for kind, count in passed_over.items():
        yield 0, 0, {"address": f"{PASSED_OVER}/{kind}/{name}", "kind": PASSED_OVER, "category": kind, "row": count}


def _table(rows: list[Row]) -> pa.Table:
    try:
        return pa.Table.from_pylist(rows, RESOURCES)
    except (pa.ArrowException, UnicodeError, OverflowError):
        if len(rows) > 1:
            return pa.concat_tables([_table([row]) for row in rows])
        raise CaueError(f"{rows[0]['file']}: line {rows[0]['row']}: {NOT_FHIR}.") from None


def _rows(resource: Json, around: Referrer, passed_over: Counter[str], url: str | None = None) -> Iterator[Row]:
    kind = resource["resourceType"]
    if not re.fullmatch("[A-Za-z]{1,64}", kind):
        raise ValueError
    if kind == "Bundle":
        yield from _bundle_rows(resource, around, passed_over)
    elif not is_read(kind, around):
        passed_over[kind] += 1
    else:
        address, contained = _address(resource, url), [own for own in resource.get("contained", []) if "id" in own]
        local = {f"#{own['id']}": f"{own['resourceType']}/{address}#{own['id']}" for own in contained}
        version, known = _version(resource.get("meta", {})), ChainMap(local, around.local)
        yield _row(resource, replace(around, address=address, local=known)) | version
        for own in contained:
            if own["resourceType"] in CONTAINED_KINDS:
                referrer = replace(around, address=local[f"#{own['id']}"], local=known)
                yield _row(_with_identity(own), referrer) | version


def _bundle_rows(bundle: Json, around: Referrer, passed_over: Counter[str]) -> Iterator[Row]:
    entries = bundle.get("entry", [])
    addresses = {
        entry["fullUrl"]: _address(entry["resource"], entry["fullUrl"])
        for entry in entries
        if "fullUrl" in entry and "resource" in entry
    }
    for entry in entries:
        if entry.get("request", {}).get("method", "").upper() == "DELETE":
            kind, name = named(entry["request"]["url"]) or ("", "?")
            if "?" in name:
                raise CaueError("a deletion does not name one resource by its type and id")
            times = entry.get("response", {}).get("lastModified"), bundle.get("meta", {}).get("lastUpdated")
            if is_read(kind, around):
                yield _version({"lastUpdated": times[0] or times[1] or bundle.get("timestamp")}) | {
                    "address": f"{kind}/{name}",
                    "kind": kind,
                    "stage": DELETED,
                    "dropped": Dropped.DELETED.value,
                }
        elif "resource" in entry:
            yield from _rows(entry["resource"], replace(around, local=addresses), passed_over, entry.get("fullUrl"))


def _row(resource: Json, referrer: Referrer) -> Row:
    kind, status = resource["resourceType"], statuses(resource)
    row = resource_row(resource, referrer) | {"address": referrer.address, "kind": kind, "stage": stage(status)}
    return row | {"dropped": Dropped.ERROR.value} if IN_ERROR in status else row


def _address(resource: Json, url: str | None) -> str:
    """A resource without an id is known by its place in a Bundle, or else by its content."""
    name = resource.get("id") or (url and re.split("[/:]", url)[-1])
    name = name or hashlib.sha256(json.dumps(resource, sort_keys=True).encode()).hexdigest()[:32]
    return f"{resource['resourceType']}/{name}"


def _version(meta: Json) -> Row:
    updated, version = meta.get("lastUpdated"), str(meta.get("versionId"))
    return {
        "updated": updated and earliest(updated),
        "version": int(version) if re.fullmatch(r"\d{1,18}", version) else None,
    }


def _with_identity(contained: Json) -> Json:
    """Contained patients are the same person only if they have the same identifier, of the same system."""
    identifiers = (own for own in contained.get("identifier", []) if own.get("system") and own.get("value"))
    if contained["resourceType"] != "Patient" or not (first := next(identifiers, None)):
        return contained
    other = {"reference": f"Patient?identifier={first['system']}|{first['value']}"}
    return contained | {"link": [*contained.get("link", []), {"type": "refer", "other": other}]}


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
