"""A corpus of the first release lists no parts, so they are checked against the rows that its manifest counts."""

import re
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq

from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.errors import CaueError
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.places import LocalPlace

TABLES = ("patients", "notes", "mentions", "concepts")


def unlisted_parts(folder: Path, manifest: CorpusManifest) -> list[str]:
    names = [name for name in manifest.own_files(LocalPlace.at(folder).sizes()) if name.partition("/")[0] in TABLES]
    rows: Counter[str] = Counter()
    for name in names:
        with stored_file(folder / name) as path:
            rows[name.partition("/")[0]] += pq.read_metadata(path).num_rows
    for table in TABLES:
        expected = getattr(manifest.statistics, table)
        if rows[table] < expected:
            raise CaueError(f"{folder / _lacking(table, names)}: missing, and with it {table} of this corpus.")
        if rows[table] > expected and table != "concepts":  # That table also has the ancestors.
            raise CaueError(f"{folder / table}: holds {rows[table]:,} rows, and was written with {expected:,}.")
    return names


def _lacking(table: str, names: list[str]) -> str:
    """The part of a shard that the other tables have. Where Spark named the files, only the table is known."""
    shards = {(found[1], found[2]) for name in names if (found := re.match(r"(\w+)/(?:shard=|part-)(\d+)[/.]", name))}
    lacking = sorted({number for _, number in shards if (table, number) not in shards}, key=int)
    if not lacking or table == "concepts":
        return f"{table}/part-*.parquet"
    return (
        f"patients/part-{lacking[0]}.parquet" if table == "patients" else f"{table}/shard={lacking[0]}/part-0.parquet"
    )
