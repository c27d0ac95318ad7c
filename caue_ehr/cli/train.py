"""`caue train`."""

from pathlib import Path

import click

from caue_ehr.cli.options import Job, Result, config_options, corpus_option, overwrite_option
from caue_ehr.cli.split import split_option, with_split
from caue_ehr.storage import home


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
    from caue_ehr.config.train import TrainConfig
    from caue_ehr.embeddings import EMBEDDINGS
    from caue_ehr.jobs.remote import Remote
    from caue_ehr.jobs.train import run_training
    from caue_ehr.jobs.train_remote import run_remote_training

    settings = load_config(TrainConfig, config, with_split(overrides, split))
    if "://" in output:
        remote = Remote.at(output)
        run, output = run_remote_training(corpus, remote, settings, overwrite), str(remote)
    else:
        run = run_training(corpus, Path(output), settings, overwrite)
    history = run["history"]
    data = "a synthetic corpus" if run["corpus"]["synthetic"] else str(corpus)
    loss = f" The loss went from {history[0]['loss']:.4f} to {history[-1]['loss']:.4f}." if len(history) > 1 else ""
    lines = [
        f"Trained {run['name']} on {data} for {len(history)} epoch{'s' * (len(history) != 1)}.{loss}",
        f"Model:       {output}",
        f"Embeddings:  {output.rstrip('/')}/{EMBEDDINGS}",
        f"MLflow run:  {run['mlflow_run_id'] or 'not recorded'}",
    ]
    return Result("\n".join(lines), run | {"output": output})
