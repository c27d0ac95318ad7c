"""What a source is given, and what it yields."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import pyarrow as pa
from pyspark.sql import DataFrame

from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.etl.labels import CodeTables
from caue_ehr.etl.spark_engine import SparkEngine, SparkRows
from caue_ehr.etl.spark_inputs import SparkInputs
from caue_ehr.ingest.export_tables import ExportFiles
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.input_files import File, require_table

PAPER_MIN_TOKENS = 40


@dataclass(frozen=True)
class Request:
    path: str
    files: list[File]
    config: BuildConfig
    inputs: SparkInputs
    code_tables: CodeTables
    earlier: Corpus | None = None
    """The corpus that is added to."""

    @property
    def export(self) -> ExportFiles[SparkRows]:
        return ExportFiles(self.path, self.files, self.config, SparkEngine(self.inputs))

    def table(
        self, name: str, columns: list[str | Column], convert: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> DataFrame:
        """A table that the input must hold. `convert` runs on the executors."""
        layout = TableLayout(tuple(Column(c) if isinstance(c, str) else c for c in columns), self.config.encoding)
        return self.inputs.table(require_table(self.files, name, self.path), layout, convert, schema)

    def unread(self, *names: str) -> list[str]:
        """A notice of these coded tables, if the input holds any and they are not asked for."""
        found = [name for name in names if not self.config.coded_tables and any(own.stem == name for own in self.files)]
        return [f"Not read: {', '.join(found)}. With coded_tables=true they become facts."] if found else []


class SourceLedger(Protocol):
    """What a source keeps in the corpus for later additions."""

    def identities(self) -> DataFrame:
        """Each `key` that it holds something of, with each `subject_id` by which a list may name that person."""

    def write(self, corpus: Path, removed: frozenset[str]) -> None:
        """Without all that is of these keys."""


@dataclass(frozen=True)
class Source:
    """Rows in the schemas of `ingest.source_rows`. One pipeline does the rest."""

    notes: DataFrame
    patients: DataFrame | None = None
    labels: DataFrame | None = None
    windows: DataFrame | None = None
    min_tokens: int = 0
    """The default of `notes.min_tokens`."""
    label_names: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    withdrawn: dict[str, DataFrame] = field(default_factory=dict)
    """What earlier inputs gave that holds no longer: `notes` by `key` and `note_id`, and rows of `labels`."""
    ledger: SourceLedger | None = None
    coded: DataFrame | None = None
    coded_withdrawals: DataFrame | None = None
    """Dropped `CODED_ROWS` that are not counted, for the rows of earlier inputs that hold no longer."""
