"""Zip files, with a limit on what they unpack to."""

import zipfile
from pathlib import Path
from typing import BinaryIO

from caue_ehr.errors import CaueError

MAX_UNPACKED_BYTES = 20 * 10**9


def open_archive(file: Path | BinaryIO, source: str) -> zipfile.ZipFile:
    """The stated sizes can be trusted, since `zipfile` reads no member past its own."""
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise CaueError(f"{source}: damaged, cut off, protected by a password, or of another format.") from None
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        archive.close()
        raise CaueError(
            f"{source}: unpacks to more than {MAX_UNPACKED_BYTES / 1e9:.0f} GB, the limit. Unpack it yourself."
        )
    if any(member.flag_bits & 1 for member in members):
        archive.close()
        raise CaueError(f"{source}: is protected by a password. Unpack it yourself.")
    return archive
