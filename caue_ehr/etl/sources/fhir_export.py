"""A FHIR bulk export in a build. What it adds to a corpus is what it changes in the tables of all exports so far."""

from dataclasses import replace

from pyspark.sql import functions as F

from caue_ehr.errors import CaueError
from caue_ehr.etl.sources.exports import as_source, labelled
from caue_ehr.etl.sources.fhir_ledger import FhirLedger, stored_resources
from caue_ehr.etl.sources.source import Request, Source
from caue_ehr.etl.spark_engine import SparkRows
from caue_ehr.ingest.export_tables import ExportTables
from caue_ehr.ingest.fhir.joins import Resources, all_versions
from caue_ehr.ingest.source_rows import Dropped


def read_fhir(request: Request) -> Source:
    earlier, config = request.earlier, request.config
    stored = stored_resources(request)
    if earlier and earlier.manifest.source == "fhir" and not stored:
        raise CaueError(
            f"{earlier.folder}: an earlier release built it, and kept no versions of its resources. "
            "Build it again from all exports."
        )
    addition = earlier.manifest.ledger.additions + 1 if earlier and earlier.manifest.ledger else 0
    versions = all_versions(request.export, addition)
    resources = Resources.of(versions.union(stored) if stored else versions, config, addition)
    tables = resources.tables()
    before = Resources.of(stored, config) if stored else None
    source = _changes(before.tables(), tables, request) if before else as_source(tables, request)
    if config.coded_tables:
        source = _with_coded(source, resources.coded(), before.coded() if before else None)
    return replace(source, ledger=FhirLedger(resources))


def with_fhir_ledger(source: Source, request: Request) -> Source:
    """Whoever is removed must also leave the resources that a corpus keeps, whatever is added to it."""
    if source.ledger is None and (stored := stored_resources(request)):
        return replace(source, ledger=FhirLedger(Resources.of(stored, request.config)))
    return source


def _changes(before: ExportTables[SparkRows], after: ExportTables[SparkRows], request: Request) -> Source:
    old, new = before.notes.kept(), after.notes.kept()
    gone = _without(old, new).kept()
    # The corpus lacks the text of a note that another replaced, so it is sent again when that other changes.
    revived = [name for (name,) in gone.frame.select(F.explode("replaces")).distinct().collect()]
    unchanged = replace(old, frame=old.frame.where(~F.coalesce(F.col("note_id").isin(revived), F.lit(False))))
    withdrawn = {"notes": gone.frame.select("key", "note_id").dropna()}
    diagnoses = after.diagnoses
    if diagnoses and before.diagnoses:
        was, diagnoses = before.diagnoses.kept(), diagnoses.kept()
        withdrawn["labels"] = labelled(_without(was, diagnoses), request.code_tables)[0]
        diagnoses = _without(diagnoses, was)
    changes = replace(after, notes=_without(new, unchanged), diagnoses=diagnoses)
    return replace(as_source(changes, request), withdrawn=withdrawn)


def _with_coded(source: Source, after: SparkRows, before: SparkRows | None) -> Source:
    if before is None:
        return replace(source, coded=after.frame)
    old, new, is_kept = before.kept(), after.kept(), F.col("dropped").isNull()
    gone = old.frame.where(is_kept).join(new.frame.where(is_kept), ["key", "source", "row_id"], "left_anti")
    withdrawals = gone.withColumn("dropped", F.lit(Dropped.CODED_VOID.value))
    return replace(source, coded=_without(new, old).frame, coded_withdrawals=withdrawals)


def _without(rows: SparkRows, others: SparkRows) -> SparkRows:
    return replace(rows, frame=rows.frame.exceptAll(others.frame))
