"""Who may open what a job writes: its owner alone, or also the group that CAUE_GROUP names."""

import grp
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from caue_ehr.errors import CaueError

GROUP_VARIABLE = "CAUE_GROUP"


def umask() -> int:
    return 0o077 if _group() is None else 0o007


@contextmanager
def own_umask() -> Iterator[None]:
    """For a whole command, so that it also binds Spark, Ray and MLflow."""
    before = os.umask(umask())
    try:
        yield
    finally:
        os.umask(before)


def make_folder(folder: Path) -> None:
    """Make it, and any missing folder above it. One that exists is the user's, and stays as it is."""
    for missing in [own for own in (folder, *folder.parents) if not own.exists()][::-1]:
        missing.mkdir(0o700, exist_ok=True)
        restrict(missing)


def restrict(*paths: Path) -> None:
    """Give files and folders of ours these permissions, whoever wrote or copied them."""
    group, allowed = _group(), ~umask()
    for path in paths:
        with suppress(PermissionError):  # Spark's executors, or another of the group, may own it.
            if group is not None:
                os.chown(path, -1, group)
            inherited = stat.S_ISGID if group is not None else 0
            path.chmod(0o777 & allowed | inherited if path.is_dir() else 0o666 & allowed)


def _group() -> int | None:
    if not (name := os.environ.get(GROUP_VARIABLE)):
        return None
    try:
        group = int(name) if name.isdecimal() else grp.getgrnam(name).gr_gid
    except KeyError:
        raise CaueError(f"{GROUP_VARIABLE}: this machine has no group {name}.") from None
    if os.geteuid() and group not in (os.getegid(), *os.getgroups()):
        raise CaueError(f"{GROUP_VARIABLE}: you are not in the group {name}.")
    return group
