"""A table or a query of notes, through Spark's JDBC reader."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import pairwise
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, DateType, NumericType, TimestampNTZType, TimestampType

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
TIME_TYPES = DateType, TimestampType, TimestampNTZType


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
            options = self._options(_leave_the_machines_zone(spark))
            types = {field.name: field.dataType for field in _load(spark, options).schema}
            columns = {own: list(types)[place] for own, place in read_columns(list(types), name, layout).items()}
            # As text, a time is what the database shows, with its own offset. Spark would move it to another zone.
            if times := {column for column in columns.values() if isinstance(types[column], TIME_TYPES)}:
                options["customSchema"] = ", ".join(f"{_quoted(column)} STRING" for column in sorted(times))
            rows = self._split(
                spark, options, {columns[own]: types[columns[own]] for own in SPLIT_BY if own in columns}
            )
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

    def _split(self, spark: SparkSession, options: dict[str, str], candidates: Mapping[str, DataType]) -> DataFrame:
        """Each connection gets a range of a number or of days."""
        whole, count = _load(spark, options), min(max(spark.sparkContext.defaultParallelism, 2), MAX_CONNECTIONS)
        for column, kind in candidates.items():
            if isinstance(kind, NumericType):
                low, high = _bounds(whole, F.col(_quoted(column)).try_cast("long"))
                if low != high:
                    ranges = {"lowerBound": str(low), "upperBound": str(high), "numPartitions": str(count)}
                    return _load(spark, options | ranges | {"partitionColumn": column})
            elif isinstance(kind, TIME_TYPES):
                low, high = _bounds(whole, F.substring(_quoted(column), 1, 10).try_cast("date"))
                if low != high:
                    name = _java(spark).org.apache.spark.sql.jdbc.JdbcDialects.get(self.url).quoteIdentifier(column)
                    days = day_ranges(name, low, high, count, isinstance(kind, DateType))
                    read = partial(spark.read.jdbc, self.url, options["dbtable"], properties=options)
                    with suppress(PySparkException, Py4JError):  # Some drivers, such as SQLite's, know no escapes.
                        read(predicates=[f"1 = 0 AND ({days[0]})"]).count()
                        return read(predicates=days)
        logger.warning("%s: one connection reads it all, since it has no range of numbers or days.", self.name)
        return whole

    def _options(self, zone: str) -> dict[str, str]:
        is_query = re.match(r"(?i)\s*(select|with)\b", self.table)
        options = {
            "url": self.url,
            "dbtable": f"({self.table.strip().rstrip(';')}\n) notes" if is_query else self.table,
            "fetchsize": str(ROWS_AT_ONCE),
        }
        # PostgreSQL keeps no offsets. Its midnights, and the days in a query, are those of the session's zone.
        if self.url.startswith("jdbc:postgresql:") and re.fullmatch(r"\w+(/[\w+-]+)+", zone):
            options["sessionInitStatement"] = f"SET TIME ZONE '{zone}'"
        return options | {
            key: value for key, name in (("user", USER), ("password", PASSWORD)) if (value := os.environ.get(name))
        }


def day_ranges(column: str, first: date, last: date, count: int, is_date: bool) -> list[str]:
    """Conditions of which each row meets exactly one.

    Spark's own ranges hold bare strings, which Oracle reads by the session's date format and refuses. A JDBC escape
    becomes a typed literal in the driver.
    """
    days = sorted({last - (last - first) * part // count for part in range(1, count)})
    cuts = [f"{{d '{day}'}}" if is_date else f"{{ts '{day} 00:00:00'}}" for day in days]
    between = [f"{column} >= {start} AND {column} < {end}" for start, end in pairwise(cuts)]
    return [f"{column} < {cuts[0]} OR {column} IS NULL", *between, f"{column} >= {cuts[-1]}"]


def _leave_the_machines_zone(spark: SparkSession) -> str:
    """Put Java on UTC, and return the zone that Spark stays in.

    Some drivers pass even a time's text through Java's zone, and so move one in the hour that summer time skips.
    """
    zone = str(spark.conf.get("spark.sql.session.timeZone"))
    spark.conf.set("spark.sql.session.timeZone", zone)
    zones = _java(spark).java.util.TimeZone
    zones.setDefault(zones.getTimeZone("UTC"))
    return zone


def _java(spark: SparkSession) -> Any:
    return spark._jvm


def _load(spark: SparkSession, options: dict[str, str]) -> DataFrame:
    return spark.read.format("jdbc").options(**options).load()


def _bounds(rows: DataFrame, column: Column) -> Row:
    return rows.select(F.min(column), F.max(column)).collect()[0]


def _quoted(column: str) -> str:
    return f"`{column.replace('`', '``')}`"
