"""Values, doses, time and a clinician's wording, each on a few notes."""

import gc

import pandas as pd
import pytest

import caue_ehr
from caue_ehr import CaueError
from caue_ehr.corpus.reader import Corpus
from caue_ehr.criteria.questions import Questions

RECORDS = {
    "course": [("2013-03-01", "Amoxicillin 500 mg TID for 7 days."), ("2013-03-20", "Feels well.")],
    "on-course": [("2013-03-01", "Amoxicillin 500 mg TID for 7 days."), ("2013-03-05", "Feels well.")],
    "lapsed": [("2013-03-01", "Takes warfarin."), ("2023-03-01", "Feels well.")],
    "takes-none": [("2023-01-01", "Takes warfarin."), ("2023-03-01", "She takes no medications.")],
    "listed": [("2023-01-01", "Takes warfarin and digoxin."), ("2023-03-01", "Medications: digoxin.")],
    "in-part": [("2023-01-01", "Takes warfarin."), ("2023-03-01", "Medications: unchanged, plus digoxin.")],
    "old-stroke": [("2023-05-01", "Stroke in 2009. Takes aspirin for her stroke.")],
    "history": [("2023-05-01", "History of stroke.")],
    "new-stroke": [("2023-05-01", "Had a stroke 3 weeks ago.")],
    "this-year": [("2023-09-01", "TIA in 2023.")],
    "pneumonia": [("2020-01-01", "Has pneumonia and asthma."), ("2020-06-01", "Feels well.")],
    "pregnant": [("2020-01-01", "She is 30 weeks pregnant."), ("2020-02-01", "Feels well.")],
    "delivered": [("2020-01-01", "She is 30 weeks pregnant."), ("2020-09-01", "Feels well.")],
    "kidney": [("2020-01-01", "Creatinine 2.4 mg/dL."), ("2020-02-01", "Creatinine 88 umol/L.")],
    "worse": [("2020-01-01", "Creatinine 1.0."), ("2020-02-01", "Creatinine 2.2, baseline creatinine 1.0.")],
    "range": [("2020-01-01", "EF 35-45%.")],
    "bound": [("2020-01-01", "EF <40%.")],
    "raised": [
        ("2020-01-01", "Lisinopril 10 mg daily."),
        ("2020-02-01", "Lisinopril 10 mg BID."),
        ("2020-03-01", "Continue lisinopril."),
    ],
    "lowered": [("2020-01-01", "Lisinopril 40 mg daily."), ("2020-02-01", "Lisinopril 5 mg daily.")],
    "no-dose": [("2020-01-01", "Takes lisinopril.")],
    "bled": [("2020-01-01", "Started apixaban."), ("2020-01-31", "Admitted with GI bleeding.")],
    "bled-later": [("2020-01-01", "Started apixaban."), ("2020-02-01", "Admitted with GI bleeding.")],
    "bled-before": [("2020-01-01", "Admitted with GI bleeding."), ("2020-01-10", "Started apixaban.")],
    "together": [("2020-01-01 08:00", "Has a fever."), ("2020-01-01 12:00", "Has a cough and a fever.")],
    "apart": [("2020-01-01", "Has a fever."), ("2020-01-02", "Has a cough."), ("2020-01-03", "Has a fever.")],
    "aged": [
        ("1990-01-01", "25-year-old man with prediabetes."),
        ("2020-01-01", "Has gout."),
        ("2024-01-01", "Has diabetes."),
    ],
    "smokes": [("2020-01-01", "Smokes a pack a day. 70-year-old diabetic woman on insulin.")],
    "quit": [("2020-01-01", "Smokes a pack a day."), ("2021-01-01", "She quit smoking.")],
    "never": [("2020-01-01", "Never smoked. Allergic to penicillin. Her mother had a stroke.")],
    "breast": [("2020-01-01", "The breast, heart and kidney were examined. Excision of a mole. Has coronary disease.")],
    "cancer": [("2020-01-01", "Breast cancer. Kidney transplant. Proctectomy. Left main disease. Has hypertension.")],
    "namesakes": [("2020-01-01", "Vesicoureteral reflux. Pulmonary arterial hypertension. Thyroid nodule.")],
}
NOTES = pd.DataFrame(
    [(name, *note) for name, own in RECORDS.items() for note in own], columns=["patient_id", "time", "text"]
)


