"""A corpus folder that appears whole or not at all, on any file system that Spark can write."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import SparkSession

from caue_ehr import storage
from caue_ehr.errors import CaueError
from caue_ehr.etl.hadoop import RemotePath, local_path


@dataclass(frozen=True)
class Staging:
    """Where the corpus is written until it is whole."""

    spark: SparkSession
    path: str

    def put(self, source: Path) -> str:
        """Copy a file or folder of the driver's in, and return its new path."""
        target = f"{self.path}/{source.name}"
        local = local_path(target)
        if local is None:
            RemotePath(self.spark, target).upload(source)
        elif source.is_dir():
            shutil.copytree(source, local)
        else:
            shutil.copyfile(source, local)
        return target


@contextmanager
def new_corpus(spark: SparkSession, output: str, overwrite: bool, scratch: Path) -> Iterator[Staging]:
    """The block puts the manifest in last."""
    if local := local_path(output):
        with storage.new_folder(local, "corpus", overwrite) as folder:
            yield Staging(spark, str(folder))
        return
    target = RemotePath(spark, output)
    _check_replaceable(target, overwrite, scratch)
    partial, replaced = target + ".partial", target + ".replaced"
    partial.delete()
    try:
        yield Staging(spark, partial.uri)
        # An object store renames a folder file by file, so the manifest is moved apart from it, and last.
        (partial + f"/{storage.MANIFEST}").rename(partial + "/manifest.pending")
        if target.exists():
            replaced.delete()
            target.rename(replaced)
        partial.rename(target)
        (target + "/manifest.pending").rename(target + f"/{storage.MANIFEST}")
        replaced.delete()
    finally:
        partial.delete()


def _check_replaceable(target: RemotePath, overwrite: bool, scratch: Path) -> None:
    manifest = target + f"/{storage.MANIFEST}"
    if manifest.exists():
        try:
            storage.check_replaceable(manifest.download(scratch).parent, "corpus", overwrite)
        except CaueError as error:
            raise CaueError(str(error).replace(str(scratch), target.uri)) from None
    elif target.exists() and target.files():
        raise CaueError(f"{target.uri}: holds something that is not a corpus. Choose a new or empty folder.")
