import csv
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from openpyxl import load_workbook

import caue_ehr
from caue_ehr.cli.main import main
from caue_ehr.cohorts.population import Population
from caue_ehr.config.cohort_settings import CohortConfig

TRIAL = """Inclusion criteria:
1. Age 18 years or older
2. Type 2 diabetes
3. Able to make decisions and give consent
Exclusion criteria:
1. Serum creatinine > 2 mg/dL
2. Uncontrolled hypertension
3. Stroke within the past 6 months
"""
MET, NOT, UNKNOWN, UNREAD = "met", "not met", "unknown", "unread"


def run(*arguments, status=0):
    done = CliRunner().invoke(main, ["screen", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def answers_of(screening):
    return screening.answers.groupby("patient_id")["answer"].agg(list).to_dict()


@pytest.fixture(scope="module")
def screened(charts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("screened")
    (folder / "trial.txt").write_text(TRIAL)
    run("--corpus", charts, "--criteria", folder / "trial.txt", "--output", folder / "out")
    return folder / "out"


def test_each_answer_is_about_the_statement_and_has_its_evidence(screened):
    answers = pd.read_csv(screened / "answers.csv", dtype={"patient_id": str})
    assert answers.groupby("patient_id")["answer"].agg(list).to_dict() == {
        "1": [MET, MET, UNREAD, NOT, NOT, NOT],
        "2": [MET, MET, UNREAD, UNKNOWN, UNKNOWN, NOT],
        "3": [MET, MET, UNREAD, NOT, MET, NOT],
        "4": [NOT, NOT, UNREAD, MET, NOT, MET],
    }
    evidence = answers.set_index(["patient_id", "criterion"])["evidence"]
    assert evidence["1", 4] == "Creatinine 0.9 mg/dL. [present, 2021-06-05]"
    assert evidence["4", 2] == "Mother has type 2 diabetes. [family, 2020-02-03]"
    assert (evidence["4", 1], evidence["2", 4]) == ("Age 15", "Not in the record.")


def test_the_workbook_ranks_patients_and_says_what_each_criterion_costs(screened):
    patients, costs = pd.read_excel(screened / "screening.xlsx", None).values()
    assert patients["patient_id"].tolist() == [1, 2, 3, 4]
    assert patients["standing"].tolist() == ["eligible", "possible", "ruled out", "ruled out"]
    assert patients["against"].tolist()[2:] == ["#5", "#1 #2 #4 #6"]
    assert costs.set_index("criterion").loc[[4, 5], ["rules_out", "alone", "unknown"]].values.tolist() == [
        [1, 0, 1],
        [1, 1, 1],
    ]


def test_the_workbook_works_as_a_cohort_and_as_seeds(charts, screened, tmp_path):
    population = Population.open(charts)
    rows, times = population.chosen(screened / "screening.xlsx", None, CohortConfig())
    assert (population.ids.take(rows).to_pylist(), str(times[0])[:10]) == (["1"], "2021-06-05")
    book = load_workbook(screened / "screening.xlsx")
    book.active["D2"], book.active["D3"] = "no", "yes"
    book.save(tmp_path / "read.xlsx")
    assert caue_ehr.cohort(charts, seeds=tmp_path / "read.xlsx").patient_ids == ["2"]


def test_the_criteria_file_gives_the_same_answers_until_it_is_corrected(charts, screened, tmp_path):
    written = (screened / "criteria.txt").read_text("utf-8")
    caue_ehr.screen(charts, screened / "criteria.txt").save(tmp_path / "again")
    for name in ("criteria.txt", "answers.csv"):
        assert (tmp_path / "again" / name).read_bytes() == (screened / name).read_bytes()

    corrected = re.sub("unread: no chart.*", "where: sex = M", written).replace("[last] > 2", " > 2")
    assert answers_of(caue_ehr.screen(charts, corrected))["1"] == [MET, MET, NOT, MET, NOT, NOT]
    with pytest.raises(caue_ehr.CaueError, match=r"line 9: .*no concept has this name"):
        caue_ehr.screen(charts, written.replace("where: age >= 18", "where: zorblaxia"))


def test_patients_are_judged_by_what_was_known_at_the_time(charts):
    early = answers_of(caue_ehr.screen(charts, TRIAL, at="2020-01-31"))
    assert (early["1"][3], set(early["2"])) == (MET, {UNKNOWN, UNREAD})
    first = caue_ehr.screen(charts, TRIAL, at="first").to_pandas().iloc[0]
    assert (first["patient_id"], first["index_time"][:10]) == ("1", "2020-06-05")


def test_what_undated_notes_cannot_say_is_unknown():
    notes = pd.DataFrame({"patient_id": ["a", "b"], "text": ["Has a stroke.", "Has gout."]})
    found = caue_ehr.screen(notes, "Stroke within 6 months\nAge over 18\nFemale\nGout")
    assert answers_of(found) == {"a": [UNKNOWN, UNKNOWN, UNKNOWN, NOT], "b": [NOT, UNKNOWN, UNKNOWN, MET]}


def test_with_nothing_read_nobody_is_eligible_and_text_stays_text(charts, tmp_path):
    screening = caue_ehr.screen(charts, '=HYPERLINK("x") zorblax\n@SUM(1)')
    screening.save(tmp_path / "out")
    cells = [cell for sheet in load_workbook(tmp_path / "out" / "screening.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if "HYPERLINK" in str(cell.value)} == {"s"}
    assert (screening.patient_ids, set(screening.answers["answer"])) == ([], {UNREAD})


def test_a_sentence_that_starts_like_a_formula_stays_text(tmp_path):
    caue_ehr.screen(pd.DataFrame({"patient_id": ["a"], "text": ["=1+1 has gout."]}), "Gout").save(tmp_path / "out")
    with (tmp_path / "out" / "answers.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["evidence"].startswith("'=1+1")


def test_an_earlier_result_is_never_replaced(charts, screened):
    done = run("--corpus", charts, "--criteria", screened.parent / "trial.txt", "--output", screened, status=1)
    assert "holds something already" in done.output


def test_the_n2c2_example_is_scored_by_the_tasks_measure(charts, tmp_path):
    (tmp_path / "gold").mkdir()
    for patient, met in {"1": "CREATININE", "2": "CREATININE", "3": "ENGLISH", "4": "ENGLISH"}.items():
        chart = f'<PatientMatching><TEXT>x</TEXT><TAGS><{met} met="met"/></TAGS></PatientMatching>'
        (tmp_path / "gold" / f"{patient}.xml").write_text(chart)
    options = ["--criteria", "n2c2-2018", "--score", tmp_path / "gold", "--output", tmp_path / "out", "--json"]
    result = json.loads(run("--corpus", charts, *options).stdout)
    assert [criterion["unread"] for criterion in result["criteria"]] == [None] * 13
    # Patients 1 and 4 have had a high creatinine, and all four are taken to speak English.
    assert result["scores"]["CREATININE"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "overall_f1": 0.5}
    assert result["scores"]["ENGLISH"] == pytest.approx(
        {"precision": 0.5, "recall": 1, "f1": 2 / 3, "overall_f1": 1 / 3}
    )


def test_the_pages_example_is_read_as_it_shows(charts):
    page = (Path(__file__).parents[2] / "docs" / "screening.md").read_text("utf-8")
    trial, shown = re.findall(r"```text\n(.*?)```", page, re.DOTALL)[:2]
    assert caue_ehr.screen(charts, trial).criteria == caue_ehr.screen(charts, shown).criteria
