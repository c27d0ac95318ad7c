"""When a note counts as known, by every route that it may come."""

from datetime import date, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pytest

from caue_ehr.config.build import BuildConfig
from caue_ehr.config.split import SplitConfig
from caue_ehr.embed.note_files import read_notes
from caue_ehr.ingest.memory_notes import memory_rows
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.ingest.splitting import assign_split

MIDNIGHT, END, MORNING = datetime(2020, 1, 13), datetime(2020, 1, 13, 23, 59, 59, 999_999), datetime(2020, 1, 13, 7)
SAVE = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
}


@pytest.fixture
def known(tmp_path):
    def known(cells, route="csv", column="time"):
        notes = frame = pd.DataFrame({"patient_id": "1", "text": "died tonight", column: cells})
        if route != "frame":
            SAVE[route](frame, notes := tmp_path / f"notes.{route}")
        return memory_rows(notes, BuildConfig())["time"].to_pylist()

    return known


@pytest.fixture
def kept(tmp_path):
    def kept(notes, cohort):
        (tmp_path / "notes.csv").write_text(f"patient_id,text,time\n{notes}")
        (tmp_path / "cohort.csv").write_text(cohort)
        return read_notes(tmp_path / "notes.csv", BuildConfig(), tmp_path / "cohort.csv")

    return kept


@pytest.mark.parametrize("column", ["time", "date", "signed_time"])
@pytest.mark.parametrize("route", [*SAVE, "frame"])
def test_a_midnight_is_the_end_of_its_day_whatever_rows_are_beside_it(known, route, column):
    assert known([MIDNIGHT], route, column) == known([MIDNIGHT.date()], route, column) == [END]
    assert known([MIDNIGHT, MORNING, None], route, column) == [END, MORNING, None]


@pytest.mark.parametrize("route", ["csv", "parquet", "frame"])
@pytest.mark.parametrize(("zone", "hours"), [("UTC", 0), ("Europe/Berlin", 1), ("America/New_York", -5)])
def test_a_midnight_with_an_offset_ends_its_day_on_that_clock(known, route, zone, hours):
    times = pd.Series([MIDNIGHT, MORNING]).dt.tz_localize(zone)
    assert known(times, route) == [own - timedelta(hours=hours) for own in (END, MORNING)]


@pytest.mark.parametrize(
    "spelling",
    ["2020-01-13 00:00:00", "2020-01-13T00:00:00.000", "1/13/2020 12:00 AM", "13JAN2020:00:00:00", "20200113"],
)
def test_every_spelling_of_a_midnight_is_a_day_and_a_second_later_is_a_time(known, spelling):
    assert known([spelling, "2020-01-13 00:00:01"]) == [END, MIDNIGHT + timedelta(seconds=1)]


def test_a_note_of_the_index_times_day_does_not_pass_it(kept):
    notes = "1,day before,2019-12-31 00:00:00\n1,died tonight,2020-01-01 00:00:00\n"
    for index_time in ("2020-01-01 08:00:00", "2020-01-01 00:00:00", "2020-01-01"):
        assert kept(notes, f"patient_id,index_time\n1,{index_time}").notes["text"].to_pylist() == ["day before"]


def test_a_note_at_the_index_time_is_dropped_unless_it_set_that_time(kept):
    notes = "1,before,2020-01-01 07:59:59\n1,at,2020-01-01 08:00:00\n1,after,2020-01-01 08:00:01\n"
    given = kept(notes, "patient_id,index_time\n1,2020-01-01 08:00")
    assert (given.notes["text"].to_pylist(), given.dropped) == (["before"], {Dropped.LATER: 2})
    reviewed = kept(notes, "patient_id,index_time,verdict,time_of_note\n1,2020-01-01 08:00,yes,2020-01-01 08:00")
    assert reviewed.notes["text"].to_pylist() == ["before", "at"]


def test_a_split_by_date_puts_a_day_on_the_same_side_in_every_spelling(known):
    times = known(["2022-12-31", "2022-12-31 00:00:00", "2023-01-01", "2023-01-01 00:00:00"])
    patients = pa.table(
        {"subject_id": list("abcd"), "index_time": pa.nulls(4, pa.timestamp("us")), "last_note_time": times}
    )
    assert assign_split(patients, SplitConfig(test_from=date(2023, 1, 1))).test.tolist() == [False, False, True, True]
