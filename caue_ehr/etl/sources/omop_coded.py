"""OMOP's conditions, procedures, drugs and measurements as `CODED_ROWS`, with the codes and names of its CONCEPT."""

from functools import partial, reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.config.build import BuildConfig
from caue_ehr.etl.labels import map_codes
from caue_ehr.etl.sources.source import Request
from caue_ehr.ingest.coded_tables import RowClock, coded_rows, days_between
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.input_files import find_table
from caue_ehr.ingest.source_rows import CODED_ROWS, Dropped
from caue_ehr.ingest.values import LINE, TIME, cells


class Domain(NamedTuple):
    kind: str
    prefix: str
    start: str
    """The start of its columns of date and datetime."""
    others: tuple[str, ...] = ()


_VALUE = ("value_as_number", "value_source_value", "operator_concept_id", "unit_concept_id", "unit_source_value")
_ORDER = ("drug_exposure_end_date", "drug_exposure_end_datetime", "route_source_value")
TABLES = {
    "condition_occurrence": Domain("diagnosis", "condition", "condition_start", ("condition_status_concept_id",)),
    "procedure_occurrence": Domain("procedure", "procedure", "procedure"),
    "drug_exposure": Domain("drug", "drug", "drug_exposure_start", _ORDER),
    "measurement": Domain("result", "measurement", "measurement", _VALUE),
}
OPERATORS = {"4171756": "<", "4171754": "<=", "4172704": ">", "4171755": ">="}
CONDITION_STATUSES = {"32892": "uncertain", "32899": "uncertain", "32906": "resolved"}
"""To be diagnosed by a procedure, preliminary, and resolved."""
LINKS = ("visit_occurrence_id", "standard_id", "original_id", "unit_concept_id")
LINKED_ROWS = pa.schema([*CODED_ROWS, *((name, pa.string()) for name in LINKS)])
CONCEPT_ROWS = pa.schema(
    [(name, pa.string()) for name in ("concept_id", "vocabulary_id", "concept_code", "concept_name")]
)
VISIT_ENDS = pa.schema([("visit_occurrence_id", pa.string()), ("visit_end", TIME)])


def omop_coded(request: Request) -> DataFrame | None:
    parts = [
        request.table(name, _columns(name), partial(_rows, name=name, config=request.config), LINKED_ROWS)
        for name in TABLES
        if find_table(request.files, name)
    ]
    if not parts:
        return None
    rows = _with_concepts(_after_visits(reduce(DataFrame.union, parts), request), request)
    is_unnamed = F.col("code").isNull() & F.col("name").isNull()
    dropped = F.nullif("dropped", F.when(~is_unnamed, Dropped.CODED_UNNAMED.value))
    return rows.withColumn("dropped", dropped).select(*CODED_ROWS.names)


def _columns(name: str) -> list[str | Column]:
    _, prefix, start, others = TABLES[name]
    optional = [f"{start}_datetime", f"{prefix}_source_value", f"{prefix}_source_concept_id", "visit_occurrence_id"]
    required = [f"{name}_id", "person_id", f"{prefix}_concept_id", f"{start}_date"]
    return [*required, *(Column(own, required=False) for own in (*optional, *others))]


def _rows(table: pa.Table, name: str, config: BuildConfig) -> pa.Table:
    kind, prefix, start, _ = TABLES[name]
    starts, ends = ([f"{own}_datetime", f"{own}_date"] for own in (start, "drug_exposure_end"))
    clock = RowClock(table, [*starts, *ends], config.day_first)
    day, ended = pc.coalesce(*map(clock.day, starts)), pc.coalesce(*map(clock.end, ends))
    operator = map_codes(cells(table, "operator_concept_id"), OPERATORS.get).fill_null("")
    written, number = cells(table, "value_source_value"), cells(table, "value_as_number")
    # Many a site drops the "<" that the source had, and sets no operator.
    is_bound = pc.and_(pc.equal(operator, ""), pc.match_substring_regex(written, "^[<>]").fill_null(False))
    operator = pc.if_else(is_bound, pc.replace_substring_regex(written, "(?s)^([<>]=?).*", r"\1"), operator)
    rows = coded_rows(
        key=cells(table, "visit_occurrence_id" if config.notes.unit == "visit" else "person_id"),
        subject_id=cells(table, "person_id"),
        source=name,
        row_id=cells(table, f"{name}_id"),
        line=cells(table, LINE),
        kind=kind,
        code=cells(table, f"{prefix}_source_value"),
        status=map_codes(cells(table, "condition_status_concept_id"), CONDITION_STATUSES.get),
        time=pc.coalesce(*map(clock.end, starts)),
        ended=ended,
        has_offset=clock.has_offset,
        first_day=day,
        last_day=day,
        value=pc.coalesce(pc.binary_join_element_wise(operator, number, ""), written),
        unit=cells(table, "unit_source_value"),
        route=cells(table, "route_source_value"),
        days=days_between(pc.coalesce(*map(clock.start, starts)), ended),
    )
    links = (LINKS[0], f"{prefix}_concept_id", f"{prefix}_source_concept_id", LINKS[3])
    return pa.table([*rows.columns, *(cells(table, own) for own in links)], schema=LINKED_ROWS)


def _after_visits(rows: DataFrame, request: Request) -> DataFrame:
    """A diagnosis is often dated by its visit's start, though it was coded at the end. So is a procedure."""
    if not find_table(request.files, "visit_occurrence"):
        return rows
    names, day_first = ["visit_end_datetime", "visit_end_date"], request.config.day_first

    def ends(table: pa.Table) -> pa.Table:
        end = pc.coalesce(*map(RowClock(table, names, day_first).end, names))
        return pa.table([table["visit_occurrence_id"], end], schema=VISIT_ENDS)

    columns: list[str | Column] = ["visit_occurrence_id", Column(names[0], required=False), names[1]]
    visits = request.table("visit_occurrence", columns, ends, VISIT_ENDS)
    rows = rows.join(visits.groupBy(LINKS[0]).agg(F.max("visit_end").alias("visit_end")), LINKS[0], "left")
    is_billed = F.col("kind").isin("diagnosis", "procedure")
    return rows.withColumn("time", F.when(is_billed, F.greatest("time", "visit_end")).otherwise(F.col("time")))


def _with_concepts(rows: DataFrame, request: Request) -> DataFrame:
    """The source's code, which is ICD where the standard one is SNOMED, with the standard name."""
    if not (files := find_table(request.files, "concept")):
        return rows
    layout = TableLayout(tuple(map(Column, CONCEPT_ROWS.names)), request.config.encoding, is_term_list=True)
    concepts = request.inputs.table(files, layout, lambda table: table.select(CONCEPT_ROWS.names), CONCEPT_ROWS)
    concepts = request.inputs.kept(concepts.where(F.col("concept_id") != "0").dropDuplicates(["concept_id"]))
    for link in LINKS[1:]:
        own = concepts.select(F.col("concept_id").alias(link), F.struct("*").alias(f"of_{link}"))
        rows = rows.join(own, link, "left")
    coded = F.coalesce("of_original_id", "of_standard_id")
    return rows.withColumns(
        {
            "system": coded["vocabulary_id"],
            "code": F.coalesce(coded["concept_code"], "code"),
            "name": F.coalesce("of_standard_id", "of_original_id")["concept_name"],
            "unit": F.coalesce("of_unit_concept_id.concept_code", "unit"),
        }
    )
