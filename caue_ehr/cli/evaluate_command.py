"""`caue evaluate`."""

from collections.abc import Sequence
from pathlib import Path

import click

from caue_ehr.cli.options import PATH, F, Job, Result, config_options, own_corpus_option
from caue_ehr.cli.split_option import split_option, with_split


def evaluation_options(command: F) -> F:
    """What `caue evaluate` and `caue report` share."""
    options = [
        click.argument("runs", nargs=-1, metavar="[RUN]..."),
        own_corpus_option,
        click.option("--outcome", type=PATH, help="A table of patient_id and a binary outcome to predict."),
        click.option("--same-period", is_flag=True, help="The outcome describes the notes' own period: no prediction."),
        split_option,
        click.option("--held-out", is_flag=True, help="Score the subjects that no run was trained on."),
    ]
    for option in reversed(options):
        option(command)
    return command


def evaluation_overrides(overrides: Sequence[str], split: str | None, held_out: bool, same_period: bool) -> list[str]:
    if split and held_out:
        raise click.UsageError("--split and --held-out each choose the test patients. Give one.")
    flags = {"held_out": held_out, "same_period": same_period}
    return [*with_split(overrides, split), *(f"{key}=true" for key, is_given in flags.items() if is_given)]


@click.command(cls=Job)
@evaluation_options
@config_options
def evaluate(
    runs: tuple[str, ...],
    corpus: Path | None,
    outcome: Path | None,
    same_period: bool,
    split: str | None,
    held_out: bool,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Score embeddings against labels and outcomes, beside LSA and random vectors.

    A RUN is a run's folder, a Parquet file of patient_id and vector, or an MLflow run id. With none, the corpus's
    runs under CAUE_HOME/runs are scored.
    """
    from caue_ehr.config.evaluate import EvaluateConfig
    from caue_ehr.config.load import load_config
    from caue_ehr.evaluate.score_summary import summary_document, summary_text
    from caue_ehr.jobs.evaluate_job import run_evaluation

    settings = load_config(EvaluateConfig, config, evaluation_overrides(overrides, split, held_out, same_period))
    evaluation = run_evaluation(runs, corpus, settings, outcome)
    return Result(summary_text(evaluation), summary_document(evaluation))
