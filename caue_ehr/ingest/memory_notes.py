"""Notes that a Python program holds: a DataFrame, or a text or a list of texts for each patient."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus import schema
from caue_ehr.errors import CaueError
from caue_ehr.ingest.site_notes import notes_layout, table_notes
from caue_ehr.ingest.source_rows import note_rows
from caue_ehr.ingest.table_reader import read_frame

if TYPE_CHECKING:
    import pandas as pd

Notes: TypeAlias = "pd.DataFrame | Iterable[str | Iterable[str]]"
"""A table of notes or, for each patient, one note or several from the earliest to the latest."""
SOURCE = "notes"


def is_frame(notes: object) -> bool:
    return hasattr(notes, "columns")


def memory_rows(notes: Any, config: BuildConfig) -> pa.Table:
    """`NOTE_ROWS`, in the order given. In a list, a patient's id is its position."""
    if is_frame(notes):
        return table_notes(read_frame(notes, SOURCE, notes_layout(config)), config)
    table, _ = notes_table(notes)
    ids, texts, places = (table[name].combine_chunks() for name in ("patient_id", "text", "note_index"))
    return note_rows(config.notes, key=ids, subject_id=ids, row=places.cast(pa.int64()), text=texts)


def notes_table(notes: Any) -> tuple[pa.Table, int]:
    """`schema.RAW_NOTES` with each patient's position as its id, and the number of patients."""
    if isinstance(notes, str | bytes | dict) or not isinstance(notes, Iterable):
        raise CaueError(
            f"Expected a list with a text or texts for each patient, or a DataFrame; got {type(notes).__name__}."
        )
    patients = list(notes)
    rows = []
    for patient, texts in enumerate(patients):
        for index, text in enumerate(texts if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]):
            if not isinstance(text, str):
                raise CaueError(f"notes[{patient}]: expected text, got {type(text).__name__}.")
            rows.append({"note_id": str(index), "patient_id": str(patient), "note_index": index, "text": text})
    return pa.Table.from_pylist(rows, schema.RAW_NOTES), len(patients)
