"""The engine that reads a source in this process, and holds all of it in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.ingest.engine import Rows, Streams
from caue_ehr.ingest.headers import TableLayout
from caue_ehr.ingest.input_files import File, opened
from caue_ehr.ingest.table_reader import read_batches


@dataclass(frozen=True)
class ArrowRows(Rows):
    table: pa.Table

    @classmethod
    def of(cls, tables: Iterable[pa.Table], schema: pa.Schema) -> Self:
        return cls(pa.concat_tables([schema.empty_table(), *tables]))

    def batchwise(
        self, convert: Callable[[Iterable[pa.Table]], Iterable[pa.Table]], schema: pa.Schema, by: str | None = None
    ) -> Self:
        """Keys stay in the order of their first rows, which is that of the vectors that `embed` returns."""
        table = self.table
        if by:
            table = table.take(pc.sort_indices(table[by].combine_chunks().dictionary_encode().indices))
        return self.of(convert([table]), schema)

    def where(self, column: str, *values: str) -> Self:
        return type(self)(self.table.filter(pc.is_in(self.table[column], pa.array(values, pa.string()))))

    def select(self, *columns: str, **first_known: Sequence[str]) -> Self:
        table = self.table.select(columns)
        for name, choices in first_known.items():
            table = table.append_column(name, pc.coalesce(*(self.table[choice] for choice in choices)))
        return type(self)(table)

    def joined(self, other: Self, key: str) -> Self:
        """Arrow's own join takes no lists."""
        places = pc.index_in(self.table[key], other.table[key].combine_chunks(), skip_nulls=True)
        added = other.table.drop_columns(key).take(places)
        return type(self)(pa.table(self.table.columns + added.columns, self.table.column_names + added.column_names))

    def union(self, other: Self) -> Self:
        return type(self)(pa.concat_tables([self.table, other.table.select(self.table.column_names)]))

    def counts(self, *columns: str) -> Counter[tuple[Any, ...]]:
        return Counter(zip(*(self.table[name].to_pylist() for name in columns), strict=True))

    def kept(self) -> Self:
        return self


class ArrowEngine:
    def table(
        self, files: Sequence[File], layout: TableLayout, convert: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> ArrowRows:
        return ArrowRows.of((convert(own) for file in files for own in read_batches(Path(file.path), layout)), schema)

    def streams(
        self, files: Sequence[File], parse: Callable[[Streams], Iterable[pa.Table]], schema: pa.Schema
    ) -> ArrowRows:
        return ArrowRows.of(parse(opened(file.path for file in files)), schema)
