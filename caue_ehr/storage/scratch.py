"""The one place for temporary files: a folder for each process, which only its owner can open.

The process holds a lock in its folder. One whose lock is free belongs to a job that was killed, and the next clears it.
"""

import atexit
import fcntl
import os
import shutil
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LOCK = "lock"
_folders: dict[Path, Path] = {}
"""By the folder that each lies in."""
_making = threading.Lock()


def scratch_root(parent: Path | None = None) -> Path:
    """This process's folder: in TMPDIR, or on a disk that the user gave a library for its scratch."""
    with _making:
        parent = (parent or Path(tempfile.gettempdir())).absolute()
        if parent in _folders.values():
            return parent
        if parent not in _folders or not _folders[parent].is_dir():
            parent.mkdir(parents=True, exist_ok=True)
            _clear_dead(parent)
            _folders[parent] = _locked_folder(parent)
            atexit.register(_leave, _folders[parent], os.getpid())
        return _folders[parent]


def scratch_roots() -> list[Path]:
    """Those that this process has made."""
    return list(_folders.values())


def new_scratch() -> Path:
    """An empty folder that lasts no longer than the process."""
    return Path(tempfile.mkdtemp(dir=scratch_root()))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=scratch_root()) as folder:
        yield Path(folder)


@contextmanager
def libraries_in_scratch() -> Iterator[None]:
    """In this block, the temporary files of Python's libraries lie in the process's folder too."""
    before, tempfile.tempdir = tempfile.tempdir, str(scratch_root())
    try:
        yield
    finally:
        tempfile.tempdir = before


def _prefix() -> str:
    """With the host, since on a shared disk another machine's lock may look free."""
    return f"caue-scratch-{socket.gethostname().partition('.')[0][:20]}-"


def _locked_folder(parent: Path) -> Path:
    folder = Path(tempfile.mkdtemp(prefix=_prefix(), dir=parent))
    lock, name = tempfile.mkstemp(dir=folder)
    with suppress(OSError):  # Without locks, nobody can take the folder for a dead job's either.
        fcntl.flock(lock, fcntl.LOCK_EX)
    Path(name).replace(folder / LOCK)  # It gets its name only once it is held.
    return folder


def _clear_dead(parent: Path) -> None:
    for folder in parent.glob(f"{_prefix()}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid():
                with (folder / LOCK).open("r+b") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(folder)


def _remove(folder: Path) -> None:
    """The lock goes last, so that a job that is killed here leaves a folder that the next one clears."""
    for path in folder.iterdir():
        if path.name != LOCK:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    shutil.rmtree(folder)


def _leave(folder: Path, owner: int) -> None:
    """Ray's workers are ended without a chance to clear their own folders, so those go here too."""
    if os.getpid() == owner:  # A forked child shares its parent's folder.
        with suppress(OSError):
            _remove(folder)
        _clear_dead(folder.parent)
