"""The engine that reads a source on Spark."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.etl.spark_inputs import SparkInputs, mapped
from caue_ehr.ingest.engine import Rows, Streams
from caue_ehr.ingest.headers import TableLayout
from caue_ehr.ingest.input_files import File


@dataclass(frozen=True)
class SparkRows(Rows):
    frame: DataFrame
    inputs: SparkInputs

    def batchwise(
        self, convert: Callable[[Iterable[pa.Table]], Iterable[pa.Table]], schema: pa.Schema, by: str | None = None
    ) -> Self:
        frame = self.frame.repartition(by).sortWithinPartitions(by) if by else self.frame
        return replace(self, frame=mapped(frame, lambda batches: convert(map(pa.table, batches)), schema))

    def where(self, column: str, *values: str) -> Self:
        return replace(self, frame=self.frame.where(F.col(column).isin(*values)))

    def select(self, *columns: str, **first_known: Sequence[str]) -> Self:
        added = (F.coalesce(*choices).alias(name) for name, choices in first_known.items())
        return replace(self, frame=self.frame.select(*columns, *added))

    def joined(self, other: Self, key: str) -> Self:
        return replace(self, frame=self.frame.join(other.frame, key, "left"))

    def union(self, other: Self) -> Self:
        return replace(self, frame=self.frame.unionByName(other.frame))

    def counts(self, *columns: str) -> Counter[tuple[Any, ...]]:
        return Counter({tuple(row[:-1]): row[-1] for row in self.frame.groupBy(*columns).count().collect()})

    def kept(self) -> Self:
        return replace(self, frame=self.inputs.kept(self.frame))


@dataclass(frozen=True)
class SparkEngine:
    inputs: SparkInputs

    def table(
        self, files: Sequence[File], layout: TableLayout, convert: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> SparkRows:
        return SparkRows(self.inputs.table(files, layout, convert, schema), self.inputs)

    def streams(
        self, files: Sequence[File], parse: Callable[[Streams], Iterable[pa.Table]], schema: pa.Schema
    ) -> SparkRows:
        return SparkRows(self.inputs.streams(files, parse, schema), self.inputs)
