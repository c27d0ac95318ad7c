"""`caue table`: each patient's cells, Table 1 and the attrition."""

import json
import xml.etree.ElementTree as ET
from datetime import date

import openpyxl
import pandas as pd
import pytest

import caue_ehr
from caue_ehr import CaueError

DAY = "2020-03-01"
BEFORE = [
    ("a", "2020-01-01 09:00", "Diabetes. Creatinine 1.0 mg/dL. Takes lisinopril 10 mg twice daily."),
    ("a", "2020-03-01 09:00", "Creatinine 1.4 mg/dL. Takes metoprolol. Ejection fraction 55-60%."),
    ("b", "2020-02-01 09:00", "Stroke on 2015-06-07. No diabetes. Creatinine 176.8 umol/L. Takes atenolol."),
    ("b", "2020-02-20 09:00", "Atenolol was stopped. Ejection fraction over 50%."),
    ("c", "2020-02-01 09:00", "Diabetes. Takes lisinopril 40 mg daily."),
    ("d", "2020-02-01 09:00", "Asthma. Creatinine 3.0 mg/dL."),
    ("e", "2020-02-01 09:00", "Asthma."),
    ("f", "2020-02-01 09:00", "Asthma."),
]
AFTER = [
    ("a", "2020-03-21 09:00", "Had a stroke on 2020-03-11. Metoprolol was stopped. Creatinine 2.5 mg/dL."),
    ("a", "2020-09-01 09:00", "Has a stroke. Takes lisinopril 5 mg daily."),
    ("b", "2020-06-01 09:00", "History of stroke. Stroke on 2015-06-07. Diabetes since 2010. Creatinine 1.1 mg/dL."),
    ("c", "2020-03-05 09:00", "No stroke. Takes carvedilol."),
    ("e", "2020-05-01 09:00", "Has a TIA."),
    ("f", "2020-05-01 09:00", "Creatinine was 4.0 mg/dL on 2020-01-15. Mother had a stroke."),
]
COLUMNS = ["diabetes", "beta blocker", "creatinine[last]", "daily dose of lisinopril", "first date of stroke"]
OUTCOMES = ["stroke or TIA", "stroke or TIA within 30 days", "creatinine > 2 mg/dL"]


def notes_of(rows):
    notes = pd.DataFrame(rows, columns=["patient_id", "time", "text"])
    return notes.assign(
        note_id=notes["patient_id"] + notes["time"].str[5:10], sex=notes["patient_id"].map({"a": "F", "b": "M"})
    )


def cells(study, name):
    return [None if pd.isna(cell) else cell for cell in study.patients[name]]


@pytest.fixture(scope="module")
def ward(build):
    return build(notes_of(BEFORE + AFTER))


@pytest.fixture(scope="module")
def study(ward):
    more = ["ejection fraction", "creatinine[first] in umol/L", "creatinine > 1.5"]
    return caue_ehr.table(ward, at=DAY, columns=COLUMNS + more, outcomes=OUTCOMES, by="diabetes")


def test_cells_hold_what_was_true_at_the_index_time_with_its_sentence(study):
    assert cells(study, "diabetes") == ["yes", "no", "yes", "no", "no", "no"]
    assert cells(study, "beta blocker") == ["yes"] + ["no"] * 5
    assert cells(study, "creatinine[last]") == [1.4, pytest.approx(2, abs=0.01), None, 3, None, None]
    assert cells(study, "creatinine[first] in umol/L")[:2] == [pytest.approx(88.4, abs=0.1), 176.8]
    assert cells(study, "creatinine > 1.5") == ["no", "yes", None, "yes", None, None]
    assert cells(study, "daily dose of lisinopril") == [20, None, 40, None, None, None]
    assert cells(study, "first date of stroke") == [None, date(2015, 6, 7), None, None, None, None]
    assert cells(study, "beta blocker: evidence")[:3] == [
        "Takes metoprolol. [present, a03-01, 2020-03-01 09:00]",
        "Atenolol was stopped. [historical, b02-20, 2020-02-20 09:00]",
        None,
    ]


