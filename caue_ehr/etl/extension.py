"""The driver's part of an addition: check that it can be made, start from the old files, and carry counts on."""

import os
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.manifest import CorpusManifest, Ledger
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.etl.hadoop import local_path
from caue_ehr.ingest.source_rows import COUNTED_ONCE, in_order

MAX_GROWTH = 8
"""A corpus keeps its number of shards, which may grow to this many times `shard_megabytes`."""
SHARD_FOLDERS = ("notes", "mentions", "facts", "patients", "ledger", "source")


def extensible(output: str, config: BuildConfig | None = None) -> Corpus:
    if (folder := local_path(output)) is None:
        raise CaueError(f"{output}: notes can be added only to a corpus in a folder. Build it again, with --overwrite.")
    corpus = Corpus(folder)
    if corpus.manifest.ledger is None:
        raise CaueError(
            f"{output}: notes can be added to, or removed from, only a corpus that this release built from notes, omop "
            "or fhir without --cohort or --metamap. Build it again from all notes; that takes --remove too."
        )
    if config and _choices(config) != _choices(corpus.manifest.settings):
        raise CaueError(f"{output}: an addition cannot change text, concepts, notes.unit or notes.min_tokens.")
    return corpus


def _choices(config: BuildConfig) -> tuple[object, ...]:
    return config.text, config.concepts, config.notes.unit, config.notes.min_tokens


def next_ledger(corpus: Corpus, text_bytes: int, config: BuildConfig) -> Ledger:
    ledger = corpus.manifest.ledger
    assert ledger is not None
    total = ledger.text_bytes + text_bytes
    if total > MAX_GROWTH * config.shard_megabytes * 1e6 * ledger.shards:
        raise CaueError(
            f"{corpus.folder}: its shards would hold over {MAX_GROWTH} times shard_megabytes, the limit. "
            "Build it again from all notes."
        )
    return Ledger(ledger.shards, total, ledger.additions + 1)


def link_files(corpus: Path, staging: Path, folders: Sequence[str] = SHARD_FOLDERS) -> None:
    """Tasks replace files and never write into one, so the old corpus stays whole."""
    for name in folders:
        if (corpus / name).is_dir():
            shutil.copytree(corpus / name, staging / name, copy_function=_link_or_copy)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Many network drives have no links.
        shutil.copyfile(source, target)


def with_history(new: CorpusManifest, old: CorpusManifest) -> CorpusManifest:
    earlier = {reason: count for reason, count in old.dropped.items() if reason in COUNTED_ONCE}
    has_new_text = new.ledger and old.ledger and new.ledger.text_bytes > old.ledger.text_bytes
    return replace(
        new,
        source=old.source,
        facts=old.facts and new.facts,
        synthetic=old.synthetic and (new.synthetic or not has_new_text),
        inputs=old.inputs | new.inputs,
        dropped=in_order(Counter(earlier) + Counter(new.dropped)),
        converted=dict(Counter(old.converted) + Counter(new.converted)),
        label_names=old.label_names | new.label_names,
    )
