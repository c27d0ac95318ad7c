"""`caue cohort`, `caue subgroups` and `caue export`."""

from dataclasses import asdict
from pathlib import Path

import click

from caue_ehr.cli.input_folder import InputFolder
from caue_ehr.cli.options import (
    PATH,
    Job,
    Result,
    at_option,
    athena_option,
    config_options,
    overwrite_option,
    own_corpus_option,
    where_option,
)

vectors_option = click.option(
    "--model", type=InputFolder(), help="Compare patients by this run's vectors.  [default: by their concepts]"
)
cohort_option = click.option(
    "--cohort", type=PATH, help="Only the members in this file from `caue cohort`, or list of ids."
)


@click.command(cls=Job)
@own_corpus_option
@where_option
@at_option
@click.option(
    "--seeds", type=PATH, help="An earlier output with verdicts, or a list of known cases. They re-rank the rest."
)
@click.option(
    "--carry-verdicts",
    is_flag=True,
    help="The verdicts in --seeds hold for these other criteria too. The accepted who fail them are read again.",
)
@vectors_option
@click.option(
    "-k",
    type=click.IntRange(min=0),
    default=20,
    show_default=True,
    help="With --seeds: how many to suggest whom the criteria miss.",
)
@click.option("--output", type=PATH, help="Write a row for each patient to a .csv, .xlsx or .parquet file.")
@overwrite_option
@config_options
def cohort(
    corpus: Path | None,
    where: str | None,
    at: str | None,
    seeds: Path | None,
    carry_verdicts: bool,
    model: Path | None,
    k: int,
    output: Path | None,
    overwrite: bool,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Find the patients who meet criteria, with a sentence of evidence for each claim.

    A problem means that the patient has or had it, and a drug that the patient takes it at the time of judgement.

    \b
      diabetics over 65 on insulin   former smoker   family history of colon cancer   penicillin allergy
      creatinine[last] > 2 mg/dL   HbA1c between 6.5 and 9.5   lisinopril >= 20 mg/day   sex = F
      stroke or TIA within 6 months   GI bleeding within 30 days after warfarin   at least 2 of (a, b, c)
      warfarin[stopped]   diabetes[in assessment, 2 notes, from 2023-01-01]   diabetes[in codes]
      anticoagulant[except heparin]   "watchman device"[text]
    """
    from caue_ehr.cohorts.cohort import Cohort
    from caue_ehr.config.cohort_settings import CohortConfig
    from caue_ehr.config.load import load_config
    from caue_ehr.criteria.syntax import judged_at
    from caue_ehr.jobs.populations import population_of
    from caue_ehr.search.result_files import ListOutput

    settings, population = load_config(CohortConfig, config, overrides), population_of(corpus, model)
    file = ListOutput(output, overwrite, [population.corpus.folder, model, seeds]) if output else None
    found = Cohort(population, judged_at(where, at), seeds, k, settings, carry_verdicts)
    if file is None:
        listed = {"patient_ids": found.patient_ids}
        return Result(f"{found}\n{found.sample()}\n\n--output cohort.csv writes them all.", found.document() | listed)
    file.write(found.table)
    waiting = found.table["verdict"].null_count
    advice = (
        f" {waiting:,} wait: from the top, write yes, no or unsure as verdict, and give the file to --seeds."
        * bool(waiting)
    )
    return Result(
        f"{found}\nWrote {len(found.table):,} rows to {output}.{advice}", found.document() | {"output": output}
    )


@click.command(cls=Job)
@own_corpus_option
@cohort_option
@where_option
@at_option
@vectors_option
@click.option(
    "--groups", type=click.IntRange(2, 100), help="How many.  [default: the number, up to 12, that fits best]"
)
@click.option("--output", type=PATH, help="Write each patient's subgroup to a .csv, .xlsx or .parquet file.")
@overwrite_option
@config_options
def subgroups(
    corpus: Path | None,
    cohort: Path | None,
    where: str | None,
    at: str | None,
    model: Path | None,
    groups: int | None,
    output: Path | None,
    overwrite: bool,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Cluster a corpus or a cohort, and name each group by what sets it apart."""
    from caue_ehr.cohorts.subgroups import find_subgroups
    from caue_ehr.config.cohort_settings import SubgroupsConfig
    from caue_ehr.config.load import load_config
    from caue_ehr.criteria.syntax import judged_at
    from caue_ehr.ingest.exact_ids import with_exact_ids
    from caue_ehr.jobs.populations import population_of
    from caue_ehr.search.result_files import ListOutput

    settings, population = load_config(SubgroupsConfig, config, overrides), population_of(corpus, model)
    file = ListOutput(output, overwrite, [population.corpus.folder, model, cohort]) if output else None
    found = find_subgroups(
        population, population.chosen(cohort, judged_at(where, at), settings)[0], groups, settings.seed
    )
    if file:
        file.write(with_exact_ids(found.table, population.ids))
    return Result(str(found) + f"\n\nWrote {len(found.table):,} rows to {output}." * bool(file), found.document())


@click.command(cls=Job)
@own_corpus_option
@cohort_option
@where_option
@at_option
@athena_option
@click.option("--output", type=PATH, required=True, help="A new folder.")
@config_options
def export(
    corpus: Path | None,
    cohort: Path | None,
    where: str | None,
    at: str | None,
    athena: Path | None,
    output: Path,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Write a patient-by-concept matrix with status, OMOP's NOTE_NLP and COHORT, and a MEDS dataset."""
    from caue_ehr.cohorts.exports.export import write_export
    from caue_ehr.config.cohort_settings import ExportConfig
    from caue_ehr.config.load import load_config
    from caue_ehr.criteria.syntax import judged_at
    from caue_ehr.jobs.populations import population_of

    done = write_export(
        population_of(corpus),
        cohort,
        judged_at(where, at),
        athena,
        output,
        load_config(ExportConfig, config, overrides),
    )
    return Result(f"Wrote to {output}, for {done}", asdict(done))
