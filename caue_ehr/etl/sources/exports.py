"""A site's own notes: any table or folder, or OMOP's NOTE and PERSON."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.etl.sources.source import Request, Source
from caue_ehr.ingest import values
from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.input_files import File, find_table, note_files, require_table
from caue_ehr.ingest.site_notes import file_notes, notes_layout, table_notes
from caue_ehr.ingest.source_rows import NOTE_ROWS, PEOPLE
from caue_ehr.ingest.values import TIME, cells

PERSON_COLUMNS: list[str | Column] = [
    "person_id",
    "gender_concept_id",
    "year_of_birth",
    Column("month_of_birth", required=False),
    Column("day_of_birth", required=False),
]


def read_notes(request: Request) -> Source:
    files, are_texts = note_files(request.files, request.path)
    if are_texts:
        read = partial(file_notes, config=request.config, is_alone=len(files) == 1)
        return Source(request.inputs.streams(files, read, NOTE_ROWS))
    return Source(_table(request, files))


def read_omop(request: Request) -> Source:
    files = request.files if len(request.files) == 1 else require_table(request.files, "NOTE", request.path)
    notes = _table(request, files)
    if not find_table(request.files, "PERSON"):
        return Source(notes)
    people = request.table("PERSON", PERSON_COLUMNS, _people, PEOPLE)
    once = people.groupBy("subject_id").agg(F.min("birth").alias("birth"), F.min("sex").alias("sex"))
    return Source(notes.drop("birth", "sex").join(once, "subject_id", "left").select(*NOTE_ROWS.names))


def _table(request: Request, files: list[File]) -> DataFrame:
    config = request.config
    return request.inputs.table(files, notes_layout(config), partial(table_notes, config=config), NOTE_ROWS)


def _people(table: pa.Table) -> pa.Table:
    """Read OMOP's PERSON. Where only the year of birth is known, its middle stands in."""
    year, month, day = (values.parse_numbers(table, f"{part}_of_birth") for part in ("year", "month", "day"))
    values.refuse_rows(table, pc.or_(pc.less(year, 1800), pc.greater(year, 9999)), "year_of_birth is not a year.")
    days = pc.add(
        pc.add(pc.multiply(pc.subtract(year, 1970), 365.2425), pc.multiply(pc.subtract(month.fill_null(7), 1), 30.44)),
        pc.subtract(day.fill_null(1), 1),
    )
    birth = pc.round(days).cast(pa.int32()).cast(pa.date32()).cast(TIME)
    return pa.table([cells(table, "person_id"), birth, values.parse_sexes(table, "gender_concept_id")], schema=PEOPLE)
