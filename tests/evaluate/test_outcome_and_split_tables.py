import gzip
from datetime import date, datetime

import pytest

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.config.load import load_config
from caue_ehr.config.split import SplitConfig
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.outcome import read_outcome
from caue_ehr.ingest.splitting import assign_split


@pytest.fixture
def people(patient_table):
    return patient_table([{"patient_id": id} for id in ("007", "2", "3", "4")])


@pytest.fixture
def visits(patient_table):
    """Visit 1 is not person 1's."""
    owners = {"1": "2", "2": "1", "3": "1", "4": "3"}
    return patient_table([{"patient_id": visit, "subject_id": person} for visit, person in owners.items()])


@pytest.fixture
def windows(patient_table):
    """One person at two index times, and another at one."""
    rows = [("a@2024-01-05T00:00:00", "a", 1), ("a@2024-03-05T00:00:00", "a", 3), ("b", "b", 2)]
    return patient_table(
        [
            {"patient_id": id, "source_id": person, "subject_id": person, "index_time": datetime(2024, month, 5)}
            for id, person, month in rows
        ]
    )


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def outcomes(path, patients, **settings):
    return read_outcome(path, patients, EvaluateConfig(**settings)).to_pylist()


def parts(patients, encoding="utf-8", **settings):
    split = assign_split(patients, SplitConfig(**settings), encoding)
    return ["train" if train else "test" if test else None for train, test in zip(split.train, split.test, strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        "patient_id,outcome\n007,1\n2,0\n3,\n",
        "\ufeffPatient ID;Outcome\r\n007;TRUE\r\n\r\n2;FALSE\r\n3;NA\r\n",
        "Export of outcomes\n\nward\toutcome\tperson_id\nA\tyes\t007\nB\tno\t2\n",
        "patient_id,readmitted\n2,0.0\n007,1.0\n007,1.0\n99,1.0\n",
        "readmitted,patient_id\n,3\n1,007\n0,2\n",
        "007,1\n2,0\n",
    ],
)
def test_an_outcome_table_reads_the_same_however_it_was_saved(people, saved, content):
    assert outcomes(saved(content), people) == [True, False, None, None]
    assert outcomes(saved(gzip.compress(content.encode()), "table.csv.gz"), people) == [True, False, None, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("patient_id,outcome\n007,1\n2,2\n", "line 3: outcome is not 1 or 0"),
        ("patient_id,outcome\n2,1\n3,0\n2,0\n", "line 4: an earlier row gives this patient another value"),
        ("patient_id,outcome\n7,1\n2,0\n", "only in leading zeros"),
        ("patient_id,outcome\n8,1\n9,0\n", "no row has the patient_id of a patient"),
        ("patient_id,outcome\n2,1\n3,1\n", "only patients with the outcome"),
        ("patient_id,outcome\n2,\n", "is empty"),
        ("patient_id,readmitted\n", "has no rows"),
        ("patient_id,died,readmitted\n2,1,0\n3,1,\n", "found patient_id, died, readmitted. Set outcome_column"),
        ("visit_id,outcome\n2,1\n3,0\n", "lists visits, but the corpus's patients are people"),
    ],
)
def test_a_faulty_outcome_table_is_refused_with_its_cause(people, saved, content, message):
    with pytest.raises(CaueError, match=f"table.csv: .*{message}"):
        outcomes(saved(content), people)


def test_a_named_outcome_column_is_never_replaced_by_another(people, saved):
    both = saved("patient_id,died,readmitted\n007,1,0\n2,0,1\n")
    assert outcomes(both, people, outcome_column="readmitted") == [False, True, None, None]
    with pytest.raises(CaueError, match='no column "readmitted"'):
        outcomes(saved("patient_id,died\n007,1\n2,0\n"), people, outcome_column="readmitted")


