"""Verdicts: reading them, learning from them, keeping them, and building from them."""

import json
from datetime import datetime

import openpyxl
import pytest

import caue_ehr
from caue_ehr import CaueError
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.ingest.index_times import read_cohort

WHERE = "edema or cough"


@pytest.fixture(scope="module")
def run(train_here, small_config, ward_corpus):
    from caue_ehr.storage.embeddings import read_embeddings
    from caue_ehr.storage.run_manifest import RunManifest

    folder = train_here(ward_corpus, small_config("pooled"))
    fingerprint = read_embeddings(folder / "embeddings.parquet").model_fingerprint
    RunManifest(name="caue", corpus=ward_corpus.record, config={}, model_fingerprint=fingerprint).write(folder)
    return folder


@pytest.fixture
def first(ward_corpus, tmp_path):
    caue_ehr.cohort(ward_corpus.folder, WHERE).save(tmp_path / "first.csv")
    return tmp_path / "first.csv"


@pytest.fixture
def verdicts(first, rows):
    """The reviewer wants the heart patients, and has read three of each kind."""
    listed = [row["patient_id"] for row in rows(first)]
    hearts, lungs = ([own for own in listed if own.startswith(kind)] for kind in ("heart", "lung"))
    return dict(zip(hearts, ["yes", "Y", " TRUE "], strict=False)) | dict(zip(lungs, ["no", "0", "?"], strict=False))


@pytest.mark.parametrize("with_model", [False, True])
def test_verdicts_rank_the_rest_and_suggest_those_whom_the_criteria_miss(
    ward_corpus, run, first, fill, verdicts, with_model
):
    found = caue_ehr.cohort(ward_corpus.folder, seeds=fill(first, verdicts), model=run if with_model else None, k=4)
    table = found.to_pandas()
    waiting = table[table["verdict"].isna()]
    listed = [own[:4] for own in waiting[waiting["meets_criteria"] == "yes"]["patient_id"]]
    assert {"hear", "lung"} == set(listed)
    scores = waiting["score"].groupby(waiting["patient_id"].str[:4])
    assert scores.min()["hear"] > scores.max()["lung"]
    assert [own[:5] for own in waiting[waiting["meets_criteria"] == "no"]["patient_id"]] == ["heart"] * 4
    assert (found.precision.accepted, found.precision.rejected, found.precision.unsure) == (3, 2, 1)
    assert len(found.patient_ids) == len(listed) + 3


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_verdicts_and_comments_outlive_rounds_and_new_criteria(ward_corpus, first, fill, verdicts, tmp_path, ending):
    filled = fill(first, verdicts, ";", comment="=see note")
    filled.write_text(
        filled.read_text() + "gone;gone;;no" + ";" * (filled.read_text().partition("\n")[0].count(";") - 3)
    )
    caue_ehr.cohort(ward_corpus.folder, f"{WHERE} or epilepsy", seeds=filled, carry_verdicts=True).save(
        second := tmp_path / f"second.{ending}"
    )
    table = (
        caue_ehr.cohort(ward_corpus.folder, seeds=second).to_pandas().dropna(subset="verdict").set_index("patient_id")
    )
    assert dict(table["verdict"]) == dict(
        zip([*verdicts, "gone"], ["yes"] * 3 + ["no", "no", "unsure", "no"], strict=True)
    )
    assert {own.lstrip("'") for own in table["comment"].dropna()} == {"=see note"}
    assert "epilepsy_sentence" in table


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_no_command_replaces_a_file_that_holds_verdicts(caue, ward_corpus, run, first, fill, verdicts, encoding):
    filled = fill(first, verdicts, comment="é")
    filled.write_text(filled.read_text(), encoding)
    saved = filled.read_bytes()
    with pytest.raises(CaueError, match="holds verdicts"):
        caue_ehr.cohort(ward_corpus.folder, WHERE).save(filled, overwrite=True)
    if encoding == "utf-8":
        done = caue("similar", "--model", run, "--query=cough", "--output", filled, "--overwrite", status=1)
        assert "holds verdicts" in done.stderr
    assert filled.read_bytes() == saved
    caue_ehr.cohort(ward_corpus.folder, "asthma").save(first, overwrite=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient_id,verdict\nheart1,\n", "no verdict is filled in"),
        ("patient_id,verdict\nheart1,yes\nheart2,x\n", "line 3: verdict is not yes, no, unsure"),
        ("patient_id,verdict\nheart1,yes\nheart1,no\n", "line 3: an earlier row gives this patient another verdict"),
    ],
)
def test_unclear_verdicts_are_refused(ward_corpus, tmp_path, text, message):
    (tmp_path / "seeds.csv").write_text(text)
    with pytest.raises(CaueError, match=message):
        caue_ehr.cohort(ward_corpus.folder, seeds=tmp_path / "seeds.csv")


