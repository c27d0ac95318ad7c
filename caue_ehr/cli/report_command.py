"""`caue report`."""

from pathlib import Path

import click

from caue_ehr.cli.evaluate_command import evaluation_options, evaluation_overrides
from caue_ehr.cli.options import Job, Result, config_options, home_option, overwrite_option


@click.command(cls=Job)
@evaluation_options
@home_option("--output", "report.html", "The HTML file.")
@overwrite_option
@config_options
def report(
    runs: tuple[str, ...],
    corpus: Path | None,
    outcome: Path | None,
    same_period: bool,
    split: str | None,
    held_out: bool,
    output: Path,
    overwrite: bool,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Write the evaluation, the cohort, loss curves and a map of patients as one HTML file.

    RUN is as for `caue evaluate`. The file needs no network. It holds no note text, and no patient id unless
    show_patient_ids is set.
    """
    from caue_ehr.config.evaluate import ReportConfig
    from caue_ehr.config.load import load_config
    from caue_ehr.evaluate.score_summary import summary_document, summary_text
    from caue_ehr.jobs.report_job import run_report

    settings = load_config(ReportConfig, config, evaluation_overrides(overrides, split, held_out, same_period))
    evaluation = run_report(runs, corpus, output, settings, outcome, overwrite)
    return Result(f"{summary_text(evaluation)}\n\nReport: {output}", summary_document(evaluation) | {"output": output})
