"""Which files of an input hold which table."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow as pa

from caue_ehr.errors import CaueError
from caue_ehr.ingest.table_reader import reading, table_format, without_compression


@dataclass(frozen=True, order=True)
class File:
    path: str
    """An absolute local path, or a URI."""
    size: int

    @property
    def suffix(self) -> str:
        return PurePosixPath(without_compression(self.path)).suffix.lower()

    @property
    def stem(self) -> str:
        return PurePosixPath(without_compression(self.path)).stem.lower()

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]


def is_hidden(name: str) -> bool:
    """Spark's markers, macOS's resource forks and Office's lock files."""
    return name.startswith((".", "~$", "__MACOSX", "_SUCCESS", "_temporary", "_delta_log"))


def local_files(path: Path) -> list[File]:
    """A file, the files under a folder, or those that match a pattern."""
    path = path.absolute()
    matches = [path] if path.exists() else [Path(match) for match in glob.glob(str(path))]  # noqa: PTH207
    if not matches:
        raise CaueError(f"{path}: no such file or folder.")
    found = [match for match in matches if not match.is_dir()]
    for match in matches:
        for folder, folders, names in os.walk(match, followlinks=True):
            folders[:] = [name for name in folders if not is_hidden(name)]
            found += [Path(folder, name) for name in names if not is_hidden(name)]
    return sorted(File(str(file), file.stat().st_size) for file in found)


def opened(paths: Iterable[str]) -> Iterator[tuple[str, BinaryIO]]:
    """Each local file with its decompressed bytes."""
    for path in paths:
        with reading(path, "utf-8"), pa.input_stream(path) as stream:
            yield path, stream


def find_table(files: Sequence[File], name: str) -> list[File]:
    """The file with this name, in any case and format, or else the parts in a folder with this name."""
    tables = [file for file in files if table_format(file.path)]
    named = [file for file in tables if file.stem == name.lower()]
    if len({file.folder for file in named}) > 1:
        raise CaueError(f"Both {named[0].path} and {named[-1].path} could be the table {name}. Keep one.")
    return named[:1] or [file for file in tables if file.folder.lower().endswith(f"/{name.lower()}")]


def require_table(files: Sequence[File], name: str, source: str) -> list[File]:
    if found := find_table(files, name):
        return found
    raise CaueError(f"{source}: no table {name}. Expected {name}.csv or {name}.csv.gz in this folder or below it.")


def note_files(files: Sequence[File], source: str) -> tuple[list[File], bool]:
    """The files that hold the notes, and whether each is one patient's text rather than a table."""
    if len(files) == 1 and files[0].path == os.path.abspath(source):  # noqa: PTH100
        return list(files), files[0].suffix == ".txt"
    if named := find_table(files, "note") or find_table(files, "notes"):
        return named, False
    tables = [file for file in files if table_format(file.path)]
    texts = [file for file in files if file.suffix == ".txt" and file.stem not in ("readme", "license")]
    if len(texts) >= max(len(tables), 1):
        if len({file.folder for file in texts}) > 1:
            raise CaueError(f"{source}: .txt files lie in several folders. Name the one that holds <patient_id>.txt.")
        return texts, True
    if not tables:
        raise CaueError(f"{source}: holds no .txt notes and no CSV, TSV, JSON Lines or Parquet table.")
    return tables, False