def test_rows_that_match_nobody_are_counted_without_their_ids(people, saved, caplog, monkeypatch):
    monkeypatch.setattr("caue_ehr.ingest.patient_tables.logger.handlers", [caplog.handler])
    outcomes(saved("patient_id,outcome\n2,1\n3,0\nstranger,1\n"), people)
    assert "match no patient of the corpus: 1" in caplog.text
    assert "stranger" not in caplog.text


def test_each_index_time_has_its_own_outcome(windows, saved):
    table = saved("person_id,index_date,outcome\na,5 March 2024,1\na,2024-01-05,0\nb,2024-02-05 00:00,0\n")
    assert outcomes(table, windows) == [False, True, False]
    by_own_id = saved("patient_id,outcome\na@2024-01-05T00:00:00,1\nb,0\n")
    assert outcomes(by_own_id, windows) == [True, None, False]
    with pytest.raises(CaueError, match="line 2: this id has several visits or index times"):
        outcomes(saved("person_id,outcome\na,1\nb,0\n"), windows)


def test_a_persons_number_is_never_taken_for_a_visits(visits, saved):
    assert outcomes(saved("person_id,readmitted\n2,1\n3,0\n"), visits) == [True, None, None, False]
    assert outcomes(saved("patient_id,visit_id,outcome\n2,1,1\n1,2,0\n"), visits) == [True, False, None, None]
    by_person = saved("subject_id,split\n1,test\n2,train\n3,train\n")
    assert parts(visits, file=str(by_person)) == ["train", "test", "test", "train"]


def test_a_split_file_leaves_out_validation_patients_and_the_unlisted(people, saved):
    table = saved("Patient ID;Set\r\n007;Training\r\n2;TEST\r\n3;val\r\n")
    assert parts(people, file=str(table)) == ["train", "test", None, None]


def test_no_visit_of_a_tested_person_is_trained_on(visits, saved):
    table = saved("visit_id,split\n1,train\n2,train\n3,test\n4,train\n")
    assert parts(visits, file=str(table)) == ["train", None, "test", "train"]


def test_the_test_period_starts_on_its_first_day(patient_table):
    times = [datetime(2024, 1, 31, 23, 59), datetime(2024, 2, 1), None]
    rows = [{"patient_id": str(n), "last_note_time": time} for n, time in enumerate(times)]
    rows.append({"patient_id": "3", "last_note_time": times[0], "index_time": times[1]})
    assert parts(patient_table(rows), test_from=date(2024, 2, 1)) == ["train", "test", None, "test"]


def test_a_random_split_takes_a_share_of_whole_subjects(patient_table, admissions):
    patients = patient_table(admissions)
    split = assign_split(patients, SplitConfig(test_share=0.25))
    assert len(set(patients.filter(split.test)["subject_id"].to_pylist())) == 20
    assert (split.train ^ split.test).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("patient_id,split\n2,train\n3,0\n", "line 3: split is not train, test or validation"),
        ("patient_id,split\n2,train\n", "leaves no patient to test on"),
        ("patient_id,split\n2,test\n", "leaves no patient to train on"),
    ],
)
def test_a_faulty_split_is_refused_with_its_cause(people, saved, content, message):
    with pytest.raises(CaueError, match=message):
        parts(people, file=str(saved(content)))


def test_a_date_cannot_split_a_corpus_without_times(people):
    with pytest.raises(CaueError, match="no index times and no dated notes"):
        parts(people, test_from=date(2024, 1, 1))


def test_a_split_in_another_encoding_names_the_setting_that_reads_it(people, saved):
    table = str(saved("patient_id,split,site\n2,train,Zürich\n3,test,Genève\n".encode("cp1252")))
    with pytest.raises(CaueError, match=r"--set encoding=cp1252"):
        parts(people, file=table)
    assert parts(people, file=table, encoding="cp1252") == [None, "train", "test", None]


def test_an_unknown_encoding_is_refused():
    with pytest.raises(CaueError, match="an encoding such as"):
        load_config(EvaluateConfig, None, ["encoding=ansi-x"])
