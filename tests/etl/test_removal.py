"""An opt-out holds: in later builds, and in all that was made before it."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

import caue_ehr
from caue_ehr import CaueError
from caue_ehr.cli.main import main
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.corpus.register import Register
from caue_ehr.etl.build_job import build_corpus
from caue_ehr.etl.removal import Ids, removed_keys, with_list
from caue_ehr.jobs.run_folder import write_result
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import prepare_once
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.storage.places import LocalPlace
from caue_ehr.tracking.runs import record_run

HERS = {"lung0", "lung1"}


def run(*arguments, status=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


@pytest.fixture(scope="module")
def ward(spark, ward_notes, tmp_path_factory):
    """A folder with a corpus, a model and a review, after which the person with two visits has opted out."""
    folder = tmp_path_factory.mktemp("ward")
    rows = [(own, "her" if own in HERS else f"p-{own}", f"Has asthma. {text}") for own, (text,) in ward_notes.items()]
    pd.DataFrame(rows, columns=["patient_id", "subject_id", "text"]).to_csv(folder / "notes.csv", index=False)
    build_corpus("notes", folder / "notes.csv", folder / "corpus", BuildConfig())
    corpus, work, config = Corpus(folder / "corpus"), LocalPlace.at(folder / "work"), TrainConfig(epochs=0)
    prepare_once(corpus, config, work)
    (folder / "far" / "model").mkdir(parents=True)
    write_result(work, corpus, config, folder / "far" / "model", None)
    run_id = record_run(folder / "far" / "model")
    review = caue_ehr.cohort(corpus.folder, "asthma").to_pandas()
    review.assign(verdict=review["patient_id"].map({"lung0": "yes", "lung2": "yes"})).to_csv(
        folder / "review.csv", index=False
    )
    (folder / "out.csv").write_text("lung0\n")
    done = run("build", "--remove", folder / "out.csv", "--output", corpus.folder, "--json")
    assert json.loads(done.stdout)["train_again"] == [f"{folder / 'far' / 'model'}, MLflow run {run_id}"]
    return folder


def patients(folder):
    return set(Corpus(folder).patients["patient_id"].to_pylist())


def test_an_older_model_shows_her_no_more(ward, ward_notes):
    index = caue_ehr.load_index(ward / "far" / "model")
    for text in (ward_notes["lung0"][0] * 3, "wheezing"):
        assert {match.patient_id for match in index.similar(text=text, k=99).matches} == ward_notes.keys() - HERS
    best = index.similar(text="digoxin", k=5).matches
    assert all("digoxin" in ward_notes[match.patient_id][0] for match in best)
    with pytest.raises(CaueError, match="None of the 62 patients"):
        index.similar(patient="lung1")
    assert "Train it again" in run("log", ward / "far" / "model", status=1).stderr


def test_an_older_model_embeds_her_no_more(ward, ward_notes, write_corpus, tmp_path):
    other = write_corpus(ward_notes | {"new visit": ["Asthma."]}, subjects=dict.fromkeys([*HERS, "new visit"], "her"))
    for number, source in enumerate([("--input", ward / "notes.csv"), ("--corpus", other.folder)]):
        run("embed", "--model", ward / "far" / "model", *source, "--output", tmp_path / f"{number}.parquet")
        assert set(read_embeddings(tmp_path / f"{number}.parquet").patient_ids) == ward_notes.keys() - HERS
    found = caue_ehr.cohort(other.folder, "asthma", model=ward / "far" / "model").patient_ids
    assert found and not {*HERS, "new visit"} & set(found)


def test_an_older_review_does_not_carry_her_on(ward, tmp_path):
    run("cohort", "--corpus", ward / "corpus", "--seeds", ward / "review.csv", "--output", tmp_path / "next.csv")
    table = pd.read_csv(tmp_path / "next.csv", dtype=str)
    assert not HERS & set(table["patient_id"]) and list(table.dropna(subset="verdict")["patient_id"]) == ["lung2"]


def test_neither_an_addition_nor_a_new_build_brings_her_back(ward, ward_notes):
    (ward / "more.csv").write_text("patient_id,subject_id,text\nlung1,,Gout.\nlater,her,Gout.\nnew,other,Gout.\n")
    build_corpus("notes", ward / "more.csv", ward / "corpus", BuildConfig(), add=True)
    assert patients(ward / "corpus") == ward_notes.keys() - HERS | {"new"}
    built = build_corpus("notes", ward / "notes.csv", ward / "corpus", BuildConfig(), overwrite=True)
    assert patients(ward / "corpus") == ward_notes.keys() - HERS
    assert built.dropped == {"notes of patients on the list to remove": 2}
    assert b"lung" not in (ward / "corpus" / "register.json").read_bytes()


VISITS = [Ids("1", "7", "1"), Ids("2", "7", "2"), Ids("7", "8", "7"), Ids("3", "9", "3")]
PEOPLE = [Ids(own, own, own) for own in ("1", "7", "8")]


@pytest.mark.parametrize(
    ("listed", "then", "later", "expected"),
    [
        ("person_id\n7", VISITS, VISITS, {"1", "2"}),
        ("patient_id\n7", VISITS, VISITS, {"7"}),
        ("patient_id,person_id\n3,\n1,7", VISITS, VISITS, {"1", "2", "3"}),
        ("patient_id\n1", VISITS, PEOPLE, {"7"}),
        ("patient_id\n7", PEOPLE, VISITS, {"1", "2"}),
        ("patient_id\n2", VISITS[2:], VISITS, {"1", "2"}),
        ("patient_id\n8", PEOPLE[:2], PEOPLE, {"8"}),
    ],
)
def test_a_visits_number_is_never_taken_for_a_persons(tmp_path, listed, then, later, expected):
    (tmp_path / "out.csv").write_text(listed)
    _, register = removed_keys(with_list(Register.new(), tmp_path / "out.csv", "utf-8", then), then)
    assert removed_keys(register, later)[0] == expected


def test_a_bare_list_of_people_is_not_passed_over_where_patients_are_visits(tmp_path):
    (tmp_path / "out.csv").write_text("8\n9\n")
    with pytest.raises(CaueError, match="Head the column person_id"):
        with_list(Register.new(), tmp_path / "out.csv", "utf-8", VISITS)
