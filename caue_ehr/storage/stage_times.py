"""How long each stage of a job takes, for its summary."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_seconds: ContextVar[dict[str, float] | None] = ContextVar("seconds", default=None)


@contextmanager
def stage_times() -> Iterator[dict[str, float]]:
    """Yield the seconds by name of the stages that end within the block."""
    token = _seconds.set(seconds := dict[str, float]())
    try:
        yield seconds
    finally:
        _seconds.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    start = time.monotonic()
    yield
    if (seconds := _seconds.get()) is not None:
        seconds[name] = round(seconds.get(name, 0) + time.monotonic() - start, 1)
