"""Join a running Ray cluster or start a local one, and fit workers to what it has.

Ray reads its settings when it is imported, so a job imports it, and the modules that use it, inside `ray_session`.
"""

import json
import logging
import os
import secrets
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

import caue_ehr
from caue_ehr.errors import CaueError
from caue_ehr.privacy import LOOPBACK, TELEMETRY_OFF, environment, private_ray_home, turn_off_telemetry
from caue_ehr.recipes.devices import has_cuda
from caue_ehr.storage.access import GROUP_VARIABLE
from caue_ehr.storage.home import home
from caue_ehr.storage.scratch import scratch_folder, scratch_root

# What tasks need of the driver's environment. On a running cluster they would get that of `ray start`.
PASSED_ON = ("MLFLOW_", "HF_", "AWS_", GROUP_VARIABLE)
LOCAL_SETTINGS = {
    "RAY_worker_niceness": "0",  # At Ray's default of 15, any other program on the machine starves the workers.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # One process fewer to start
    "RAY_free_objects_period_milliseconds": "0",  # By default a second's worth of used shards stays in memory.
}
HEAD_SCRIPT_HOST = "[::ffff:127.0.0.1]"  # How deploy/ray-head.sh spells loopback in Ray's record
# For a model, and the shards on their way to each CPU. Ray would set aside 30% of the memory. A Mac refuses over 2 GiB.
STORE_BYTES, STORE_BYTES_A_CPU, MOST_STORE_BYTES = 600_000_000, 100_000_000, 2_000_000_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int


@dataclass(frozen=True)
class Workers:
    count: int
    cpus: int
    """For each worker, which runs that many threads."""
    gpu: bool

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": 1} if self.gpu else {"CPU": self.cpus}

    def task(self, function: Callable[..., Any], **options: Any) -> Any:
        """The function as a task that reserves one worker.

        Ray gives a task a fresh process only if `num_gpus` is stated here, and not in a later `.options()`. A process
        that is used again keeps its first device.
        """
        import ray

        return ray.remote(num_cpus=self.cpus, num_gpus=int(self.gpu), **options)(function)

    def __str__(self) -> str:
        each = "a GPU" if self.gpu else f"{self.cpus} CPU{'s' * (self.cpus > 1)}"
        return f"1 worker with {each}" if self.count == 1 else f"{self.count} workers with {each} each"


@contextmanager
def ray_session() -> Iterator[list[Node]]:
    """Yield the cluster's nodes. A cluster that this starts listens on loopback only, and ends with the block."""
    turn_off_telemetry()
    address = running_cluster()
    with environment(_settings_for(address)), scratch_folder() as private:
        import ray

        ours = not ray.is_initialized()
        try:
            if ours:
                _join(address) if address else _start(private)
            yield [
                Node(int(node["Resources"].get("CPU", 0)), _cuda_gpus(node)) for node in ray.nodes() if node["Alive"]
            ]
        finally:
            if ours:
                ray.shutdown()


def _cuda_gpus(node: dict[str, Any]) -> int:
    """Ray also reports the GPU of a Mac, and any whose driver or card does not suit the node's torch."""
    import ray

    if not (count := int(node["Resources"].get("GPU", 0))):
        return 0
    probe = ray.remote(num_cpus=0, max_calls=1, label_selector={"ray.io/node-id": node["NodeID"]})(has_cuda)
    if ray.get(probe.remote()):
        return count
    logger.info("A node has a GPU that its torch cannot use through CUDA, so only its CPUs count.")
    return 0


def running_cluster() -> str | None:
    """RAY_ADDRESS, which `ray job submit` sets, or else the head that `ray start` left running on this machine."""
    if address := os.environ.get("RAY_ADDRESS"):
        return None if address == "local" else address
    own_scratch = os.environ.get("TMPDIR") if sys.platform == "linux" else None  # On a Mac, Ray passes it over.
    record = Path(os.environ.get("RAY_TMPDIR") or own_scratch or "/tmp", "ray", "ray_current_cluster")
    try:  # The record outlives a head that was killed, and Ray would wait minutes for it.
        address = record.read_text(encoding="utf-8").strip().replace(HEAD_SCRIPT_HOST, "127.0.0.1")
        host, _, port = address.rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), timeout=2).close()
    except (OSError, ValueError):
        return None
    return address


