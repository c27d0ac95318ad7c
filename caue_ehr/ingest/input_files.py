"""Which files of an input hold which table."""

import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import pyarrow as pa

from caue_ehr.errors import CaueError
from caue_ehr.ingest.archives import Unpacker
from caue_ehr.ingest.table_reader import reading, table_format, without_compression

logger = logging.getLogger(__name__)

TEXT_ENDINGS = (".txt", ".rtf", ".html", ".htm")
LAST_CHOICES = (".txt", ".xlsx")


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


def input_files(path: Path, unpacker: Unpacker) -> list[File]:
    """As `local_files`. An input of nothing but zips stands for what they hold."""
    files = local_files(path)
    if files and all(file.path.lower().endswith(".zip") for file in files):
        return local_files(unpacker.folder_for(path.absolute(), [Path(file.path) for file in files]))
    return files


def opened(paths: Iterable[str]) -> Iterator[tuple[str, BinaryIO]]:
    """Each local file with its decompressed bytes."""
    for path in paths:
        with reading(path, "utf-8"), pa.input_stream(path) as stream:
            yield path, stream


def find_table(files: Sequence[File], name: str) -> list[File]:
    """The file with this name, in any case and format, or else the parts in a folder with this name."""
    tables = [file for file in files if table_format(file.path) or file.suffix == ".txt"]
    named = sorted((file for file in tables if file.stem == name.lower()), key=lambda file: file.suffix in LAST_CHOICES)
    if len({file.folder for file in named}) > 1:
        raise CaueError(f"Both {named[0].path} and {named[-1].path} could be the table {name}. Keep one.")
    parts = [file for file in files if table_format(file.path) and file.folder.lower().endswith(f"/{name.lower()}")]
    return named[:1] or _without_workbooks(parts)


def _without_workbooks(files: list[File]) -> list[File]:
    """Beside other files, a workbook is mostly a description of them."""
    return [file for file in files if file.suffix != ".xlsx"] or files


def require_table(files: Sequence[File], name: str, source: str) -> list[File]:
    if found := find_table(files, name):
        return found
    raise CaueError(f"{source}: no table {name}. Expected {name}.csv or {name}.csv.gz in this folder or below it.")


def note_files(files: Sequence[File], source: str) -> tuple[list[File], bool]:
    """The files that hold the notes, and whether they are texts. A text without a header is a patient's note."""
    if len(files) == 1 and files[0].path == os.path.abspath(source):  # noqa: PTH100
        return list(files), files[0].suffix in TEXT_ENDINGS
    if named := find_table(files, "note") or find_table(files, "notes"):
        return named, False
    files = [file for file in files if file.stem not in ("readme", "license")]
    tables = _without_workbooks([file for file in files if table_format(file.path)])
    texts = [file for file in files if file.suffix in TEXT_ENDINGS]
    are_texts = len(texts) >= max(len(tables), 1)
    if are_texts and len({file.folder for file in texts}) > 1:
        raise CaueError(f"{source}: .txt files lie in several folders. Name the one that holds <patient_id>.txt.")
    if not (chosen := texts if are_texts else tables):
        raise CaueError(f"{source}: holds no .txt notes and no CSV, TSV, Excel, JSON Lines or Parquet table.")
    if others := set(files) - set(chosen):
        endings = ", ".join(sorted({file.suffix for file in others if re.fullmatch(r"\.[a-z]{1,8}", file.suffix)}))
        logger.warning("%s: files of other kinds are not read: %d (%s).", source, len(others), endings)
    return chosen, are_texts
