"""Paths that are not local, through the file systems and credentials that Spark is configured with."""

import io
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, Self, cast

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from caue_ehr.errors import CaueError
from caue_ehr.ingest.input_files import File, is_hidden
from caue_ehr.storage.places import Place


def local_path(path: str) -> Path | None:
    """The local path, or None for a URI. A path without a scheme is local, whatever Hadoop's default file system is."""
    if path.startswith("file:"):
        return Path(re.sub(r"^file:(//)?", "", path))
    return None if re.match(r"jdbc:|[a-zA-Z][\w+.-]+:/", path) else Path(path).absolute()


class HadoopPlace(Place):
    def __init__(self, spark: SparkSession, uri: str) -> None:
        self.uri = uri.rstrip("/")
        self._spark = spark
        self._path = self._hadoop_path(self.uri)
        try:
            self._system = self._path.getFileSystem(spark.sparkContext._jsc.hadoopConfiguration())
        except Py4JJavaError as error:
            cause, jvm = str(error.java_exception.getMessage()), cast(Any, spark.sparkContext._jvm)
            if uri.startswith(("s3:", "s3a:")) and re.search("ClassNotFound|No FileSystem", cause):
                package = f"org.apache.hadoop:hadoop-aws:{jvm.org.apache.hadoop.util.VersionInfo.getVersion()}"
                cause = f"PySpark comes without S3. Write s3a://, and run spark-submit --packages {package}."
            raise CaueError(f"{uri}: Spark cannot open this path: {cause}") from None

    def _hadoop_path(self, uri: str) -> Any:
        jvm: Any = self._spark.sparkContext._jvm
        return jvm.org.apache.hadoop.fs.Path(uri)

    def __str__(self) -> str:
        return self.uri

    def __add__(self, ending: str) -> Self:
        return type(self)(self._spark, self.uri + ending)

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

    def sizes(self) -> dict[str, int]:
        if not self._system.isDirectory(self._path):
            return {}
        folder, sizes = f"{self._system.makeQualified(self._path).toString()}/", {}
        found = self._system.listFiles(self._path, True)
        while found.hasNext():
            status = found.next()
            sizes[status.getPath().toString().removeprefix(folder)] = status.getLen()
        return sizes

    def read(self) -> bytes | None:
        if not self._system.isFile(self._path):
            return None
        with closing(self._system.open(self._path)) as stream:
            return bytes(stream.readAllBytes())

    def write(self, data: bytes) -> None:
        with closing(self._system.create(self._path, True)) as stream:
            stream.write(data)

    def _rename(self, target: Self) -> None:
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
