from datetime import datetime

import pyarrow as pa
import pytest

from caue_ehr.errors import CaueError
from caue_ehr.ingest.table_reader import read_table
from caue_ehr.ingest.values import LINE, SOURCE, parse_flags, parse_numbers, parse_times


def column(*cells):
    return pa.table({"x": pa.array(cells, pa.string()), LINE: range(2, len(cells) + 2)}, metadata={SOURCE: "t.csv"})


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-01-31 14:30:00",
        "2024-01-31T14:30",
        "2024/1/31 14:30:00.000",
        "1/31/2024 2:30 PM",
        "31.01.2024 14:30",
        "31JAN2024:14:30:00",
        "Wednesday, January 31st, 2024 at 2:30pm",
        "2024-01-31T15:30:00+01:00",
        "2024-01-31 15:30:00.0000000 +01:00",
        "2024-01-31 09:30:00.0 -5:00",
        "2024-01-31 09:30:00.0 America/New_York",
    ],
)
def test_spellings_of_a_time_agree(spelling):
    assert parse_times(column(spelling, None), "x").to_pylist() == [datetime(2024, 1, 31, 14, 30), None]


def test_a_bare_date_can_count_as_the_end_of_its_day():
    assert parse_times(column("2024-01-31"), "x", day_as_end=True)[0].as_py() == datetime(
        2024, 1, 31, 23, 59, 59, 999_999
    )


def test_the_order_of_day_and_month_comes_from_the_column_or_the_setting():
    assert parse_times(column("01/02/2024", "13/02/2024"), "x")[0].as_py() == datetime(2024, 2, 1)
    assert parse_times(column("01/02/2024"), "x", day_first=False)[0].as_py() == datetime(2024, 1, 2)
    with pytest.raises(CaueError, match=r"t\.csv: line 2: .*day_first"):
        parse_times(column("01/02/2024", "03/02/2024"), "x")


@pytest.mark.parametrize(
    "cell", ["45322.6", "31/01/24", "2024-02-30 10:00:00", "2024-01-31 10:00+01:00", "2024-01-31 10:00 Mars/Base"]
)
def test_a_time_that_could_be_misread_names_its_line(cell):
    with pytest.raises(CaueError, match=r"t\.csv: line 3: "):
        parse_times(column("2024-01-31 10:00:00", cell), "x")


def test_numbers_take_a_decimal_comma_unless_it_could_mark_thousands():
    assert parse_numbers(column("61.5", "61,5", "3,4937", "n/a"), "x").to_pylist() == [61.5, 61.5, 3.4937, None]
    with pytest.raises(CaueError, match="line 2: x is not a plain number"):
        parse_numbers(column("1,200"), "x")


def test_flags_take_usual_spellings_and_no_others():
    assert parse_flags(column("1", "No", "TRUE", "0.0", None), "x").to_pylist() == [True, False, True, False, None]
    with pytest.raises(CaueError, match="line 2: x is not 1 or 0"):
        parse_flags(column("2"), "x")


@pytest.mark.parametrize(
    ("parse", "cell"),
    [(parse_times, "Mrs Quill"), (parse_times, "01/02/1931"), (parse_numbers, "Quill"), (parse_flags, "Quill")],
)
def test_a_refusal_gives_the_file_the_line_and_the_column_but_never_the_cell(tmp_path, parse, cell):
    (tmp_path / "t.csv").write_text(f"patient_id,value\n1,{cell}\n")
    with pytest.raises(CaueError, match=r"t\.csv: line 2: value ") as raised:
        parse(read_table(tmp_path / "t.csv", ["patient_id", "value"]), "value")
    assert cell.lower() not in str(raised.value).lower()


def test_a_first_row_that_may_be_data_is_not_shown_as_a_header(tmp_path):
    (tmp_path / "t.csv").write_text("Quill,Has gout\n")
    with pytest.raises(CaueError, match="found no header row") as raised:
        read_table(tmp_path / "t.csv", ["patient_id", "text"])
    assert "Quill" not in str(raised.value)