def test_a_bare_measure_is_its_last_value_and_a_drug_or_problem_that_is_measured_is_not(ward):
    study = caue_ehr.table(ward, at=DAY, columns=["creatinine", "anemia", "digoxin"])
    assert [cells(study, name)[0] for name in ("creatinine", "anemia", "digoxin")] == [1.4, "no", "no"]


def test_a_narrow_range_is_its_middle_and_a_bound_is_missing_and_counted(study):
    assert cells(study, "ejection fraction")[:2] == [57.5, None]
    assert "ejection fraction: missing for 1 who have only a bound" in str(study)


def test_an_outcome_happens_after_the_index_time_and_is_unknown_without_follow_up(study):
    assert cells(study, "days of follow-up") == [184, 92, 4, 0, 61, 61]
    assert cells(study, "stroke or TIA after index") == ["yes", "no", "no", None, "yes", "no"]
    assert cells(study, "days to stroke or TIA") == [10, None, None, None, 61, None]
    assert cells(study, "stroke or TIA within 30 days after index") == ["yes", "no", None, None, "no", "no"]
    assert cells(study, "creatinine > 2 mg/dL after index") == ["yes", "no", None, None, None, None]


def test_baselines_use_nothing_after_the_index_time(study, build):
    without = caue_ehr.table(build(notes_of(BEFORE)), at=DAY, columns=COLUMNS).patients
    pd.testing.assert_frame_equal(study.patients[without.columns], without)


def test_outcomes_use_nothing_before_the_index_time(study, build):
    other = [(patient, time, "Has a stroke and a TIA. Creatinine 9.0 mg/dL.") for patient, time, _ in BEFORE]
    changed = caue_ehr.table(build(notes_of(other + AFTER)), at=DAY, columns=["sex"], outcomes=OUTCOMES)
    outcomes = changed.patients.drop(columns="sex")
    pd.testing.assert_frame_equal(study.patients[outcomes.columns], outcomes)
    assert "stroke or TIA: 2 with this outcome had it at the index time too" in str(changed)


def test_the_record_that_sets_the_index_time_is_baseline_and_no_outcome(ward):
    study = caue_ehr.table(ward, "stroke", at="first", columns=["stroke", "days to stroke"])
    assert cells(study, "index_time") == [pd.Timestamp("2020-03-21 09:00"), pd.Timestamp("2020-02-01 09:00")]
    assert (cells(study, "stroke"), cells(study, "days to stroke")) == (["yes", "yes"], [164, None])


def test_table_one_counts_the_missing_and_compares_groups(study):
    table = study.table_one
    assert list(table.columns) == ["Overall", "diabetes: no", "diabetes: yes", "Missing", "SMD"]
    assert list(table.loc["n"]) == ["6", "4", "2", "", ""]
    # 0.5 / sqrt((0 + 0.25) / 2)
    assert list(table.loc["beta blocker, n (%)"]) == ["1 (16.7)", "0 (0.0)", "1 (50.0)", "0", "1.414"]
    assert list(table.loc["creatinine > 1.5, n (%)"])[:4] == ["2 (66.7)", "2 (100.0)", "0 (0.0)", "3"]
    assert list(table.loc["daily dose of lisinopril (mg/d), median [Q1,Q3]"]) == [
        "30.0 [25.0,35.0]",
        "",
        "30.0 [25.0,35.0]",
        "4",
        "",
    ]


def test_whoever_has_no_group_counts_only_overall(ward):
    study = caue_ehr.table(ward, at=DAY, columns=["age", "sex", "gout", "asthma"], by="stroke or TIA after index")
    assert study.table_one.to_numpy()[:, :4].tolist() == [
        ["6", "3", "2", ""],
        ["", "", "", "6"],
        ["1 (50.0)", "0 (0.0)", "1 (100.0)", "4"],
        ["0 (0.0)", "0 (0.0)", "0 (0.0)", "0"],
        ["3 (50.0)", "1 (33.3)", "1 (50.0)", "0"],
    ]
    assert "unknown for 1, who count only under Overall" in str(study)


