"""Training in this process: the steps of `caue build` and `caue train`, without Spark, Ray or MLflow."""

from contextlib import closing
from pathlib import Path

import torch

from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.etl.local_build import build_in_memory
from caue_ehr.ingest.memory_notes import SOURCE, Notes
from caue_ehr.jobs.progress import Progress
from caue_ehr.jobs.run_folder import write_result
from caue_ehr.recipes.catalog import TrainConfig, recipe_for
from caue_ehr.recipes.devices import has_cuda
from caue_ehr.recipes.preparation import PREPARED, prepare_once
from caue_ehr.recipes.trainers import new_trainer
from caue_ehr.storage.places import LocalPlace
from caue_ehr.training.checkpoints import Checkpoints
from caue_ehr.training.progress_events import lead

CORPUS, RUN = "corpus", "run"


def fit_here(notes: Notes, build: BuildConfig, config: TrainConfig, folder: Path) -> None:
    """Write a corpus and a run into an empty folder."""
    recipe_for(config).check()
    device = _device(config)
    for name in (CORPUS, RUN):
        (folder / name).mkdir()
    build_in_memory(notes, build, folder / CORPUS)

    corpus, work = Corpus(folder / CORPUS), LocalPlace.at(folder / "work")
    try:
        prepare_once(corpus, config, work)
    except CaueError as error:  # The caller gave notes, and has never seen that folder.
        raise CaueError(str(error).replace(str(corpus.folder), SOURCE)) from None
    if config.epochs:
        # The loop seeds torch, and the caller's own random numbers must not start again.
        with (
            closing(Progress(config.epochs, None)) as progress,
            torch.random.fork_rng([device] if device.type == "cuda" else []),
        ):
            lead(new_trainer((work / PREPARED).local, config, device), Checkpoints(work), progress.show)
    write_result(work, corpus, config, folder / RUN, None)
    work.delete()


def _device(config: TrainConfig) -> torch.device:
    if config.cluster.workers not in (None, 1):
        raise CaueError("cluster.workers: fit trains in this process. For several workers, use `caue train`.")
    if config.cluster.gpu and not has_cuda():
        raise CaueError("cluster.gpu: this machine has no CUDA device that its torch can use.")
    return torch.device("cuda" if config.cluster.gpu is not False and has_cuda() else "cpu")
