"""A FHIR bulk export. `ingest.fhir` reads its resources, and Spark joins them."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.errors import CaueError
from caue_ehr.etl.labels import icd9_category, label_rows
from caue_ehr.etl.sources.source import Request, Source
from caue_ehr.etl.spark_inputs import mapped
from caue_ehr.ingest import fhir
from caue_ehr.ingest.source_rows import LABEL_ROWS, NOTE_ROWS, PEOPLE


def read_fhir(request: Request) -> Source:
    config, read = request.config, partial(request.inputs.streams, request.files)
    if not request.files:
        raise CaueError(f"{request.path}: holds no files.")
    notes = read(partial(fhir.read_documents, config=config), fhir.DOCUMENTS)
    notes = notes.join(_once(read(fhir.read_visits, fhir.VISITS)), "visit_id", "left")
    notes = notes.withColumn("subject_id", F.coalesce("subject_id", "visitor"))
    notes = notes.join(_once(read(fhir.read_people, PEOPLE)), "subject_id", "left")
    notes = mapped(notes, lambda batches: (fhir.joined_notes(pa.table(batch), config) for batch in batches), NOTE_ROWS)

    conditions = read(fhir.read_conditions, fhir.CONDITIONS)
    codes = conditions.groupBy("system", "code").agg(F.min("name")).collect()
    if not codes:
        return Source(notes)
    label_of = {(system, code): code and _labeller(system, request)(code) for system, code, _ in codes}
    key = "visit_id" if config.notes.unit == "visit" else "subject_id"

    def labels(batch: pa.RecordBatch) -> pa.Table:
        coded = zip(batch["system"].to_pylist(), batch["code"].to_pylist(), strict=True)
        rows = label_rows(batch[key], batch["code"], pa.array(map(label_of.get, coded), pa.string()))
        return rows.drop_columns("dropped").append_column("dropped", pc.coalesce(batch["dropped"], rows["dropped"]))

    names = {code: name for system, code, name in codes if name and not system}
    return Source(notes, labels=mapped(conditions, partial(map, labels), LABEL_ROWS), label_names=names)


def _once(rows: DataFrame) -> DataFrame:
    """One row for each value of the first column, since exports that overlap repeat a resource."""
    key, *others = rows.columns
    return rows.groupBy(key).agg(*(F.max(name).alias(name) for name in others))


def _labeller(system: str | None, request: Request) -> Callable[[str], str | None]:
    if system == "icd9":
        return partial(icd9_category, table=request.code_tables["icd9_diagnoses"])
    return request.code_tables["icd10_diagnoses"].category if system else str
