"""`caue log`."""

from pathlib import Path

import click

from caue_ehr.cli.options import PATH, Job, Result


@click.command(cls=Job)
@click.argument("run", type=PATH)
def log(run: Path) -> Result:
    """Record a finished run's folder in MLflow, after the store was out of reach or in another store."""
    from caue_ehr.tracking.runs import record_run

    run_id = record_run(run)
    return Result(f"{run} is MLflow run {run_id}.", {"run": run, "mlflow_run_id": run_id})
