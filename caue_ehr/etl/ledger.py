"""What a shard keeps of its input, so that an addition can select again without reading the old notes.

`notes` has a row for each whole note that was read, with a digest in place of its text. `labels` and `coded` have those
rows, and `counts` the sums over the stored notes.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from caue_ehr.corpus.schema import RAW_NOTES
from caue_ehr.etl.statistics import COUNTS
from caue_ehr.ingest.selection import Row
from caue_ehr.ingest.source_rows import CODED_ROWS, LABEL_ROWS, NOTE_ROWS
from caue_ehr.storage.damage import stored_file

ENTRIES = pa.schema([*NOTE_ROWS, ("tokens", pa.int32()), RAW_NOTES.field("origins")])
SCHEMAS = {"notes": ENTRIES, "labels": LABEL_ROWS, "coded": CODED_ROWS, "counts": COUNTS}


def ledger_file(corpus: Path, shard: int, name: str) -> Path:
    return corpus / f"ledger/{name}-{shard}.parquet"


def read_ledger(corpus: Path, shard: int, name: str) -> pa.Table:
    """A column that an earlier version of the format lacks is null."""
    if not (path := ledger_file(corpus, shard, name)).exists():  # No row has fallen to this shard yet.
        return SCHEMAS[name].empty_table()
    with stored_file(path):
        stored = pq.ParquetFile(path, page_checksum_verification=True).read()
        columns = [
            stored[own.name] if own.name in stored.column_names else pa.nulls(len(stored), own.type)
            for own in SCHEMAS[name]
        ]
        return pa.table(columns, schema=SCHEMAS[name])


def digest(text: str) -> str:
    """Of the text without the white space around it, as duplicates are told."""
    return hashlib.sha256(text.strip().encode()).hexdigest()[:32]


def stood_in(note: Row) -> Row:
    """With the digest for its text, inside the same white space. Selection treats the two alike."""
    text = note["text"]
    return note | {"text": text.replace(text.strip(), digest(text), 1) if text.strip() else text}


def entries(notes: list[Row], tokens: Mapping[str, int]) -> pa.Table:
    """`tokens` has the lengths of those texts that were annotated."""
    return pa.Table.from_pylist(
        [note | {"tokens": tokens.get(note["text"].strip())} for note in notes], SCHEMAS["notes"]
    )