def test_usual_columns_are_those_that_the_patients_have_by_the_index_time(ward):
    assert [name.rpartition(", ")[0] for name in caue_ehr.table(ward, at=DAY).table_one.index[1:]] == [
        "sex = F",
        "diabetes",
        "stroke",
        "asthma",
        "ACE inhibitor",
        "beta blocker",
        "creatinine[last] (mg/dL)",
    ]


def test_the_attrition_follows_the_criteria_the_review_and_further_criteria(caue, clinic, fill, rows, tmp_path):
    caue_ehr.cohort(clinic, "afib and age >= 60").save(tmp_path / "cohort.csv")
    reviewed, folder = fill(tmp_path / "cohort.csv", {"9": "no"}), tmp_path / "study"
    options = ["--cohort", reviewed, "--where", "anticoagulant", "--column", "age", "--by", "sex", "--output", folder]
    done = json.loads(caue("table", "--corpus", clinic, *options, "--json").stdout)
    assert [(row["left"], row["removed"]) for row in done["attrition"]] == [(9, 0), (7, 2), (6, 1), (5, 1), (3, 2)]
    assert [(row["patient_id"], row["age"]) for row in rows(folder / "patients.csv")] == [
        ("1", "70"),
        ("3", "64"),
        ("8", "72"),
    ]
    assert rows(folder / "table1.csv")[1]["sex: M"] == "68.0 (5.7)"
    words = list(ET.parse(folder / "attrition.svg").getroot().itertext())
    assert words[1:9] == [
        *("All patients", "(n = 9)"),
        *("Excluded (n = 2)", "afib", "(n = 7)"),
        *("Excluded (n = 1)", "age >= 60", "(n = 6)"),
    ]


def test_a_lists_own_times_and_groups_count_and_its_text_stays_text(ward, tmp_path, rows):
    (tmp_path / "=own.csv").write_text("patient_id,index_date,subgroup\na,2020-02-01,=1+1\nb,2020-02-10,x\nc,,y\n")
    study = caue_ehr.table(ward, "not TIA", cohort=tmp_path / "=own.csv", columns="beta blocker", by="subgroup")
    assert cells(study, "beta blocker") == ["no", "yes", "yes"]
    assert sum(name.startswith("SMD (") for name in study.table_one) == 3
    study.save(tmp_path / "out")
    assert rows(tmp_path / "out" / "patients.csv")[0]["subgroup"] == "'=1+1"
    sheet = openpyxl.load_workbook(tmp_path / "out" / "table1.xlsx").active
    assert "f" not in {cell.data_type for row in sheet.iter_rows() for cell in row}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"columns": ["diabtes"]}, 'The column "diabtes": no concept has this name'),
        ({"columns": [" "]}, "A column is empty"),
        ({"columns": ["creatinine[last] in kg"]}, "cannot be given in kg"),
        ({"columns": ["dose of diabetes"]}, "no value or dose"),
        ({"columns": ["diabetes at 2021-01-01"]}, "judged at the index time"),
        ({"columns": ["first date of stroke or TIA"]}, "expected one term"),
        ({"outcomes": ["not stroke"], "at": DAY}, "something that happens"),
        ({"outcomes": ["stroke"]}, "No patient has a record after the index time"),
        ({"by": "age"}, "makes no groups"),
        ({"at": "first"}, "Give both"),
        ({"where": "gout"}, "no patient is left"),
    ],
)
def test_what_cannot_be_tabled_is_refused(ward, asked, message):
    with pytest.raises(CaueError, match=message):
        caue_ehr.table(ward, **asked)
