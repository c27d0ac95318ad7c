"""`caue tables`."""

from pathlib import Path

import click

from caue_ehr.cli.options import PATH, Job, Result, config_options, corpus_option, home_option


def _named_files(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[tuple[str, Path]]:
    pairs = [value.partition("=") for value in values]
    if not all(name and file for name, _, file in pairs):
        raise click.BadParameter("expected NAME=FILE.")
    return [(name, Path(file)) for name, _, file in pairs]


@click.command(cls=Job)
@corpus_option
@click.option("--mortality-corpus", type=PATH, help="A corpus of the first 48 ICU hours, for the mortality columns.")
@click.option(
    "--add",
    "added",
    multiple=True,
    metavar="NAME=FILE",
    callback=_named_files,
    help="Put your own embeddings into the tables. Repeat a name for each seed, and for the mortality corpus.",
)
@home_option("--output", "tables", "The folder for the tables and their runs.")
@click.option("--overwrite", is_flag=True, help="Redo the runs there that have other settings or another corpus.")
@config_options
def tables(
    corpus: Path,
    mortality_corpus: Path | None,
    added: list[tuple[str, Path]],
    output: Path,
    overwrite: bool,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Write the paper's Tables 1 to 5, after running on Ray whatever is missing."""
    from caue_ehr.config.load import load_config
    from caue_ehr.evaluate.paper.render import markdown, table_document
    from caue_ehr.jobs.tables_job import run_tables
    from caue_ehr.jobs.tables_settings import TablesConfig

    settings = load_config(TablesConfig, config, overrides)
    made = run_tables(corpus, output, settings, mortality_corpus, added, overwrite)
    text = "\n\n".join([*map(markdown, made), f"Markdown, CSV and LaTeX:  {output}"])
    return Result(text, {"output": output, "tables": [table_document(table) for table in made]})