def test_similar_learns_from_the_same_file_and_hands_it_on(caue, run, first, fill, verdicts, rows, tmp_path):
    done = caue(
        "similar", "--model", run, "--seeds", fill(first, verdicts), "--output", tmp_path / "next.csv", "--json"
    )
    found = json.loads(done.stdout)
    assert {match["patient_id"][:5] for match in found["matches"][:8]} == {"heart"}
    assert (found["precision"]["accepted"], found["precision"]["rejected"]) == (3, 2)
    written = {row["patient_id"]: row for row in rows(tmp_path / "next.csv")}
    assert {own for own, row in written.items() if row["verdict"]} == set(verdicts)
    assert {own for own, row in written.items() if row["meets_criteria"] == "yes"} == {
        row["patient_id"] for row in rows(first)
    }


def test_a_rejection_moves_its_like_down(run):
    index = caue_ehr.load_index(run)

    def lungs(**more):
        found = index.similar(seeds=["heart0", "lung0"], k=15, reasons=0, **more).matches
        return sum(match.patient_id.startswith("lung") for match in found)

    assert lungs(rejected=["lung1", "lung2", "lung3"]) < lungs(exclude=["lung1", "lung2", "lung3"])


def test_similar_takes_criteria(run, ward_corpus):
    found = caue_ehr.load_index(run).similar(patient="heart0", where="cough and not asthma", k=50)
    assert (
        sorted(own.patient_id for own in found.matches)
        == caue_ehr.cohort(ward_corpus.folder, "cough and not asthma").patient_ids
    )
    assert found.matches and found.notices[0].startswith("cough: Cough (HP:0012735)")


def test_text_stays_text_in_a_spreadsheet_and_comes_back(build, rows, fill, tmp_path):
    corpus = build({"patient_id": ["=1+1", "007"], "text": ["=cmd|' /C calc'!A0 asthma\x07", "- asthma"]})
    for name in ("list.csv", "list.xlsx"):
        caue_ehr.cohort(corpus, "asthma").save(tmp_path / name)
    assert {row["asthma_sentence"][:2] for row in rows(tmp_path / "list.csv")} == {"'=", "'-"}
    assert caue_ehr.cohort(corpus, seeds=fill(tmp_path / "list.csv", {"'=1+1": "no"})).patient_ids == ["007"]
    book = openpyxl.load_workbook(tmp_path / "list.xlsx")
    assert {cell.data_type for row in book.active for cell in row if cell.value} == {"s"}
    next(row for row in book.active if row[0].value == "007")[3].value = "no"
    book.save(tmp_path / "list.xlsx")
    assert caue_ehr.cohort(corpus, seeds=tmp_path / "list.xlsx").patient_ids == ["=1+1"]


@pytest.mark.slow
def test_build_takes_the_file_as_it_is(caue, clinic, clinic_notes, fill, tmp_path):
    clinic_notes.assign(time=clinic_notes["time"].str.replace(r"(:\d\d)$", r"\1Z", regex=True)).to_csv(
        tmp_path / "notes.csv"
    )
    caue_ehr.cohort(clinic, "afib and anticoagulant", at="first").save(tmp_path / "cohort.csv")
    reviewed = fill(tmp_path / "cohort.csv", {"3": "no", "8": "yes"})
    caue(
        "build",
        "--source=notes",
        "--input",
        tmp_path / "notes.csv",
        "--cohort",
        reviewed,
        "--output",
        tmp_path / "built",
    )
    assert Corpus(tmp_path / "built").patients.select(["patient_id", "index_time", "note_count"]).to_pydict() == {
        "patient_id": ["1", "2", "8"],  # 2 stopped the drug only later.
        "index_time": [datetime(2020, 3, 1, 10, 30), datetime(2020, 2, 1, 8), datetime(2020, 5, 7, 8)],
        "note_count": [2, 1, 2],
    }


def test_a_cohort_of_undated_notes_keeps_them_all(first, rows):
    cohort = read_cohort(first, BuildConfig())
    assert cohort.rows["index_time"].null_count == len(cohort.rows) == len(rows(first))
    assert cohort.notices == ["The cohort has no index times, so its patients keep all their notes."]
