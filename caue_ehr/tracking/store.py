"""The connection to MLflow: a SQLite file under CAUE_HOME, or whatever MLFLOW_TRACKING_URI names."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from caue_ehr.errors import CaueError
from caue_ehr.privacy import turn_off_telemetry, without_password
from caue_ehr.storage.home import home

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow's own defaults retry a server that is gone for about four minutes, on every call.
CLIENT_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


@dataclass(frozen=True)
class Store:
    client: "MlflowClient"
    experiment_id: str


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


@contextmanager
def open_store() -> Iterator[Store]:
    """Whatever goes wrong with MLflow in this block becomes a `CaueError`."""
    turn_off_telemetry()
    for name, value in CLIENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    uri = tracking_uri()
    try:
        yield _connect(uri, os.environ.get("MLFLOW_EXPERIMENT_NAME") or "caue", home())
    except CaueError:
        raise
    except Exception as error:  # Each kind of store and of artifact storage fails with its own library's exceptions.
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise CaueError(without_password(f"MLflow at {uri}: {cause[:300]}")) from error


@cache
def _connect(uri: str, experiment: str, folder: Path) -> Store:
    from mlflow import MlflowClient  # Takes seconds, and most callers have other work to start first.

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    # A server chooses where artifacts go. Without one, the default is relative to wherever the job happens to run.
    artifacts = None if uri.startswith(("http", "databricks")) else str(folder / "mlflow-artifacts")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "mlflow.lock"):  # Processes that create the store or the experiment together crash.
        client = MlflowClient(uri)
        found = client.get_experiment_by_name(experiment)
        tags = {"mlflow.experimentKind": "custom_model_development"}  # The UI then opens on runs, not on LLM traces.
        return Store(client, found.experiment_id if found else client.create_experiment(experiment, artifacts, tags))
