"""What every reader of a list of patients takes it to say, and what it refuses."""

from datetime import datetime

import pandas as pd
import pytest
from click.testing import CliRunner

import caue_ehr
from caue_ehr import CaueError
from caue_ehr.cli.main import main
from caue_ehr.cohorts.population import Population
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.cohort_settings import CohortConfig
from caue_ehr.embed.note_files import read_notes
from caue_ehr.ingest.index_times import read_cohort

OMOP_COHORT = """cohort_definition_id,subject_id,cohort_start_date,cohort_end_date
1,1,2020-06-01,2020-07-01
1,2,2020-06-01,2020-07-01
2,2,2020-03-01,2020-03-02
2,3,2020-03-01,2020-03-02
"""


@pytest.fixture
def file(tmp_path):
    def write(text, name="list.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def population(clinic):
    return Population.open(clinic)


@pytest.fixture(params=["seeds", "cohort", "index_times"])
def members(request, clinic, population, file):
    """Whom each kind of reader finds in a table. Each row gets an index time."""

    def read(header, *rows):
        path = file("\n".join([f"index_time,{header}", *(f"2022-01-01 08:00,{row}" for row in rows)]))
        if request.param == "seeds":
            return caue_ehr.cohort(clinic, seeds=path).patient_ids
        if request.param == "cohort":
            return population.ids.take(population.chosen(path, None, CohortConfig())[0]).to_pylist()
        return read_cohort(path, BuildConfig()).rows["patient_id"].to_pylist()

    return read


@pytest.mark.parametrize("column", ["Verdict (JS)", "decision", "is_case", "score", "in_cohort", "meets_criteria"])
def test_a_column_that_may_say_who_belongs_is_refused_by_name(members, column):
    with pytest.raises(CaueError, match="Name the column of yes and no verdict") as refusal:
        members(f"patient_id,{column}", "1,1", "2,0")
    assert f'"{column}"' in str(refusal.value)


def test_ids_with_known_columns_are_all_accepted(members):
    assert members("patient_id,Subject ID,age,lookback_days", "1,1,70,30", "2,2,81,") == ["1", "2"]


@pytest.mark.parametrize(
    ("column", "rows"),
    [
        ("Verdict (JS)", ["1,yes,yes,yes", "2,,yes,wrong"]),
        ("JS", ["1,yes,yes,", "2,,yes,N"]),
        ("in_cohort", ["1,yes,yes,yes", "2,,yes,no"]),
    ],
)
def test_a_verdict_beside_the_empty_column_is_refused(members, column, rows):
    with pytest.raises(CaueError, match=r"line 3: .*verdict\"? is empty") as refusal:
        members(f"patient_id,verdict,meets_criteria,{column}", *rows)
    assert column in str(refusal.value)


def test_a_column_without_a_name_of_its_own_is_not_overlooked(members):
    assert members("patient_id,,", "1,,", "2") == ["1", "2"]
    with pytest.raises(CaueError, match='"Unnamed: 2" may say who belongs'):
        members("patient_id,", "1,yes", "2,no")
    with pytest.raises(CaueError, match=r'"JS\.5" seems to hold a verdict'):
        members("patient_id,verdict,meets_criteria,JS,JS", "1,yes,yes,,", "2,,yes,,no")


def test_a_review_may_record_other_things(members):
    header = "patient_id,verdict,meets_criteria,smoker,comment,Verdict (JS)"
    assert members(header, "1,yes,yes,no,,no", "2,,yes,yes,unclear,", "3,no,yes,yes,,yes") == ["1", "2"]


@pytest.mark.parametrize("cell", ["N/A", "-", "unknown", "none", "."])
def test_a_verdict_that_is_none_is_refused(members, cell):
    with pytest.raises(CaueError, match="line 3: verdict is not yes, no, unsure or empty"):
        members("patient_id,verdict,meets_criteria", "1,yes,yes", f"2,{cell},yes")


def test_an_unread_row_of_a_users_own_table_joins_no_cohort(population, file):
    path = file("patient_id,index_time,verdict\n1,2022-01-01,yes\n2,2022-01-01,\n")
    for read in (lambda: population.chosen(path, None, CohortConfig()), lambda: read_cohort(path, BuildConfig())):
        with pytest.raises(CaueError, match="line 3: verdict is empty"):
            read()


@pytest.mark.parametrize(
    "text",
    [
        "patient_id,is_case\n1,1\n2,0\n",
        "patient_id,Verdict (JS)\n1,yes\n",
        "patient_id,verdict,decision\n1,,no\n",
        "patient_id,verdict\n1,N/A\n",
        "mrn;JS\n1;x\n",
        "1,yes\n2,no\n",
    ],
)
def test_overwrite_spares_what_may_be_verdicts(clinic, file, text):
    with pytest.raises(CaueError, match="holds verdicts"):
        caue_ehr.cohort(clinic, "afib").save(path := file(text), overwrite=True)
    assert path.read_text() == text


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_what_the_product_wrote_is_a_list_and_can_be_replaced(ward_corpus, tmp_path, ending):
    path, corpus = tmp_path / f"list.{ending}", ward_corpus.folder
    found, population = caue_ehr.cohort(corpus, "cough"), Population.open(corpus)
    assert (
        CliRunner().invoke(main, ["subgroups", f"--corpus={corpus}", "--groups=2", f"--output={path}"]).exit_code == 0
    )
    assert len(population.chosen(path, None, CohortConfig())[0]) == len(population.ids)
    for _ in range(2):
        found.save(path, overwrite=True)
    assert len(population.chosen(path, None, CohortConfig())[0]) == len(found.patient_ids)


@pytest.fixture(scope="module")
def twins(build):
    return build({"patient_id": ["77", "0077", "5"], "text": ["Has gout.", "Has asthma.", "Gout and asthma."]})


@pytest.mark.parametrize("text", ["77\n5\n", "patient_id,verdict\n77,yes\n"])
def test_an_id_that_may_have_lost_its_zeros_is_refused(twins, file, text):
    with pytest.raises(CaueError, match="may have lost its leading zeros"):
        caue_ehr.cohort(twins, seeds=file(text))


def test_a_file_can_show_which_twin_it_means(twins, file):
    assert caue_ehr.cohort(twins, seeds=file("0077\n")).patient_ids == ["0077"]
    assert caue_ehr.cohort(twins, seeds=file("patient_id,verdict\n77,yes\n0077,no\n")).patient_ids == ["77"]
    assert caue_ehr.cohort(twins, seeds=file("patient_id,exact_id\n77,#77\n")).patient_ids == ["77"]


def test_a_spreadsheet_moves_no_verdict_to_a_twin(twins, tmp_path):
    def through_a_spreadsheet(where):
        caue_ehr.cohort(twins, where).save(path := tmp_path / f"{where}.csv")
        pd.read_csv(path).assign(verdict="yes").to_csv(path, index=False)
        return sorted(caue_ehr.cohort(twins, seeds=path).patient_ids)

    assert through_a_spreadsheet("gout") == ["5", "77"]
    with pytest.raises(CaueError, match="may have lost its leading zeros"):
        through_a_spreadsheet("asthma")


def test_no_index_time_goes_to_a_twin(file):
    notes = file("patient_id,time,text\n77,2020-01-01,Gout.\n0077,2020-01-01,Asthma.\n", "notes.csv")
    with pytest.raises(CaueError, match="line 2: this id may have lost its leading zeros"):
        read_notes(notes, BuildConfig(), file("patient_id,index_time\n77,2021-01-01\n"))
    assert list(read_notes(notes, BuildConfig(), file("patient_id,index_time\n0077,2021-01-01\n")).subjects) == ["0077"]


@pytest.mark.slow
def test_nor_does_it_in_a_build(caue, file, tmp_path):
    notes = file("patient_id,time,text\n77,2020-01-01,Gout.\n0077,2020-01-01,Asthma.\n", "notes.csv")
    arguments = ["--input", notes, "--cohort", file("patient_id,index_time\n77,2021-01-01\n")]
    done = caue("build", "--source=notes", *arguments, "--output", tmp_path / "corpus", status=1)
    assert "may have lost its leading zeros" in done.stderr


def test_an_export_takes_one_cohort_and_keeps_its_id(clinic, file, rows, tmp_path):
    arguments = [f"--corpus={clinic}", f"--cohort={file(OMOP_COHORT)}", f"--output={tmp_path / 'export'}"]
    assert CliRunner().invoke(main, ["export", *arguments, "--set=cohort_definition_id=2"]).exit_code == 0
    written = [list(row.values())[:3] for row in rows(tmp_path / "export" / "COHORT.csv")]
    assert written == [["2", "2", "2020-03-01"], ["2", "3", "2020-03-01"]]


def test_one_cohort_of_omops_table_is_chosen(clinic, population, file):
    path = file(OMOP_COHORT)
    for read in (
        lambda: caue_ehr.cohort(clinic, seeds=path),
        lambda: population.chosen(path, None, CohortConfig()),
        lambda: read_cohort(path, BuildConfig()),
    ):
        with pytest.raises(CaueError, match=r"several cohorts; its cohort_definition_id is 1, 2\. Choose one"):
            read()
    assert caue_ehr.cohort(clinic, seeds=path, cohort_definition_id=2).patient_ids == ["2", "3"]
    assert read_cohort(path, BuildConfig(cohort_definition_id=1)).rows["patient_id"].to_pylist() == ["1", "2"]
    with pytest.raises(CaueError, match="holds no cohort 3"):
        read_cohort(path, BuildConfig(cohort_definition_id=3))
    assert len(read_cohort(file(OMOP_COHORT.partition("\n2,")[0]), BuildConfig()).rows) == 2


@pytest.fixture
def afib(clinic, fill, tmp_path):
    """Patient 3 has bled, and 4 has no atrial fibrillation."""
    caue_ehr.cohort(clinic, "afib and age>=60").save(tmp_path / "afib.csv")
    return fill(tmp_path / "afib.csv", {"1": "yes", "3": "yes", "2": "no"}, comment="seen")


def test_verdicts_answer_one_question(clinic, afib):
    with pytest.raises(CaueError, match=r"do not answer these criteria.*--carry-verdicts"):
        caue_ehr.cohort(clinic, "warfarin", seeds=afib)
    assert caue_ehr.cohort(clinic, " AFib  AND age >= 60", seeds=afib).patient_ids == ["1", "3", "6", "8", "9"]


def test_two_reviews_in_one_file_are_refused(clinic, file):
    with pytest.raises(CaueError, match="line 3: this verdict answers other criteria"):
        caue_ehr.cohort(clinic, seeds=file("patient_id,verdict,criteria\n1,yes,afib\n4,yes,warfarin\n"))


def test_an_accepted_patient_who_fails_the_new_criteria_is_read_again(clinic, population, afib, fill, rows, tmp_path):
    second, third = tmp_path / "second.csv", tmp_path / "third.csv"
    arguments = [f"--corpus={clinic}", f"--seeds={afib}", "--where=afib and not GI bleeding", f"--output={second}"]
    printed = CliRunner().invoke(main, ["cohort", *arguments, "--carry-verdicts"]).stdout
    assert "left out until read again: 1." in printed
    caue_ehr.cohort(clinic, seeds=second).save(third)
    cohort = ["1", "5", "6", "8", "9"]
    for path in (second, third):
        first = [rows(path)[0][name] for name in ("patient_id", "verdict", "read_again", "comment")]
        assert first == ["3", "", "yes", "seen"]
        assert sorted(row["patient_id"] for row in rows(path) if row["in_cohort"] == "yes") == cohort
        assert population.ids.take(population.chosen(path, None, CohortConfig())[0]).to_pylist() == cohort
        assert sorted(read_cohort(path, BuildConfig()).rows["patient_id"].to_pylist()) == cohort
    assert caue_ehr.cohort(clinic, seeds=fill(third, {"3": "yes"})).patient_ids == sorted([*cohort, "3"])


def test_only_the_note_that_set_an_index_time_is_kept_at_that_time(clinic, clinic_notes, file, fill, tmp_path):
    clinic_notes.to_csv(tmp_path / "notes.csv")

    def last_note(path):
        notes = read_notes(tmp_path / "notes.csv", BuildConfig(), path).notes.to_pylist()
        return max(note["time"] for note in notes if note["patient_id"] == "1")

    before, at = datetime(2020, 1, 5, 9), datetime(2020, 3, 1, 10, 30)
    caue_ehr.cohort(clinic, "afib and anticoagulant", at="first").save(written := tmp_path / "written.csv")
    caue_ehr.cohort(clinic, seeds=fill(written, {"1": "yes"})).save(again := tmp_path / "again.csv")
    assert last_note(written) == last_note(again) == at

    own = file("patient_id,index_time,verdict\n1,2020-03-01T10:30:00,yes\n")
    caue_ehr.cohort(clinic, seeds=own, k=0).save(carried := tmp_path / "carried.csv")
    caue_ehr.cohort(clinic, "afib", at="first").save(early := tmp_path / "early.csv")
    corrected = fill(early, {"1": "yes"}, index_time="2020-03-01T10:30:00")
    assert last_note(own) == last_note(carried) == last_note(corrected) == before


def test_a_review_from_a_newer_release_is_refused(clinic, afib, fill):
    with pytest.raises(CaueError, match="review format 3 is newer"):
        caue_ehr.cohort(clinic, seeds=fill(afib, {"1": "yes"}, review_format="3"))
