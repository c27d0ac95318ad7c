"""The sources of `ingest.export_sources`, read on Spark."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from caue_ehr.etl.labels import CodeTables, icd9_category, label_rows
from caue_ehr.etl.sources.omop_coded import omop_coded
from caue_ehr.etl.sources.source import Request, Source
from caue_ehr.etl.spark_engine import SparkRows
from caue_ehr.ingest.export_sources import SOURCES
from caue_ehr.ingest.export_tables import ExportTables
from caue_ehr.ingest.input_files import find_table
from caue_ehr.ingest.source_rows import LABEL_ROWS


def read_notes(request: Request) -> Source:
    return as_source(SOURCES["notes"].read(request.export), request)


def read_omop(request: Request) -> Source:
    source = as_source(SOURCES["omop"].read(request.export), request)
    coded = omop_coded(request) if request.config.coded_tables else None
    notices = [*source.notices, *request.unread("drug_exposure", "measurement")]
    if coded is not None and not find_table(request.files, "concept"):
        notices.append("There is no table CONCEPT, so coded rows are known only by their source values.")
    return replace(source, notices=notices, coded=coded)


def as_source(tables: ExportTables[SparkRows], request: Request) -> Source:
    labels, names = labelled(tables.diagnoses, request.code_tables) if tables.diagnoses else (None, {})
    return Source(tables.notes.frame, labels=labels, label_names=names, notices=tables.notices)


def labelled(diagnoses: SparkRows, tables: CodeTables) -> tuple[DataFrame, dict[str, str]]:
    """`LABEL_ROWS` from `DIAGNOSIS_ROWS`, and the names of the codes that are labels as they stand."""
    diagnoses = diagnoses.kept()
    codes = diagnoses.counts("system", "code", "name")
    label_of = {(system, code): code and _labeller(system, tables)(code) for system, code, _ in codes}

    def labels(table: pa.Table) -> pa.Table:
        coded = zip(table["system"].to_pylist(), table["code"].to_pylist(), strict=True)
        rows = label_rows(table["key"], table["code"], pa.array(map(label_of.get, coded), pa.string()))
        return rows.drop_columns("dropped").append_column("dropped", pc.coalesce(table["dropped"], rows["dropped"]))

    names = sorted(((code, name) for system, code, name in codes if name and not system), reverse=True)
    return diagnoses.mapped(labels, LABEL_ROWS).frame, dict(names)


def _labeller(system: str | None, tables: CodeTables) -> Callable[[str], str | None]:
    if system == "icd9":
        return partial(icd9_category, table=tables["icd9_diagnoses"])
    return tables["icd10_diagnoses"].category if system else str
