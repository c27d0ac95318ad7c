"""Files that look clean, and what they must be read as."""

import io
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest

from caue_ehr import CaueError
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.train import WordsConfig
from caue_ehr.embed.note_files import read_notes
from caue_ehr.features.word_vectors import word_vectors
from caue_ehr.ingest import archives
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.ingest.table_reader import read_table
from caue_ehr.ingest.values import parse_flags


@pytest.fixture
def read(tmp_path):
    def read(text, name="notes.csv", cohort=None):
        (tmp_path / name).write_text(text)
        if cohort:
            (tmp_path / "cohort.csv").write_text(f"patient_id,index_time\n{cohort}")
        return read_notes(tmp_path / name, BuildConfig(), cohort and tmp_path / "cohort.csv")

    return read


def test_missing_ids_are_dropped_and_numbers_have_one_spelling(read):
    ids = ["NA", "NaN", "#N/A", "nan", "None", "<NA>", "1001.000000000", "1001", '"1001,00"', "10.10", "Nancy"]
    found = read("patient_id,text\n" + "".join(f"{own},note {number}\n" for number, own in enumerate(ids)))
    assert (list(found.subjects), found.dropped) == (["10.10", "1001", "Nancy"], {Dropped.NO_ID: 6})


@pytest.mark.parametrize(
    "footer",
    [
        "(40 rows affected)",
        "(2 rows)",
        "(1 row(s) affected),",
        "2 rows selected.",
        "Completion time: 2024-01-31T10:00:00.1+01:00",
    ],
)
def test_what_a_database_adds_is_passed_over_and_counted(read, footer):
    found = read(f'patient_id,text\n----------,----\n1,"cough\n(2 rows)"\n2,fever\n\n{footer}\n')
    assert (found.notes["text"].to_pylist(), found.dropped) == (["cough\n(2 rows)", "fever"], {Dropped.NO_DATA: 2})


@pytest.mark.parametrize(("name", "separator"), [("a.txt", "\t"), ("a.txt", ","), ("a.psv", "|"), ("NOTE.txt", "|")])
def test_a_table_is_one_under_any_name(read, name, separator):
    text = "Export of 31 January\npatient_id,text\n1,cough\n2,fever\n".replace(",", separator)
    assert list(read(text, name).subjects) == ["1", "2"]


@pytest.mark.parametrize("text", ["MRN\tBODY\n1\tcough\n2\tfever\n", "1\tcough\n2\tfever\n", "MRN,BODY\n1,cough\n"])
def test_a_text_file_that_is_a_table_of_unknown_columns_is_refused(read, text):
    with pytest.raises(CaueError, match='no column "patient_id"'):
        read(text, "a.txt")
    assert list(read("Cough, since Monday\nFever, since today\n", "a.txt").subjects) == ["a"]


@pytest.mark.parametrize(
    ("before", "after", "index"),
    [
        ("2024-01-01T23:00+09:00,", "2024-01-01T10:00-05:00,", "2024-01-01T14:30Z"),
        ("2024-01-01T09:00-05:00,", "2024-01-01,", "2024-01-01T20:00-05:00"),
        ("2024-01-01T09:00-05:00,", "2024-01-01T00:00-05:00,2024-01-01", "2024-01-01T20:00-05:00"),
        ("2024-01-01,", "2024-01-02T09:00+10:00,", "2024-01-02T01:00+10:00"),
        ("2024-01-01T23:00+10:00,", "2024-01-02T09:00+10:00,", "2024-01-02\n2,2024-01-01T10:00+10:00"),
    ],
)
def test_times_in_different_zones_are_compared_as_instants(read, before, after, index):
    found = read(f"patient_id,text,time,date\n1,before,{before}\n1,after,{after}\n", cohort=f"1,{index}")
    assert found.notes["text"].to_pylist() == ["before"]


def test_a_flag_is_read_in_any_spelling_of_its_number(tmp_path):
    (tmp_path / "a.csv").write_text(
        "id;outcome\n" + "".join(f"a;{own}\n" for own in ["1E+00", "1.00", "1,0", "0.000000", "0e0"])
    )
    assert (
        parse_flags(read_table(tmp_path / "a.csv", ["id", "outcome"]), "outcome").to_pylist()
        == [True] * 3 + [False] * 2
    )


