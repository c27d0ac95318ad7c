"""Those who meet all of a few words come first, and every other result says what it lacks."""

import pandas as pd
import pytest

import caue_ehr
from caue_ehr.search.nearby_words import is_said
from caue_ehr.search.result_summary import results_text

NOTES = {
    "old woman": "An 82-year-old woman with asthma, edema, vertigo and tremor. She takes digoxin.",
    "old man": "An 80-year-old man with asthma. Asthma. He stopped digoxin.",
    "girl": "A 9-year-old girl with asthma and cough.",
    "ageless": "Asthma with wheezing. No cough.",
    "quit": "Epilepsy and edema. Quit smoking in 1990.",
    "smokes": "Epilepsy. Smokes a pack a day.",
    "normal": "Edema and chest pain. The stress test was normal.",
    "abnormal": "Chest pain. Abnormal stress test, with normal blood pressure.",
    "left": "Edema. Pain in the left knee.",
    "right": "Right knee pain, and a scar on the left.",
    "high": "Nephritis and edema. Creatinine 2.4 mg/dL.",
    "low": "Nephritis. Creatinine 0.9 mg/dL.",
    "unmeasured": "Nephritis.",
    "father": "Vertigo. His father had epilepsy.",
}


@pytest.fixture(scope="module")
def clinic():
    return caue_ehr.fit(pd.DataFrame({"patient_id": list(NOTES), "text": list(NOTES.values())}), dimensions=8, epochs=0)


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        ("Elderly woman asthma", {"old woman"}),
        ("80-year-old with asthma", {"old woman", "old man"}),
        ("girl with asthma or epilepsy", {"girl"}),
        ("former smoker with epilepsy", {"quit"}),
        ("asthma on digoxin", {"old woman"}),
        ("asthma treated with digoxin", {"old woman", "old man"}),
        ("elderly, asthma, not on digoxin", {"old man"}),
        ("chest pain with normal stress test", {"normal"}),
        ("chest pain, no asthma or epilepsy, abnormal stress test", {"abnormal"}),
        ("tremor in an elderly woman", {"old woman"}),
        ("left knee pain", {"left"}),
        ("nephritis with creatinine > 2", {"high"}),
        ("asthma without cough", {"old woman", "old man", "ageless"}),
        ("father had epilepsy", {"father"}),
    ],
)
def test_those_who_meet_the_whole_query_come_first_and_all_others_are_marked(clinic, text, whole):
    matches = clinic.similar(text=text, k=len(NOTES), reasons=0).matches
    assert {match.patient_id for match in matches[: len(whole)]} == whole
    assert {match.patient_id for match in matches if not match.lacks and not match.unknown} == whole


def test_a_missing_value_is_told_from_one_that_fails(clinic):
    results = clinic.similar(text="nephritis with creatinine > 2", k=3)
    marks = {match.patient_id: (match.lacks, match.unknown) for match in results.matches}
    assert marks == {"high": ([], []), "low": (["creatinine > 2"], []), "unmeasured": ([], ["creatinine > 2"])}
    assert [(part.written, part.patients) for part in results.parts] == [("nephritis", 3), ("creatinine > 2", 1)]
    table, printed = results.to_pandas().set_index("patient_id"), results_text(results, None)
    assert table.query_lacks["low"] == table.query_unknown["unmeasured"] == "creatinine > 2"
    assert "Lacks: creatinine > 2" in printed and "Only 1 patient meets the whole query." in printed


def test_it_says_so_when_nobody_meets_it_all(clinic):
    results = clinic.similar(text="epilepsy on digoxin", k=3)
    assert results.notices == ["Nobody meets the whole query. Each other result says what it lacks."]
    assert not clinic.similar(text="epilepsy", k=2).notices


def test_the_counts_are_of_those_whom_the_filters_leave(clinic):
    assert [part.patients for part in clinic.similar(text="asthma", sex="F").parts] == [2]


@pytest.mark.parametrize(
    "text", ['asthma "', "asthma (((", "asthma [x", "asthma and", "asthma > > 3", "asthma at 2020-13-45"]
)
def test_what_criteria_refuse_is_still_searched(clinic, text):
    assert "sthma" in NOTES[clinic.similar(text=text, reasons=0).matches[0].patient_id]


@pytest.mark.parametrize(
    ("text", "words", "is_so"),
    [
        ("The EEG is within normal limits.", ["normal"], True),
        ("The EEG was not normal.", ["normal"], False),
        ("The EEG was not normal.", ["abnormal"], True),
        ("An EEG was done. The CT was normal.", ["normal"], False),
        ("Bilateral EEG leads.", ["left"], True),
        ("Right EEG leads and left arm.", ["left"], False),
    ],
)
def test_a_word_counts_only_beside_its_term(text, words, is_so):
    assert is_said(text, text.index("EEG"), text.index("EEG") + 3, words) == is_so
