"""Values, doses and dates. The cases of fact_cases.jsonl are model-written and model-labelled."""

import json
import random
from dataclasses import asdict
from datetime import date
from pathlib import Path

import pytest

from caue_ehr.concepts.facts.measures import is_ucum, measures_of
from caue_ehr.concepts.wordlists import builtin_tables
from caue_ehr.text.pieces import Pieces
from caue_ehr.text.sentences import sentence_starts

CASES = [json.loads(line) for line in Path(__file__).with_name("fact_cases.jsonl").read_text("utf-8").splitlines()]
PRESSURE = {"Systolic blood pressure": 112, "Diastolic blood pressure": 74}
DAY = date(2023, 6, 15)


def facts(tagger, text, name):
    return [fact for fact in tagger.read(text, day=DAY).facts if fact.name == name]


def findings(tagger, text):
    return {mention.name for mention in tagger.tag(text) if {"finding", "disease"} & set(mention.types)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}: {case['of']}")
def test_a_number_is_read_as_a_clinician_would(tagger, case):
    named = tagger.vocabulary.column("concept_id").take(tagger.vocabulary.rows_called(case["of"])).to_pylist()
    day = date.fromisoformat(case["note_date"]) if "note_date" in case else None
    own = [fact for fact in tagger.read(case["text"], day=day).facts if fact.concept_id in named]
    assert named
    if case["type"] == "date":
        found = [{"from": str(fact.first_day), "until": str(fact.last_day)} for fact in own if fact.first_day]
    else:
        own = [fact for fact in own if (fact.low, fact.high) != (None, None)]
        keys = {"low": "low", "high": "high"} if case["type"] == "value" else {"dose": "low", "per_day": "per_day"}
        has_unit = any(want["unit"] for want in case["want"])
        found = [
            {key: getattr(fact, field) for key, field in keys.items()} | {"unit": fact.unit if has_unit else None}
            for fact in own
            if fact.kind == case["type"]
        ]
        assert len(found) == len(own)
    assert found == case["want"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("H&H 8.1/25", {"Hemoglobin": 8.1, "Hematocrit": 25}),
        ("H&H 41/14.3", {"Hemoglobin": 14.3, "Hematocrit": 41}),
        ("BP182/94", {"Systolic blood pressure": 182, "Diastolic blood pressure": 94}),
        ("PT/INR 1.03", {"International normalized ratio": 1.03}),
        ("44 segs, 34 lymphs", {"Neutrophil count": 44, "Lymphocyte count": 34}),
        ("ECOG 1, NYHA class III", {"ECOG performance status": 1, "NYHA class": 3}),
        ("GCS 14. MMSE 24/30.", {"Glasgow coma scale": 14, "Mini-mental state examination": 24}),
        ("She is 5 feet 4 inches and 150 pounds.", {"Body height": 64, "Body weight": 150}),
        ("ABG 7.46/25/79", {"pH": 7.46, "Carbon dioxide pressure": 25, "Oxygen pressure": 79}),
        ("Lactate dipped overnight somewhat to 2.9 mM", {"Lactate": 2.9}),
        ("BMI is 31-1/2.", {"Body mass index": 31.5}),
        ("Blood sugars one and a half hours after meals", {}),
        ("O2 sat on room air is 95%", {"Oxygen saturation": 95}),
        ("A1c goal <7%, currently 8.2%", {"Hemoglobin A1c": 8.2}),
        ("Urinalysis: pH 6. Glucose 250.", {"Urine pH": 6, "Urine glucose": 250}),
        ("Urinalysis was negative, sodium 140.", {"Sodium": 140}),
        ("Levothyroxine sodium 137, losartan potassium 5", {}),
        ("Delivered a baby weighing 7 lb 8 oz. Placenta intact.", {}),
        ("The 24 hr 100 mL/hr rate", {}),
        ("BP 160/86 HR 100", {"Systolic blood pressure": 160, "Diastolic blood pressure": 86, "Heart rate": 100}),
        ("Urinalysis with 2+ bacteria. Sodium 134, albumin 3.4.", {"Sodium": 134, "Albumin": 3.4}),
        ("CSF: clear.\nProtein 120, glucose 30.", {"CSF total protein": 120, "CSF glucose": 30}),
        ("CSF was clear. Sodium 134, glucose 110.", {"Sodium": 134, "Glucose": 110}),
        ("Spinal fluid showed glucose 30.", {"CSF glucose": 30}),
        ("Spinal tap revealed WBC 250.", {"CSF white blood cell count": 250}),
        ("Tube #1: WBC 4.\n\nTube 4: glucose 58.", {"CSF white blood cell count": 4, "CSF glucose": 58}),
        ("Chest tube 2: removed, WBC 12.", {"White blood cell count": 12}),
        ("Spinal stenosis. Glucose 130.", {"Glucose": 130}),
        ("Opening pressure was 22. Glucose 30.", {"CSF opening pressure": 22, "CSF glucose": 30}),
        ("Urinalysis showed nitrites. Urine sodium 14.", {"Urine sodium": 14}),
        ("She is currently 180 pounds. Body height is 58-1/4 inches.", {"Body weight": 180, "Body height": 58.25}),
        ("EXAM: P95 R20, BP112/74 HR64", {"Heart rate": 64, "Respiratory rate": 20} | PRESSURE),
        ("The patient is to report at most 3/10 pain.", {}),
        ("He is 142 pounds overweight.", {}),
        ("Afebrile, 80 bpm.", {"Heart rate": 80}),
        ("The pacemaker is set at 60 bpm.", {}),
        ("Blood pressure was in the 80s.", {"Systolic blood pressure": 80}),
        ("BP 150/90 on Diovan 160/25.", {"Systolic blood pressure": 150, "Diastolic blood pressure": 90}),
        ("TSH 3.9, T4 10.4", {"Thyroid-stimulating hormone": 3.9, "Total thyroxine level": 10.4}),
        ("Hct 38.8 and 312,000 platelets", {"Hematocrit": 38.8, "Platelet count": 312_000}),
    ],
)
def test_each_number_goes_to_its_own_measure(tagger, text, values):
    assert {fact.name: fact.low for fact in tagger.read(text).facts if fact.kind == "value"} == values


