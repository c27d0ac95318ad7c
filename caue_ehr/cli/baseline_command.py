"""`caue baseline`."""

from pathlib import Path

import click

from caue_ehr.cli.options import PATH, Job, Result, config_options, corpus_option, overwrite_option
from caue_ehr.cli.split_option import split_option, with_split
from caue_ehr.config.method_names import BASELINES
from caue_ehr.storage.home import home


@click.command(cls=Job, epilog=f"NAME is one of: {', '.join(BASELINES)}.")
@click.argument("name", type=click.Choice(BASELINES, case_sensitive=False), metavar="NAME")
@corpus_option
@click.option("--output", type=PATH, help="The run's folder.  [default: CAUE_HOME/runs/NAME]")
@split_option
@overwrite_option
@config_options
def baseline(
    name: str,
    corpus: Path,
    output: Path | None,
    split: str | None,
    overwrite: bool,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Embed the corpus with another method, to compare with."""
    from caue_ehr.config.load import load_config
    from caue_ehr.jobs.baseline_job import run_baseline
    from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
    from caue_ehr.storage.embeddings import EMBEDDINGS

    output = output or home() / "runs" / name
    settings = load_config(BaselineConfig, config, with_split(overrides, split))
    run = run_baseline(name, corpus, output, settings, overwrite)
    lines = [
        f"Fitted {name} on {'a synthetic corpus' if run.corpus.synthetic else corpus}.",
        f"Embeddings:  {output / EMBEDDINGS}",
        f"MLflow run:  {run.mlflow_run_id or 'not recorded'}",
    ]
    return Result("\n".join(lines), run.document() | {"output": output})
