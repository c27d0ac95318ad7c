"""MIMIC's diagnoses, procedures, prescriptions and laboratory results as `CODED_ROWS`, each under its admission."""

from collections.abc import Callable
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.etl.sources.source import Request
from caue_ehr.ingest import values
from caue_ehr.ingest.coded_tables import RowClock, coded_rows, days_between
from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.input_files import find_table
from caue_ehr.ingest.source_rows import CODED_ROWS
from caue_ehr.ingest.values import LINE, TIME, cells

BILLED = {"diagnoses_icd": ("diagnosis", "d_icd_diagnoses"), "procedures_icd": ("procedure", "d_icd_procedures")}
IDS = ("hadm_id", "subject_id", Column("row_id", ("row_id", "labevent_id"), required=False))
CODE = Column("code", ("icd_code", "icd9_code")), Column("icd_version", required=False)
DISCHARGES = pa.schema([("key", pa.string()), ("discharged", TIME), ("came", pa.date32()), ("left", pa.date32())])
TITLES = pa.schema([(name, pa.string()) for name in ("system", "code", "title", "fluid")])


def mimic_coded(request: Request) -> DataFrame | None:
    readers: dict[str, Callable[[Request], DataFrame]] = {name: partial(_billed, name=name) for name in BILLED}
    readers |= {"prescriptions": _prescriptions, "labevents": _results}
    parts = [
        read(request).select(*CODED_ROWS.names) for name, read in readers.items() if find_table(request.files, name)
    ]
    return reduce(DataFrame.union, parts) if parts else None


def _optional(*names: str) -> list[Column]:
    return [Column(name, required=False) for name in names]


def _rows(table: pa.Table, **columns: pa.Array | str) -> pa.Table:
    ids = {"key": "hadm_id", "subject_id": "subject_id", "row_id": "row_id", "line": LINE}
    return coded_rows(**{name: cells(table, own) for name, own in ids.items()}, **columns)


def _billed(request: Request, name: str) -> DataFrame:
    """Codes are assigned after the stay, so none is known before the discharge."""
    (kind, dictionary), day_first = BILLED[name], request.config.day_first

    def systems(table: pa.Table) -> pa.Array:
        is_icd10 = pc.equal(values.parse_numbers(table, "icd_version").fill_null(9), 10)
        return pc.if_else(is_icd10, *(("ICD10CM", "ICD9CM") if kind == "diagnosis" else ("ICD10PCS", "ICD9PROC")))

    def codes(table: pa.Table) -> pa.Table:
        day = RowClock(table, ["chartdate"], day_first).day("chartdate")
        code = cells(table, "code")
        return _rows(table, source=name, kind=kind, system=systems(table), code=code, first_day=day, last_day=day)

    def discharges(table: pa.Table) -> pa.Table:
        clock = RowClock(table, ["admittime", "dischtime"], day_first)
        times = clock.end("dischtime"), clock.day("admittime"), clock.day("dischtime")
        return pa.table([table["hadm_id"], *times], schema=DISCHARGES)

    def titles(table: pa.Table) -> pa.Table:
        return pa.table([systems(table), table["code"], table["long_title"], cells(table, "fluid")], schema=TITLES)

    rows = request.table(name, [*IDS, *CODE, *_optional("chartdate")], codes, CODED_ROWS)
    stays = request.table("admissions", ["hadm_id", "admittime", "dischtime"], discharges, DISCHARGES)
    rows = rows.join(stays.dropDuplicates(["key"]), "key", "left").withColumn("time", F.col("discharged"))
    if kind == "procedure":
        rows = rows.withColumns(
            {"first_day": F.coalesce("first_day", "came"), "last_day": F.coalesce("last_day", "left")}
        )
    if find_table(request.files, dictionary):
        rows = _titled(rows, request.table(dictionary, [*CODE, "long_title"], titles, TITLES))
    return rows


def _titled(rows: DataFrame, titles: DataFrame) -> DataFrame:
    rows = rows.join(F.broadcast(titles.dropDuplicates(["system", "code"])), ["system", "code"], "left")
    return rows.withColumns({"name": F.col("title"), "specimen": F.col("fluid")})


def _prescriptions(request: Request) -> DataFrame:
    day_first = request.config.day_first

    def orders(table: pa.Table) -> pa.Table:
        clock = RowClock(table, ["starttime", "stoptime"], day_first)
        day, ended = clock.day("starttime"), clock.end("stoptime")
        return _rows(
            table,
            source="prescriptions",
            kind="drug",
            name=cells(table, "drug"),
            time=clock.end("starttime"),
            ended=ended,
            first_day=day,
            last_day=day,
            value=cells(table, "dose_val_rx"),
            unit=cells(table, "dose_unit_rx"),
            per_day=values.parse_numbers(table, "doses_per_24_hrs"),
            route=cells(table, "route"),
            days=days_between(clock.start("starttime"), ended),
        )

    times = Column("starttime", ("starttime", "startdate")), Column("stoptime", ("stoptime", "enddate"))
    doses = _optional("dose_val_rx", "dose_unit_rx", "doses_per_24_hrs", "route")
    return request.table("prescriptions", [*IDS, *times, "drug", *doses], orders, CODED_ROWS)


def _results(request: Request) -> DataFrame:
    day_first = request.config.day_first

    def results(table: pa.Table) -> pa.Table:
        clock = RowClock(table, ["charttime", "storetime"], day_first)
        day, value = clock.day("charttime"), cells(table, "value")
        # MIMIC-IV masks many a value as ___ but keeps its number, and moves a bound to the start of the comments.
        bound = pc.extract_regex(cells(table, "comments"), r"^(?P<bound>[<>]=? ?\d*\.?\d+)\*?\.?(?:\s\s|$)")
        bound = pc.if_else(pc.match_substring_regex(value, r"\pL").fill_null(False), None, pc.struct_field(bound, 0))
        return _rows(
            table,
            source="labevents",
            kind="result",
            system="itemid",
            code=cells(table, "itemid"),
            time=clock.known("charttime", "storetime"),
            first_day=day,
            last_day=day,
            value=pc.coalesce(
                pc.if_else(pc.match_substring_regex(value, r"\d"), value, None), cells(table, "valuenum"), bound
            ),
            unit=cells(table, "valueuom"),
        )

    def items(table: pa.Table) -> pa.Table:
        return pa.table([pa.repeat("itemid", len(table)), *table.select(["itemid", "label", "fluid"])], schema=TITLES)

    columns: list[str | Column] = [*IDS, "itemid", "charttime", "value", "valuenum", "valueuom"]
    rows = request.table("labevents", [*columns, *_optional("storetime", "comments")], results, CODED_ROWS)
    return _titled(rows, request.table("d_labitems", ["itemid", "label", "fluid"], items, TITLES))
