"""`caue log`."""

from pathlib import Path

import click

from caue_ehr.cli.options import PATH, Job, Result
from caue_ehr.errors import CaueError


@click.command(cls=Job)
@click.argument("run", type=PATH)
def log(run: Path) -> Result:
    """Record a finished run's folder in MLflow, after the store was out of reach or in another store."""
    from caue_ehr.jobs.outdated import holds_removed
    from caue_ehr.tracking.runs import record_run

    if holds_removed(run):
        raise CaueError(f"{run}: holds people who have since been removed from its corpus. Train it again.")
    run_id = record_run(run)
    return Result(f"{run} is MLflow run {run_id}.", {"run": run, "mlflow_run_id": run_id})
