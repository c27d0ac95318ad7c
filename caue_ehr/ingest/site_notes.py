"""A site's own notes as `NOTE_ROWS`: a table, such as OMOP's NOTE, or a folder of `<patient_id>.txt`."""

import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.config.build import BuildConfig, NotesConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest import values
from caue_ehr.ingest.source_rows import note_rows
from caue_ehr.ingest.table_reader import (
    BATCH_CHARACTERS,
    MAX_CELL_CHARACTERS,
    Column,
    TableLayout,
    is_header,
    reading,
    without_compression,
)
from caue_ehr.ingest.values import LINE, cells

SPELLINGS = {
    "patient_id": ("patient_id", "person_id"),
    "subject_id": ("subject_id", "person_id"),
    "visit_id": ("visit_id", "visit_occurrence_id"),
    "note_id": ("note_id",),
    "line": ("line",),
    "text": ("text", "note_text"),
    "category": ("category", "note_type", "note_title"),
    "time": ("time", "note_datetime", "note_time"),
    "signed_time": ("signed_time", "signed_datetime", "signed_date", "signed", "storetime"),
    "age": ("age",),
    "sex": ("sex", "gender"),
    "died": ("died",),
}
DATE = Column("date", ("date", "note_date"), required=False)


def notes_layout(config: BuildConfig) -> TableLayout:
    notes = config.notes
    needed = {"patient_id", "text"} | ({"category"} if notes.categories or notes.exclude_categories else set())
    columns = [DATE]
    for name, spellings in SPELLINGS.items():
        given = getattr(notes.columns, name)
        required = bool(given) or name in needed
        columns.append(Column(name, (given,) if given else spellings, required, f"notes.columns.{name}"))
    return TableLayout(tuple(columns), config.encoding)


def table_notes(table: pa.Table, config: BuildConfig) -> pa.Table:
    """One batch of a table read with `notes_layout`."""
    key, subject = _ids(table, config.notes)
    unnamed = pc.and_(pc.is_valid(cells(table, "line")), pc.is_null(cells(table, "note_id")))
    values.refuse_rows(table, unnamed, "a numbered line has no note_id to join it by. Set notes.columns.note_id.")
    return note_rows(
        config.notes,
        key=key,
        subject_id=subject,
        note_id=cells(table, "note_id"),
        line=values.parse_numbers(table, "line"),
        row=cells(table, LINE),
        category=cells(table, "category"),
        time=_known_time(table, config.day_first),
        has_offset=pa.repeat(values.has_offsets(table, "time") or values.has_offsets(table, "signed_time"), len(table)),
        text=cells(table, "text"),
        age=values.parse_numbers(table, "age"),
        sex=values.parse_sexes(table, "sex"),
        died=values.parse_flags(table, "died"),
    )


def _ids(table: pa.Table, config: NotesConfig) -> tuple[pa.Array, pa.Array]:
    """The id that gets a vector, and the person."""
    has_subject, has_visit = "subject_id" in table.column_names, "visit_id" in table.column_names
    person = cells(table, "subject_id" if has_subject else "patient_id")
    if config.unit == "person":
        return person, person
    if config.unit == "visit" and has_visit:
        return cells(table, "visit_id"), person
    patient, subject = cells(table, "patient_id"), cells(table, "subject_id")
    if config.unit == "visit" and (not has_subject or patient.equals(subject)):
        raise CaueError(
            f'{values.source_of(table)}: no column "visit_id" for notes.unit=visit. Set notes.columns.visit_id.'
        )
    return patient, subject


def _known_time(table: pa.Table, day_first: bool | None) -> pa.Array:
    """The later of written and signed time. A bare date counts as the end of its day."""
    written, day, signed = (
        values.parse_times(table, name, bare_as_end=True, day_first=day_first)
        for name in ("time", "date", "signed_time")
    )
    # Beside a date column, OMOP writes midnight for a time of day that is not known.
    is_midnight = pc.equal(written, pc.floor_temporal(written, unit="day"))
    written = pc.if_else(pc.fill_null(is_midnight, True), values.later(written, day), written)
    return values.later(written, signed)


def read_document(stream: BinaryIO, source: str) -> bytes:
    content = stream.read(MAX_CELL_CHARACTERS + 1)
    if len(content) > MAX_CELL_CHARACTERS:
        raise CaueError(f"{source}: larger than {MAX_CELL_CHARACTERS:,} bytes, the limit for one patient's file.")
    return content


def file_id(name: str) -> str:
    return unicodedata.normalize("NFC", PurePath(without_compression(name)).stem)


def file_notes(files: Iterable[tuple[str, BinaryIO]], config: BuildConfig) -> Iterator[pa.Table]:
    """Each named stream is one patient's note."""
    texts: list[str] = []
    ids: list[str] = []
    size = 0
    layout = notes_layout(config)

    def batch() -> pa.Table:
        key = pa.array(ids, pa.string())
        subject = key if config.notes.unit == "person" else pa.nulls(len(ids), pa.string())
        return note_rows(config.notes, key=key, subject_id=subject, text=pa.array(texts, pa.string()))

    for name, stream in files:
        with reading(name, config.encoding):
            texts.append(read_document(stream, name).decode(config.encoding).removeprefix("\ufeff"))
        if is_header(texts[-1][:1000].partition("\n")[0], layout):  # Spreadsheets save tab-separated text as .txt.
            raise CaueError(f"{name}: starts like a table, but a .txt file is one patient's note. Rename it to .tsv.")
        ids.append(file_id(name))
        size += len(texts[-1])
        if size >= BATCH_CHARACTERS:
            yield batch()
            texts, ids, size = [], [], 0
    if ids:
        yield batch()
