"""Paths that are not local, through the file systems and credentials that Spark is configured with."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from caue_ehr.corpus.folders import File, is_hidden
from caue_ehr.errors import CaueError


def local_path(path: str) -> Path | None:
    """A path without a scheme is local, whatever Hadoop's default file system is."""
    if path.startswith("file:"):
        return Path(re.sub(r"^file:(//)?", "", path))
    return None if re.match(r"[a-zA-Z][\w+.-]+:/", path) else Path(path).absolute()


class RemotePath:
    def __init__(self, spark: SparkSession, uri: str) -> None:
        self.uri = uri.rstrip("/")
        self._spark = spark
        self._path = self._hadoop_path(self.uri)
        try:
            self._system = self._path.getFileSystem(spark.sparkContext._jsc.hadoopConfiguration())
        except Py4JJavaError as error:
            raise CaueError(f"{uri}: Spark cannot open this path: {error.java_exception.getMessage()}") from None

    def _hadoop_path(self, uri: str) -> Any:
        jvm: Any = self._spark.sparkContext._jvm
        return jvm.org.apache.hadoop.fs.Path(uri)

    def __add__(self, ending: str) -> "RemotePath":
        return RemotePath(self._spark, self.uri + ending)

    def exists(self) -> bool:
        return bool(self._system.exists(self._path))

    def files(self) -> list[File]:
        """A file, the files under a folder, or those that match a pattern."""

        def walk(status: Any) -> Iterator[File]:
            if not status.isDirectory():
                yield File(status.getPath().toString(), status.getLen())
                return
            for child in self._system.listStatus(status.getPath()):
                if not is_hidden(child.getPath().getName()):
                    yield from walk(child)

        matches = self._system.globStatus(self._path)
        if not matches:
            raise CaueError(f"{self.uri}: no such file or folder.")
        return sorted(file for match in matches for file in walk(match))

    def download(self, folder: Path) -> Path:
        if not self.exists():
            raise CaueError(f"{self.uri}: no such file.")
        target = folder / str(self._path.getName())
        self._system.copyToLocalFile(False, self._path, self._hadoop_path(f"file://{target}"), True)
        return target

    def upload(self, source: Path) -> None:
        self._system.copyFromLocalFile(self._hadoop_path(f"file://{source}"), self._path)

    def rename(self, target: "RemotePath") -> None:
        if not self._system.rename(self._path, target._path):
            raise CaueError(f"{self.uri}: could not be renamed to {target.uri}.")

    def delete(self) -> None:
        self._system.delete(self._path, True)


class LineStream(io.RawIOBase):
    """A file's bytes again, from the batches of lines, each with its line end, that Spark's text source delivers."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self._chunks = (b"".join(batch.column(0).to_pylist()) for batch in batches if len(batch))
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._chunk.readinto(buffer):
            return count
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)
