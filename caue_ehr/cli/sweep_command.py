"""`caue sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from caue_ehr.cli.options import Job, Result, config_options, corpus_option, home_option, overwrite_option

if TYPE_CHECKING:
    from caue_ehr.jobs.sweep_manifest import SweepManifest


@click.command(cls=Job)
@corpus_option
@home_option("--output", "sweep", "The sweep's folder.")
@overwrite_option
@config_options
def sweep(corpus: Path, output: Path, overwrite: bool, config: str | None, overrides: tuple[str, ...]) -> Result:
    """Search over training settings on Ray Tune. The same command resumes a sweep that was interrupted."""
    from caue_ehr.config.load import load_config
    from caue_ehr.config.sweep import SweepConfig
    from caue_ehr.jobs.sweep_job import BEST, run_sweep

    manifest = run_sweep(corpus, output, load_config(SweepConfig, config, overrides), overwrite)
    return Result(_summary(manifest, output / BEST), manifest.document() | {"output": output})


def _summary(manifest: "SweepManifest", best: Path) -> str:
    from tabulate import tabulate

    metric, trials, patients = manifest.config["metric"], manifest.trials, manifest.patients
    rows = [
        [
            "best" if number == manifest.best else "",
            *trial.values.values(),
            trial.state,
            trial.epochs,
            f"{trial.validation[metric]:.4f}" if trial.validation else "",
        ]
        for number, trial in enumerate(trials)
    ]
    synthetic = "synthetic " * manifest.corpus.synthetic
    return "\n".join(
        [
            f"Trials, scored on {patients.validation:,} {synthetic}validation patients:",
            tabulate(rows, ["", *trials[0].values, "state", "epochs", metric], disable_numparse=True),
            *(f"Trial {number} failed: {trial.failure}" for number, trial in enumerate(trials, 1) if trial.failure),
            "",
            f"The best trial, scored on {patients.test:,} {synthetic}patients of other subjects:",
            tabulate(manifest.test.items(), floatfmt=".4f", tablefmt="plain"),
            "",
            f"Best run:    {best}",
            f"MLflow run:  {manifest.mlflow_run_id or 'not recorded'}",
        ]
    )
