"""The sources that a hospital exports. A build reads them on Spark, and `embed` and `fit` in this process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from caue_ehr.ingest.engine import R
from caue_ehr.ingest.export_tables import ExportFiles, ExportTables
from caue_ehr.ingest.fhir.joins import fhir_tables
from caue_ehr.ingest.fhir.ndjson import is_fhir
from caue_ehr.ingest.input_files import File, note_files
from caue_ehr.ingest.omop_export import is_omop, omop_tables
from caue_ehr.ingest.site_notes import file_notes, notes_layout, table_notes
from caue_ehr.ingest.source_rows import NOTE_ROWS


class ExportReader(Protocol):
    def __call__(self, export: ExportFiles[R]) -> ExportTables[R]: ...


@dataclass(frozen=True)
class ExportSource:
    read: ExportReader
    recognises: Callable[[Sequence[File]], bool]
    """Whether local files are of this source, for the commands that have no `--source`."""


def site_tables(export: ExportFiles[R]) -> ExportTables[R]:
    """Any table, or a folder of tables or of texts."""
    config, engine = export.config, export.engine
    files, are_texts = note_files(export.files, export.path)
    if are_texts:
        return ExportTables(
            engine.streams(files, partial(file_notes, config=config, is_alone=len(files) == 1), NOTE_ROWS)
        )
    return ExportTables(engine.table(files, notes_layout(config), partial(table_notes, config=config), NOTE_ROWS))


SOURCES = {
    "fhir": ExportSource(fhir_tables, is_fhir),
    "omop": ExportSource(omop_tables, is_omop),
    "notes": ExportSource(site_tables, lambda files: True),
}
"""Files are of the first that recognises them."""
