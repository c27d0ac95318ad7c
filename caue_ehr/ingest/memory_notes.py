"""Notes that a Python program holds: a DataFrame, or a text or a list of texts for each patient."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus import schema
from caue_ehr.errors import CaueError
from caue_ehr.ingest.local_notes import file_rows
from caue_ehr.ingest.markup import plain_text
from caue_ehr.ingest.page_layout import MarkupError
from caue_ehr.ingest.site_notes import notes_layout, table_notes
from caue_ehr.ingest.source_rows import note_rows
from caue_ehr.ingest.table_reader import read_frame

if TYPE_CHECKING:
    import pandas as pd

Notes: TypeAlias = "pd.DataFrame | Path | Iterable[str | Iterable[str]]"
"""A table, the `Path` of what `caue embed --input` reads, or for each patient a note or several in order of time."""
SOURCE = "notes"


def is_table(notes: object) -> bool:
    """Whether the notes come with their patients' ids."""
    return hasattr(notes, "columns") or isinstance(notes, PathLike)


def memory_rows(notes: Any, config: BuildConfig) -> pa.Table:
    """`NOTE_ROWS`, in the order given. In a list, a patient's id is its position."""
    if isinstance(notes, PathLike):
        return file_rows(Path(notes), config)
    if is_table(notes):
        return table_notes(read_frame(notes, SOURCE, notes_layout(config)), config)
    table, _ = _as_given(notes)
    ids, texts, places = (table[name].combine_chunks() for name in ("patient_id", "text", "note_index"))
    return note_rows(config.notes, key=ids, subject_id=ids, row=places.cast(pa.int64()), text=texts)


def notes_table(notes: Any) -> tuple[pa.Table, int]:
    """`schema.RAW_NOTES` in plain text, with each patient's position as its id, and the number of patients."""
    table, count = _as_given(notes)
    try:
        texts = pa.array((plain_text(text).text for text in table["text"].to_pylist()), pa.string())
    except MarkupError as error:
        raise CaueError(f"{SOURCE}: a note cannot be read: {error}.") from None
    return table.set_column(table.column_names.index("text"), "text", texts), count


def _as_given(notes: Any) -> tuple[pa.Table, int]:
    if isinstance(notes, str | bytes | dict) or not isinstance(notes, Iterable):
        raise CaueError(
            f"Expected a list with a text or texts for each patient, a DataFrame or a Path; got {type(notes).__name__}."
        )
    patients = list(notes)
    rows = []
    for patient, texts in enumerate(patients):
        for index, text in enumerate(texts if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]):
            if not isinstance(text, str):
                raise CaueError(f"notes[{patient}]: expected text, got {type(text).__name__}.")
            rows.append({"note_id": str(index), "patient_id": str(patient), "note_index": index, "text": text})
    return pa.Table.from_pylist(rows, schema.RAW_NOTES), len(patients)
