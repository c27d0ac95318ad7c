"""Add up the shards' counts on the cluster.

They travel packed. A shard has a count for each of its words, and Spark is slow to sum so many rows.
"""

from collections.abc import Iterator
from zlib import crc32

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from caue_ehr.etl.spark_inputs import Batches, mapped
from caue_ehr.etl.statistics import COUNTS, Sums, sums_of, totals

BUCKETS = 64
PACKED = pa.schema([("bucket", pa.int32()), ("counts", pa.binary())])


def packed(counts: pa.Table) -> pa.Table:
    """A row of PACKED for each bucket. A name is always in the same one."""
    buckets = np.fromiter(map(crc32, counts["name"].cast(pa.binary()).to_pylist()), np.uint32) % BUCKETS
    used, batch = np.unique(buckets), counts.combine_chunks().to_batches()[0]
    contents = [batch.filter(buckets == bucket).serialize().to_pybytes() for bucket in used]
    return pa.table([used, contents], schema=PACKED)


def add_up(rows: DataFrame) -> Sums:
    """From the packed counts of all shards."""
    return sums_of(mapped(rows.repartition("bucket"), _totals, COUNTS).toArrow())


def _totals(batches: Batches) -> Iterator[pa.Table]:
    contents = (own.as_buffer() for batch in batches for own in batch["counts"])
    yield totals(pa.table(pa.ipc.read_record_batch(content, COUNTS)) for content in contents)