def test_a_model_of_fasttext_is_refused_by_name(tmp_path):
    (tmp_path / "cc.bin").write_bytes(b"\xba\x16\x4f\x2f\x0c\x00\x00\x00" + b"\xff" * 99)
    with pytest.raises(CaueError, match=r"fastText.*\.vec"):
        word_vectors([], ["a"], WordsConfig(vectors=str(tmp_path / "cc.bin")), 0)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    header = ["Patient ID", "Text", "Time", "Sex"]
    first = [["Notes of January"], [], header, [7, 'Said "no",\nleft', date(2024, 1, 31)]]
    book = workbook(about=[["An export"]], one=first, two=[header, [12345678901, "b", datetime(2024, 2, 1, 9)]])
    book["one"]["A4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert read_notes(tmp_path / "a.xlsx", BuildConfig()).notes.select(["patient_id", "text", "time"]).to_pydict() == {
        "patient_id": ["007", "12345678901"],
        "text": ['Said "no",\nleft', "b"],
        "time": [datetime(2024, 1, 31, 23, 59, 59, 999999), datetime(2024, 2, 1, 9)],
    }


@pytest.mark.parametrize(
    ("row", "cause"), [([1234567890123456789, "a"], "rounded"), ([1, "a" * 32_767], "cuts text off")]
)
def test_what_excel_has_spoilt_is_refused(tmp_path, row, cause):
    workbook(one=[["patient_id", "text"], row]).save(tmp_path / "a.xlsx")
    with pytest.raises(CaueError, match=f"line 2: .*{cause}"):
        read_notes(tmp_path / "a.xlsx", BuildConfig())


def test_a_zip_is_named_in_messages_stays_in_its_folder_and_has_a_limit(tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../../escaped.csv", "patient_id,text\n1,a,b\n" + "\n" * 2000)
    with pytest.raises(CaueError, match=r"a\.zip/escaped\.csv: line 2"):
        read_notes(path, BuildConfig())
    assert not Path(tmp_path.anchor, "tmp", "escaped.csv").exists()
    with pytest.raises(CaueError, match="the limit"):
        archives.open_archive(path, "a.zip", limit=2000)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(CaueError, match="cut off"):
        read_notes(path, BuildConfig())


def rewritten(book, path, changes):
    """Save a workbook with some of its XML replaced."""
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name).decode()
            for before, after in changes.items():
                content = content.replace(before, after)
            new.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "stored",
    ["a_x000D_\n" * 10_922 + "a", "a\r\n" * 10_922 + "a", "\U0001f600" + "a" * 32_765],
    ids=["escaped", "bare", "emoji"],
)
def test_a_cut_cell_is_refused_however_its_characters_are_stored(tmp_path, stored):
    book = workbook(one=[["patient_id", "text"], [1, "PLACE"]])
    with pytest.raises(CaueError, match=r"line 2: .*cuts text off"):
        read_notes(rewritten(book, tmp_path / "a.xlsx", {"PLACE": stored}), BuildConfig())
    assert read_notes(rewritten(book, tmp_path / "a.xlsx", {"PLACE": stored[:-1]}), BuildConfig()).notes


def test_a_strict_workbook_is_read_like_any_other(tmp_path):
    book = workbook(one=[["patient_id", "text", "time"], [7, "pain_x000B_Plan", datetime(2024, 2, 1, 9)]])
    book.iso_dates = True
    strict = {
        f"http://schemas.openxmlformats.org/{part}/2006/": f"http://purl.oclc.org/ooxml/{part}/"
        for part in ("spreadsheetml", "officeDocument", "drawingml")
    }
    strict |= {"<workbook ": '<workbook conformance="strict" ', "<workbookPr/": '<workbookPr dateCompatibility="0"/'}
    notes = read_notes(rewritten(book, tmp_path / "a.xlsx", strict), BuildConfig()).notes
    assert notes.select(["patient_id", "text", "time"]).to_pylist() == [
        {"patient_id": "7", "text": "pain\vPlan", "time": datetime(2024, 2, 1, 9)}
    ]


@pytest.mark.parametrize(
    "name",
    [b"notes\\M\xc3\xbcller.txt", b"notes/Mu\xcc\x88ller.txt", b"notes/M\x81ller.txt"],
    ids=["windows", "mac", "dos"],
)
def test_a_name_in_a_zip_gives_the_same_id_whatever_packed_it(tmp_path, name):
    stand_in = "x" * len(name)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("notes\\", "")
        archive.writestr(stand_in, "cough")
        archive.writestr("notes/Šimek.txt", "fever")
    (tmp_path / "a.zip").write_bytes(content.getvalue().replace(stand_in.encode(), name))
    assert list(read_notes(tmp_path / "a.zip", BuildConfig()).subjects) == ["Müller", "Šimek"]
