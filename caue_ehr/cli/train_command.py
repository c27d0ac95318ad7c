"""`caue train`."""

from pathlib import Path

import click

from caue_ehr.cli.options import Job, Result, config_options, corpus_option, overwrite_option
from caue_ehr.cli.split_option import split_option, with_split
from caue_ehr.privacy import without_password
from caue_ehr.storage.home import home


@click.command(cls=Job)
@corpus_option
@click.option(
    "--output",
    metavar="FOLDER",
    default=lambda: str(home() / "runs" / "caue"),
    help="The run's folder, or a URI such as s3://bucket/run.  [default: CAUE_HOME/runs/caue]",
)
@split_option
@overwrite_option
@config_options
def train(
    corpus: Path, output: str, split: str | None, overwrite: bool, config: str | None, overrides: tuple[str, ...]
) -> Result:
    """Train patient embeddings on Ray. The same command resumes a run that was interrupted."""
    from caue_ehr.config.load import load_config
    from caue_ehr.corpus.manifest import CorpusManifest
    from caue_ehr.jobs.train_job import run_training
    from caue_ehr.recipes.catalog import TrainConfig
    from caue_ehr.storage.embeddings import EMBEDDINGS

    settings = load_config(TrainConfig, config, with_split(overrides, split))
    run = run_training(corpus, output, settings, overwrite)
    output = without_password(output).partition("?")[0] if "://" in output else output
    history = run.history
    data = "a synthetic corpus" if run.corpus.synthetic else str(corpus)
    loss = f" The loss went from {history[0]['loss']:.4f} to {history[-1]['loss']:.4f}." if len(history) > 1 else ""
    lines = [
        f"Trained {run.name} on {data} for {len(history)} epoch{'s' * (len(history) != 1)}.{loss}",
        f"Model:       {output}",
        f"Embeddings:  {output.rstrip('/')}/{EMBEDDINGS}",
        f"MLflow run:  {run.mlflow_run_id or 'not recorded'}",
        f"Seconds:     {', '.join(f'{name} {seconds:,.0f}' for name, seconds in run.stage_seconds.items())}",
        *CorpusManifest.read(corpus).statistics.warnings(),
    ]
    return Result("\n".join(lines), run.document() | {"output": output})
