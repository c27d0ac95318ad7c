"""`caue ui`."""

import os
import sys

import click

from caue_ehr.privacy import turn_off_telemetry
from caue_ehr.storage.home import home


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def ui(options: tuple[str, ...]) -> None:
    """Serve MLflow's UI and API for the runs in CAUE_HOME, on http://127.0.0.1:5000.

    OPTIONS, such as --port, go to `mlflow server`.
    """
    turn_off_telemetry()
    home().mkdir(parents=True, exist_ok=True)
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # With one worker, two processes in place of sixteen.
    server = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--workers", "1"]
    store = ["--backend-store-uri", f"sqlite:///{home() / 'mlflow.db'}"]
    os.execv(sys.executable, [*server, *store, "--artifacts-destination", str(home() / "mlflow-artifacts"), *options])
