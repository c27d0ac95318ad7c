"""`caue ui`."""

import os
import sys

import click

from caue_ehr.errors import CaueError
from caue_ehr.privacy import environment, turn_off_telemetry
from caue_ehr.storage.access import umask
from caue_ehr.storage.home import home


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--port", type=int, default=5000, envvar="MLFLOW_PORT", show_default=True)
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def ui(port: int, options: tuple[str, ...]) -> None:
    """Serve MLflow's UI and API for the runs in CAUE_HOME, and print the address of their table.

    Other OPTIONS go to `mlflow server`.
    """
    from caue_ehr.tracking.store import ARTIFACTS, open_store, tracking_uri

    turn_off_telemetry()
    try:
        os.umask(umask())
        with environment({"MLFLOW_TRACKING_URI": ""}), open_store() as store:
            uri, experiment = tracking_uri(), store.experiment_id
    except CaueError as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"The runs: http://127.0.0.1:{port}/#/experiments/{experiment}/runs")
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # With one worker, two processes in place of sixteen.
    server = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    places = ["--backend-store-uri", uri, "--artifacts-destination", str(home() / ARTIFACTS)]
    os.execv(sys.executable, [*server, *places, *options])