@pytest.fixture(scope="module")
def folder(build):
    return build(NOTES, megabytes=0.001)


@pytest.fixture(scope="module")
def questions(folder):
    return Questions(Corpus(folder))


@pytest.mark.parametrize(
    ("where", "patients"),
    [
        ("amoxicillin", "on-course"),
        ("amoxicillin within 30 days", "course on-course"),
        ("warfarin", "in-part"),
        ("warfarin at 2013-06-01", "lapsed"),
        ("digoxin", "listed in-part"),
        ("pneumonia[current]", ""),
        ("asthma[current]", "pneumonia"),
        ("pregnant", "pregnant"),
        ("pregnancy[had]", "pregnant delivered"),
        ("stroke[from 2023-01-01]", "new-stroke"),
        ("stroke[noted, from 2023-01-01]", "old-stroke history new-stroke"),
        ("stroke in 2009", "old-stroke"),
        ("stroke or TIA within 6 months", "new-stroke"),
        ("(stroke or TIA) and not (stroke or TIA) within 6 months", "history"),
        ("stroke more than 1 year ago", "old-stroke"),
        ("creatinine > 1.5 mg/dL", "kidney worse"),
        ("creatinine[last] > 2 mg/dL", "worse"),
        ("creatinine[first] > 176 umol/L", "kidney"),
        ("creatinine[lowest] < 1", "kidney"),
        ("creatinine[highest] between 2.3 and 2.4", "kidney"),
        ("creatinine[highest] < 2 within 10 days", "kidney"),
        ("not creatinine[last] > 2", "kidney"),
        ("EF < 40", "bound"),
        ("EF of 45% or less", "range bound"),
        ("not EF >= 40", "bound"),
        ("lisinopril >= 20 mg/day", "raised"),
        ("lisinopril[had] >= 0.02 g", "lowered"),
        ("lisinopril and not lisinopril >= 20 mg/day", "lowered"),
        ('"GI bleeding" within 30 days after apixaban[had]', "bled"),
        ("GI bleeding after (warfarin or apixaban)", "bled bled-later"),
        ("GI bleeding before apixaban", "bled-before"),
        ("GI bleeding within 2 weeks of apixaban", "bled-before"),
        ("fever[2 notes]", "together apart"),
        ("fever on 2 distinct days", "apart"),
        ("fever and cough in one visit", "together"),
        ("at least 2 of (gout, diabetes, insulin or asthma)", "aged smokes"),
        ("prediabetes and not diabetes", ""),
        ("prediabetes and not diabetes and age >= 50 at first", "aged"),
        ("prediabetes and age between 20 and 30 at 1999-01-01", ""),
        ("gout and observed >= 30 years", "aged"),
        ("current smoker", "smokes"),
        ("former smoker", "quit"),
        ("never smoker", "never"),
        ("family history of gout or stroke", "never"),
        ("sulfa or penicillin allergy", "never"),
        ("allergic to a sulfonamide or a penicillin", "never"),
        ("diabetics over 65", "smokes"),
        ("diabetes on metformin or insulin", "smokes"),
        ("diabetes without insulin or asthma", "aged"),
        ("diabetes and no asthma or insulin", "aged"),
        ("women aged 65 to 75 years with diabetes", "smokes"),
        ("males and females over 65", "smokes"),
        ("known allergy or hypersensitivity to penicillin", "never"),
        ("breast or ovarian cancer", "cancer"),
        ("heart or lung transplant", ""),
        ("kidney or liver transplant", "cancer"),
        ("proctectomy", "cancer"),
        ("left main disease", "cancer"),
        ("I10", "cancer"),
        ("GERD or head and neck cancer or hypertension", "cancer"),
    ],
)
def test_who_meets_it(questions, where, patients):
    assert set(questions.scan.patient_ids.filter(questions.answer(where).met).to_pylist()) == set(patients.split())


