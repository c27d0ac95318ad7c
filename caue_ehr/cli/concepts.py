"""`caue concepts`: the tagger, the normalizer and MetaMap's input."""

from dataclasses import asdict
from pathlib import Path

import click

from caue_ehr.cli.options import PATH, Job, Result


@click.group()
def concepts() -> None:
    """Find concepts in text, link mentions to them, or export notes for MetaMap."""


@concepts.command(cls=Job)
@click.argument("file", type=PATH)
def tag(file: Path) -> Result:
    """Find the concepts in a note."""
    from caue_ehr.concepts.files import read_lines
    from caue_ehr.concepts.tagger import Tagger

    mentions = Tagger.compile().tag("".join(read_lines(file, "utf-8")))
    lines = [f"{mention.start}\t{mention.end}\t{mention.concept_id}\t{mention.name}" for mention in mentions]
    return Result("\n".join(lines), {"mentions": list(map(asdict, mentions))})
