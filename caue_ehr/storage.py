"""Versioned folders and files that appear whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from caue_ehr.errors import CaueError

MANIFEST = "manifest.json"
FORMAT_VERSIONS = {
    "checkpoint": 1,
    "corpus": 2,
    "embeddings": 1,
    "model": 1,
    "normalizer": 1,
    "run": 1,
    "sweep": 1,
    "tagger": 2,
}


def home() -> Path:
    """The folder under which every default path lies."""
    return Path(os.environ.get("CAUE_HOME") or "caue-home").absolute()


def fingerprint(content: object) -> str:
    """A short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]


def manifest_text(kind: str, content: Mapping[str, Any]) -> str:
    return json.dumps({"kind": kind, "format_version": FORMAT_VERSIONS[kind], **content}, indent=2, default=str) + "\n"


def write_manifest(folder: Path, kind: str, content: Mapping[str, Any]) -> None:
    """Mark a folder as complete. Call it last."""
    with new_file(folder / MANIFEST) as path:
        path.write_text(manifest_text(kind, content), encoding="utf-8")


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    """The manifest of a complete folder of this kind. Any other folder is refused."""
    path = folder / MANIFEST
    if not folder.is_dir():
        raise CaueError(f"{folder}: no such {kind} folder.")
    if not path.is_file():
        raise CaueError(f"{folder}: not a finished {kind}; it has no {MANIFEST}.")
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise CaueError(f"{path}: damaged: {error}.") from None
    found = manifest.get("kind") if isinstance(manifest, dict) else None
    if found != kind:
        raise CaueError(f"{folder}: holds {f'a {found}' if found else 'something else'}, not a {kind}.")
    check_version(path, kind, manifest.get("format_version"))
    return dict(manifest)


def check_version(path: Path, kind: str, version: object) -> None:
    if not isinstance(version, int):
        raise CaueError(f"{path}: damaged: no format version.")
    if version > FORMAT_VERSIONS[kind]:
        raise CaueError(
            f"{path}: {kind} format {version} is newer than this release reads ({FORMAT_VERSIONS[kind]}). "
            "Upgrade caue-ehr."
        )


def check_replaceable(folder: Path, kind: str, overwrite: bool) -> None:
    """Refuse an output folder that holds a finished result, unless told to overwrite, or anything that is not ours."""
    if (folder / MANIFEST).exists():
        read_manifest(folder, kind)
        if not overwrite:
            raise CaueError(f"{folder}: already holds a finished {kind}. Pass --overwrite to replace it.")
    elif folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise CaueError(f"{folder}: holds something that is not a {kind}. Choose a new or empty folder.")


def partial(path: Path) -> Path:
    """Where a result is written until it is whole: beside its place, so that moving it there is one rename."""
    path = path.resolve()
    return path.with_name(f"{path.name}.partial")


def replace_folder(finished: Path, folder: Path) -> None:
    folder = folder.resolve()
    old = folder.with_name(f"{folder.name}.replaced")
    if folder.exists():
        shutil.rmtree(old, ignore_errors=True)
        folder.rename(old)
    finished.rename(folder)
    shutil.rmtree(old, ignore_errors=True)


@contextmanager
def new_folder(folder: Path, kind: str, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `folder` if the block succeeds. The block writes the manifest."""
    check_replaceable(folder, kind, overwrite)
    staging = partial(folder)
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        replace_folder(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a path whose file takes the place of `path` if the block succeeds."""
    staging = partial(path)
    staging.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield staging
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)