@pytest.mark.parametrize(
    ("at", "time"), [("first", "2020-01-01"), ("last", "2024-01-01"), ("2021-06-30", "2021-06-30")]
)
def test_a_row_is_true_at_its_index_time(folder, at, time):
    [row] = caue_ehr.cohort(folder, "prediabetes and age >= 50", at=at).to_pandas().to_dict("records")
    assert row["index_time"] == f"{time}T23:59:59.999999"
    assert row["criteria"] == "prediabetes and age >= 50" + f" at {at}" * (at != "last")


def test_a_birthday_counts_from_its_own_day(build):
    notes = {"patient_id": ["a"] * 2, "time": ["2019-01-01", "2021-01-01"], "text": "Gout.", "birth": "1955-03-01"}
    folder, days = build(notes), ("2020-02-29", "2020-03-01")
    assert [caue_ehr.cohort(folder, "age >= 65", at=day).patient_ids for day in days] == [[], ["a"]]


def test_the_answer_gives_the_unit_the_unknown_and_the_value(folder):
    found = caue_ehr.cohort(folder, "creatinine[last] < 1.1")
    assert f"last value < 1.1 mg/dL (unit assumed): 1 patient, unknown for {len(RECORDS) - 2}" in str(found)
    [row] = found.to_pandas().to_dict("records")
    assert row["creatinine_last_1_1_sentence"] == "Creatinine 88 umol/L."
    assert float(row["creatinine_last_1_1_read_amount"]) == pytest.approx(88 / 88.4, abs=0.001)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("severe asthma attacks daily", "no concept has this name"),
        ("gout and asthmaa", 'The nearest question is: gout and "Asthma"'),
        ("ear or liver transplant", "body site"),
        ("ALT > 3 x ULN", "limit of normal"),
        ("platelets < 100.000/uL", "thousands or a fraction"),
        ("hemoglobin < 900 g/dL", "no patient's Hemoglobin is near 900"),
        ("creatinine > 2 kg", "measured in mg/dL"),
        ("lisinopril > 20", "mg/day"),
        ("asthma > 2", "no value or dose"),
        ("BP > 140", "BP > 140/90"),
        ("stroke within 24 hours", "calendar days"),
        ("stroke within days after gout", "how many days"),
        ("18 years of age", "just this number"),
        ("thoracolaparotomy", "no concept has this name"),
        ("BMI = 35", "just this number"),
        ("ulcers older than 1 year", "no concept has this name"),
        ("no heart and kidney disease", "write each out"),
        ("adverse reaction or allergy to codeine", "only an allergy"),
        ("allergy to the heart", "no concept|is neither"),
        ("gout, asthma", 'expected "and" or "or"'),
        ("gout or asthma with fever", "add brackets"),
        ("stroke on fever", "is neither"),
        ("creatinine[last] > 2 after stroke", "whichever"),
        ("at least 3 of (gout, asthma)", "at least 3 criteria"),
        ("gout[in codes]", "no coded rows"),
        ("gout at 2023-02-30", "a day such as"),
    ],
)
def test_what_is_not_understood_whole_is_refused(questions, where, message):
    with pytest.raises(CaueError, match=message):
        questions.answer(where)


@pytest.mark.parametrize(
    ("where", "near"),
    [("penicillin[stopped]", '"Penicillin"[had], with 2'), ("type 1 diabetes", '"Diabetes mellitus", with 2')],
)
def test_a_term_that_finds_nobody_points_to_one_that_would(questions, where, near):
    assert questions.answer(where).notices == [f"{where} finds nobody. The nearest term that would is {near}."]


def test_a_dataframe_needs_no_corpus_and_leaves_none():
    found = caue_ehr.cohort(NOTES[NOTES["patient_id"].isin(["kidney", "worse"])], "creatinine[last] > 2")
    assert found.patient_ids == ["worse"] and "2.2" in found.sample()
    folder = found._population.corpus.folder
    del found
    gc.collect()
    assert not folder.exists()
