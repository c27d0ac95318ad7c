"""The epochs of one training on Ray Train, which replaces lost workers."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Queue

from caue_ehr.errors import CaueError
from caue_ehr.jobs.progress import Progress
from caue_ehr.jobs.ray.cluster import Workers, last_line, tell_if_waiting
from caue_ehr.privacy import environment
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import PREPARED
from caue_ehr.storage.places import ArrowPlace
from caue_ehr.storage.scratch import scratch_folder
from caue_ehr.training.checkpoints import Checkpoints
from caue_ehr.training.progress_events import lead

TRAIN_SETTINGS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # The end of training waits for the next check, by default up to 2 s.
}

logger = logging.getLogger(__name__)


class _SharedGpus(Backend):
    share_cuda_visible_devices = True  # NCCL is fastest when a worker sees the other GPUs of its node.


class _GpuConfig(BackendConfig):
    backend_cls = _SharedGpus


def fit_on_ray(workers: Workers, work: ArrowPlace, config: TrainConfig, run_id: str | None) -> None:
    """Workers read the prepared folder from `work`, and keep the checkpoints there."""
    logger.info("Running the epochs on %s.", workers)
    tell_if_waiting(workers)
    with (
        environment(TRAIN_SETTINGS),
        scratch_folder() as records,  # Only Ray's controller writes there, and it runs on this node.
        _shown(Progress(config.epochs, run_id)) as events,
        _interruptible(),
    ):
        # Not TorchTrainer: see `process_group`.
        # Ray's annotations name the classes of Train's first version, which lack logging_config and return_value.
        trainer: Any = DataParallelTrainer(
            _worker,
            train_loop_config={"work": work, "config": config, "events": events, "threads": workers.cpus},
            backend_config=_GpuConfig() if workers.gpu else None,
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers.count, use_gpu=workers.gpu, resources_per_worker=workers.resources
            ),
            run_config=ray.train.RunConfig(  # type: ignore[call-arg]
                name="ray-train",
                storage_path=str(records),
                failure_config=ray.train.FailureConfig(max_failures=config.cluster.max_failures),
                logging_config=ray.train.LoggingConfig("ERROR"),
            ),
        )
        try:
            result = trainer.fit()
        except ray.train.TrainingFailedError as error:
            raise CaueError(
                f"Training gave up after {config.cluster.max_failures + 1} tries: {last_line(error)}\n"
                "The same command resumes it. Ray's logs, by default in /tmp/ray/session_latest/logs, say more."
            ) from error
    if isinstance(result.return_value, CaueError):
        raise result.return_value


def _worker(arguments: dict[str, Any]) -> CaueError | None:
    """What each worker runs. Bad input is returned, not raised, since Ray would try again."""
    import torch  # Not in the driver, which would spend seconds and memory on it

    from caue_ehr.jobs.ray.ranks import own_device, process_group
    from caue_ehr.recipes.trainers import new_trainer

    context, device, work = ray.train.get_context(), own_device(), arguments["work"]
    torch.set_num_threads(arguments["threads"])  # The process may have run a stage on one thread before.
    rank, checkpoints = context.get_world_rank(), Checkpoints(work)
    with (
        (work / PREPARED).opened() as prepared,
        process_group(rank, context.get_world_size(), device, broadcast_from_rank_zero),
    ):
        try:
            trainer = new_trainer(prepared, arguments["config"], device, checkpoints)
            lead(trainer, checkpoints, arguments["events"].put) if rank == 0 else trainer.finish()
        except CaueError as error:
            return error
    return None


@contextmanager
def _shown(progress: Progress) -> Iterator[Queue]:
    """Yield a queue for events, which a thread shows while this one waits for Ray."""
    events = Queue(actor_options={"num_cpus": 0, "label_selector": _this_node()})

    def follow() -> None:
        while (event := events.get()) is not None:
            progress.show(event)

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield events
    finally:
        events.put(None)
        thread.join()
        progress.close()
        events.shutdown(force=True)


def _this_node() -> dict[str, str]:
    """A selector for the driver's node. What lies on the driver's node is not lost with a worker's."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


@contextmanager
def _interruptible() -> Iterator[None]:
    """Make Ctrl-C raise KeyboardInterrupt within Ray Train.

    Ray Train answers Ctrl-C by exiting with status 0, as if all were well, and never removes its handler.
    """
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        if stop.code:
            raise
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, handler)
