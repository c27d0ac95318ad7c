"""What the driver shows and records while workers train."""

import functools
import sys
import time
from typing import Any

from tqdm import tqdm

from caue_ehr.tracking.runs import log_history
from caue_ehr.training.progress_events import EpochEnded, Event, Started, Stepped

SECONDS_BETWEEN_LOG_LINES = 30


class Progress:
    """One bar over all epochs, and a line and an MLflow step for each."""

    def __init__(self, epochs: int, run_id: str | None) -> None:
        self._epochs = epochs
        self._run_id = run_id
        self._bar: tqdm[Any] | _Lines | None = None
        self._started = False

    def show(self, event: Event) -> None:
        match event:
            case Started(done):
                self.close()
                if self._started or done:
                    cause = "A worker was lost. " if self._started else ""
                    tqdm.write(f"{cause}Going on with {done} of {self._epochs} epochs done.", file=sys.stderr)
                self._started = True
            case Stepped(epochs_done, steps_done, steps):
                self._advance(epochs_done * steps + steps_done, self._epochs * steps)
            case EpochEnded(history):
                figures = ", ".join(f"{name} {value:.4g}" for name, value in history[-1].items())
                tqdm.write(f"Epoch {len(history)} of {self._epochs}: {figures}", file=sys.stderr)
                if self._run_id and not log_history(self._run_id, history):
                    self._run_id = None  # One warning is enough. The finished run is offered to MLflow again.

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _advance(self, done: int, total: int) -> None:
        if self._bar is None:
            self._bar = (tqdm if sys.stderr.isatty() else _Lines)(
                desc="Training", total=total, initial=done, unit="step"
            )
        self._bar.total = total  # Notes are cut anew each epoch, so epochs differ a little in length.
        self._bar.update(done - int(self._bar.n))


class _Lines:
    """The bar for a job's log, which would keep every redrawing: a whole line now and then, and at the end."""

    def __init__(self, total: int, initial: int, desc: str, unit: str) -> None:
        self.total, self.n = total, initial
        self._meter = functools.partial(tqdm.format_meter, prefix=desc, unit=unit, initial=initial, ascii=True)
        self._started = self._written = time.monotonic()

    def update(self, steps: int) -> None:
        self.n += steps
        if time.monotonic() - self._written >= SECONDS_BETWEEN_LOG_LINES:
            self.close()

    def close(self) -> None:
        self._written = time.monotonic()
        print(self._meter(self.n, self.total, self._written - self._started), file=sys.stderr)
