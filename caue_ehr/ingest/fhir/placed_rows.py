"""Resources that were joined to their visit and person, as the rows that every source yields."""

from collections.abc import Iterator

import pyarrow as pa

from caue_ehr.config.build import BuildConfig, NotesConfig
from caue_ehr.ingest.coded_tables import VOID, coded_rows
from caue_ehr.ingest.engine import Row
from caue_ehr.ingest.fhir.attachments import note_text
from caue_ehr.ingest.fhir.versions import DELETED
from caue_ehr.ingest.source_rows import CODED_ROWS, NOTE_ROWS, Dropped, note_rows

ERASING = (Dropped.ERROR, Dropped.DELETED, Dropped.OTHER_SUBJECT, Dropped.CATEGORY, Dropped.NO_ID)
"""Nothing is kept of a resource that is dropped for one of these."""
DIAGNOSIS_REASONS = {
    Dropped.ERROR.value: Dropped.REFUTED.value,
    Dropped.DELETED.value: Dropped.DELETED_CONDITION.value,
    Dropped.OTHER_SUBJECT.value: Dropped.NO_CODE.value,
}


def person_of(row: Row) -> str | None:
    person: str | None = row["person"] or row["subject_id"]
    return person


def key_of(row: Row, config: BuildConfig) -> str | None:
    return row["visit_id"] if config.notes.unit == "visit" else person_of(row)


def why_dropped(row: Row) -> str | None:
    """What is withdrawn or deleted takes along all that is filed under it."""
    reason: str | None = row["dropped"] or row["visit_dropped"] or row["person_dropped"]
    return reason


def placed_notes(table: pa.Table, config: BuildConfig) -> pa.Table:
    rows = (row for batch in table.to_batches(400) for row in batch.to_pylist())
    notes = pa.Table.from_pylist([_note(row, config) for row in rows if row["stage"] != DELETED], NOTE_ROWS)
    # Unwanted types were dropped as they were read, by the settings of that time.
    return note_rows(NotesConfig(), **{name: notes[name].combine_chunks() for name in NOTE_ROWS.names})


def diagnosis_rows(condition: Row, config: BuildConfig) -> Iterator[Row]:
    reason = why_dropped(condition)
    if reason in DIAGNOSIS_REASONS:
        yield {"dropped": DIAGNOSIS_REASONS[reason]}
        return
    codings = condition["codings"] or [{}]
    for coding in codings[:1] if reason else codings:
        yield coding | {"key": key_of(condition, config), "dropped": reason}


def placed_coded(table: pa.Table, config: BuildConfig) -> pa.Table:
    parts = [own for batch in table.to_batches(400) for row in batch.to_pylist() for own in _coded(row, config)]
    rows = pa.Table.from_pylist(parts, CODED_ROWS)
    return coded_rows(**{name: rows[name] for name in CODED_ROWS.names})


def _coded(row: Row, config: BuildConfig) -> Iterator[Row]:
    """What does not say when it was known was known at the end of its visit."""
    if (reason := why_dropped(row)) in ERASING:
        yield {"status": None if reason == Dropped.OTHER_SUBJECT else VOID}
        return
    ids = {"key": key_of(row, config), "subject_id": person_of(row), "source": row["kind"]}
    for number, part in enumerate(row["coded"] or ()):
        when = {} if part["time"] else {"time": row["visit_time"], "has_offset": row["visit_has_offset"]}
        yield part | ids | when | {"row_id": row["address"].partition("/")[2] + f"#{number}" * (len(row["coded"]) > 1)}


def _note(row: Row, config: BuildConfig) -> Row:
    text = None if why_dropped(row) else note_text(row["attachments"] or [], row["text"], row["encoding"])
    time, has_offset = row["time"], row["has_offset"]
    if time is None and row["visit_time"]:
        time, has_offset = max(row["visit_time"], row["start"] or row["visit_time"]), row["visit_has_offset"]
    return {
        "key": key_of(row, config),
        "subject_id": person_of(row),
        "note_id": row["address"],
        "row": row["row"],
        "category": row["category"],
        "time": time,
        "has_offset": bool(has_offset),
        "text": None if isinstance(text, Dropped) else text,
        "birth": row["person_birth"],
        "sex": row["person_sex"],
        "died": _died_in_visit(row) if config.notes.unit == "visit" else row["person_died"],
        "death": row["death"],
        "replaces": row["replaces"],
        "dropped": text.value if isinstance(text, Dropped) else why_dropped(row),
    }


def _died_in_visit(row: Row) -> bool | None:
    """A death says nothing of the visits before it, or of one that records it afterwards."""
    if not row["person_died"]:
        return None if row["person_died"] is None else False
    if not (row["death_first_day"] and row["visit_last_day"]):
        return None
    if row["death_first_day"] > row["visit_last_day"]:
        return False
    first_day = row["visit_first_day"] or row["visit_last_day"].replace(hour=0, minute=0, second=0, microsecond=0)
    return True if first_day <= row["death_first_day"] and row["death_last_day"] <= row["visit_last_day"] else None
