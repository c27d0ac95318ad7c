"""No output may be an input, hold one or lie inside one."""

import glob
from collections.abc import Iterable
from pathlib import Path

from caue_ehr.errors import CaueError

Paths = Iterable[str | Path | None]


def refuse_overlap(output: str | Path, inputs: Paths) -> None:
    """Each is a path or a URI, and an input may be a pattern. The folders beside the output count as part of it."""
    for given in map(str, filter(None, inputs)):
        matches = [given] if "://" in given or Path(given).exists() else glob.glob(given)  # noqa: PTH207
        for source in matches:
            if _lies_in(str(output), source):
                relation = "is also an input" if _lies_in(source, str(output)) else f"lies inside the input {source}"
                raise CaueError(f"{output}: {relation}. Choose another output.")
            if any(_lies_in(source, f"{output}{ending}") for ending in ("", ".partial", ".replaced")):
                raise CaueError(f"{source}: lies inside the output {output}, which would replace it. Choose another.")


def _lies_in(inner: str, outer: str) -> bool:
    """Also if the two are one. Links, and names that differ only in a case that the disk ignores, are seen through."""
    if "://" in inner or "://" in outer:
        inner, outer = (f"{uri.replace('s3a://', 's3://', 1).rstrip('/')}/" for uri in (inner, outer))
        return inner.startswith(outer)
    path, folder = Path(inner).resolve(), Path(outer)
    return folder.exists() and any(step.exists() and step.samefile(folder) for step in (path, *path.parents))
