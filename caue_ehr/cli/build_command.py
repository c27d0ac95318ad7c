"""`caue build`."""

from pathlib import Path

import click

from caue_ehr.cli.options import PATH, Job, Result, config_options, overwrite_option
from caue_ehr.storage.home import home


# Paths stay strings here, because they may be URIs.
@click.command(cls=Job)
@click.option(
    "--source",
    type=click.Choice(["demo", "mimic3", "mimic4", "n2c2", "omop", "fhir", "notes"]),
    help="The kind of input.  [default: demo, which is synthetic and needs none; with --add, the corpus's]",
)
@click.option(
    "--input", "input_path", metavar="PATH", help="A table of notes, a folder, a zip, or a database's jdbc: address."
)
@click.option("--table", metavar="NAME_OR_QUERY", help="In a database: the notes' table, or a SELECT.")
@click.option("--driver", "drivers", type=PATH, multiple=True, help="The .jar file of the database's JDBC driver.")
@click.option("--labels", metavar="FILE", help="Rows of a patient's id and a label.")
@click.option("--coded", metavar="PATH", help="Rows of patient_id, time, code or name, value and unit, kept as facts.")
@click.option(
    "--cohort", metavar="FILE", help="Rows of patient_id and index_time. Keeps only the notes known before then."
)
@click.option("--metamap", metavar="PATH", help="MetaMap's MMI output, in place of the built-in tagger.")
@click.option(
    "--output",
    metavar="DIR",
    default=lambda: str(home() / "corpus"),
    help="Any path that Spark can write.  [default: CAUE_HOME/corpus]",
)
@click.option(
    "--add", is_flag=True, help="Add the input's notes to the corpus at --output. Known note ids are replaced."
)
@click.option(
    "--remove", metavar="FILE", help="People to leave out for good. Without --input, they leave the corpus at --output."
)
@overwrite_option
@config_options
def build(
    source: str | None,
    input_path: str | None,
    table: str | None,
    drivers: tuple[Path, ...],
    add: bool,
    remove: str | None,
    labels: str | None,
    coded: str | None,
    cohort: str | None,
    metamap: str | None,
    output: str,
    overwrite: bool,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Turn clinical notes into a corpus, on Spark."""
    from caue_ehr.config.build import BuildConfig
    from caue_ehr.config.load import load_config

    earlier = None
    if add := add or bool(remove and not input_path and not source):
        from caue_ehr.etl.extension import extensible

        earlier = extensible(output).manifest
        source = source or (earlier.settings.demo.format if earlier.source == "demo" else earlier.source)
    settings = load_config(BuildConfig, config, overrides, earlier.settings if earlier else None)
    from caue_ehr.etl.build_job import build_corpus
    from caue_ehr.etl.build_summary import summary_text
    from caue_ehr.etl.hadoop import local_path

    manifest = build_corpus(
        source or "demo",
        input_path,
        output,
        settings,
        labels=labels,
        coded=coded,
        cohort=cohort,
        metamap=metamap,
        overwrite=overwrite,
        add=add,
        remove=remove,
        table=table,
        drivers=drivers,
    )
    text, document = summary_text(manifest, output), {"output": output, **manifest.document()}
    if remove and (folder := local_path(output)):
        from caue_ehr.jobs.outdated import outdated_by_removal

        if outdated := document.setdefault("train_again", outdated_by_removal(folder)):
            text += "\n\nThese no longer show the removed people, but were shaped by them. Train them again, and "
            text += "delete their copies:" + "".join(f"\n  {line}" for line in outdated)
    return Result(text, document)
