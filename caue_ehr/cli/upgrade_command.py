"""`caue upgrade`."""

from pathlib import Path

import click

from caue_ehr.cli.options import Job, Result, home_option


@click.command(cls=Job)
@home_option("--corpus", "corpus", "A folder from `caue build`. It is replaced once the new one is whole.")
def upgrade(corpus: Path) -> Result:
    """Bring an earlier release's corpus up to date, from its own notes."""
    from caue_ehr.corpus.reader import Corpus
    from caue_ehr.etl.build_summary import summary_text
    from caue_ehr.etl.upgrade import is_current, upgrade_corpus

    old = Corpus(corpus)
    if is_current(old):
        return Result(f"{corpus} is up to date.", {"output": str(corpus), **old.manifest.document()})
    manifest = upgrade_corpus(corpus)
    advice = "A model that was trained on it before needs --corpus to search it. Evaluate after training again."
    return Result(f"{summary_text(manifest, str(corpus))}\n\n{advice}", {"output": str(corpus), **manifest.document()})
