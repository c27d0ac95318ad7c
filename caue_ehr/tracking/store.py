"""The connection to MLflow: a SQLite file under CAUE_HOME, or whatever MLFLOW_TRACKING_URI names."""

import logging
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from caue_ehr.errors import CaueError
from caue_ehr.privacy import turn_off_telemetry, without_password
from caue_ehr.storage.access import make_folder, restrict
from caue_ehr.storage.home import home

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

# MLflow's own defaults retry a server that is gone for about four minutes, on every call.
CLIENT_DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
DATABASE, ARTIFACTS = "mlflow.db", "mlflow-artifacts"


@dataclass(frozen=True)
class Store:
    client: "MlflowClient"
    experiment_name: str
    folder: Path

    @property
    def experiment_id(self) -> str:
        """Where new runs go: the first of NAME, NAME-2, ... that can take them.

        A deleted experiment keeps its name, and to restore it would bring back runs that were meant to go.
        """
        # A server chooses where artifacts go. Without one, the default is relative to wherever the job happens to run.
        is_served = self.client.tracking_uri.startswith(("http", "databricks"))
        artifacts = None if is_served else str(self.folder / ARTIFACTS)
        tags = {"mlflow.experimentKind": "custom_model_development"}  # The UI then opens on runs, not on LLM traces.
        name, number = self.experiment_name, 1
        with _lock(self.folder):
            while (found := self.client.get_experiment_by_name(name)) and not self.takes_runs(found):
                name = f"{self.experiment_name}-{(number := number + 1)}"
            return str(found.experiment_id if found else self.client.create_experiment(name, artifacts, tags))

    def takes_runs(self, experiment: "Experiment") -> bool:
        """Not if it is deleted, or if the home has moved: MLflow would go on writing artifacts to the old place."""
        artifacts = Path(experiment.artifact_location)
        has_moved = (
            self.client.tracking_uri == _own_uri(self.folder)
            and artifacts.is_absolute()
            and artifacts.name == ARTIFACTS
            and artifacts.resolve() != (self.folder / ARTIFACTS).resolve()
        )
        return experiment.lifecycle_stage == "active" and not has_moved


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _own_uri(home())


@contextmanager
def open_store() -> Iterator[Store]:
    """Whatever goes wrong with MLflow in this block becomes a `CaueError`."""
    turn_off_telemetry()
    for name, value in CLIENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    uri = tracking_uri()
    try:
        yield Store(_connect(uri, home()), os.environ.get("MLFLOW_EXPERIMENT_NAME") or "caue", home())
    except CaueError:
        raise
    except Exception as error:  # Each kind of store and of artifact storage fails with its own library's exceptions.
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise CaueError(without_password(f"MLflow at {uri}: {cause[:300]}")) from error


def _own_uri(folder: Path) -> str:
    return f"sqlite:///{folder / DATABASE}"


def _lock(folder: Path) -> FileLock:
    """Processes that create the store or the experiment together crash."""
    make_folder(folder)
    return FileLock(folder / "mlflow.lock")


@cache
def _connect(uri: str, folder: Path) -> "MlflowClient":
    from mlflow import MlflowClient  # Takes seconds, and most callers have other work to start first.

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    with _lock(folder):
        database = folder / DATABASE
        if uri == _own_uri(folder) and (not database.exists() or database.stat().st_mode & stat.S_IROTH):
            database.touch()
            make_folder(folder / ARTIFACTS)
            restrict(database, folder / ARTIFACTS)
        return MlflowClient(uri)
