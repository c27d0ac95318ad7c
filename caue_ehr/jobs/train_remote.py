"""Training into object storage, for workers that share no disk and a driver whose own disk may be lost.

The driver works in the output's mirror. What workers read and what a later driver resumes from lie on the store.
"""

import functools
import json
import shutil
from pathlib import Path
from typing import Any

from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.jobs.cluster import Workers, plan_workers, ray_session
from caue_ehr.jobs.outputs import refuse_temporary_copy
from caue_ehr.jobs.remote import Remote
from caue_ehr.jobs.resume import STARTED, Work
from caue_ehr.jobs.train import PREPARED, Fitted, require_encoders, train_run
from caue_ehr.storage import MANIFEST, partial


def run_remote_training(corpus: Path, output: Remote, config: TrainConfig, overwrite: bool = False) -> dict[str, Any]:
    refuse_temporary_copy(output.mirror)
    source = Corpus(corpus)
    started = (output.partial / STARTED).read()
    _check_replaceable(output, overwrite, interrupted=started is not None)
    require_encoders([config])
    with ray_session() as nodes:
        workers = plan_workers(nodes, config.cluster.workers, config.cluster.gpu)
        work = partial(output.mirror)
        for folder in (output.mirror, work):
            shutil.rmtree(folder, ignore_errors=True)
        if started:
            (output.partial / PREPARED).download(work / PREPARED)
            (work / STARTED).write_bytes(started)
        manifest = train_run(source, output.mirror, config, overwrite, functools.partial(_fit, workers, output.partial))
    output.upload(output.mirror)
    output.partial.delete()
    return manifest


def _check_replaceable(output: Remote, overwrite: bool, interrupted: bool) -> None:
    """Files without a manifest are ours only if an upload was interrupted."""
    manifest = (output / MANIFEST).read()
    ours = json.loads(manifest).get("kind") == "run" if manifest else interrupted or not output.files()
    if not ours:
        raise CaueError(f"{output}: holds something that is not a run. Choose a new or empty folder.")
    if manifest and not overwrite:
        raise CaueError(f"{output}: already holds a finished run. Pass --overwrite to replace it.")


def _fit(workers: Workers, store: Remote, prepared: Path, config: TrainConfig, work: Work) -> Fitted:
    from caue_ehr.jobs.ray_train import fit_on_ray

    if not work.resumed:
        store.delete()
        (store / PREPARED).upload(prepared)
    (store / STARTED).put(work.folder / STARTED)
    return fit_on_ray(workers, prepared, config, work, store)