@pytest.mark.parametrize(
    ("text", "unit", "inferred"),
    [("Glucose 212", "mg/dL", True), ("Glucose 5.4", "mmol/L", True), ("Glucose 31", None, False)],
)
def test_a_unit_is_inferred_only_where_one_alone_is_plausible(tagger, text, unit, inferred):
    assert [(fact.unit, fact.unit_inferred) for fact in tagger.read(text).facts if fact.kind] == [(unit, inferred)]


def test_other_words_may_lead_on_to_a_second_pressure(tagger):
    read = facts(tagger, "BP 151/102 in the right arm and 152/104 in the left.", "Systolic blood pressure")
    assert [fact.low for fact in read] == [151, 152]


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ("She had been smoking up until three months ago.", ["stopped"]),
        ("He has been smoking up until three months ago.", ["stopped"]),
        ("A pack of cigarettes would last a week. She does not smoke now.", ["historical", "denied"]),
        ("Keep the car smoke free. He had a cigarette lighter.", []),
    ],
)
def test_only_who_smokes_now_is_a_current_smoker(tagger, text, statuses):
    assert [fact.status for fact in facts(tagger, text, "Tobacco use")] == statuses


def test_a_bound_says_whether_it_holds_its_number_and_an_earlier_result_is_historical(tagger):
    under, most = facts(tagger, "EF <40%. EF at most 35%.", "Ejection fraction")
    assert (under.high, under.exclusive, most.high, most.exclusive) == (40, True, 35, False)
    trend = facts(tagger, "Cr improved from 2.1 to 1.4. Baseline Cr 1.1, now 1.3.", "Creatinine")
    assert [fact.low for fact in trend if fact.status == "historical"] == [2.1, 1.1] and len(trend) == 4


