"""One job for each output: a lock of the operating system, or a lease where there is none."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

RENEW_SECONDS = 2.0
RENEWALS_MISSED = 15

logger = logging.getLogger(__name__)


class Busy(Exception):
    """Another job holds the lock."""


@contextmanager
def file_lock(path: Path) -> Iterator[Callable[[], bool]]:
    """The file, and its folder if that is then empty, go with the lock."""
    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise Busy from None
    try:
        yield path.exists
    finally:
        with suppress(OSError):
            path.unlink()
            path.parent.rmdir()
        lock.release()


@contextmanager
def lease(
    read: Callable[[], bytes | None], write: Callable[[bytes], None], delete: Callable[[], None]
) -> Iterator[Callable[[], bool]]:
    """The holder rewrites a file every few seconds. One that stays the same is a dead job's. No clocks are compared."""
    _wait_until_free(read)
    token, ended, turn = secrets.token_hex().encode(), threading.Event(), threading.Lock()

    def is_held() -> bool:
        with turn:
            return (read() or b"").startswith(token)

    def renew() -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(Exception):  # A store that is briefly out of reach gets the next renewal.
                if not is_held():
                    return
                with turn:
                    write(token + secrets.token_hex(4).encode())

    write(token)
    time.sleep(RENEW_SECONDS)  # Of two jobs that both found it free, the later write wins.
    if not is_held():
        raise Busy
    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield is_held
    finally:
        ended.set()
        thread.join()
        if is_held():
            delete()


def _wait_until_free(read: Callable[[], bytes | None]) -> None:
    if (seen := read()) is None:
        return
    logger.info("The output is locked. Waiting up to %d s to see if its job is alive.", RENEW_SECONDS * RENEWALS_MISSED)
    for _ in range(RENEWALS_MISSED):
        time.sleep(RENEW_SECONDS)
        if (now := read()) is None:
            return
        if now != seen:
            raise Busy
