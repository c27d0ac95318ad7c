"""`caue similar` and `caue explore`."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from caue_ehr.cli.input_folder import InputFolder
from caue_ehr.cli.options import (
    PATH,
    F,
    Job,
    Result,
    at_option,
    athena_option,
    config_options,
    model_option,
    overwrite_option,
    where_option,
)
from caue_ehr.errors import CaueError

DAY = click.DateTime(["%Y-%m-%d"])


def index_options(command: F) -> F:
    """Which patients are searched."""
    options = [
        model_option,
        click.option("--corpus", type=InputFolder(), help="The patients to search.  [default: the run's own]"),
        click.option("--embeddings", type=PATH, help="Their vectors, from `caue embed`.  [default: the run's own]"),
    ]
    for option in reversed(options):
        option(command)
    return command


@click.command(cls=Job)
@index_options
@click.option("--patient", metavar="ID", help="Find patients like this one.")
@click.option("--note", type=PATH, help="Find patients like the note in this text file.")
@click.option("--query", metavar="TEXT", help='Find patients by a few words: "heart failure on dialysis".')
@click.option("--seeds", type=PATH, help="Grow a cohort from a list of known cases, or from a file with verdicts.")
@where_option
@at_option
@click.option("-k", type=click.IntRange(min=1), default=10, show_default=True, help="How many results.")
@click.option("--exclude", type=PATH, help="A list of ids. These people are left out.")
@click.option("--min-age", type=float, help="Only patients of at least this age.")
@click.option("--max-age", type=float, help="Only patients of at most this age, in completed years.")
@click.option("--sex", type=click.Choice(["F", "M"], case_sensitive=False), help="Only patients of this sex.")
@click.option("--last-note-from", type=DAY, metavar="DATE", help="Only people last seen on or after YYYY-MM-DD.")
@click.option("--last-note-until", type=DAY, metavar="DATE", help="Only people last seen on or before YYYY-MM-DD.")
@click.option("--same-subject", is_flag=True, help="With --patient: keep that person's other admissions.")
@click.option("--output", type=PATH, help="Write the results to a .csv, .xlsx or .parquet file.")
@overwrite_option
@config_options
def similar(
    model: Path,
    corpus: Path | None,
    embeddings: Path | None,
    patient: str | None,
    note: Path | None,
    query: str | None,
    seeds: Path | None,
    exclude: Path | None,
    last_note_from: datetime | None,
    last_note_until: datetime | None,
    output: Path | None,
    overwrite: bool,
    config: str | None,
    overrides: tuple[str, ...],
    **choices: Any,
) -> Result:
    """Find similar patients, and say why.

    Give one of --patient, --note, --query and --seeds. The results quote notes; --set reasons=0 leaves that out.
    """
    from caue_ehr.cohorts.population import Population
    from caue_ehr.cohorts.review import Review
    from caue_ehr.config.load import load_config
    from caue_ehr.config.search import SearchConfig
    from caue_ehr.ingest.verdicts import NO, UNSURE, YES
    from caue_ehr.search.loading import load_index
    from caue_ehr.search.query_files import read_ids, read_list, read_note
    from caue_ehr.search.result_files import ListOutput, results_table
    from caue_ehr.search.result_summary import results_document, results_text

    if sum(value is not None for value in (patient, note, query, seeds)) != 1:
        raise CaueError("Give one of --patient, --note, --query and --seeds.")
    settings = load_config(SearchConfig, config, overrides)
    text = read_note(note, settings.encoding) if note else query
    index = load_index(model, corpus, embeddings)
    inputs = [model, corpus, index.corpus.folder if index.corpus else None, embeddings, note, seeds, exclude]
    file = ListOutput(output, overwrite, inputs) if output else None
    people, known = index.people.table, None
    if seeds:
        known = read_list(seeds, people, settings.encoding, settings.cohort_definition_id, index.registers)
        known.require_verdicts()
    left_out = read_ids(exclude, people, settings.encoding) if exclude else []
    results = index.similar(
        patient=patient,
        text=text,
        seeds=known.judged(YES) if known else None,
        rejected=known.judged(NO) if known else (),
        exclude=left_out + (known.judged(UNSURE) if known else []),
        last_note_from=last_note_from and last_note_from.date(),
        last_note_until=last_note_until and last_note_until.date(),
        reasons=settings.reasons,
        **choices,
    )
    precision = None
    if known and known.is_review and index.corpus:  # The file may have lost rows, so the criteria say who is listed.
        precision = Review.of(Population(index.questions, index), None, known).precision
    if file:
        file.write(results_table(results, people["patient_id"], known))
    if precision is None:
        return Result(results_text(results, output), results_document(results))
    return Result(
        f"{results_text(results, output)}\n\n{precision}", results_document(results) | {"precision": asdict(precision)}
    )


@click.command(cls=Job)
@index_options
@click.option("--port", type=click.IntRange(0, 65535), default=8642, show_default=True, help="0 takes any free one.")
@click.option("--reviews", type=PATH, help="The folder for verdicts.  [default: CORPUS-reviews, beside the corpus]")
@athena_option
def explore(
    model: Path, corpus: Path | None, embeddings: Path | None, port: int, reviews: Path | None, athena: Path | None
) -> Result:
    """Ask, review, read and compare patients in a web page.

    A corpus is enough; a model adds the search for similar patients and the map.
    It listens on 127.0.0.1 alone. Whoever has the printed address, with its token, can read the notes.
    """
    from caue_ehr.cohorts.population import Population
    from caue_ehr.explorer.server import Server
    from caue_ehr.search.loading import load_index

    context = click.get_current_context()
    has_model = embeddings or model.exists() or context.get_parameter_source("model") != ParameterSource.DEFAULT
    patients = load_index(model, corpus, embeddings) if has_model else Population.open(corpus)
    server = Server(patients, port, reviews, athena)
    context.call_on_close(server.run)  # Once the address has been printed.
    return Result(f"Open {server.url}\nCtrl-C stops the explorer.", {"url": server.url})
