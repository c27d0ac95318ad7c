"""From a source's rows to shards of whole patients, with one shuffle of the notes."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

# A small corpus gets smaller shards, to occupy more cores. Their number never depends on the cluster.
SMALL_SHARDS = 32
SMALL_SHARD_SHARE = 1 / 8
CODED_ROW_BYTES = 100
"""As how much text a coded row counts towards the size of a shard."""


@dataclass(frozen=True)
class Survey:
    """What must be known of all notes before any is assigned to a shard."""

    dropped: Counter[str]
    rows: int
    text_bytes: int
    per_person: bool
    has_offsets: bool


@contextmanager
def kept_on_disk(rows: DataFrame) -> Iterator[DataFrame]:
    try:
        yield rows.persist(StorageLevel.DISK_ONLY)
    finally:
        rows.unpersist()


def survey(notes: DataFrame) -> Survey:
    groups = notes.groupBy("dropped").agg(
        F.count("*").alias("rows"),
        F.sum(F.octet_length("text")).alias("bytes"),
        F.bool_and(F.col("key").eqNullSafe(F.col("subject_id"))).alias("per_person"),
        F.bool_or("has_offset").alias("has_offsets"),
    )
    by_reason = {row["dropped"]: row.asDict() for row in groups.collect()}
    kept = by_reason.pop(None, {})
    return Survey(
        dropped=Counter({reason: group["rows"] for reason, group in by_reason.items()}),
        rows=kept.get("rows", 0),
        text_bytes=kept.get("bytes") or 0,
        per_person=bool(kept.get("per_person")),
        has_offsets=bool(kept.get("has_offsets")),
    )


@dataclass(frozen=True)
class CodedSurvey:
    dropped: Counter[str] = field(default_factory=Counter)
    rows: int = 0
    has_offsets: bool = False


def survey_coded(rows: DataFrame) -> CodedSurvey:
    groups = rows.groupBy("dropped", "has_offset").count().collect()
    kept = [group for group in groups if group["dropped"] is None]
    dropped = sum((Counter({own["dropped"]: own["count"]}) for own in groups if own["dropped"]), Counter[str]())
    return CodedSurvey(dropped, sum(group["count"] for group in kept), any(group["has_offset"] for group in kept))


def shard_count(text_bytes: float, shard_megabytes: float) -> int:
    full_shards = text_bytes / (shard_megabytes * 1e6)
    return max(1, math.ceil(full_shards), min(SMALL_SHARDS, math.ceil(full_shards / SMALL_SHARD_SHARE)))


def gather(rows: Mapping[str, DataFrame], shards: int, every_shard: DataFrame | None = None) -> DataFrame:
    """One task for each shard, with every kind of row that belongs to its patients.

    With `every_shard`, a table of their numbers, a shard without any row gets a task too.
    """
    # 007 and 7 meet in one shard, where a table that has lost its leading zeros can be recognised.
    shard = F.pmod(F.xxhash64(F.regexp_replace("key", "^0+", "")), F.lit(shards)).cast("int").alias("shard")
    parts = [table.select(shard, F.struct("*").alias(name)) for name, table in rows.items()]
    parts += [] if every_shard is None else [every_shard]
    mixed = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), parts)
    return mixed.repartitionById(shards, "shard")
