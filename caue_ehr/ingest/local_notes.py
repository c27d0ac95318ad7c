"""Files of notes as `NOTE_ROWS`, read in this process as `caue build` reads them on Spark."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.config.build import BuildConfig
from caue_ehr.ingest import fhir
from caue_ehr.ingest.archives import Unpacker
from caue_ehr.ingest.input_files import TEXT_ENDINGS, File, input_files, note_files, opened
from caue_ehr.ingest.site_notes import file_notes, notes_layout, table_notes
from caue_ehr.ingest.source_rows import NOTE_ROWS, PEOPLE
from caue_ehr.ingest.table_reader import read_batches

FILES_TO_TELL = 10


def file_rows(path: Path, config: BuildConfig) -> pa.Table:
    """A table, a folder or zip of tables or of texts, or a FHIR export."""
    with tempfile.TemporaryDirectory(prefix="caue-notes-") as scratch, Unpacker(Path(scratch)) as unpacker:
        files = input_files(path, unpacker)
        others = [file.path for file in files if file.suffix not in (*TEXT_ENDINGS, ".csv", ".parquet", ".xlsx")]
        if any(fhir.is_fhir(stream) for _, stream in opened(others[:FILES_TO_TELL])):
            return _fhir_rows(files, config)
        files, are_texts = note_files(files, str(path))
        if are_texts:
            return _whole(file_notes(opened(file.path for file in files), config, len(files) == 1), NOTE_ROWS)
        batches = (batch for file in files for batch in read_batches(Path(file.path), notes_layout(config)))
        return _whole((table_notes(batch, config) for batch in batches), NOTE_ROWS)


def _fhir_rows(files: Sequence[File], config: BuildConfig) -> pa.Table:
    paths = [file.path for file in files]
    notes = _whole(fhir.read_documents(opened(paths), config), fhir.DOCUMENTS)
    notes = _joined(notes, _whole(fhir.read_visits(opened(paths)), fhir.VISITS))
    notes = notes.drop_columns("subject_id").append_column(
        "subject_id", pc.coalesce(notes["subject_id"], notes["visitor"])
    )
    return fhir.joined_notes(_joined(notes, _whole(fhir.read_people(opened(paths)), PEOPLE)), config)


def _joined(table: pa.Table, other: pa.Table) -> pa.Table:
    """By the other's first column."""
    key, *names = other.column_names
    rows = pc.index_in(table[key], other[key].combine_chunks(), skip_nulls=True)
    return pa.table([*table.columns, *(other[name].take(rows) for name in names)], [*table.column_names, *names])


def _whole(batches: Iterable[pa.Table], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables([schema.empty_table(), *batches])
