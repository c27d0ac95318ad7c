"""The notes that `caue build` would keep, read in this process without Spark."""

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
from caue_ehr.ingest.local_notes import file_rows
from caue_ehr.ingest.selection import select
from caue_ehr.ingest.source_rows import Dropped, in_order, no_note_left

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Records:
    notes: pa.Table
    """`NOTES_WITH_BIRTH`, sorted by patient and time."""
    subjects: dict[str, str]
    """Each `patient_id`'s person."""
    dropped: dict[str, int]


def read_notes(path: Path, config: BuildConfig, cohort: Path | None = None) -> Records:
    """All of it is held in memory."""
    return select_notes(file_rows(path, config), str(path), config, cohort)


def select_notes(rows: pa.Table, source: str, config: BuildConfig, cohort: Path | None = None) -> Records:
    dropped = Counter(rows["dropped"].drop_null().to_pylist())
    rows = rows.filter(pc.is_null(rows["dropped"]))
    if not rows:
        raise no_note_left(source, dropped)
    for reason in (Dropped.LINKED, Dropped.UNREADABLE, Dropped.UNDECODED):
        if dropped[reason]:
            logger.warning("%s: dropped %s: %s.", source, reason, f"{dropped[reason]:,}")

    windows = None
    if cohort is not None:
        index_times = read_cohort(cohort, config)
        are_per_person = rows["key"].equals(rows["subject_id"])
        index_times.refuse_lost_zeros(are_per_person, pc.unique(rows["key"]))
        windows = index_times.windows(are_per_person, pc.any(rows["has_offset"], min_count=0).as_py())
        dropped.update(index_times.dropped)
        for notice in index_times.notices:
            logger.warning(notice)

    selection = select(rows, None, windows, config.notes.line_separator, source)
    for kind, count in selection.converted.items():
        logger.info("Converted to plain text, %s: %s.", kind, f"{count:,}")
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
        notes=selection.per_patient(selection.distinct_notes()).sort_by([(name, "ascending") for name in NOTE_ORDER]),
        subjects={patient.patient_id: patient.subject_id or patient.source_id for patient in selection.patients},
        dropped=in_order(dropped),
    )
