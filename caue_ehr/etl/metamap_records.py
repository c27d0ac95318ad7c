"""MetaMap's output, each record with the key of its note, so that the two meet in one shard."""

from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.concepts.metamap.exchange import RECORDS, parse_records
from caue_ehr.etl.spark_inputs import SparkInputs
from caue_ehr.ingest.engine import Streams
from caue_ehr.ingest.input_files import File
from caue_ehr.ingest.table_reader import BATCH_ROWS, reading, text_lines


def metamap_records(inputs: SparkInputs, files: list[File], encoding: str) -> DataFrame:
    def parse(streams: Streams) -> Iterator[pa.Table]:
        for name, stream in streams:
            with reading(name, encoding):
                records = parse_records(text_lines(stream, encoding), name)
                while batch := list(islice(records, BATCH_ROWS)):
                    yield pa.Table.from_pylist(batch, RECORDS)

    return inputs.streams(files, parse, RECORDS)


def routed(records: DataFrame, notes: DataFrame, windows: DataFrame | None) -> DataFrame:
    """Give each record the key of its note.

    A record names a patient if it came from `caue concepts export`, and otherwise a note.
    """
    owners = (
        notes.groupBy(F.coalesce("note_id", "key").alias("item"))
        .agg(F.min("key").alias("owner"), F.max("key").alias("other"))
        .where(F.col("owner") == F.col("other"))
        .select("item", "owner", F.lit(False).alias("is_patient"))
    )
    if windows is not None:
        owners = owners.union(windows.select("patient_id", "key", F.lit(True)))
    named = records.withColumns(
        {"item": F.coalesce("patient_id", "note_id"), "is_patient": F.col("patient_id").isNotNull()}
    )
    joined = named.join(owners, ["item", "is_patient"], "left")
    # A record without an owner goes to any shard, nameless, and is counted there.
    return joined.withColumns(
        {"key": F.coalesce("owner", "item", F.lit("")), "note_id": F.when(F.col("owner").isNotNull(), F.col("note_id"))}
    ).select("key", *RECORDS.names)
