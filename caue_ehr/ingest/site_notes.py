"""A site's own notes as `NOTE_ROWS`: a table, such as OMOP's NOTE, or a folder of `<patient_id>.txt`."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import PurePath
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.config.build import BuildConfig, NotesConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest import values
from caue_ehr.ingest.headers import COLUMN_NAME, SEPARATORS, Column, TableLayout, is_header
from caue_ehr.ingest.source_rows import note_rows, with_passed_over
from caue_ehr.ingest.table_reader import (
    BATCH_CHARACTERS,
    MAX_CELL_CHARACTERS,
    MAX_TITLE_ROWS,
    read_delimited,
    reading,
    text_lines,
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
    time, has_offset = _known_time(table, config.day_first)
    rows = note_rows(
        config.notes,
        key=key,
        subject_id=subject,
        note_id=cells(table, "note_id"),
        line=values.parse_numbers(table, "line"),
        row=cells(table, LINE),
        category=cells(table, "category"),
        time=time,
        has_offset=has_offset,
        text=cells(table, "text"),
        age=values.parse_numbers(table, "age"),
        sex=values.parse_sexes(table, "sex"),
        died=values.parse_flags(table, "died"),
    )
    return with_passed_over(rows, table)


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


def _known_time(table: pa.Table, day_first: bool | None) -> tuple[pa.Array, pa.Array]:
    """The later of written and signed time, and whether it is in UTC. A day, or its midnight, counts as its end.

    A value without an offset is on the clock of its row's other values.
    """
    names = ("time", "date", "signed_time")
    offsets = [values.parse_offsets(table, name) for name in names]
    offset, none = pc.coalesce(*offsets), pa.scalar(0, pa.duration("us"))
    clock = offset.fill_null(none)
    written, day, signed = (
        pc.add(
            values.parse_times(table, name, day_as_end=True, day_first=day_first),
            pc.if_else(own.is_valid(), clock, none),
        )
        for name, own in zip(names, offsets, strict=True)
    )
    # Beside a date column, OMOP writes midnight for a time of day that is not known.
    is_a_day = pc.equal(written, values.end_of_day(written))
    written = pc.if_else(pc.fill_null(is_a_day, True), values.later(written, day), written)
    return pc.subtract(values.later(written, signed), clock), offset.is_valid()


def read_document(stream: BinaryIO, source: str) -> bytes:
    content = stream.read(MAX_CELL_CHARACTERS + 1)
    if len(content) > MAX_CELL_CHARACTERS:
        raise CaueError(f"{source}: larger than {MAX_CELL_CHARACTERS:,} bytes, the limit for one patient's file.")
    return content


def file_id(name: str) -> str:
    return unicodedata.normalize("NFC", PurePath(without_compression(name)).stem)


def file_notes(files: Iterable[tuple[str, BinaryIO]], config: BuildConfig, is_alone: bool) -> Iterator[pa.Table]:
    """Each named stream is one patient's note, unless it is a table: spreadsheets save those as .txt too."""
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
            lines = text_lines(stream, config.encoding)
            head = list(islice(lines, MAX_TITLE_ROWS + 1))
            if any(is_header(line, layout) for line in head if len(line) < 10_000) or (is_alone and _is_tabular(head)):
                yield from (table_notes(table, config) for table in read_delimited(chain(head, lines), name, layout))
                continue
            texts.append(_whole_file(chain(head, lines), name))
        ids.append(file_id(name))
        size += len(texts[-1])
        if size >= BATCH_CHARACTERS:
            yield batch()
            texts, ids, size = [], [], 0
    if ids:
        yield batch()


def _is_tabular(head: list[str]) -> bool:
    """Whether the first rows have as many cells each, whatever their header. Prose has commas, so those need names."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    for separator in SEPARATORS:
        rows = [row for row in csv.reader((line[:100_000] for line in head), delimiter=separator) if row]
        rows = rows[:-1] if len(rows) > 2 else rows  # The last may be cut off, or a count of rows.
        are_names = rows and all(COLUMN_NAME.fullmatch(cell) and cell.count(" ") < 2 for cell in rows[0])
        if len(rows) > 1 and {len(row) for row in rows} == {len(rows[0])} != {1} and (are_names or separator in "\t|"):
            return True
    return False


def _whole_file(lines: Iterable[str], name: str) -> str:
    text = io.StringIO(newline="")
    for line in lines:
        text.write(line)
        if text.tell() > MAX_CELL_CHARACTERS:
            raise CaueError(
                f"{name}: longer than {MAX_CELL_CHARACTERS:,} characters, the limit for one patient's file."
            )
    return text.getvalue()
