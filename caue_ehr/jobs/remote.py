"""Folders on object storage, and their mirrors under CAUE_HOME. Everything else reads and writes local folders."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from pyarrow import fs

from caue_ehr.errors import CaueError
from caue_ehr.storage import MANIFEST, fingerprint, home, partial, replace_folder
from caue_ehr.tracking.store import without_password


@dataclass(frozen=True)
class Remote:
    filesystem: fs.FileSystem
    path: str

    @classmethod
    def at(cls, uri: str) -> "Remote":
        if os.environ.get("AWS_ENDPOINT_URL"):  # The store is not Amazon's, so its metadata address is not asked.
            os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        try:
            filesystem, path = fs.FileSystem.from_uri(uri.replace("s3a://", "s3://", 1))  # Spark's name for S3
        except (OSError, ValueError) as error:
            raise CaueError(without_password(f"{uri}: {error}")) from None
        return cls(filesystem, path.rstrip("/"))

    def __str__(self) -> str:
        return f"{self.filesystem.type_name}://{self.path}"

    def __truediv__(self, name: str) -> "Remote":
        return Remote(self.filesystem, f"{self.path}/{name}")

    @property
    def partial(self) -> "Remote":
        return Remote(self.filesystem, f"{self.path}.partial")

    @property
    def mirror(self) -> Path:
        return home() / "mirrors" / fingerprint(str(self))

    def files(self) -> list[str]:
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True, recursive=True))
        return [info.path.removeprefix(f"{self.path}/") for info in found if info.is_file]

    def read(self) -> bytes | None:
        if not self.filesystem.get_file_info(self.path).is_file:
            return None
        with self.filesystem.open_input_stream(self.path) as stream:
            return bytes(stream.read())

    def put(self, file: Path) -> None:
        self.filesystem.create_dir(self.path.rpartition("/")[0])
        fs.copy_files(str(file), self.path, destination_filesystem=self.filesystem)

    def upload(self, folder: Path) -> None:
        """Replaces what is there. The manifest goes first and comes last, so that no reader takes a mixture."""
        self.delete()
        for file in sorted(folder.rglob("*"), key=lambda file: file == folder / MANIFEST):
            if file.is_file():
                (self / file.relative_to(folder).as_posix()).put(file)

    def download(self, folder: Path) -> None:
        staging = partial(folder)
        shutil.rmtree(staging, ignore_errors=True)
        for name in self.files():
            if not (file := staging / name).resolve().is_relative_to(staging):
                raise CaueError(f"{self}: holds a name that leads out of the folder.")
            file.parent.mkdir(parents=True, exist_ok=True)
            fs.copy_files((self / name).path, str(file), source_filesystem=self.filesystem)
        replace_folder(staging, folder)

    def delete(self) -> None:
        files = self.files()
        if MANIFEST in files:
            self.filesystem.delete_file((self / MANIFEST).path)
        if files:
            self.filesystem.delete_dir(self.path)


def fetch(remote: Remote) -> Path:
    """The mirror of a finished corpus or run, which is downloaded again only when its manifest has changed."""
    manifest = (remote / MANIFEST).read()
    if manifest is None:
        raise CaueError(f"{remote}: no finished corpus or run; it has no {MANIFEST}.")
    kept = remote.mirror / MANIFEST
    if not kept.exists() or kept.read_bytes() != manifest:
        remote.download(remote.mirror)
    return remote.mirror
