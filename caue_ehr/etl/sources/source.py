"""What a source is given, and what it yields."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa
from pyspark.sql import DataFrame

from caue_ehr.config.build import BuildConfig
from caue_ehr.etl.labels import CodeTables
from caue_ehr.etl.spark_inputs import SparkInputs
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

    def table(
        self, name: str, columns: list[str | Column], convert: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> DataFrame:
        """A table that the input must hold. `convert` runs on the executors."""
        layout = TableLayout(tuple(Column(c) if isinstance(c, str) else c for c in columns), self.config.encoding)
        return self.inputs.table(require_table(self.files, name, self.path), layout, convert, schema)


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
