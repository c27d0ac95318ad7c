"""Run each shard's task, and store the tables that it builds."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.corpus import schema
from caue_ehr.errors import CaueError
from caue_ehr.etl.adding_up import PACKED, add_up, packed
from caue_ehr.etl.hadoop import local_path
from caue_ehr.etl.pipeline import kept_on_disk
from caue_ehr.etl.shard import BuiltShard, ShardBuilder
from caue_ehr.etl.spark_inputs import Batches, mapped
from caue_ehr.etl.statistics import Sums

CHUNK_BYTES = 200_000
SHARDED = {"notes": schema.NOTES, "mentions": schema.MENTIONS, "facts": schema.FACTS}
TABLES = SHARDED | {"patients": schema.PATIENTS, "counts": PACKED}
# A task has one output, so each of its rows carries a slice of every table.
CHUNKS = pa.schema([("shard", pa.int32()), *((name, pa.list_(pa.struct(table))) for name, table in TABLES.items())])


def write_tables(gathered: DataFrame, builder: ShardBuilder, folder: str) -> Sums:
    """Write notes, mentions, facts and patients, and return what the shards counted."""
    if local := local_path(folder):
        return _write_from_tasks(gathered, builder, local)
    return _write_through_spark(gathered, builder, folder)


def _write_from_tasks(gathered: DataFrame, builder: ShardBuilder, folder: Path) -> Sums:
    """Let each task write its own files. Tokens stay in Arrow. Spark's writer would make a Java object of each."""

    def write(batches: Batches) -> Iterator[pa.Table]:
        if not folder.is_dir():
            raise CaueError(
                f"{folder.parent.parent}: an executor does not see this folder. Put --output on shared storage."
            )
        for shard in builder(batches):
            shard.write(folder)
            yield packed(shard.counts)

    return add_up(mapped(gathered, write, PACKED))


def _write_through_spark(gathered: DataFrame, builder: ShardBuilder, uri: str) -> Sums:
    """For the file systems that only Spark has the drivers and credentials for."""
    with kept_on_disk(mapped(gathered, lambda batches: map(_chunks, builder(batches)), CHUNKS)) as chunks:
        for name in SHARDED:
            chunks.select("shard", F.inline(name)).write.partitionBy("shard").parquet(f"{uri}/{name}")
        chunks.select(F.inline("patients")).write.parquet(f"{uri}/patients")
        return add_up(chunks.select(F.inline("counts")))


def _chunks(shard: BuiltShard) -> pa.Table:
    shard = replace(shard, counts=packed(shard.counts))
    tables = {name: getattr(shard, name).cast(columns) for name, columns in TABLES.items()}
    count = 1 + sum(table.nbytes for table in tables.values()) // CHUNK_BYTES
    columns = [pa.array([shard.number] * count, pa.int32())]
    for table in tables.values():
        bounds = np.linspace(0, len(table), count + 1).round().astype(np.int32)
        fields = [column.combine_chunks() for column in table.columns]
        columns.append(pa.ListArray.from_arrays(bounds, pa.StructArray.from_arrays(fields, fields=table.schema)))
    return pa.Table.from_batches(pa.table(columns, schema=CHUNKS).to_batches(max_chunksize=32))
