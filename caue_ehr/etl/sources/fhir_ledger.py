"""The resources that a corpus keeps, since next month's export holds only what changed, and names it only by its id."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame

from caue_ehr.config.build import BuildConfig
from caue_ehr.etl.sources.source import Request
from caue_ehr.etl.spark_engine import SparkRows
from caue_ehr.ingest.engine import Row
from caue_ehr.ingest.fhir.coded_resources import CODED_READERS
from caue_ehr.ingest.fhir.joins import CONTENT_KINDS, Resources
from caue_ehr.ingest.fhir.placed_rows import ERASING, key_of, person_of, why_dropped
from caue_ehr.ingest.fhir.resource_rows import NOTE_KINDS, READERS, RESOURCES, VERSION
from caue_ehr.ingest.input_files import local_files
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.storage.damage import stored_file

FOLDER = "ledger/fhir"
GROUP_BYTES = 8_000_000
IDENTITIES = pa.schema([("key", pa.string()), ("subject_id", pa.string())])


def stored_resources(request: Request) -> SparkRows | None:
    """`RESOURCES`, if the corpus that is added to has any."""
    if not (request.earlier and (folder := request.earlier.folder / FOLDER).is_dir()):
        return None
    return SparkRows(request.inputs.local(local_files(folder), _read, RESOURCES), request.inputs)


@dataclass(frozen=True)
class FhirLedger:
    resources: Resources[SparkRows]

    def identities(self) -> DataFrame:
        return self._placed().each(partial(_identities, config=self.resources.config), IDENTITIES).frame

    def write(self, corpus: Path, removed: frozenset[str]) -> None:
        resources, folder = self.resources, corpus / FOLDER
        rows = self._placed().each(partial(_as_stored, config=resources.config, removed=removed), RESOURCES)
        if not resources.kinds.isdisjoint(CONTENT_KINDS):
            contents = resources.contents_of(rows.where("kind", *NOTE_KINDS)).select(*RESOURCES.names)
            deleted = resources.current.where("kind", *CONTENT_KINDS).where("dropped", Dropped.DELETED.value)
            rows = rows.union(contents.union(deleted).grouped("address", _first, RESOURCES))
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        rows.batchwise(partial(_write_part, folder=folder), IDENTITIES).frame.collect()

    def _placed(self) -> SparkRows:
        kinds = (kind for kind in READERS | CODED_READERS if kind not in CONTENT_KINDS)
        return self.resources.placed(self.resources.current.where("kind", *kinds))


def _filed_under(row: Row, config: BuildConfig) -> str | None:
    """The key of a resource's notes. Where patients are visits, what is of no visit gets one that no note has."""
    return key_of(row, config) or (person_of(row) and f"Patient/{person_of(row)}")


def _identities(row: Row, config: BuildConfig) -> Iterator[Row]:
    if key := _filed_under(row, config):
        for name in row["aliases"] or [row["subject_id"]]:
            yield {"key": key, "subject_id": name}
            if key == row["person"] != name:
                yield {"key": name, "subject_id": key}


def _as_stored(row: Row, config: BuildConfig, removed: frozenset[str]) -> Iterator[Row]:
    """Of what is withdrawn, and of a note that no opt-out could reach, only the version is kept."""
    key, reason = _filed_under(row, config), why_dropped(row)
    if key in removed:
        return
    if not key and not reason and row["kind"] in NOTE_KINDS:
        reason = Dropped.NO_ID.value
    if reason in ERASING:
        own = row["dropped"] if row["kind"] == "Encounter" else reason  # Its notes may have moved to another patient.
        row = {name: row[name] for name in VERSION.names} | {"dropped": own}
    yield row | {"file": None}


def _first(rows: list[Row]) -> Iterator[Row]:
    yield rows[0] | {"file": None}


def _write_part(tables: Iterable[pa.Table], folder: Path) -> list[pa.Table]:
    """Spark may run a task twice, even at once. Readers skip a name that starts with a dot."""
    task, attempt = TaskContext.get(), folder / f".{uuid.uuid4().hex}"
    assert task is not None
    with pq.ParquetWriter(
        attempt, RESOURCES, compression="zstd", write_statistics=False, write_page_checksum=True
    ) as part:
        waiting: list[pa.Table] = []
        for table in tables:
            waiting.append(table.cast(RESOURCES))
            if sum(own.nbytes for own in waiting) > GROUP_BYTES:
                part.write_table(pa.concat_tables(waiting))
                waiting = []
        part.write_table(pa.concat_tables([RESOURCES.empty_table(), *waiting]))
    attempt.replace(folder / f"part-{task.partitionId()}.parquet")
    return []


def _read(paths: list[str]) -> Iterator[pa.Table]:
    for path in paths:
        with stored_file(Path(path)), pq.ParquetFile(path, page_checksum_verification=True) as part:
            yield from (part.read_row_group(group).cast(RESOURCES) for group in range(part.num_row_groups))
