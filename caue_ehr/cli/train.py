"""`caue train`."""

from pathlib import Path

import click

from caue_ehr.cli.options import Job, Result, config_options, corpus_option, home_option, overwrite_option
from caue_ehr.cli.split import split_option, with_split


@click.command(cls=Job)
@corpus_option
@home_option("--output", "runs/caue", "The run's folder.")
@split_option
@overwrite_option
@config_options
def train(
    corpus: Path, output: Path, split: str | None, overwrite: bool, config: str | None, overrides: tuple[str, ...]
) -> Result:
    """Train patient embeddings on Ray. The same command resumes a run that was interrupted."""
    from caue_ehr.config.load import load_config
    from caue_ehr.config.train import TrainConfig
    from caue_ehr.embeddings import EMBEDDINGS
    from caue_ehr.jobs.train import run_training

    run = run_training(corpus, output, load_config(TrainConfig, config, with_split(overrides, split)), overwrite)
    history = run["history"]
    data = "a synthetic corpus" if run["corpus"]["synthetic"] else str(corpus)
    loss = f" The loss went from {history[0]['loss']:.4f} to {history[-1]['loss']:.4f}." if len(history) > 1 else ""
    lines = [
        f"Trained {run['name']} on {data} for {len(history)} epoch{'s' * (len(history) != 1)}.{loss}",
        f"Model:       {output}",
        f"Embeddings:  {output / EMBEDDINGS}",
        f"MLflow run:  {run['mlflow_run_id'] or 'not recorded'}",
    ]
    return Result("\n".join(lines), run | {"output": output})
