"""Which notes a patient gets. A build applies the same code to each shard."""

import json

import pytest

from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import with_values
from caue_ehr.embed.note_files import read_notes
from caue_ehr.errors import CaueError
from caue_ehr.ingest import selection
from caue_ehr.ingest.local_notes import file_rows

OMOP = """note_id,person_id,visit_occurrence_id,note_date,note_datetime,note_title,note_text
1,p,v1,2024-01-01,2024-01-01 09:00:00,Progress ,morning
2,p,v1,2024-01-01,2024-01-01 00:00:00,Letter,hour unknown
3,p,v2,2024-03-01,,progress,march
4,p,,2024-04-01,,Letter,no visit
"""
DATED = """patient_id,time,signed_time,text
a,2023-01-01 08:00,,last year
a,2024-01-10 12:00,,at the index time
a,2024-01-10 08:00,2024-01-10 12:01,signed later
a,2024-01-10,,same day
a,2024-01-09,,day before
a,,,undated
b,2024-01-01,,not in the cohort
"""


@pytest.fixture
def read(tmp_path):
    def texts_and_dropped(notes, cohort=None, **settings):
        (tmp_path / "notes.csv").write_text(notes)
        if cohort:
            (tmp_path / "cohort.csv").write_text(cohort)
        config = with_values(BuildConfig(), {f"notes.{key}": value for key, value in settings.items()})
        records = read_notes(tmp_path / "notes.csv", config, cohort and tmp_path / "cohort.csv")
        texts = {}
        for note in records.notes.to_pylist():
            texts.setdefault(note["patient_id"], []).append(note["text"])
        return texts, records.dropped

    return texts_and_dropped


def test_a_vector_is_for_a_person_or_a_visit(read):
    assert read(OMOP) == ({"p": ["morning", "hour unknown", "march", "no visit"]}, {})
    assert read(OMOP, unit="visit") == (
        {"v1": ["morning", "hour unknown"], "v2": ["march"]},
        {"notes without a patient or visit id": 1},
    )


def test_note_types_are_compared_trimmed_and_in_any_case(read):
    assert read(OMOP, categories=["PROGRESS"]) == ({"p": ["morning", "march"]}, {"notes of other types": 2})
    assert read(OMOP, exclude_categories=["progress"])[0] == {"p": ["hour unknown", "no visit"]}


def test_midnight_beside_a_date_column_is_an_unknown_hour(read):
    assert read(OMOP, "person_id,index_time\np,2024-01-01 12:00\n")[0] == {"p": ["morning"]}


def test_rows_of_a_split_note_join_in_numeric_order(read):
    rows = "patient_id,note_id,line,text\na,n,10,end\na,n,2,dle \na,n,1,mid\na,n,2,dle \na,m,1,other\n"
    assert read(rows) == ({"a": ["other", "middle end"]}, {"repeated rows of split notes": 1})


def test_a_split_note_is_known_when_its_last_row_is(read):
    rows = "patient_id,note_id,line,time,text\na,n,1,2024-01-01,x\na,n,2,2024-02-01,y\na,m,1,2024-01-01,z\n"
    assert read(rows, "patient_id,index_time\na,2024-01-15 00:00\n")[0] == {"a": ["z"]}


def test_a_cohort_keeps_only_notes_known_by_the_index_time(read):
    assert read(DATED, "patient_id,index_time,lookback_days\na,2024-01-10 12:00,30\nc,2024-01-10 12:00,\n") == (
        {"a": ["day before"]},
        {
            "notes of patients outside the cohort": 1,
            "notes without a time": 1,
            "notes after the index time": 3,
            "notes before the look-back": 1,
            "patients with no note left": 1,
        },
    )


def test_one_person_may_have_several_index_times(read):
    texts, _ = read(DATED, "patient_id,index_time\na,2023-06-01\na,2024-01-10\n")
    assert texts == {"a@2023-06-01T00:00:00": ["last year"], "a@2024-01-10T00:00:00": ["last year", "day before"]}


