"""Input files into DataFrames, parsed on the executors."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from caue_ehr.etl.hadoop import HadoopPlace, LineStream, local_path
from caue_ehr.ingest.archives import Unpacker
from caue_ehr.ingest.engine import Streams
from caue_ehr.ingest.headers import TableLayout
from caue_ehr.ingest.input_files import File, input_files, opened
from caue_ehr.ingest.table_reader import COMPRESSIONS, read_batches, read_stream, read_typed, reading, table_format

FILES_PER_TASK = 2000
BYTES_PER_TASK = 64_000_000

Batches = Iterable[pa.RecordBatch]


class SparkInputs:
    """Reads files, and remembers which for the manifest."""

    def __init__(self, spark: SparkSession, unpacker: Unpacker) -> None:
        self.spark, self._unpacker = spark, unpacker
        self.read: dict[str, dict[str, Any]] = {}
        self._kept: list[DataFrame] = []

    def files(self, path: str) -> list[File]:
        local = local_path(path)
        return input_files(local, self._unpacker) if local else HadoopPlace(self.spark, path).files()

    def fetch(self, path: str, scratch: Path) -> Path:
        """A small file that the driver reads itself."""
        local = local_path(path) or HadoopPlace(self.spark, path).download(scratch)
        if local.is_file():
            self._remember([File(path, local.stat().st_size)])
        return local

    def table(
        self, files: Sequence[File], layout: TableLayout, convert: Callable[[pa.Table], pa.Table], schema: pa.Schema
    ) -> DataFrame:
        """Each batch of the table, converted. A file is one task, because a note may span lines."""

        def from_paths(paths: list[str]) -> Iterator[pa.Table]:
            return (convert(batch) for path in paths for batch in read_batches(Path(path), layout))

        def from_stream(name: str, stream: BinaryIO) -> Iterator[pa.Table]:
            with reading(name, layout.encoding):
                yield from map(convert, read_stream(stream, name, layout))

        def from_parquet(file: File) -> DataFrame:
            rows = self.spark.read.parquet(file.path)
            return mapped(rows, lambda batches: map(convert, read_typed(batches, file.path, layout)), schema)

        self._remember(files)
        if local_path(files[0].path):
            return self.local(files, from_paths, schema)
        parts = [
            from_parquet(file) if table_format(file.path) == "parquet" else self._streamed(file, from_stream, schema)
            for file in files
        ]
        return reduce(DataFrame.union, parts)

    def streams(
        self, files: Sequence[File], parse: Callable[[Streams], Iterable[pa.Table]], schema: pa.Schema
    ) -> DataFrame:
        """Files that are not tables, each with its name."""

        def from_contents(batches: Batches) -> Iterable[pa.Table]:
            rows = (row for batch in batches for row in batch.to_pylist())
            return parse((unquote(row["path"]), io.BytesIO(row["content"])) for row in rows)

        self._remember(files)
        if local_path(files[0].path):
            return self.local(files, lambda paths: parse(opened(paths)), schema)
        if any(file.size > BYTES_PER_TASK or file.path.endswith(COMPRESSIONS) for file in files):
            return reduce(
                DataFrame.union, [self._streamed(file, lambda *named: parse([named]), schema) for file in files]
            )
        contents = self.spark.read.format("binaryFile").load([file.path for file in files])
        return mapped(contents.select("path", "content"), from_contents, schema)

    def kept(self, rows: DataFrame) -> DataFrame:
        """On disk until `release`. Spark would take an earlier build's rows for these if the files' names are equal."""
        self._kept.append(rows.unpersist().persist(StorageLevel.DISK_ONLY))
        return rows

    def release(self) -> None:
        while self._kept:
            self._kept.pop().unpersist()

    def local(
        self, files: Sequence[File], parse: Callable[[list[str]], Iterable[pa.Table]], schema: pa.Schema
    ) -> DataFrame:
        """Files that every executor sees, in shares of paths."""
        tasks = min(len(files), 1 + len(files) // FILES_PER_TASK + sum(file.size for file in files) // BYTES_PER_TASK)
        paths = [file.path for file in files]

        def parse_share(batches: Batches) -> Iterator[pa.Table]:
            for task in [task for batch in batches for task in batch["id"].to_pylist()]:
                yield from _one_ahead(iter(parse(paths[task::tasks])))

        return mapped(self.spark.range(tasks, numPartitions=tasks), parse_share, schema)

    def _streamed(
        self, file: File, parse: Callable[[str, BinaryIO], Iterable[pa.Table]], schema: pa.Schema
    ) -> DataFrame:
        """Read files on the executors, through Spark's file systems.

        Spark's text source decompresses, and passes bytes on unchanged. It must not split the file.
        """
        self.spark.conf.set("spark.sql.files.minPartitionNum", "1")
        self.spark.conf.set("spark.sql.files.maxPartitionBytes", str(2**60))
        lines = self.spark.read.text(file.path, lineSep="\n").select(
            F.concat(F.col("value").cast("binary"), F.lit(b"\n"))
        )
        return mapped(lines, lambda batches: parse(file.path, io.BufferedReader(LineStream(iter(batches)))), schema)

    def _remember(self, files: Sequence[File]) -> None:
        """Record the inputs for the manifest.

        The names of many files may be patient ids, so they are recorded as their folder.
        """
        path = files[0].path if len(files) == 1 else files[0].folder
        self.read[self._unpacker.as_given(path)] = {"files": len(files), "bytes": sum(file.size for file in files)}


def _one_ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Parse the next while Spark takes this one. Otherwise the two take turns, and a large file uses one core."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = thread.submit(next, tables, None)
            yield table


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def mapped(rows: DataFrame, function: Callable[[Batches], Iterable[pa.Table]], schema: pa.Schema) -> DataFrame:
    def batches(given: Batches) -> Iterator[pa.RecordBatch]:
        for table in function(given):
            yield from table.to_batches()

    return rows.mapInArrow(batches, spark_schema(schema))
