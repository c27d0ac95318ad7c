"""`caue similar`: its files in and out."""

import csv
import json

import pandas as pd
import pytest
from click.testing import CliRunner

from caue_ehr import CaueError
from caue_ehr.cli.main import main
from caue_ehr.search.query_files import read_ids


@pytest.fixture
def similar(run):
    def invoke(*arguments, status=0):
        done = CliRunner().invoke(main, ["similar", "--model", str(run), *map(str, arguments)], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return invoke


@pytest.fixture
def listed(index, tmp_path):
    def read(content):
        (tmp_path / "ids.csv").write_bytes(content.encode())
        return set(read_ids(tmp_path / "ids.csv", index.people.table, "utf-8"))

    return read


@pytest.mark.parametrize(
    "content",
    [
        "heart2\n007\n",
        "\ufeffPatient ID\r\n heart2 \r\n\r\n007\r\nheart2",
        "Known cases\nname;HADM_ID\nA;heart2\nB;007\n",
        "subject_id,patient_id\nperson,heart2\nperson,007\n",
    ],
)
def test_a_list_is_read_as_people_save_it(listed, content):
    assert listed(content) == {"heart2", "007"}


def test_a_list_of_subjects_names_all_their_admissions(listed):
    assert listed("subject_id\nperson\n") == {"heart0", "heart0b"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("heart2\n7\n", "line 2: the id differs"),
        ("HEART2\n", "line 1: the id differs"),
        ("person\n", "none of its ids is a known patient_id"),
        ("patient_id,x\nheart2,1\n,2\n", "line 3: the id is empty"),
        ("", "is empty"),
    ],
)
def test_a_list_that_would_silently_miss_someone_is_refused(listed, content, message):
    with pytest.raises(CaueError, match=message):
        listed(content)


def test_a_cohort_is_grown_filtered_and_exported(similar, tmp_path):
    (tmp_path / "seeds.txt").write_text("lung0\nlung1\nlung2\nstranger\n")
    (tmp_path / "out.csv").write_text("patient_id\nlung4\n")
    done = similar(
        *("--seeds", tmp_path / "seeds.txt", "--exclude", tmp_path / "out.csv", "--sex", "f", "--max-age", 60),
        *("-k", 3, "--output", tmp_path / "cohort.parquet", "--json"),
    )
    table = pd.read_parquet(tmp_path / "cohort.parquet")
    assert set(table["patient_id"]) == {"lung6", "lung8", "lung10"}
    document = json.loads(done.stdout)
    assert [match["reasons"][0]["sentence"] for match in document["matches"]] == table["reason1_sentence"].tolist()
    assert [seed["subject_id"] for seed in document["seeds"]] == ["lung0", "lung1", "lung2"]
    assert "1 of 4 ids are unknown" in done.stderr and "stranger" not in done.stderr


def test_seeds_are_a_bare_list_or_have_verdicts(similar, tmp_path):
    (cases := tmp_path / "cases.csv").write_text("patient_id,is_case\nlung0,1\nheart0,0\n")
    assert '"is_case" may say who belongs' in similar("--seeds", cases, status=1).stderr
    assert "holds verdicts" in similar("--query=cough", "--output", cases, "--overwrite", status=1).stderr
    similar("--query=cough", "--exclude", cases, "-k", 3, "--output", found := tmp_path / "found.csv")
    assert len(json.loads(similar("--seeds", found, "--json").stdout)["seeds"]) == 3
    similar("--query=cough", "--output", found, "--overwrite")


def test_seeds_are_one_cohort_of_omops_table(similar, tmp_path):
    (path := tmp_path / "COHORT.csv").write_text("cohort_definition_id,subject_id\n1,lung0\n1,lung1\n2,heart2\n")
    assert "several cohorts" in similar("--seeds", path, status=1).stderr
    seeds = json.loads(similar("--seeds", path, "--set=cohort_definition_id=1", "--json").stdout)["seeds"]
    assert [seed["subject_id"] for seed in seeds] == ["lung0", "lung1"]


def test_formulas_are_text_in_csv_and_unchanged_in_parquet(similar, notes, tmp_path):
    [note] = notes["=1+1"]
    for name in ("found.csv", "found.parquet"):
        similar("--query", note, "-k", 1, "--output", tmp_path / name)
    [row] = csv.DictReader((tmp_path / "found.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["patient_id"], row["reason1_sentence"][:5]) == ("'=1+1", "'=cmd")
    assert not any(cell.startswith("=") for cell in row.values())
    assert pd.read_parquet(tmp_path / "found.parquet")["patient_id"].tolist() == ["=1+1"]


def test_a_note_cannot_send_control_codes_to_the_terminal(similar, notes, tmp_path):
    (tmp_path / "note.txt").write_text(notes["<i>markup</i>"][0], encoding="utf-8-sig")
    shown = similar("--note", tmp_path / "note.txt", "-k", 1, "--json").stdout
    assert "\x1b" in json.loads(shown)["matches"][0]["reasons"][0]["sentence"]
    assert " [2J Vertigo" in " ".join(similar("--note", tmp_path / "note.txt", "-k", 1).stdout.split())


def test_a_note_in_another_encoding_is_refused_until_that_is_named(similar, tmp_path):
    (tmp_path / "note.txt").write_text("Asthma, café.", encoding="utf-16")
    assert "not valid utf-8" in similar("--note", tmp_path / "note.txt", status=1).stderr
    named = similar("--note", tmp_path / "note.txt", "--set", "encoding=utf-16")
    assert named.stdout == similar("--query", "Asthma, café.").stdout


def test_nobody_left_is_said_and_exported_as_a_header(similar, tmp_path):
    assert "Nobody is left" in similar("--query", "asthma", "--min-age", 99).stdout
    similar("--query", "asthma", "--min-age", 99, "--output", tmp_path / "none.csv")
    assert pd.read_csv(tmp_path / "none.csv").shape == (0, 8)


def test_an_existing_output_is_kept(similar, tmp_path):
    (tmp_path / "found.csv").write_text("mine")
    assert "--overwrite" in similar("--query", "asthma", "--output", tmp_path / "found.csv", status=1).stderr
    assert (tmp_path / "found.csv").read_text() == "mine"
