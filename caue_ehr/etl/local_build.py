"""Build a corpus in this process, without Spark, from notes that fit in memory."""

import logging
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.etl.description import describe, write_concepts
from caue_ehr.etl.shard import ShardBuilder
from caue_ehr.etl.statistics import sums_of, totals
from caue_ehr.ingest.memory_notes import SOURCE, Notes, memory_rows
from caue_ehr.ingest.selection import whole_patients
from caue_ehr.ingest.source_rows import no_note_left

logger = logging.getLogger(__name__)


def build_in_memory(notes: Notes, config: BuildConfig, folder: Path) -> None:
    """Fill an empty folder from a program's notes, and log what a command would print."""
    built = build_here(memory_rows(notes, config), SOURCE, config, folder)
    for line in (
        *(f"Dropped {reason}: {count:,}" for reason, count in built.dropped.items()),
        *(f"Converted to plain text, {kind}: {count:,}" for kind, count in built.converted.items()),
        *built.statistics.warnings(),
    ):
        logger.warning(line)


def build_here(rows: pa.Table, source: str, config: BuildConfig, folder: Path) -> CorpusManifest:
    """Fill an empty folder from `NOTE_ROWS`. `source` is what messages call them."""
    dropped = Counter(rows["dropped"].drop_null().to_pylist())
    rows = rows.filter(pc.is_null(rows["dropped"])).sort_by("key")
    tagger = Tagger.compile(config.concepts, config.encoding)
    builder, counts = ShardBuilder(config, source, config.notes.min_tokens or 0, lambda: tagger), []
    with tqdm(desc="Reading", total=len(rows), unit="note") as progress:
        for number, notes in enumerate(whole_patients(rows, "key", config.shard_megabytes * 1e6)):
            shard = builder.build(number, {"notes": notes})
            shard.write(folder)
            counts.append(shard.counts)
            progress.update(len(notes))
    sums = sums_of(totals(counts))
    sums["dropped"].update(dropped)
    if not sums["total"]["patients"]:
        raise no_note_left(source, sums["dropped"])
    tagger.save(folder / "tagger")
    return describe(sums, write_concepts(sums, tagger, folder), config, tagger, "notes").write(folder)
