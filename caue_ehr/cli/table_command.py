"""`caue table`."""

from pathlib import Path

import click

from caue_ehr.cli.cohort_commands import cohort_option
from caue_ehr.cli.options import PATH, Job, Result, at_option, config_options, own_corpus_option, where_option


@click.command(cls=Job)
@own_corpus_option
@cohort_option
@where_option
@at_option
@click.option(
    "--column",
    "columns",
    multiple=True,
    help="Criteria or a value, at the index time. Repeatable.  [default: usual ones]",
)
@click.option("--outcome", "outcomes", multiple=True, help="Criteria, by what came after the index time. Repeatable.")
@click.option("--by", help="Compare groups: by criteria, by sex, or by a column of the --cohort file.")
@click.option("--output", type=PATH, help="A new folder, for each patient's row, Table 1 and the attrition diagram.")
@config_options
def table(
    corpus: Path | None,
    cohort: Path | None,
    where: str | None,
    at: str | None,
    columns: tuple[str, ...],
    outcomes: tuple[str, ...],
    by: str | None,
    output: Path | None,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Describe a cohort: Table 1, a row for each patient with its evidence, and the attrition.

    The index time is --at, or else the one in the --cohort file, or else the last record.

    \b
      --column:   age   sex   diabetes   beta blocker   HbA1c > 8   creatinine[last]   weight[highest] in lb
                  daily dose of lisinopril   first date of stroke
      --outcome:  stroke or TIA within 1 year   creatinine > 2 mg/dL
    """
    from caue_ehr.cohorts.study_tables.enrolment import enrol
    from caue_ehr.cohorts.study_tables.study_table import StudyTable
    from caue_ehr.config.cohort_settings import CohortConfig
    from caue_ehr.config.load import load_config
    from caue_ehr.jobs.populations import population_of
    from caue_ehr.storage.outputs import NewFolderOutput

    if output:
        NewFolderOutput(output, [corpus, cohort])  # Refuses a folder that is taken before the work is done.
    settings = load_config(CohortConfig, config, overrides)
    study = StudyTable(enrol(population_of(corpus), cohort, where, at, settings), columns, outcomes, by)
    if output is None:
        return Result(f"{study}\n\n--output DIR writes this, and each patient's row.", study.document())
    study.save(output)
    return Result(
        f"{study}\n\nWrote patients.csv, table1.csv and .xlsx, and attrition.csv and .svg to {output}.",
        study.document() | {"output": output},
    )
