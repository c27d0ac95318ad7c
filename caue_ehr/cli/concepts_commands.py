"""`caue concepts`: the tagger, the normalizer and MetaMap's input."""

from collections import Counter
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from caue_ehr.cli.options import PATH, F, Job, Result, config_options, corpus_option, home_option, overwrite_option

vocabulary_option = click.option(
    "--vocabulary", type=PATH, help="A UMLS folder, or an OBO, CTD, MEDIC or two-column file.  [default: built in]"
)


def annotated_input(command: F) -> F:
    click.option("--input", "source", type=PATH, required=True, help="A PubTator file, or .norm files.")(command)
    return home_option("--model", "normalizer", "A folder from `caue concepts fit`.")(command)


def _with_paths(overrides: tuple[str, ...], **paths: Path | None) -> list[str]:
    return [*overrides, *(f"concepts.{key}={path.absolute()}" for key, path in paths.items() if path)]


@click.group()
def concepts() -> None:
    """Find concepts in text, audit a corpus's, link mentions to them, or export notes for MetaMap."""


@concepts.command(cls=Job)
@click.argument("file", type=PATH)
@vocabulary_option
@click.option("--model", type=PATH, help="A folder from `caue concepts fit`, in place of a vocabulary.")
@click.option("--day", type=click.DateTime(["%Y-%m-%d"]), help='The note\'s day, from which "3 weeks ago" counts.')
@config_options
def tag(
    file: Path,
    vocabulary: Path | None,
    model: Path | None,
    day: datetime | None,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Find the concepts in a note, and its facts: statuses, values, doses and dates."""
    from caue_ehr.concepts.printing import reading_text
    from caue_ehr.concepts.tagger import Tagger
    from caue_ehr.config.concepts import TagConfig
    from caue_ehr.config.load import load_config
    from caue_ehr.ingest.text_files import read_note

    settings = load_config(TagConfig, config, _with_paths(overrides, vocabulary=vocabulary, model=model))
    text = read_note(file, settings.encoding)
    reading = Tagger.compile(settings.concepts, settings.encoding).read(text, day.date() if day else None)
    return Result(reading_text(reading, text), asdict(reading))


@concepts.command(cls=Job)
@corpus_option
@click.option("--top", type=click.IntRange(1), default=50, show_default=True, help="How many concepts to list.")
@click.option("--concept", metavar="TEXT", help="Only concepts with this id or type, or with this in their name.")
def audit(corpus: Path, top: int, concept: str | None) -> Result:
    """List a corpus's commonest concepts, with the strings that matched, their flags and sample sentences."""
    from caue_ehr.concepts.audit import audit, audit_text
    from caue_ehr.corpus.reader import Corpus

    opened = Corpus(corpus)
    found = audit(opened, top, concept)
    advice = "To correct an error, build again with --set concepts.corrections=FILE, a table of action, text, meaning."
    if opened.manifest.format_version == 1:
        advice = "This corpus has no historical, hypothetical or allergy flags. Build it again to get them."
    listed = [vars(own) | {"samples": list(map(asdict, own.samples))} for own in found]
    return Result(f"{audit_text(found)}\n{advice}", {"concepts": listed})


@concepts.command(cls=Job)
@vocabulary_option
@click.option("--train", type=PATH, multiple=True, help="Mentions with ids, as PubTator or .norm files. Repeatable.")
@click.option("--statuses", type=PATH, help="A table of sentence, mention and status, which teaches the reader.")
@home_option("--output", "normalizer", "The model's folder.")
@overwrite_option
@config_options
def fit(
    vocabulary: Path | None,
    train: tuple[Path, ...],
    statuses: Path | None,
    output: Path,
    overwrite: bool,
    config: str | None,
    overrides: tuple[str, ...],
) -> Result:
    """Fit a normalizer and a tagger to a vocabulary, with or without annotated mentions."""
    from caue_ehr.concepts.normalizer.fit import fit_folder
    from caue_ehr.config.concepts import FitConfig
    from caue_ehr.config.load import load_config

    settings = load_config(FitConfig, config, _with_paths(overrides, vocabulary=vocabulary))
    about = fit_folder(train, output, settings, overwrite, statuses)
    text = "{concepts:,} concepts, {mentions:,} mentions in {documents:,} documents.".format(**vars(about.counts))
    if unknown := about.counts.mentions_with_unknown_id:
        text += f" {unknown:,} mentions have an id that the vocabulary lacks; the normalizer can answer with it."
    if about.reader:
        text += (
            "\nRight status of {held_out_mentions:,} held-out mentions: {held_out_before:.1%} before, "
            "{held_out_after:.1%} after.\nOf the built-in sentences: {built_in_before:.1%} before, "
            "{built_in_after:.1%} after."
        ).format(**vars(about.reader))
    return Result(f"{output}: {text}", {"output": output, **about.document()})


@concepts.command(cls=Job)
@annotated_input
@click.option("--output", type=PATH, required=True, help="The input again, with predicted ids.")
@config_options
def link(model: Path, source: Path, output: Path, config: str | None, overrides: tuple[str, ...]) -> Result:
    """Give each marked mention its concept. `--json` adds each one's level, score and matched name."""
    from caue_ehr.concepts.normalizer.annotations import read_documents, write_documents
    from caue_ehr.concepts.normalizer.model import Normalizer
    from caue_ehr.config.concepts import LinkConfig
    from caue_ehr.config.load import load_config
    from caue_ehr.storage.outputs import FileOutput, FilesOutput

    settings = load_config(LinkConfig, config, overrides)
    inputs, endings = [source, model], (".txt",)
    target = FilesOutput(output, inputs) if source.is_dir() else FileOutput(output, endings, True, inputs)
    documents = read_documents(source, settings.encoding)
    normalizer = Normalizer.load(model)
    links = [normalizer.link_document(document, settings) for document in documents]
    with target.path() as path:
        write_documents(documents, [[link.concept_ids for link in own] for own in links], source, path)
    rows = [
        {"document_id": document.document_id, "spans": mention.spans, "text": mention.text, **asdict(link)}
        for document, own in zip(documents, links, strict=True)
        for mention, link in zip(document.annotations, own, strict=True)
    ]
    linked = Counter(bool(row["concept_ids"]) for row in rows)
    return Result(f"{output}: {linked[True]:,} mentions linked, {linked[False]:,} with no concept.", {"links": rows})


@concepts.command(cls=Job)
@annotated_input
@config_options
def score(model: Path, source: Path, config: str | None, overrides: tuple[str, ...]) -> Result:
    """Score a normalizer on annotated mentions, and its tagger on their raw texts."""
    from caue_ehr.concepts.normalizer.scoring import score_folder
    from caue_ehr.concepts.printing import scores_text
    from caue_ehr.config.concepts import LinkConfig
    from caue_ehr.config.load import load_config

    scores = score_folder(model, source, load_config(LinkConfig, config, overrides))
    return Result(scores_text(scores), scores)


@concepts.command(cls=Job)
@corpus_option
@home_option("--output", "metamap-input", "A new or empty folder.")
def export(corpus: Path, output: Path) -> Result:
    """Write a corpus's notes as input for `metamap -N --sldiID`, one file for each shard."""
    from caue_ehr.concepts.metamap.exchange import write_input
    from caue_ehr.corpus.reader import Corpus
    from caue_ehr.storage.outputs import NewFolderOutput

    with NewFolderOutput(output, [corpus]).staged() as result:
        files, items = write_input((shard.notes for shard in Corpus(corpus).shards()), result.local)
    text = (
        f"{output}: {items:,} items in {files:,} files. Run `metamap -N -y --sldiID --silent IN.txt OUT.mmi` on each."
    )
    return Result(text, {"output": output, "files": files, "items": items})
