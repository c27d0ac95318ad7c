"""The folder in which a long job works until its result is whole, and from which it resumes."""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from caue_ehr.config.load import flatten
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.storage import (
    MANIFEST,
    check_replaceable,
    check_version,
    manifest_text,
    new_file,
    partial,
    read_manifest,
    replace_folder,
)
from caue_ehr.tracking.runs import end_run, start_run

STARTED = "started.json"
LOCK = "lock"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Work:
    folder: Path
    run_id: str | None
    """In MLflow. The same after an interruption."""
    resumed: bool
    result: Path
    """An empty folder, which takes the place of the output once the job has filled it."""


@contextmanager
def resumable(
    kind: str, name: str, corpus: Corpus, config: Mapping[str, Any], output: Path, overwrite: bool
) -> Iterator[Work]:
    """Work on from where the same job stopped. Another job's work is refused, or with `overwrite` discarded."""
    check_replaceable(output, kind, overwrite)
    folder = partial(output)
    folder.mkdir(parents=True, exist_ok=True)
    with _only_job(folder):
        earlier = _earlier_job(folder, corpus, config, overwrite)
        run_id = earlier["mlflow_run_id"] if earlier else None
        run_id = start_run(name, config, corpus_record(corpus), run_id) or run_id
        with new_file(folder / STARTED) as path:
            started = {"corpus_fingerprint": corpus.fingerprint, "config": config, "mlflow_run_id": run_id}
            path.write_text(manifest_text(kind, started), encoding="utf-8")
        work = Work(folder, run_id, earlier is not None, folder / "result")
        try:
            shutil.rmtree(work.result, ignore_errors=True)
            work.result.mkdir()
            yield work
            replace_folder(work.result, output)
        except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into SystemExit.
            end_run(run_id, "KILLED")
            logger.info("Stopped. The same command resumes from %s.", folder)
            raise
        except Exception:
            end_run(run_id, "FAILED")
            if not any(folder.rglob("checkpoint*")):  # With nothing to lose, it need not stand in the next try's way.
                shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)


def corpus_record(corpus: Corpus) -> dict[str, Any]:
    return {"path": str(corpus.folder), "fingerprint": corpus.fingerprint, "synthetic": corpus.synthetic}


def is_done(folder: Path, corpus: Corpus, config: Mapping[str, Any], overwrite: bool) -> bool:
    """Whether `folder` holds this very run. Another finished run is refused unless it may be overwritten."""
    if not (folder / MANIFEST).exists():
        return False
    run = read_manifest(folder, "run")
    changed = _change(run["corpus"]["fingerprint"], run["config"], corpus, config)
    if changed and not overwrite:
        raise CaueError(f"{folder}: holds a finished run with {changed}. Pass --overwrite to replace it.")
    return not changed


def _change(fingerprint: str, before: Mapping[str, Any], corpus: Corpus, now: Mapping[str, Any]) -> str | None:
    """The first thing that differs from an earlier job, leaving out settings that only say where it runs."""
    if fingerprint != corpus.fingerprint:
        return "another corpus"
    before, now = flatten(before), flatten(now)
    for key in sorted(before.keys() | now.keys()):
        if before.get(key) != now.get(key) and "cluster" not in key.split("."):
            return f"{key}={before.get(key)}, not {now.get(key)}"
    return None


@contextmanager
def _only_job(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise CaueError(f"{folder}: another job is working here now. Wait for it, or choose another output.") from None
    try:
        yield
    finally:
        lock.release()


def _earlier_job(folder: Path, corpus: Corpus, config: Mapping[str, Any], overwrite: bool) -> dict[str, Any] | None:
    """How the work in `folder` was started. Work that is not this job's is cleared away."""
    path = folder / STARTED
    if path.exists():
        started = json.loads(path.read_text(encoding="utf-8"))
        check_version(path, started["kind"], started["format_version"])
        changed = _change(started["corpus_fingerprint"], started["config"], corpus, config)
        if not changed:
            logger.info("Resuming from %s.", folder)
            return dict(started)
        if not overwrite:
            raise CaueError(
                f"{folder}: holds an unfinished {started['kind']} with {changed}. "
                "Resume it as it was started, or pass --overwrite to discard it."
            )
        end_run(started["mlflow_run_id"], "KILLED")
    for entry in folder.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        elif entry.name != LOCK:
            entry.unlink()
    return None
