"""OMOP's NOTE, with age and sex from PERSON."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.ingest import values
from caue_ehr.ingest.engine import R, Row
from caue_ehr.ingest.export_tables import ExportFiles, ExportTables
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.input_files import File, find_table, require_table
from caue_ehr.ingest.site_notes import notes_layout, table_notes
from caue_ehr.ingest.source_rows import NOTE_ROWS, PEOPLE
from caue_ehr.ingest.values import TIME, cells

PERSON_COLUMNS = (
    Column("person_id"),
    Column("gender_concept_id"),
    Column("year_of_birth"),
    Column("month_of_birth", required=False),
    Column("day_of_birth", required=False),
)


def is_omop(files: Sequence[File]) -> bool:
    return bool(find_table(files, "NOTE") and find_table(files, "PERSON"))


def omop_tables(export: ExportFiles[R]) -> ExportTables[R]:
    config, engine = export.config, export.engine
    files = export.files if len(export.files) == 1 else require_table(export.files, "NOTE", export.path)
    notes = engine.table(files, notes_layout(config), lambda table: table_notes(table, config), NOTE_ROWS)
    if files := find_table(export.files, "PERSON"):
        people = engine.table(files, TableLayout(PERSON_COLUMNS, config.encoding), _people, PEOPLE)
        notes = notes.select(*(name for name in NOTE_ROWS.names if name not in ("birth", "sex")))
        notes = notes.joined(people.grouped("subject_id", _once, PEOPLE), "subject_id").select(*NOTE_ROWS.names)
    return ExportTables(notes)


def _people(table: pa.Table) -> pa.Table:
    """Where only the year of birth is known, its middle stands in."""
    year, month, day = (values.parse_numbers(table, f"{part}_of_birth") for part in ("year", "month", "day"))
    values.refuse_rows(table, pc.or_(pc.less(year, 1800), pc.greater(year, 9999)), "year_of_birth is not a year.")
    days = pc.add(
        pc.add(pc.multiply(pc.subtract(year, 1970), 365.2425), pc.multiply(pc.subtract(month.fill_null(7), 1), 30.44)),
        pc.subtract(day.fill_null(1), 1),
    )
    birth = pc.round(days).cast(pa.int32()).cast(pa.date32()).cast(TIME)
    return pa.table([cells(table, "person_id"), birth, values.parse_sexes(table, "gender_concept_id")], schema=PEOPLE)


def _once(rows: list[Row]) -> Iterator[Row]:
    """Exports that overlap repeat a person."""
    yield {name: min(filter(None, (row[name] for row in rows)), default=None) for name in PEOPLE.names}
