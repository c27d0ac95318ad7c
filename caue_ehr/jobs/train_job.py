"""The training job: a corpus in, a run's folder and an MLflow run out."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from caue_ehr.config.load import to_mapping
from caue_ehr.corpus.reader import Corpus, Map
from caue_ehr.jobs.ray.cluster import plan_workers, ray_session
from caue_ehr.jobs.ray.working_copy import refuse_temporary_copy
from caue_ehr.jobs.resume import resumable
from caue_ehr.jobs.run_folder import write_result
from caue_ehr.recipes.catalog import TrainConfig, recipe_for
from caue_ehr.recipes.devices import reserve
from caue_ehr.recipes.preparation import prepare_once
from caue_ehr.storage.mirrors import local_copy
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import ArrowPlace, LocalPlace, place_at
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.storage.stage_times import stage, stage_times
from caue_ehr.tracking.runs import log_run

Fit = Callable[[ArrowPlace, TrainConfig, str | None], None]
"""Runs the epochs that are left, given the work with its prepared folder and checkpoints, and the MLflow run."""


def run_training(corpus: Path, output: Path | str, config: TrainConfig, overwrite: bool = False) -> RunManifest:
    """Train on Ray Train, or resume. With a URI as the output, workers need share no disk with the driver."""
    refuse_temporary_copy(output)
    source = Corpus(corpus)
    target = FolderOutput(place_at(output), RunManifest, overwrite, [corpus, *config.input_paths()])
    recipe_for(config).check()
    with ray_session() as nodes:
        from caue_ehr.jobs.ray.ray_map import RayMap

        preparing = RayMap.over(nodes)
        preparing.warm_up("caue_ehr.embed.bulk")  # All that reads shards, while the driver loads Ray Train
        from caue_ehr.jobs.ray.ray_train import fit_on_ray

        reserve("cpu")  # The driver has reserved nothing.
        workers = plan_workers(nodes, config.cluster.workers, config.cluster.gpu)
        embedding = RayMap.over(nodes, workers.gpu and recipe_for(config).embeds_with_torch)
        return train_run(source, target, config, functools.partial(fit_on_ray, workers), preparing, embedding)


def train_run(
    corpus: Corpus,
    output: FolderOutput[ArrowPlace],
    config: TrainConfig,
    fit: Fit,
    preparing: Map = map,
    embedding: Map = map,
) -> RunManifest:
    with (
        resumable(output, "training", config.name, corpus, to_mapping(config)) as (result, run_id),
        stage_times() as seconds,
    ):
        prepare_once(corpus, config, output.work, preparing)
        if config.epochs:
            with stage("epochs"):
                fit(output.work, config, run_id)
        with result.filled() as folder:
            written = write_result(output.work, corpus, config, folder, run_id, map=embedding)
            replace(written, stage_seconds=seconds).save(LocalPlace.at(folder))
    log_run(folder := local_copy(output.target))
    if (recorded := RunManifest.read(folder)).mlflow_run_id != written.mlflow_run_id:
        recorded.save(output.target)
    return recorded
