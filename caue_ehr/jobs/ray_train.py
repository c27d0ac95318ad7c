"""The epochs of one training on Ray Train, which replaces lost workers and keeps the checkpoints."""

import logging
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray.train
from pyarrow.fs import LocalFileSystem
from ray.train.backend import Backend, BackendConfig
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Queue

from caue_ehr.config.train import TrainConfig
from caue_ehr.errors import CaueError
from caue_ehr.jobs.checkpoints import Pace
from caue_ehr.jobs.cluster import Workers, last_line, tell_if_waiting
from caue_ehr.jobs.progress import EpochEnded, Progress, Started, Stepped
from caue_ehr.jobs.ranks import own_device, process_group
from caue_ehr.jobs.remote import Remote
from caue_ehr.jobs.resume import Work
from caue_ehr.jobs.train import Fitted
from caue_ehr.privacy import environment
from caue_ehr.train.loop import Trainer

TRAIN_SETTINGS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",  # Each report waits for the next check, by default up to 2 s.
}
SECONDS_BETWEEN_STEP_EVENTS = 0.2

logger = logging.getLogger(__name__)


class _SharedGpus(Backend):
    share_cuda_visible_devices = True  # NCCL is fastest when a worker sees the other GPUs of its node.


class _GpuConfig(BackendConfig):
    backend_cls = _SharedGpus


def fit_on_ray(
    workers: Workers, prepared: Path, config: TrainConfig, work: Work, store: Remote | None = None
) -> Fitted:
    """Workers read the prepared folder from `store` and keep checkpoints there, or else share the driver's folder."""
    logger.info("Running the epochs on %s.", workers)
    tell_if_waiting(workers)
    place = store or Remote(LocalFileSystem(), str(work.folder))
    arrays = ray.train.Checkpoint((place / prepared.name).path, place.filesystem)
    with environment(TRAIN_SETTINGS), _shown(Progress(config.epochs, work.run_id)) as events, _interruptible():
        # Not TorchTrainer: see `process_group`.
        # Ray's annotations name the classes of Train's first version, which lack logging_config and return_value.
        trainer: Any = DataParallelTrainer(
            _worker,
            train_loop_config={"prepared": arrays, "config": config, "events": events},
            backend_config=_GpuConfig() if workers.gpu else None,
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers.count, use_gpu=workers.gpu, resources_per_worker=workers.resources
            ),
            run_config=ray.train.RunConfig(  # type: ignore[call-arg]
                name="ray",
                storage_path=place.path,
                storage_filesystem=place.filesystem,
                failure_config=ray.train.FailureConfig(max_failures=config.cluster.max_failures),
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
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
    assert result.checkpoint is not None
    checkpoint = result.checkpoint.to_directory(work.folder / "checkpoint") if store else result.checkpoint.path
    return Fitted(Path(checkpoint), result.return_value)


def _worker(arguments: dict[str, Any]) -> list[dict[str, float]] | CaueError:
    """Bad input is returned, not raised, since Ray would try again."""
    context, device = ray.train.get_context(), own_device()
    rank = context.get_world_rank()
    with (
        arguments["prepared"].as_directory() as prepared,  # From object storage, one download for each node
        process_group(rank, context.get_world_size(), device, broadcast_from_rank_zero),
    ):
        try:
            trainer = Trainer(Path(prepared), arguments["config"], device)
            if checkpoint := ray.train.get_checkpoint():
                with checkpoint.as_directory() as folder:
                    trainer.load_checkpoint(Path(folder))
            if rank == 0:
                _lead(trainer, arguments["config"].epochs, arguments["events"])
            while trainer.epoch < arguments["config"].epochs:
                ray.train.report(trainer.run_epoch(None))
        except CaueError as error:
            return error
    return trainer.history


def _lead(trainer: Trainer, epochs: int, events: Queue) -> None:
    """Rank 0 also saves checkpoints and tells the driver how far it is."""
    told = 0.0

    def on_step(done: int, steps: int) -> None:
        nonlocal told
        if done == steps or time.monotonic() - told > SECONDS_BETWEEN_STEP_EVENTS:
            events.put(Stepped(epochs_done, done, steps))
            told = time.monotonic()

    pace = Pace(epochs)
    events.put(Started(trainer.epoch))
    while (epochs_done := trainer.epoch) < epochs:
        metrics = trainer.run_epoch(on_step)
        if pace.due(trainer):
            with pace.saving(), tempfile.TemporaryDirectory() as folder:
                trainer.save_checkpoint(Path(folder))
                ray.train.report(metrics, ray.train.Checkpoint.from_directory(folder))
        else:
            ray.train.report(metrics)
        events.put(EpochEnded(trainer.history))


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
    """What lies on the driver's node is not lost with a worker's."""
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ray Train answers Ctrl-C by exiting with status 0, as if all were well, and never removes its handler."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        if stop.code:
            raise
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, handler)
