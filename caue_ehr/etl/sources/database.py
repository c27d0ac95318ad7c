"""A table or a query of notes, through Spark's JDBC reader."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DateType, NumericType, TimestampNTZType, TimestampType

from caue_ehr.config.build import BuildConfig
from caue_ehr.errors import CaueError
from caue_ehr.etl.spark_inputs import Batches, mapped
from caue_ehr.ingest.headers import read_columns
from caue_ehr.ingest.site_notes import notes_layout, table_notes
from caue_ehr.ingest.source_rows import NOTE_ROWS
from caue_ehr.ingest.table_reader import read_typed, reading

logger = logging.getLogger(__name__)

USER, PASSWORD = "CAUE_DATABASE_USER", "CAUE_DATABASE_PASSWORD"
MAX_CONNECTIONS = 8
ROWS_AT_ONCE = 200
SPLIT_BY = ("note_id", "patient_id", "visit_id", "subject_id", "date", "time")


@dataclass(frozen=True)
class Database:
    url: str
    table: str
    """Its name, or a query."""

    def __post_init__(self) -> None:
        if re.search(r"(?i)password|pwd\s*=|//[^/?;]*:[^/?;]*@|:thin:[^@/]+/", self.url):
            raise CaueError(f"--input: a password in the address would be seen and stored. Put it in {PASSWORD}.")

    @property
    def name(self) -> str:
        """For messages and the manifest: without the options, and without a query, which may name patients."""
        return re.split("[?;]", self.url)[0]

    def notes(self, spark: SparkSession, config: BuildConfig) -> DataFrame:
        layout, name = notes_layout(config), self.name
        try:
            whole = self._load(spark)
            columns = {own: whole.columns[place] for own, place in read_columns(whole.columns, name, layout).items()}
            rows = self._split(spark, whole, [columns[own] for own in SPLIT_BY if own in columns])
        except (PySparkException, Py4JError) as error:
            raise self.failure(error) from None

        def convert(batches: Batches) -> Iterator[pa.Table]:
            with reading(name, "utf-8"):
                yield from (table_notes(table, config) for table in read_typed(batches, name, layout))

        return mapped(rows.select(*(_quoted(column) for column in dict.fromkeys(columns.values()))), convert, NOTE_ROWS)

    def failure(self, error: Exception) -> CaueError:
        """The driver's own first line. A database may quote a row in the lines after it."""
        whole = f"{error}\n{getattr(error, '_stackTrace', '')}"  # Spark's own message leaves the cause out.
        said = re.findall(r"SQL\w*Exception: (?!\[)(.+)", whole) or whole.strip().splitlines()
        if "No suitable driver" in whole:
            return CaueError(f"{self.name}: Spark has no driver for this address. Name its .jar file with --driver.")
        cause = said[0].replace(os.environ.get(PASSWORD) or "\0", "…").partition(': "')[0].rstrip(".")
        advice = f" Set {USER} and {PASSWORD}." * bool(re.search("(?i)password|authenticat|login", cause))
        return CaueError(f"{self.name}: {cause[:300]}.{advice}")

    def _split(self, spark: SparkSession, whole: DataFrame, candidates: list[str]) -> DataFrame:
        """Spark gives each connection a range of a number or a time."""
        kinds = NumericType, DateType, TimestampType, TimestampNTZType
        for column in (own for own in candidates if isinstance(whole.schema[own].dataType, kinds)):
            bounds = (end(_quoted(column)) for end in (F.min, F.max))
            as_text = "long" if isinstance(whole.schema[column].dataType, NumericType) else "string"
            low, high = whole.select(*(own.try_cast(as_text).cast("string") for own in bounds)).collect()[0]
            if low != high and low and high:
                count = str(min(max(spark.sparkContext.defaultParallelism, 2), MAX_CONNECTIONS))
                return self._load(spark, partitionColumn=column, lowerBound=low, upperBound=high, numPartitions=count)
        logger.warning("%s: one connection reads it all, since no id is a number and no time is a date.", self.name)
        return whole

    def _load(self, spark: SparkSession, **options: str) -> DataFrame:
        is_query = re.match(r"(?i)\s*(select|with)\b", self.table)
        options |= {
            "url": self.url,
            "dbtable": f"({self.table.strip().rstrip(';')}\n) notes" if is_query else self.table,
        }
        options |= {
            key: value for key, name in (("user", USER), ("password", PASSWORD)) if (value := os.environ.get(name))
        }
        return spark.read.format("jdbc").options(**options, fetchsize=ROWS_AT_ONCE, preferTimestampNTZ=True).load()


def _quoted(column: str) -> str:
    return f"`{column.replace('`', '``')}`"
