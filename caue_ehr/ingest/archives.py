"""Zip files, with a limit on what they unpack to."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import BinaryIO

from caue_ehr.errors import CaueError

MAX_UNPACKED_BYTES = 20 * 10**9
MAX_WORKBOOK_BYTES = 2 * 10**9
UTF8_FLAG = 0x800


def open_archive(file: Path | BinaryIO, source: str, limit: int = MAX_UNPACKED_BYTES) -> zipfile.ZipFile:
    """The stated sizes can be trusted, since `zipfile` reads no member past its own."""
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise CaueError(f"{source}: damaged, cut off, protected by a password, or of another format.") from None
    members = archive.infolist()
    if sum(member.file_size for member in members) > limit:
        archive.close()
        raise CaueError(
            f"{source}: unpacks to more than {limit / 1e9:.0f} GB, the limit. Give its content as plain files."
        )
    if any(member.flag_bits & 1 for member in members):
        archive.close()
        raise CaueError(f"{source}: is protected by a password. Unpack it yourself.")
    for member in members:
        member.filename = _name(member)
    return archive


def _name(member: zipfile.ZipInfo) -> str:
    """PowerShell writes backslashes between folders, and macOS writes UTF-8 without the flag that says so."""
    name = member.filename
    if not member.flag_bits & UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode("utf-8")
    return name.replace("\\", "/")


class Unpacker(AbstractContextManager["Unpacker"]):
    """Unpacks inputs under a folder for as long as a block lasts. Messages from the block name the zip again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._zips: dict[str, str] = {}

    def folder_for(self, path: Path, zips: Sequence[Path]) -> Path:
        """A folder that stands for `path`, with the content of these zips."""
        target = self._folder / f"input-{len(self._zips)}.unpacked"
        self._zips[str(target)] = str(path)
        for file in zips:
            with open_archive(file, str(file)) as archive:
                names = [os.path.normpath(f"/{name}") for name in archive.namelist() if not name.endswith("/")]
                if len(set(names)) < len(names) or any(Path(f"{target}{name}").exists() for name in names):
                    raise CaueError(f"{file}: holds a file whose name was taken before. Unpack it, and rename one.")
                try:
                    archive.extractall(target, archive.infolist())
                except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
                    raise CaueError(f"{file}: damaged, or packed by an unusual method. Unpack it yourself.") from None
        target.mkdir(parents=True, exist_ok=True)
        return target

    def as_given(self, text: str) -> str:
        for target, path in self._zips.items():
            text = text.replace(target, path)
        return text

    def clear(self) -> None:
        for target in self._zips:
            shutil.rmtree(target, ignore_errors=True)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.clear()
        if isinstance(error, CaueError):
            error.args = (self.as_given(str(error)),)
