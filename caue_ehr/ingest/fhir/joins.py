"""From an export's resources to its tables: the current version of each, with its attachments, visit and person."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Generic

import pyarrow as pa

from caue_ehr.config.build import BuildConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest.engine import R, Row
from caue_ehr.ingest.export_tables import ExportFiles, ExportTables
from caue_ehr.ingest.fhir.coded_resources import CODED_READERS
from caue_ehr.ingest.fhir.datatypes import FILE
from caue_ehr.ingest.fhir.ndjson import PASSED_OVER, read_attached, read_resources, split_files
from caue_ehr.ingest.fhir.patient_links import persons
from caue_ehr.ingest.fhir.placed_rows import diagnosis_rows, placed_coded, placed_notes
from caue_ehr.ingest.fhir.resource_rows import NOTE_KINDS, RESOURCES
from caue_ehr.ingest.fhir.versions import OUTDATED, current_version
from caue_ehr.ingest.source_rows import CODED_ROWS, DIAGNOSIS_ROWS, NOTE_ROWS

CONTENT_KINDS = ("Binary", FILE)
VISIT_COLUMNS = ("time", "has_offset", "first_day", "last_day", "dropped")
LINKED = pa.schema([("link", pa.string()), ("owner", pa.string())])


def fhir_tables(export: ExportFiles[R]) -> ExportTables[R]:
    return Resources.of(all_versions(export), export.config).tables()


def all_versions(export: ExportFiles[R], addition: int = 0) -> R:
    files, attached = split_files(export.files)
    if not files:
        raise CaueError(f"{export.path}: holds no files.")
    rows = export.engine.streams(files, partial(read_resources, config=export.config, addition=addition), RESOURCES)
    if attached:
        rows = rows.union(export.engine.streams(attached, partial(read_attached, addition=addition), RESOURCES))
    return rows


@dataclass(frozen=True)
class Resources(Generic[R]):
    current: R
    """`RESOURCES`, one row for each address."""
    people: R
    """`PERSONS`"""
    kinds: frozenset[str]
    config: BuildConfig

    @staticmethod
    def of(versions: R, config: BuildConfig, addition: int = 0) -> "Resources[R]":
        current = versions.grouped("address", partial(current_version, addition=addition), RESOURCES).kept()
        found = current.counts("kind", "died")
        kinds = frozenset(kind for kind, _ in found)
        people = persons(current.where("kind", "Patient"), any(died is not None for _, died in found))
        return Resources(current, people.kept(), kinds, config)

    def tables(self) -> ExportTables[R]:
        config, notes = self.config, self.current.where("kind", *NOTE_KINDS)
        if not self.kinds.isdisjoint(CONTENT_KINDS):
            contents = self.contents_of(notes).select(*RESOURCES.names[1:], address=["owner"])
            notes = notes.union(contents).grouped("address", _with_contents, RESOURCES)
        notes = self.placed(notes.union(self.current.where("kind", OUTDATED)))
        diagnoses = None
        if "Condition" in self.kinds:
            conditions = self.placed(self.current.where("kind", "Condition"))
            diagnoses = conditions.each(partial(diagnosis_rows, config=config), DIAGNOSIS_ROWS)
        return ExportTables(notes.mapped(partial(placed_notes, config=config), NOTE_ROWS), diagnoses, self._notices())

    def coded(self) -> R:
        """`CODED_ROWS`"""
        rows = self.placed(self.current.where("kind", *CODED_READERS))
        return rows.mapped(partial(placed_coded, config=self.config), CODED_ROWS)

    def placed(self, rows: R) -> R:
        """Rows of any kind with their visit's columns, as `visit_time` and so on, and those of `PERSONS`."""
        visits = self.current.where("kind", "Encounter").each(_visit, _VISITS)
        others = [name for name in (*RESOURCES.names, *_VISITS.names[2:]) if name != "subject_id"]
        rows = rows.joined(visits, "visit_id").select(*others, subject_id=["subject_id", "visitor"])
        return rows.joined(self.people, "subject_id")

    def contents_of(self, notes: R) -> R:
        """The Binary or file that each link names, with the note's address as `owner`, and its own as `link`."""
        contents = self.current.where("kind", *CONTENT_KINDS).select(*RESOURCES.names, link=["address"])
        found = notes.each(_links, LINKED).joined(contents, "link").where("kind", *CONTENT_KINDS)
        return found.each(_as_linked, RESOURCES.append(LINKED.field("owner")))

    def _notices(self) -> list[str]:
        if PASSED_OVER not in self.kinds:
            return []
        counts = Counter[str]()
        for (kind, count), files in self.current.where("kind", PASSED_OVER).counts("category", "row").items():
            counts[kind] += count * files
        listed = ", ".join(f"{kind} ({counts[kind]:,})" for kind in sorted(counts))
        return [f"Resources of these types are not read: {listed}."]


_VISITS = pa.schema(
    [
        ("visit_id", pa.string()),
        ("visitor", pa.string()),
        *(RESOURCES.field(name).with_name(f"visit_{name}") for name in VISIT_COLUMNS),
    ]
)


def _visit(encounter: Row) -> Iterator[Row]:
    ids = {"visit_id": encounter["address"].partition("/")[2], "visitor": encounter["subject_id"]}
    yield ids | {f"visit_{name}": encounter[name] for name in VISIT_COLUMNS}


def _links(note: Row) -> Iterator[Row]:
    links = {own["link"] for own in note["attachments"] or ()} - {None}
    return ({"link": link, "owner": note["address"]} for link in links)


def _as_linked(content: Row) -> Iterator[Row]:
    yield content | {"attachments": [own | {"link": content["link"]} for own in content["attachments"] or ()]}


def _with_contents(rows: list[Row]) -> Iterator[Row]:
    """A Binary's own type is the one that its bytes are in, unless only the note names a charset or a type at all."""
    [note] = (row for row in rows if row["kind"] in NOTE_KINDS)
    contents = {own["link"]: own for row in rows if row is not note for own in row["attachments"]}

    def filled(own: Row) -> Row:
        content: Row = contents.get(own["link"], own)
        types = [kind for kind in (content["type"], own["type"]) if kind and "octet-stream" not in kind]
        return content | {"type": min(types, key=lambda kind: "charset" not in kind.lower(), default=None)}

    yield note | {"attachments": list(map(filled, note["attachments"] or ()))}
