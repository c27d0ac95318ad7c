"""The record that says what a stored folder is and lists its parts. A folder is complete once it has one."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from caue_ehr.errors import CaueError
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.places import MANIFEST, LocalPlace, Place

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    bytes: int
    crc32: int | None = None


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A subclass gives its kind and its newest version as defaults. This class itself reads a folder of any kind."""

    CHECKSUMS: ClassVar[bool] = True
    """Without them, parts are checked by size alone: for folders too large to read on every opening."""
    UNLISTED: ClassVar[tuple[str, ...]] = ()
    """The starts of paths that users may edit or delete."""

    kind: str = ""
    format_version: int = 1
    parts: dict[str, Part] | None = field(default=None, repr=False, compare=False)
    """By path, without the folders that have a manifest of their own. The first release listed none."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Without a look at the parts."""
        if not folder.is_dir():
            raise CaueError(f"{folder}: no such {cls.kind} folder.")
        if not (folder / MANIFEST).is_file():
            raise CaueError(f"{folder}: not a finished {cls.kind}; it has no {MANIFEST}.")
        with stored_file(folder / MANIFEST) as path:
            return cls.parse(path.read_bytes(), folder)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """The manifest of a folder whose parts are all there and unchanged."""
        manifest = cls.read(folder)
        for name, part in (manifest.parts or {}).items():
            with stored_file(folder / name) as path:
                if (size := path.stat().st_size) != part.bytes:
                    raise ValueError(f"it has {size:,} bytes, and was written with {part.bytes:,}")
                if part.crc32 is not None and _checksum(path) != part.crc32:
                    raise ValueError("its checksum is not the one that it was written with")
        return manifest

    @classmethod
    def check(cls, folder: Place) -> Self:
        """As `open`, for any place and by the sizes alone."""
        if (data := (folder / MANIFEST).read()) is None:
            raise CaueError(f"{folder}: not a finished {cls.kind or 'corpus or run'}; it has no {MANIFEST}.")
        manifest, sizes = cls.parse(data, folder), folder.sizes()
        for name, part in (manifest.parts or {}).items():
            if sizes.get(name) != part.bytes:
                raise CaueError(f"{folder / name}: {'damaged: its size has changed' if name in sizes else 'missing'}.")
        return manifest

    @classmethod
    def parse(cls, data: bytes, folder: Path | Place) -> Self:
        with stored_file(folder / MANIFEST) as path:
            values = json.loads(data)
            found = values.get("kind") if isinstance(values, dict) else None
            if cls.kind and found != cls.kind:
                raise CaueError(f"{folder}: holds {f'a {found}' if found else 'something else'}, not a {cls.kind}.")
            if cls.kind:
                check_version(path, cls.kind, values.get("format_version"), cls.format_version)
            manifest = typed(cls, values)
            if any(name.startswith("/") or ".." in name.split("/") for name in manifest.parts or ()):
                raise ValueError("a part lies outside the folder")
            return manifest

    def write(self, folder: Path | Place) -> Self:
        """List what the folder holds now, and so mark it as complete."""
        place = LocalPlace.at(folder) if isinstance(folder, Path) else folder
        local = place.local if self.CHECKSUMS and isinstance(place, LocalPlace) else None
        parts = {
            name: Part(size, _checksum(local / name) if local else None)
            for name, size in self.own_files(place.sizes()).items()
        }
        listed = replace(self, parts=parts)
        listed.save(place)
        return listed

    def save(self, folder: Place) -> None:
        """With the parts that it lists already."""
        parts = None if self.parts is None else {name: vars(part) for name, part in self.parts.items()}
        text = json.dumps(self.document() | {"parts": parts}, indent=2, default=str)
        (folder / MANIFEST).write(f"{text}\n".encode())

    def document(self) -> dict[str, Any]:
        """What a command prints under `--json`."""
        return {name: value for name, value in asdict(replace(self, parts=None)).items() if name != "parts"}

    @classmethod
    def own_files(cls, sizes: Mapping[str, int]) -> dict[str, int]:
        """Hidden files and Spark's markers are no parts: copying tools drop them."""
        others = (*cls.UNLISTED, *(name.removesuffix(MANIFEST) for name in sizes if name.endswith(f"/{MANIFEST}")))
        return {
            name: sizes[name]
            for name in sorted(sizes)
            if name != MANIFEST and not name.startswith(others)
            if not any(step.startswith((".", "_")) for step in name.split("/"))
        }


def typed(kind: type[T], values: object) -> T:
    """JSON's values as a record. Raises a ValueError that names the field, and never its content."""
    from pydantic import TypeAdapter, ValidationError  # Training runs without it until it resumes.

    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc'])) or 'its content'}: {first['msg']}") from None


def check_version(path: object, kind: str, version: object, newest: int) -> None:
    if not isinstance(version, int):
        raise CaueError(f"{path}: damaged: no format version.")
    if version > newest:
        raise CaueError(
            f"{path}: {kind} format {version} is newer than this release reads ({newest}). Upgrade caue-ehr."
        )


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return total
