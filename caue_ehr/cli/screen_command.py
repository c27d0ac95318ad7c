"""`caue screen`."""

from dataclasses import asdict
from pathlib import Path

import click

from caue_ehr.cli.input_folder import InputFolder
from caue_ehr.cli.options import PATH, Job, Result, config_options, corpus_option


@click.command(cls=Job)
@corpus_option
@click.option(
    "--criteria",
    type=PATH,
    required=True,
    help="A text file of eligibility criteria, a corrected criteria.txt, or the example n2c2-2018.",
)
@click.option(
    "--at",
    default="last",
    metavar="last|first|DAY",
    help="When patients are judged, by what was known then: at the last record, when they first were eligible, or on "
    "a day such as 2023-06-30.  [default: last]",
)
@click.option("--score", type=InputFolder(), help="Score the answers against this folder of n2c2 2018's XML files.")
@click.option("--output", type=PATH, required=True, help="A new folder.")
@config_options
def screen(
    corpus: Path,
    criteria: Path,
    at: str,
    score: Path | None,
    output: Path,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Answer a trial's eligibility criteria for every patient, with a sentence behind each answer.

    \b
    It writes:
      criteria.txt     how each criterion was read. Correct it, and give it back as --criteria.
      answers.csv      met, not met, unknown or unread, for each patient and criterion.
      screening.xlsx   the patients, ranked, and what each criterion costs. It works as --seeds and --cohort.
    """
    from caue_ehr.config.base import CommandSettings
    from caue_ehr.config.load import load_config
    from caue_ehr.criteria.syntax import parse_at
    from caue_ehr.jobs.populations import population_of
    from caue_ehr.screening.n2c2_scores import n2c2_scores, read_annotations, score_table
    from caue_ehr.screening.protocol import entries_in
    from caue_ehr.screening.screened import CRITERIA_FILE, WORKBOOK_FILE, Screening
    from caue_ehr.storage.outputs import NewFolderOutput

    protocol = entries_in(criteria, load_config(CommandSettings, config, overrides).encoding)
    NewFolderOutput(output, [corpus, criteria, score])  # Refuses a folder that is taken before the work is done.
    annotations = read_annotations(score) if score else None
    screening = Screening(population_of(corpus), protocol, parse_at(at))
    scores = n2c2_scores(screening, annotations) if annotations else {}
    screening.save(output)
    advice = f"Wrote to {output}. Check how each criterion was read in {CRITERIA_FILE}, then review {WORKBOOK_FILE}."
    return Result(
        f"{screening}\n{advice}" + (f"\n\n{score_table(scores)}" if scores else ""),
        screening.document() | {"output": output, "scores": {name: asdict(one) for name, one in scores.items()}},
    )
