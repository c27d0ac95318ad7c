"""What a source may ask of whatever reads it: Spark in a build, or Arrow in this process.

A source is written once, in these terms, so that the two give the same rows.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO, Protocol, Self, TypeVar

import pyarrow as pa

from caue_ehr.ingest.headers import TableLayout
from caue_ehr.ingest.input_files import File
from caue_ehr.ingest.table_reader import batched

Row = dict[str, Any]
Streams = Iterable[tuple[str, BinaryIO]]


class Rows(ABC):
    """A table of any size, in no order. The functions that it is given may run on other machines."""

    @abstractmethod
    def batchwise(
        self, convert: Callable[[Iterable[pa.Table]], Iterable[pa.Table]], schema: pa.Schema, by: str | None = None
    ) -> Self:
        """Convert runs of batches. With `by`, rows that agree in that column follow each other in one run."""

    @abstractmethod
    def where(self, column: str, *values: str) -> Self: ...

    @abstractmethod
    def select(self, *columns: str, **first_known: Sequence[str]) -> Self:
        """These columns, and under each new name the first of several columns that is not null."""

    @abstractmethod
    def joined(self, other: Self, key: str) -> Self:
        """Every row, with the columns of the other's row for its key. The other has at most one."""

    @abstractmethod
    def union(self, other: Self) -> Self: ...

    @abstractmethod
    def counts(self, *columns: str) -> Counter[tuple[Any, ...]]:
        """How many rows have each combination of values. The result must fit in memory."""

    @abstractmethod
    def kept(self) -> Self:
        """The same rows, computed once however often they are used."""

    def mapped(self, convert: Callable[[pa.Table], pa.Table], schema: pa.Schema) -> Self:
        return self.batchwise(lambda tables: map(convert, tables), schema)

    def each(self, convert: Callable[[Row], Iterable[Row]], schema: pa.Schema) -> Self:
        """Any number of rows in place of each."""
        return self.batchwise(
            lambda tables: as_tables((new for row in _rows(tables) for new in convert(row)), schema), schema
        )

    def grouped(self, key: str, convert: Callable[[list[Row]], Iterable[Row]], schema: pa.Schema) -> Self:
        """Any number of rows in place of those that share a key."""

        def converted(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
            groups = (list(rows) for _, rows in groupby(_rows(tables), itemgetter(key)))
            return as_tables((new for rows in groups for new in convert(rows)), schema)

        return self.batchwise(converted, schema, key)


R = TypeVar("R", bound=Rows)
R_co = TypeVar("R_co", bound=Rows, covariant=True)


class Engine(Protocol[R_co]):
    def table(
        self, files: Sequence[File], layout: TableLayout, convert: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> R_co:
        """Each batch of a table, converted."""

    def streams(self, files: Sequence[File], parse: Callable[[Streams], Iterable[pa.Table]], schema: pa.Schema) -> R_co:
        """Files that are not tables, each with its name."""


def as_tables(rows: Iterable[Row], schema: pa.Schema) -> Iterator[pa.Table]:
    """In batches of bounded size. A column that a row lacks is null."""
    return (pa.Table.from_pylist(batch, schema) for _, batch in batched((0, _size(row), row) for row in rows))


def _size(value: object) -> int:
    if isinstance(value, dict | list):
        return sum(map(_size, filter(None, value.values() if isinstance(value, dict) else value)))
    return len(value) if isinstance(value, str | bytes) else 8


def _rows(tables: Iterable[pa.Table]) -> Iterator[Row]:
    return (row for table in tables for batch in table.to_batches(400) for row in batch.to_pylist())