@pytest.mark.parametrize(
    ("name", "value", "unit", "to", "expected"),
    [
        ("Creatinine", 1, "mg/dL", "umol/L", 88.4),
        ("Glucose", 10, "mmol/L", "mg/dL", 180.2),
        ("Calcium", 5, "meq/L", "mmol/L", 2.5),
        ("Calcium", 10, "mg/dL", "meq/L", 4.99),
        ("Hemoglobin A1c", 53, "mmol/mol", "%", 7.0),
        ("Temperature", 100.4, "[degF]", "Cel", 38),
        ("Platelet count", 212_000, "/mm3", "10*9/L", 212),
        ("Body weight", 220.46, "[lb_av]", "kg", 100),
        ("Ejection fraction", 0.55, "1", "%", 55),
        ("Lipase", 60, "[iU]/L", "U/L", 60),
        ("Thyroxine", 88, "ug", "mg", 0.088),
        ("Ferritin", 1, "ng/mL", "pmol/L", None),
        ("Neutrophil count", 80, "%", "/uL", None),
        ("Aspirin", 1, "{tbl}", "1", None),
    ],
)
def test_units_convert_with_each_analytes_own_factor(tagger, name, value, unit, to, expected):
    concept_id = tagger.vocabulary.column("concept_id")[tagger.vocabulary.rows_by_name([name])[0]].as_py()
    assert tagger.convert(value, unit, to, concept_id) == (expected and pytest.approx(expected, rel=1e-3))


def test_the_measures_name_only_concepts_and_units_that_exist(tagger):
    measures = [own for own in measures_of(builtin_tables().measures) if own.plausible]
    names = [own.name for own in measures] + [own.traits["given"] for own in measures if "given" in own.traits]
    assert [name for name, row in zip(names, tagger.vocabulary.rows_by_name(names), strict=True) if row < 0] == []
    units = {unit for measure in measures for own in measure.plausible for unit in own.units}
    assert {unit for unit in units if not is_ucum(unit)} == {"[pH]"}  # The library has no logarithms.


@pytest.mark.parametrize(
    "text",
    [
        "Potassium 10 BID",
        "Sodium and potassium were 140 and 4.0, respectively.",
        "Goal hemoglobin 7",
        "Her father's potassium was 6.5.",
        "Hemoglobin 13.2, up from 7.1.",
        "A newborn. Bilirubin 8.1 mg/dL, potassium 6.0, WBC 22,000/uL, glucose 48 mg/dL, MCV 108 fL, LDH 700 U/L.",
        "A well 3-year-old. WBC 15,500/uL, LDH 520 U/L.",
        "A 2-month-old. Hemoglobin 9.8 g/dL, platelets 600,000/uL.",
        "She delivered. Placenta intact. The baby's glucose was 45 mg/dL.",
    ],
)
def test_a_number_that_is_normal_or_in_doubt_gives_no_finding(tagger, text):
    assert findings(tagger, text) == set()


@pytest.mark.parametrize(
    ("text", "finding"),
    [
        ("Sodium and potassium were 140 and 6.4, respectively.", "Hyperkalemia"),
        ("H&H 8.1/25", "Anemia"),
        ("Glucose 3.2 g/L", "Hyperglycemia"),
        ("A 3-year-old. Hemoglobin 7.0.", "Anemia"),
        ("A 2-day-old, temperature 38.6 C.", "Fever"),
        ("A 40-year-old with one child. WBC 22,000/uL.", "Leukocytosis"),
    ],
)
def test_an_abnormal_result_gives_its_finding(tagger, text, finding):
    assert findings(tagger, text) == {finding}


def test_a_birth_date_goes_before_the_text(tagger):
    pieces = Pieces(["Potassium 6.0. Asthma at age 3."] * 2)
    rows = tagger.find_facts(pieces, sentence_starts(pieces), [DAY] * 2, [date(2023, 6, 13), date(1980, 2, 1)]).facts
    found = {(row["text_id"], row["name"]): row["first_day"] for row in rows.to_pylist()}
    assert (0, "Hyperkalemia") not in found and (1, "Hyperkalemia") in found
    assert (found[0, "Asthma"], found[1, "Asthma"]) == (None, date(1983, 2, 1))


