"""`caue demo`."""

import os
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

import click

from caue_ehr.cli.options import PATH, Job, Result, config_options, overwrite_option
from caue_ehr.privacy import environment, without_password
from caue_ehr.storage.home import home


@click.command(cls=Job)
@click.option("--output", "folder", type=PATH, default=home, help="The folder for all results.  [default: CAUE_HOME]")
@overwrite_option
@config_options
def demo(folder: Path, overwrite: bool, config: str | None, overrides: tuple[str, ...]) -> Result:
    """Build a synthetic corpus, train on it, predict readmission beside a baseline, and write a report."""
    from caue_ehr import cohort
    from caue_ehr.config.load import load_config
    from caue_ehr.evaluate.score_summary import summary_document, summary_text
    from caue_ehr.jobs.demo_job import QUESTION, DemoFiles, run_demo
    from caue_ehr.jobs.demo_settings import DemoJobConfig
    from caue_ehr.tracking.store import tracking_uri

    settings = load_config(DemoJobConfig, config, overrides, DemoJobConfig())
    files = DemoFiles.under(folder.absolute())
    with environment({"CAUE_HOME": os.environ.get("CAUE_HOME") or str(folder.absolute())}):
        evaluation = run_demo(files, settings, overwrite)
        places = asdict(files) | {"MLflow": without_password(tracking_uri())}
        caue = f"CAUE_HOME={shlex.quote(str(home()))} {shlex.quote(sys.argv[0])}"  # `make demo` activates nothing.
    found = cohort(files.corpus, QUESTION)
    has_outcome = any(outcome.name == "outcome" for outcome in evaluation.tasks.outcomes)
    steps = {
        "Read the report": files.report,
        "Open the explorer": f"{caue} explore --model {shlex.quote(str(files.model))}",
        "Open MLflow": f"{caue} ui",
    }
    lines = [
        *(["The outcome is a readmission within 30 days, from the notes known at discharge."] * has_outcome),
        summary_text(evaluation),
        f"\nA cohort, from: caue cohort --where '{QUESTION}'\n\n{found}\n{found.sample()}\n",
        *(f"{name[0].upper() + name[1:] + ':':<11}{place}" for name, place in places.items() if name != "report"),
        "\nNext:",
        *(f"  {step + ':':<20}{how}" for step, how in steps.items()),
    ]
    document = summary_document(evaluation) | {"files": {name.lower(): place for name, place in places.items()}}
    return Result("\n".join(lines), document | {"cohort": found.document()})
