"""How criteria are read. Quotes are left out of the expected lines, and "??" leads to `unknown if`."""

import random

import pytest

from caue_ehr.cohorts.population import Population
from caue_ehr.screening.protocol import entries_in
from caue_ehr.screening.trial_criteria import read_trial

INCLUSIONS = {
    "Men or women between the ages of 18 and 65, inclusive": "age between 18 and 65",
    "Women aged 40 years or older with asthma": "sex = F and age >= 40 and asthma",
    "Age ≥ 18 and < 80 years": "age >= 18 and age < 80",
    "HbA1c 7.0–10.5% at screening": "HbA1c[last] between 7.0 and 10.5 %",
    "ECOG performance status of 0 or 1": "ECOG[last] between 0 and 1",
    "Bilirubin < 1.25 times the upper limit of normal": "Bilirubin[last] < 1.25 mg/dL ?? Bilirubin[last] < 1.625 mg/dL",
    "No previous treatment with clopidogrel or prasugrel": "not (clopidogrel[had] or prasugrel[had])",
    "Gout for at least one year": "Gout and Gout[had] more than 1 years ago ?? Gout",
    "Adequate organ function:\n  - Hemoglobin > 9 g/dL\n  - Creatinine < 2 mg/dL": (
        "Hemoglobin[last] > 9 g/dL and Creatinine[last] < 2 mg/dL"
    ),
    "At least two of the following:\n  - Gout\n  - Asthma\n  - Age > 75": "at least 2 of (Gout, Asthma, age > 75)",
}
EXCLUSIONS = {
    "Gout, asthma, epilepsy": "Gout or asthma or epilepsy",
    "Gout and asthma": "Gout and asthma ?? Gout or asthma",
    "History of kidney or liver disease": "kidney disease[had] or liver disease[had]",
    "Stroke or transient ischemic attack (TIA) in the 6 months before enrollment": (
        "(Stroke[had] within 6 months) or (transient ischemic attack[had] within 6 months)"
    ),
    "Known hypersensitivity to aspirin or heparin": "aspirin[allergy] or heparin[allergy]",
    "On hemodialysis": "hemodialysis[current] ?? hemodialysis[had]",
    "Use of antiplatelet drugs": "antiplatelet[current]",
    "Severe asthma": "severe asthma[text, current] ?? asthma",
    "Renal impairment (eGFR < 30 mL/min/1.73 m²)": "eGFR[last] < 30 mL/min/1.73m2",
    "BMI greater than 35 or less than 20": "BMI[last] > 35 or BMI[last] < 20",
    "Anticoagulants other than heparin": "Anticoagulants[current, except heparin]",
    "Autoimmune disease (e.g., lupus and psoriasis)": "Autoimmune disease or lupus or psoriasis",
    "History of any of the following:\n  a. Gout\n  b. Asthma": "Gout[had] or Asthma[had]",
}
UNREAD = [
    "Signed informed consent",
    "Asthma, unless it is well controlled",
    "Asthma that in the opinion of the investigator is a risk",
    "Asthma or zorblaxia",
    "Asthma with a zorblax score above 3",
    "Cancer, except adequately treated skin lesions",
    "Contraindication to aspirin",
    "Risk of bleeding",
    "Age = 18 years",
    "Platelets > 100.000/µL",
    "Gout and asthma or epilepsy",
    "Gout, asthma",
    "No gout and on aspirin",
    "Aspirin within days of screening",
    "One of the following:\nGout",
    "Gout, or\nAsthma",
    "These:\n  - Gout\n  - Asthma",
]


@pytest.fixture(scope="module")
def read(charts):
    lookup = Population.open(charts).questions.lookup
    return lambda text, kind: read_trial(entries_in(f"{kind} criteria:\n{text}", "utf-8"), lookup).criteria


@pytest.mark.parametrize(("kind", "cases"), [("Inclusion", INCLUSIONS), ("Exclusion", EXCLUSIONS)])
def test_a_criterion_is_rewritten_with_all_that_it_says(read, kind, cases):
    found = {}
    for text in cases:
        [criterion] = read(text, kind)
        found[text] = " ?? ".join(filter(None, [criterion.where, criterion.unknown_if])).replace('"', "")
    assert found == cases


def test_what_is_not_understood_whole_is_unread(read):
    assert [text for text in UNREAD if any(criterion.where for criterion in read(text, "Inclusion"))] == []


def test_any_mix_of_a_protocols_words_is_read_or_has_a_reason(read):
    words, draw = " ".join([*INCLUSIONS, *EXCLUSIONS, *UNREAD, '( ) [ ] " {} ; : / \\1 ≥']).split(), random.Random(0)
    lines = ["* " + " ".join(draw.choices(words, k=draw.randint(1, 7))) for _ in range(60)]
    criteria = [criterion for line in lines for criterion in read(f"* Gout\n{line}", "Exclusion")]
    assert len(criteria) > 110 and all(bool(criterion.where) != bool(criterion.unread) for criterion in criteria)