@pytest.mark.parametrize(
    ("text", "name", "doses"),
    [
        ("Potassium 10 BID", "Potassium supplement", [(10, None, 2, None, False, None)]),
        ("amoxicillin 500 mg p.o. t.i.d. for 10 days", "Amoxicillin", [(500, "mg", 3, "oral", False, 10)]),
        ("Has been on warfarin 5 mg daily for 3 months", "Warfarin", [(5, "mg", 1, None, False, None)]),
        ("Tylenol 650 mg q.4h. p.r.n.", "Acetaminophen", [(650, "mg", None, None, True, None)]),
        ("albuterol 2 puffs inhaled q6h", "Albuterol", [(2, "{puff}", 4, "inhaled", False, None)]),
        ("amoxicillin 90 mg/kg/day divided BID", "Amoxicillin", [(45, "mg/kg", 2, None, False, None)]),
        ("two 25 mg tablets of metoprolol", "Metoprolol", [(50, "mg", None, None, False, None)]),
        ("lisinopril/HCTZ 20/12.5 mg daily", "Hydrochlorothiazide", [(12.5, "mg", 1, None, False, None)]),
        ("aspirin and clopidogrel 81 mg and 75 mg, respectively", "Aspirin", [(81, "mg", None, None, False, None)]),
        ("aspirin, 40 mg of furosemide", "Aspirin", []),
        (
            "prednisone 40 mg daily x 5 days then 20 mg daily x 1 week",
            "Prednisone",
            [(40, "mg", 1, None, False, 5), (20, "mg", 1, None, False, 7)],
        ),
    ],
)
def test_a_dose_has_its_directions(tagger, text, name, doses):
    found = [fact for fact in facts(tagger, text, name) if fact.kind == "dose"]
    assert [(own.low, own.unit, own.per_day, own.route, own.as_needed, own.days) for own in found] == doses


@pytest.mark.parametrize(
    ("text", "name", "days"),
    [
        ("Stroke 07-Mar-19.", "Stroke", ["2019-03-07 2019-03-07"]),
        ("Stroke 03/04/2020. Gout 25/03/2020.", "Stroke", ["2020-04-03 2020-04-03"]),
        ("Strokes in 2009 and 5/2012.", "Stroke", ["2009-01-01 2009-12-31", "2012-05-01 2012-05-31"]),
        ("In 2015 he had a stroke and in 2017 an MI.", "Myocardial infarction", ["2017-01-01 2017-12-31"]),
        ("CABG for angina in 2009.", "Coronary artery bypass graft", ["2009-01-01 2009-12-31"]),
        ("A 67-year-old with a stroke at age 35.", "Stroke", ["1990-06-16 1992-06-14"]),
        ("A 67-year-old. His mother had a stroke at age 35.", "Stroke", []),
        ("Surgery is scheduled for July 3.", "Surgery", ["2023-07-03 2023-07-03"]),
        ("Cr 1.2 on 3/4/23 and 1.5 on 3/6/23", "Creatinine", ["2023-03-04 2023-03-04", "2023-03-06 2023-03-06"]),
        ("Hemoglobin dec 2 points.", "Hemoglobin", []),
        ("Asthma at 2040 Elm Road.", "Asthma", []),
        ("CK 2010", "Creatine kinase", []),
        ("Stroke 2/30/2019.", "Stroke", []),
    ],
)
def test_a_date_goes_to_its_event(tagger, text, name, days):
    assert [f"{fact.first_day} {fact.last_day}" for fact in facts(tagger, text, name) if fact.first_day] == days


def test_without_the_notes_day_only_a_written_year_dates(tagger):
    found = tagger.read("Syncope 3 weeks ago. Stroke in 2009.").facts
    assert [fact.first_day for fact in found] == [None, date(2009, 1, 1)]


def test_a_text_has_the_same_facts_alone_as_in_any_batch(tagger):
    shuffler = random.Random(0)
    words = " ".join(case["text"] for case in CASES).split(" ")
    texts = ["", "Sodium", "140", "aspirin", "81 mg in", "2019", *(case["text"] for case in CASES[::8])]
    texts += [" ".join(shuffler.choices(words, k=150)) for _ in range(6)]
    pieces = Pieces(texts)
    rows = tagger.find_facts(pieces, sentence_starts(pieces), [DAY] * len(texts)).facts.to_pylist()
    alone = [
        {"text_id": at, **asdict(fact)} for at, text in enumerate(texts) for fact in tagger.read(text, day=DAY).facts
    ]
    assert rows == alone


