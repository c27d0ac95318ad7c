"""A long job's work beside its output, from which the same job resumes."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from caue_ehr.config.load import flatten
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.recipes.pooled.pooled_settings import PoolingConfig
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.manifests import check_version, typed
from caue_ehr.storage.outputs import STARTED, FolderOutput, P
from caue_ehr.storage.places import MANIFEST
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.tracking.parameters import Kind
from caue_ehr.tracking.runs import end_run, start_run

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Start:
    kind: str
    format_version: int
    corpus_fingerprint: str
    config: dict[str, Any]
    mlflow_run_id: str | None


@contextmanager
def resumable(
    output: FolderOutput[P], kind: Kind, name: str, corpus: Corpus, config: dict[str, Any]
) -> Iterator[tuple[P, str | None]]:
    """Yield the folder for the result and the MLflow run, with `output.work` as the same job left it.

    Another job's work is refused, or discarded if the output may be overwritten.
    """
    with output.staged(resume=True) as result:
        run_id = _earlier_run(output, corpus, config)
        run_id = start_run(kind, name, config, corpus.record, run_id) or run_id
        start = _Start(output.kind.kind, output.kind.format_version, corpus.fingerprint, config, run_id)
        (output.work / STARTED).write(json.dumps(asdict(start), indent=2).encode())
        try:
            yield result, run_id
        except (KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into SystemExit.
            end_run(run_id, "KILLED")
            logger.info("Stopped. The same command resumes from %s.", output.work)
            raise
        except Exception:
            end_run(run_id, "FAILED")
            if not any("checkpoint" in name for name in output.work.sizes()):
                (output.work / STARTED).delete()  # With nothing to lose, it need not stand in the next try's way.
            raise


def is_done(folder: Path, corpus: Corpus, config: Mapping[str, Any], overwrite: bool) -> bool:
    """Whether `folder` holds this very run. Another finished run is refused unless it may be overwritten."""
    if not (folder / MANIFEST).exists():
        return False
    run = RunManifest.read(folder)
    changed = _change(run.corpus.fingerprint, run.config, corpus, config)
    if changed and not overwrite:
        raise CaueError(f"{folder}: holds a finished run with {changed}. Pass --overwrite to replace it.")
    return not changed


def _change(fingerprint: str, before: Mapping[str, Any], corpus: Corpus, now: Mapping[str, Any]) -> str | None:
    """The first thing that differs from an earlier job, other than where it runs and how a file is encoded."""
    if fingerprint != corpus.fingerprint:
        return "another corpus"
    before, now = flatten(before), flatten(now)
    if "pooling.sentence_share" not in before:
        before, now = _from_first_release(before), _from_first_release(now)
    for key in sorted(before.keys() | now.keys()):
        if before.get(key) != now.get(key) and {"cluster", "encoding"}.isdisjoint(key.split(".")):
            return f"{key}={before.get(key)}, not {now.get(key)}"
    return None


def _from_first_release(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Its work has no sentence model's share, and counts denials and relatives as had unless they are left out."""
    unset = {key: None for key in ("concepts.keep_negated", "concepts.keep_family") if settings.get(key)}
    return {"pooling.sentence_share": PoolingConfig.sentence_share, **settings, **unset}


def _earlier_run(output: FolderOutput[P], corpus: Corpus, config: Mapping[str, Any]) -> str | None:
    """The MLflow run of this job's earlier work. Work that is not this job's is cleared away."""
    if (written := (output.work / STARTED).read()) is not None:
        with stored_file(output.work / STARTED) as path:
            start = typed(_Start, json.loads(written))
        check_version(path, start.kind, start.format_version, output.kind.format_version)
        if not (changed := _change(start.corpus_fingerprint, start.config, corpus, config)):
            logger.info("Resuming from %s.", output.work)
            return start.mlflow_run_id
        if not output.overwrite:
            raise CaueError(
                f"{output.work}: holds an unfinished {start.kind} with {changed}. "
                "Resume it as it was started, or pass --overwrite to discard it."
            )
        end_run(start.mlflow_run_id, "KILLED")
    output.clear_work()
    return None
