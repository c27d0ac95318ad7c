"""`caue build`."""

import click

from caue_ehr.cli.options import Job, Result, config_options, overwrite_option
from caue_ehr.storage.home import home


# Paths stay strings here, because they may be URIs.
@click.command(cls=Job)
@click.option(
    "--source",
    type=click.Choice(["demo", "mimic3", "mimic4", "n2c2", "omop", "notes"]),
    default="demo",
    show_default=True,
    help="The kind of input. The demo is synthetic, and needs none.",
)
@click.option("--input", "input_path", metavar="PATH", help="A table of notes, or a folder.")
@click.option("--labels", metavar="FILE", help="Rows of a patient's id and a label.")
@click.option("--cohort", metavar="FILE", help="Rows of patient_id and index_time. Keeps only the notes known by then.")
@click.option("--metamap", metavar="PATH", help="MetaMap's MMI output, in place of the built-in tagger.")
@click.option(
    "--output",
    metavar="DIR",
    default=lambda: str(home() / "corpus"),
    help="Any path that Spark can write.  [default: CAUE_HOME/corpus]",
)
@overwrite_option
@config_options
def build(
    source: str,
    input_path: str | None,
    labels: str | None,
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

    settings = load_config(BuildConfig, config, overrides)

    from caue_ehr.etl.build_job import build_corpus
    from caue_ehr.etl.build_summary import summary_text

    manifest = build_corpus(
        source, input_path, output, settings, labels=labels, cohort=cohort, metamap=metamap, overwrite=overwrite
    )
    return Result(summary_text(manifest, output), {"output": output, **manifest.document()})