def test_a_cohort_may_name_its_own_rows_and_take_their_subjects_notes(read):
    texts, _ = read(OMOP, "patient_id,subject_id,index_time\nfirst,p,2024-02-01\nsecond,p,2024-03-02\n")
    assert texts == {"first": ["morning", "hour unknown"], "second": ["morning", "hour unknown", "march"]}


def test_empty_duplicate_and_short_notes_are_counted(read):
    assert read("patient_id,text\na,one two three\na,one two three \na, \nb,one\n", min_tokens=2) == (
        {"a": ["one two three"]},
        {"empty notes": 1, "duplicate notes": 1, "notes with too few tokens": 1, "patients with no note left": 1},
    )


@pytest.mark.parametrize(
    ("notes", "cohort", "settings", "message"),
    [
        ("patient_id,body\na,x\n", None, {}, "Set notes.columns.text"),
        ("patient_id,text\na,x\n", None, {"min_tokens": 5}, "no note is left.*Lower notes.min_tokens"),
        ("patient_id,text\na,x\n", None, {"unit": "visit"}, "Set notes.columns.visit_id"),
        ("patient_id,subject_id,text\na,s,x\na,t,y\n", None, {}, "lines 2 and 3 .* two different subjects"),
        ("patient_id,note_id,line,text\na,n,1,x\na,n,1,y\n", None, {}, "lines 2 and 3 hold different texts"),
        ("patient_id,text\na,x\n", "patient_id,index_time\na,2024-01-01\n", {}, "needs each note's time"),
        ("patient_id,time,text\n007,2020-01-01,x\n", "patient_id,index_time\n7,2024-01-01\n", {}, "leading zeros"),
        (DATED, "patient_id,index_time\na,2024-01-10 12:00Z\n", {}, "UTC offsets"),
        (DATED, "patient_id,index_time\na,\n", {}, "line 2: index_time is empty"),
        (DATED, "patient_id;index_time;lookback\na;2024-01-10;1.200\n", {}, "line 2: the point in lookback_days"),
    ],
    ids=range(10),
)
def test_input_that_could_be_misread_is_refused(read, notes, cohort, settings, message):
    with pytest.raises(CaueError, match=message):
        read(notes, cohort, **settings)


def test_the_limit_on_a_note_holds_for_its_joined_rows(read, monkeypatch):
    monkeypatch.setattr(selection, "MAX_CELL_CHARACTERS", 5)
    with pytest.raises(CaueError, match="line 2: the rows of this note add up to more than 5"):
        read("patient_id,note_id,line,text\na,n,1,abc\na,n,2,def\n")


def test_a_folder_holds_one_text_for_each_patient(tmp_path):
    for name, text in {"007.txt": "\ufeffcafé\r\n", "._007.txt": "fork", "README.txt": "about"}.items():
        (tmp_path / name).write_bytes(text.encode())
    notes = read_notes(tmp_path, BuildConfig()).notes
    assert notes.select(["patient_id", "text"]).to_pylist() == [{"patient_id": "007", "text": "café\r\n"}]


def test_a_table_saved_as_txt_is_not_taken_for_one_note(tmp_path):
    (tmp_path / "export.txt").write_text("Patient ID\tText\r\n1\tcough\r\n")
    notes = read_notes(tmp_path / "export.txt", BuildConfig()).notes
    assert notes.select(["patient_id", "text"]).to_pylist() == [{"patient_id": "1", "text": "cough"}]


def test_the_patients_of_a_fhir_export_stay_in_the_order_of_their_first_notes(tmp_path):
    report = {"resourceType": "DiagnosticReport", "conclusion": "Normal."}
    lines = (json.dumps(report | {"id": id, "subject": {"reference": f"Patient/{id}"}}) for id in "cab")
    (tmp_path / "reports.ndjson").write_text("\n".join(lines))
    assert file_rows(tmp_path, BuildConfig())["key"].to_pylist() == list("cab")