def plan_workers(nodes: Sequence[Node], count: int | None, gpu: bool | None, runs: int = 1) -> Workers:
    """The workers of each of several runs that share the cluster's CPUs: by default one per GPU, else one.

    Ray would wait for ever for workers that do not fit, so those are refused.
    """
    if gpu is None:
        gpu = any(node.gpus for node in nodes)

    def room(cpus: int) -> int:
        return sum(min(node.cpus // cpus, node.gpus) if gpu else node.cpus // cpus for node in nodes)

    if gpu and not room(1):
        raise CaueError("cluster.gpu is set, but the Ray cluster has no GPU.")
    count = count or (room(1) if gpu else 1)
    if count > room(1):
        raise CaueError(
            f"cluster.workers is {count}, but the Ray cluster has room for {room(1)}: "
            f"each worker needs a {'GPU and a ' * gpu}CPU."
        )
    at_once = count * min(runs, room(1) // count)
    most = max(node.cpus for node in nodes)
    return Workers(count, next(cpus for cpus in range(most, 0, -1) if room(cpus) >= at_once), gpu)


def tell_if_waiting(workers: Workers) -> None:
    import ray

    free = ray.available_resources()
    if any(free.get(kind, 0) < each * workers.count for kind, each in workers.resources.items()):
        logger.info("Waiting for %s. Other jobs hold them, or this one's --entrypoint-num-cpus does.", workers)


def work_in(folder: Path) -> None:
    """For a task: go to the driver's folder, if this node has it, so that relative paths in settings mean the same."""
    if folder.is_dir():
        os.chdir(folder)


def last_line(error: object) -> str:
    """The last line of an error. Ray's errors hold a whole traceback, which ends in the cause."""
    return str(error).strip().rpartition("\n")[2]


def _settings_for(address: str | None) -> dict[str, str]:
    """The environment in which to join this cluster, or to start one.

    Without LOOPBACK, Ray would look for a head on 127.0.0.1 at the machine's network address.
    """
    if address is None:
        return LOOPBACK | LOCAL_SETTINGS
    return LOOPBACK if address.rpartition(":")[0] in ("127.0.0.1", "[::1]") else {}


def _start(private: Path) -> None:
    import ray

    logger.info("Starting Ray on this machine.")
    cpus = joblib.cpu_count()  # Unlike Ray's own count, it keeps to a Slurm allocation.
    disk = os.environ.get("RAY_TMPDIR")
    with environment(private_ray_home(private) | {"CAUE_HOME": str(home()), "RAY_AUTH_TOKEN": secrets.token_hex()}):
        ray.init(
            "local",
            num_cpus=cpus,
            object_store_memory=min(STORE_BYTES + cpus * STORE_BYTES_A_CPU, MOST_STORE_BYTES),
            object_spilling_directory=str(scratch_root(Path(disk)) if disk else private),
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
        )


def _join(address: str) -> None:
    import ray

    if "://" in address:
        raise CaueError(f"RAY_ADDRESS is {address}. Set it to the head's host:port, or use `ray job submit`.")
    logger.info("Joining the Ray cluster at %s.", address)
    try:
        ray.init(address, runtime_env=_runtime_env(), logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise CaueError(f"Ray at {address}: {error} Set RAY_ADDRESS=local to run without that cluster.") from None


def _runtime_env() -> dict[str, Any]:
    """The library and the settings for workers, less what the submitted job sets, which Ray refuses to merge."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env") or {}
    variables = {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
    variables |= TELEMETRY_OFF | {"CAUE_HOME": str(home())}
    wanted: dict[str, Any] = {
        "env_vars": {name: value for name, value in variables.items() if name not in job.get("env_vars", {})}
    }
    return wanted if "py_modules" in job else wanted | {"py_modules": [str(Path(caue_ehr.__file__).parent)]}
