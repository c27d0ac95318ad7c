"""Codes, from a user's file or a source's own tables, as `LABEL_ROWS`."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.config.build import BuildConfig
from caue_ehr.errors import CaueError
from caue_ehr.etl import ccs
from caue_ehr.etl.spark_inputs import SparkInputs
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.source_rows import LABEL_ROWS, Dropped, first_reason, rows_of, with_passed_over
from caue_ehr.ingest.values import cells

ID_HEADERS = {"visit": ("visit_id", "visit_occurrence_id", "hadm_id"), "person": ("person_id", "subject_id")}
LABEL = Column("label", ("label", "code", "icd_code", "icd9_code", "icd10_code", "diagnosis"))


class CodeTables:
    """The CCS tables that a build uses, each loaded once on the driver."""

    def __init__(self, config: BuildConfig, fetch: Callable[[str], Path]) -> None:
        self._config = config
        self._fetch = fetch
        self._loaded: dict[ccs.System, ccs.CcsTable] = {}

    def given(self, system: ccs.System) -> str | None:
        path: str | None = getattr(self._config.labels, f"ccs_{system}")
        return path

    def __getitem__(self, system: ccs.System) -> ccs.CcsTable:
        if system not in self._loaded:
            self._loaded[system] = self._load(system)
        return self._loaded[system]

    def _load(self, system: ccs.System) -> ccs.CcsTable:
        if path := self.given(system):
            return ccs.read_ahrq(self._fetch(path), system, self._config.encoding)
        if system == "icd9_diagnoses":
            return ccs.builtin_icd9()
        return ccs.icd10_through(self["icd9_diagnoses"]) if system == "icd10_diagnoses" else ccs.CcsTable({}, {})

    @property
    def names(self) -> dict[str, str]:
        return {label: name for table in self._loaded.values() for label, name in table.names.items()}


def user_labels(inputs: SparkInputs, path: str, config: BuildConfig, tables: CodeTables, unit: str | None) -> DataFrame:
    """Read the table that `--labels` names.

    `unit` says whether a patient is a person or a visit, if that is known. The two are often numbered alike.
    """
    own, other = ("person", "visit") if unit == "person" else ("visit", "person")
    system, prefix = config.labels.code_system, config.labels.prefix
    label_of: Callable[[str], str | None] = str
    if system == "icd9":
        label_of = partial(icd9_category, table=tables["icd9_diagnoses"])
    elif system == "icd10":
        label_of = tables["icd10_diagnoses"].category
    elif prefix:
        label_of = partial(_cut, length=prefix)

    def convert(table: pa.Table) -> pa.Table:
        if unit and "other_id" in table.column_names and table["other_id"].equals(table["patient_id"]):
            raise CaueError(f"{path}: has {other} ids, but each patient is a {own}. Add a column {ID_HEADERS[own][0]}.")
        codes = cells(table, "label")
        return with_passed_over(label_rows(cells(table, "patient_id"), codes, map_codes(codes, label_of)), table)

    ids = Column("patient_id", ("patient_id", *ID_HEADERS[own], "id", *ID_HEADERS[other]))
    layout = TableLayout(
        (ids, LABEL, Column("other_id", ID_HEADERS[other], required=False)), config.encoding, header_optional=True
    )
    return inputs.table(inputs.files(path), layout, convert, LABEL_ROWS)


def routed_labels(labels: DataFrame, windows: DataFrame) -> DataFrame:
    """Give each label the key of its notes. Labels name a cohort's rows, whose notes may be filed under another key."""
    owners = windows.select("source_id", F.col("key").alias("owner")).distinct()
    joined = labels.join(owners, "source_id", "left")
    return joined.withColumn("key", F.coalesce("owner", "key")).select(*LABEL_ROWS.names)


def icd9_category(code: str, table: ccs.CcsTable) -> str | None:
    """A code's CCS category, with a lost leading zero put back.

    A spreadsheet turns 038.9, sepsis, into 38.9 or 38,9. Without its dot that would be 389, hearing loss.
    """
    if dotted := re.fullmatch(r"(\d{1,3})(?:[.,](\d*))?", code):
        return table.category(f"{dotted[1]:0>3}{dotted[2] or ''}")
    return table.category(re.sub(r"^(\d+)\.0$", r"\1", code))


def _cut(code: str, length: int) -> str:
    return ccs.bare_code(code)[:length]


def map_codes(codes: pa.Array, label_of: Callable[[str], str | None]) -> pa.Array:
    encoded = codes.dictionary_encode()
    return pa.array(map(label_of, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def label_rows(ids: pa.Array, codes: pa.Array, labels: pa.Array) -> pa.Table:
    dropped = first_reason(
        {Dropped.NO_CODE: pc.or_(pc.is_null(ids), pc.is_null(codes)), Dropped.UNMAPPED: pc.is_null(labels)}
    )
    return rows_of(LABEL_ROWS, key=ids, source_id=ids, code=codes, label=labels, dropped=dropped)
