"""Times from Derby, which comes with Spark, on a machine that is not on UTC."""

import os
from datetime import date, datetime

import pytest

from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import with_values
from caue_ehr.etl.sources.database import Database, day_ranges

ADDRESS = "jdbc:derby:memory:notes"


@pytest.fixture
def derby_in_berlin(spark):
    java = spark._jvm.java
    zones, machines = java.util.TimeZone, java.util.TimeZone.getDefault()
    java.lang.System.setProperty("derby.stream.error.file", os.devnull)
    zones.setDefault(zones.getTimeZone("UTC"))
    connection = java.sql.DriverManager.getConnection(f"{ADDRESS};create=true")
    connection.createStatement().execute(
        "CREATE TABLE notes (patient_id CHAR(1), text CLOB, written TIMESTAMP, signed DATE)"
    )
    connection.createStatement().execute(
        "INSERT INTO notes VALUES ('a', 'cough', '2020-07-01 09:30:00', '2020-06-30'), "
        "('b', 'fever', '2020-03-29 02:30:00', NULL), ('c', 'gout', '2020-01-01 00:00:00', NULL), "
        "('d', 'rash', NULL, '2020-01-02')"
    )
    connection.close()
    zones.setDefault(zones.getTimeZone("Europe/Berlin"))
    yield Database(ADDRESS, "notes")
    zones.setDefault(machines)
    spark.conf.unset("spark.sql.session.timeZone")


def test_times_are_not_moved_even_in_the_hour_that_the_machines_zone_skips(spark, derby_in_berlin):
    notes = derby_in_berlin.notes(spark, with_values(BuildConfig(), {"notes.columns.time": "written"}))
    assert sorted(map(tuple, notes.select("key", "time").collect())) == [
        ("a", datetime(2020, 7, 1, 9, 30)),
        ("b", datetime(2020, 3, 29, 2, 30)),
        ("c", datetime(2020, 1, 1, 23, 59, 59, 999_999)),
        ("d", datetime(2020, 1, 2, 23, 59, 59, 999_999)),
    ]
    assert notes.rdd.getNumPartitions() > 1


def test_ranges_of_days_are_jdbcs_escapes_and_leave_no_row_out():
    assert day_ranges("t", date(2020, 1, 1), date(2020, 1, 10), 3, is_date=True) == [
        "t < {d '2020-01-04'} OR t IS NULL",
        "t >= {d '2020-01-04'} AND t < {d '2020-01-07'}",
        "t >= {d '2020-01-07'}",
    ]
    assert day_ranges("t", date(2020, 1, 1), date(2020, 1, 2), 8, is_date=False) == [
        "t < {ts '2020-01-02 00:00:00'} OR t IS NULL",
        "t >= {ts '2020-01-02 00:00:00'}",
    ]
