"""One line for whatever goes wrong while a stored file is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from caue_ehr.errors import CaueError

P = TypeVar("P")


@contextmanager
def stored_file(path: P) -> Iterator[P]:
    """The block reads this file and nothing else, so any failure in it is the file's."""
    try:
        yield path
    except (CaueError, MemoryError, ImportError):
        raise
    except FileNotFoundError:
        raise CaueError(f"{path}: missing.") from None
    except PermissionError:
        raise CaueError(f"{path}: you may not read it.") from None
    except Exception as error:  # Each format's library fails with exceptions of its own.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip().partition("\n")[0]
        raise CaueError(f"{path}: damaged: {cause.rstrip('.') or type(error).__name__}.") from None
