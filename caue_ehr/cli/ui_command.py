"""`caue ui`."""

import os
import socket
import sys
import time
import webbrowser

import click

from caue_ehr.errors import CaueError
from caue_ehr.privacy import environment, turn_off_telemetry
from caue_ehr.storage.access import umask
from caue_ehr.storage.home import home


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--port", type=int, default=5000, envvar="MLFLOW_PORT", show_default=True)
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def ui(port: int, options: tuple[str, ...]) -> None:
    """Serve MLflow's UI and API for the runs in CAUE_HOME, and open their table in your browser.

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
    address = f"http://127.0.0.1:{port}/#/experiments/{experiment}/runs"
    click.echo(f"The runs: {address}")
    server_id = os.getpid()
    if _has_browser() and not os.fork():  # This process becomes the server, so another one waits for it.
        try:
            _open_when_served(address, port, server_id)
        finally:
            os._exit(0)
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # With one worker, two processes in place of sixteen.
    server = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    places = ["--backend-store-uri", uri, "--artifacts-destination", str(home() / ARTIFACTS)]
    os.execv(sys.executable, [*server, *places, *options])


def _has_browser() -> bool:
    """Not for a script, nor without a desktop, where Python would start a browser in the terminal."""
    has_desktop = sys.platform == "darwin" or not {"DISPLAY", "WAYLAND_DISPLAY"}.isdisjoint(os.environ)
    return bool(os.environ.get("BROWSER")) or (has_desktop and sys.stdout.isatty())


def _open_when_served(address: str, port: int, server_id: int) -> None:
    while os.getppid() == server_id:
        time.sleep(0.5)
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                webbrowser.open(address)
                return
