"""A file or folder on a local disk or in object storage, with the few operations that outputs need."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pyarrow import fs

from caue_ehr.errors import CaueError
from caue_ehr.privacy import without_password
from caue_ehr.storage.access import make_folder, restrict
from caue_ehr.storage.locks import file_lock, lease
from caue_ehr.storage.scratch import scratch_folder

MANIFEST = "manifest.json"
WITHOUT_FOLDERS = ("s3", "gcs")
"""To make a folder there, Arrow first asks for the bucket, which credentials for one prefix may not do."""


class Place(ABC):
    @abstractmethod
    def __add__(self, ending: str) -> Self: ...

    def __truediv__(self, name: str) -> Self:
        return self + f"/{name}"

    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """Of the files below this folder, by their paths within it."""

    @abstractmethod
    def read(self) -> bytes | None:
        """None if this is no file."""

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    @abstractmethod
    def delete(self) -> None:
        """A file, a folder or nothing."""

    @abstractmethod
    def upload(self, source: Path) -> None:
        """Copy a local file here."""

    @abstractmethod
    def _rename(self, target: Self) -> None: ...

    def names(self) -> set[str]:
        """Of the files and folders directly in this one."""
        return {name.partition("/")[0] for name in self.sizes()}

    def is_empty(self) -> bool:
        return not self.names() and self.read() is None

    def lock(self) -> AbstractContextManager[Callable[[], bool]]:
        """Hold this file as a lock, or raise `Busy`. Yields a function that says whether it is still held."""
        return lease(self.read, self.write, self.delete)

    def move_to(self, target: Self) -> None:
        """A store moves a folder file by file, so the manifest leaves first and arrives last."""
        manifest = (self / MANIFEST).read()
        (self / MANIFEST).delete()
        self._rename(target)
        if manifest is not None:
            (target / MANIFEST).write(manifest)

    def copy_from(self, source: Path) -> None:
        """A local file or folder. The manifest arrives last."""
        files = sorted(filter(Path.is_file, [source, *source.rglob("*")]), key=lambda file: file == source / MANIFEST)
        for file in files:
            (self + file.as_posix().removeprefix(source.as_posix())).upload(file)

    @contextmanager
    def filled(self) -> Iterator[Path]:
        """Yield an empty local folder, whose files are this place's only ones after the block."""
        with scratch_folder() as folder:
            yield folder
            self.delete()
            self.copy_from(folder)


@dataclass(frozen=True)
class ArrowPlace(Place):
    """On any file system that Arrow has, such as S3."""

    path: str
    filesystem: fs.FileSystem = field(default_factory=fs.LocalFileSystem)

    def __str__(self) -> str:
        return f"{self.filesystem.type_name}://{self.path}"

    def __add__(self, ending: str) -> Self:
        return replace(self, path=self.path + ending)

    def sizes(self) -> dict[str, int]:
        if self.filesystem.get_file_info(self.path).type != fs.FileType.Directory:
            return {}
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True, recursive=True))
        return {info.path.removeprefix(f"{self.path}/"): info.size for info in found if info.is_file}

    def read(self) -> bytes | None:
        if not self.filesystem.get_file_info(self.path).is_file:
            return None
        with self.filesystem.open_input_file(self.path) as file:
            return bytes(file.read())

    def write(self, data: bytes) -> None:
        self._make_parent()
        with self.filesystem.open_output_stream(self.path, compression=None) as stream:
            stream.write(data)

    def delete(self) -> None:
        kind = self.filesystem.get_file_info(self.path).type
        if kind == fs.FileType.Directory:
            (self / MANIFEST).delete()
            try:
                self.filesystem.delete_dir(self.path)
            except OSError:  # Some stores let only the whole bucket's owner delete several objects in one request.
                for name in self.sizes():
                    (self / name).delete()
        elif kind == fs.FileType.File:
            self.filesystem.delete_file(self.path)

    def upload(self, source: Path) -> None:
        self._make_parent()
        fs.copy_files(str(source), self.path, destination_filesystem=self.filesystem)

    def copy_to(self, folder: Path) -> None:
        for name in self.sizes():
            if not (file := folder / name).resolve().is_relative_to(folder.resolve()):
                raise CaueError(f"{self}: holds a name that leads out of the folder.")
            file.parent.mkdir(parents=True, exist_ok=True)
            fs.copy_files((self / name).path, str(file), source_filesystem=self.filesystem)

    @contextmanager
    def opened(self) -> Iterator[Path]:
        """Yield a local folder with this place's files, to read."""
        with scratch_folder() as folder:
            self.copy_to(folder)
            yield folder

    def _rename(self, target: Self) -> None:
        for name in self.sizes():
            (target / name)._make_parent()
            self.filesystem.move((self / name).path, (target / name).path)
        self.delete()

    def _make_parent(self) -> None:
        if self.filesystem.type_name not in WITHOUT_FOLDERS:
            self.filesystem.create_dir(self.path.rpartition("/")[0])


class LocalPlace(ArrowPlace):
    """Here a folder moves in one step, a lock ends with its process, and nothing needs a temporary copy."""

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls(str(path.resolve()))

    def __str__(self) -> str:
        return self.path

    @property
    def local(self) -> Path:
        return Path(self.path)

    def read(self) -> bytes | None:
        return self.local.read_bytes() if self.local.is_file() else None

    def write(self, data: bytes) -> None:
        """The file changes in one step."""
        make_folder(self.local.parent)
        new = self.local.with_name(f".{self.local.name}.{os.getpid()}")
        try:
            new.write_bytes(data)
            restrict(new)
            new.replace(self.local)
        finally:
            new.unlink(missing_ok=True)

    def delete(self) -> None:
        if self.local.is_dir() and not self.local.is_symlink():
            shutil.rmtree(self.local, ignore_errors=True)
        else:
            with suppress(FileNotFoundError, NotADirectoryError):
                self.local.unlink()

    def upload(self, source: Path) -> None:
        make_folder(self.local.parent)
        shutil.copyfile(source, self.local)

    def names(self) -> set[str]:
        return {path.name for path in self.local.iterdir()} if self.local.is_dir() else set()

    def is_empty(self) -> bool:
        return not self.names() if self.local.is_dir() else not self.local.exists()

    def lock(self) -> AbstractContextManager[Callable[[], bool]]:
        """The folder is the job's own, even if an earlier job left it open to others."""
        make_folder(self.local.parent)
        restrict(self.local.parent)
        return file_lock(self.local)

    def move_to(self, target: Self) -> None:
        make_folder(target.local.parent)
        self.local.replace(target.local)

    @contextmanager
    def filled(self) -> Iterator[Path]:
        self.delete()
        make_folder(self.local)
        yield self.local

    @contextmanager
    def opened(self) -> Iterator[Path]:
        yield self.local


def place_at(path_or_uri: str | Path) -> ArrowPlace:
    uri = str(path_or_uri)
    if "://" not in uri:
        return LocalPlace.at(Path(uri))
    if os.environ.get("AWS_ENDPOINT_URL"):  # The store is not Amazon's, so its metadata address is not asked.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    try:
        filesystem, path = fs.FileSystem.from_uri(uri.replace("s3a://", "s3://", 1))  # Spark's name for S3
    except (OSError, ValueError) as error:
        raise CaueError(without_password(f"{uri}: {error}")) from None
    is_local = isinstance(filesystem, fs.LocalFileSystem)
    return LocalPlace.at(Path(path)) if is_local else ArrowPlace(path.rstrip("/"), filesystem)
