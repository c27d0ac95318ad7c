"""The notes that `caue build --source notes` would keep, read in this process without Spark."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.annotate import annotate
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.reader import NOTE_ORDER
from caue_ehr.ingest.index_times import read_cohort
from caue_ehr.ingest.input_files import local_files, note_files, opened
from caue_ehr.ingest.selection import select
from caue_ehr.ingest.site_notes import file_notes, notes_layout, table_notes
from caue_ehr.ingest.source_rows import NOTE_ROWS, in_order, no_note_left
from caue_ehr.ingest.table_reader import read_batches

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Records:
    notes: pa.Table
    """`schema.RAW_NOTES`, sorted by patient and time."""
    subjects: dict[str, str]
    """Each `patient_id`'s person."""
    dropped: dict[str, int]


def read_notes(path: Path, config: BuildConfig, cohort: Path | None = None) -> Records:
    """A table, a folder of tables, an OMOP folder or a folder of `<patient_id>.txt`. All of it is held in memory."""
    return select_notes(file_rows(path, config), str(path), config, cohort)


def select_notes(rows: pa.Table, source: str, config: BuildConfig, cohort: Path | None = None) -> Records:
    dropped = Counter(rows["dropped"].drop_null().to_pylist())
    rows = rows.filter(pc.is_null(rows["dropped"]))
    if not rows:
        raise no_note_left(source, dropped)

    windows = None
    if cohort is not None:
        index_times = read_cohort(cohort, config)
        windows = index_times.windows(
            rows["key"].equals(rows["subject_id"]), pc.any(rows["has_offset"], min_count=0).as_py()
        )
        dropped.update(index_times.dropped)
        for notice in index_times.notices:
            logger.warning(notice)

    selection = select(rows, None, windows, config.notes.line_separator, source)
    min_tokens = config.notes.min_tokens or 0
    counts = [0] * len(selection.notes)
    if min_tokens:
        tokens = annotate(selection.distinct_notes(), config.text, None).notes["tokens"]
        counts = pc.list_value_length(tokens).to_pylist()
    selection.drop_short(counts, min_tokens)
    dropped += selection.dropped
    if not selection.patients:
        raise no_note_left(source, dropped)
    return Records(
        notes=selection.per_patient(selection.distinct_notes()).sort_by(NOTE_ORDER),
        subjects={patient.patient_id: patient.subject_id or patient.source_id for patient in selection.patients},
        dropped=in_order(dropped),
    )


def file_rows(path: Path, config: BuildConfig) -> pa.Table:
    files, are_texts = note_files(local_files(path), str(path))
    if are_texts:
        batches = list(file_notes(opened(file.path for file in files), config))
    else:
        layout = notes_layout(config)
        batches = [table_notes(batch, config) for file in files for batch in read_batches(Path(file.path), layout)]
    return pa.concat_tables([NOTE_ROWS.empty_table(), *batches])