@pytest.mark.parametrize("run", ["Na 140 ", "Na, ", "aspirin 81 mg, ", "MI 2019, ", "1 year old ", "smoker quit "])
def test_a_long_run_of_facts_is_read_to_its_end(tagger, run):
    """A quadratic step would take minutes at this size."""
    pieces = Pieces([run * (30_000 // len(run)) + "; EF 30%"])
    assert 30 in tagger.find_facts(pieces, sentence_starts(pieces), [DAY]).facts["low"][-2:].to_pylist()


@pytest.mark.parametrize(
    ("text", "name", "statuses"),
    [
        ("He is homeless.", "Homelessness", ["present"]),
        ("She cannot afford her insulin.", "Financial insecurity", ["present"]),
        ("He has no transportation to the clinic.", "Transportation insecurity", ["present"]),
        ("No transportation issues.", "Transportation insecurity", ["denied"]),
        ("He has no insurance concerns.", "Uninsured", []),
        ("She has not missed doses.", "Missed dose", ["denied"]),
        ("A noncompliant balloon was advanced.", "Noncompliance", []),
        ("Oropharynx is clear of lesions.", "Lesion", ["denied"]),
        ("I could not preclude cirrhosis.", "Cirrhosis", ["uncertain"]),
        ("Asthma is a possible diagnosis.", "Asthma", ["uncertain"]),
        ("She requested a tubal ligation.", "Tubal ligation", ["planned"]),
        ("We talked about a hysterectomy.", "Hysterectomy", ["planned"]),
        ("He agreed to proceed with the colonoscopy.", "Colonoscopy", ["planned"]),
        ("Options such as lithotripsy were laid out.", "Lithotripsy", ["planned"]),
        ("Her husband is on warfarin.", "Warfarin", ["relative"]),
        ("His wife takes metformin.", "Metformin", ["relative"]),
        ("Mother also received penicillin before delivery.", "Penicillin", ["relative"]),
        ("Her husband is allergic to penicillin.", "Penicillin", ["relative"]),
        ("Her husband is not on warfarin.", "Warfarin", ["unrelated"]),
        ("Her husband takes warfarin and she takes aspirin.", "Aspirin", ["present"]),
        ("Per wife takes aspirin.", "Aspirin", ["present"]),
        ("Her husband takes her to dialysis.", "Dialysis", ["present"]),
        ("She has been taking her husband's warfarin.", "Warfarin", ["present"]),
        ("Her friend has breast cancer.", "Breast cancer", ["relative"]),
        ("His dog has diabetes.", "Diabetes mellitus", ["relative"]),
        ("Her caregiver has noticed confusion.", "Confusion", ["present"]),
        ("He was exposed to tuberculosis.", "Tuberculosis", ["planned"]),
        ("She was exposed to secondhand smoke.", "Passive smoking", ["present"]),
        ("He is immune to rubella.", "Rubella", ["planned"]),
        ("The Klebsiella was sensitive to vancomycin and ciprofloxacin.", "Ciprofloxacin", ["planned"]),
        ("E. coli resistant to ciprofloxacin.", "Ciprofloxacin", ["planned"]),
        ("Cultures revealed sensitivity to penicillin.", "Penicillin", ["planned"]),
        ("He has a sensitivity to penicillin.", "Penicillin", ["allergy"]),
        ("The flutter was resistant to treatment with diltiazem.", "Diltiazem", ["present"]),
        ("He never filled the prescription for sertraline.", "Sertraline", ["denied"]),
        ("I do not have the flu.", "Influenza", ["denied"]),
        ("Assessment of stenotic valve.", "Valvular stenosis", ["present"]),
        ("Valvular regurgitation is seen.", "Endocarditis, valve", []),
        ("An agitated saline study was done.", "Agitation", []),
        ("He is agitated.", "Agitation", ["present"]),
        ("A stiff wire was passed.", "Stiffness", []),
        ("There is opacification of the ophthalmic artery.", "Opacity", []),
    ],
)
def test_a_wording_gives_its_fact_or_none(tagger, text, name, statuses):
    assert [fact.status for fact in facts(tagger, text, name)] == statuses
