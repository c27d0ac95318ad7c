"""What criteria mean, and what a mistake in them is told."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import caue_ehr
from caue_ehr import CaueError
from caue_ehr.corpus.reader import Corpus
from caue_ehr.criteria.question_reader import read_criteria
from caue_ehr.criteria.questions import Questions

QUESTION = '"atrial fibrillation" and anticoagulant and not "gastrointestinal bleeding"'


@pytest.fixture(scope="module", params=["scanned", "kept"])
def who(request, clinic):
    questions = Questions(Corpus(clinic))
    if request.param == "kept":
        questions.keep()
    return lambda where: "".join(questions.scan.patient_ids.filter(questions.answer(where).met).to_pylist())


@pytest.mark.parametrize(
    ("where", "patients"),
    [
        (QUESTION, "18"),
        ("atrial fibrillation", "1235689"),
        ("AFIB", "1235689"),
        ("HP:0005110", "1235689"),
        ("I48", "1235689"),
        ("anticoagulants", "13478"),
        ("doac", "1"),
        ("Coumadin", "348"),
        ("warfarin[had]", "2348"),
        ("warfarin[stopped]", "28"),
        ("warfarin[planned]", "5"),
        ("warfarin[allergy]", "6"),
        ("warfarin[any]", "234568"),
        ("anticoagulant[denied]", "9"),
        ("anticoagulant[except heparin, except apixaban]", "348"),
        ("afib[family]", "4"),
        ("afib[relative]", "4"),
        ("afib[had, uncertain]", "12356789"),
        ("GI bleed", "3"),
        ("GI bleed[current]", ""),
        ("GI bleed[denied]", "18"),
        ("afib[in assessment]", "1"),
        ("afib[2 notes]", "1"),
        ("afib[from 2020-02-05]", "1689"),
        ("afib[from 2020-02-02, until 2020-02-04]", "35"),
        ("warfarin[until 2020-03-31]", "234"),
        ('"Watchman  device"[text]', "8"),
        ("watchman device[text, denied]", "7"),
        ("watch[text, any]", ""),
        ('"a.*"[text, any]', ""),
        ("age >= 65 and sex = female", "169"),
        ("age <= 64", "35"),
        ("not age >= 65", "35"),
        ("heparin or apixaban and sex = F", "17"),
        ("(heparin OR apixaban) AND sex = F", "1"),
        ("afib not anticoagulant", "2569"),
        ("“atrial fibrillation” and not (warfarin or not sex = M)", "2"),
        ("asthma", ""),
    ],
)
def test_who_meets_criteria(who, where, patients):
    assert who(where) == patients


@pytest.mark.parametrize(
    ("note", "where", "meets"),
    [
        ("Anticoagulated. Warfarin was stopped.", "anticoagulant", False),
        ("Takes warfarin. Anticoagulation was stopped.", "warfarin", False),
        ("Takes aspirin. Avoid NSAIDs.", "aspirin", True),
        ("Warfarin was stopped. Takes apixaban.", "anticoagulant", True),
        ("Takes apixaban. Warfarin was stopped.", "anticoagulant", True),
        ("Takes warfarin. Hold warfarin if the INR is over 4.", "warfarin", True),
        ("I advised him to continue Toprol.", "beta blocker", True),
        ("Takes potassium. Potassium was stopped.", "potassium", False),
        ("Takes Hyzaar.", "thiazide and angiotensin receptor blocker", True),
        ("Takes nebivolol.", "beta blocker", True),
        ("Takes bupropion.", "ssri", False),
        ("Takes oxycodone.", "codeine", False),
        ("Takes olanzapine.", "benzodiazepine", False),
        ("Has arthritis.", "osteoarthritis", False),
        ("Has osteoarthritis.", "arthritis", True),
        ("Had a seizure.", "epilepsy", False),
        ("Has glaucoma.", "hypertension", False),
        ("Had a TIA.", "stroke", False),
        ("Has HFrEF.", "heart failure", True),
        ("Non-small cell lung carcinoma.", "lung cancer", True),
        ("Status post CABG.", "coronary artery disease", True),
    ],
)
def test_a_note_is_read_as_a_clinician_would(build, note, where, meets):
    assert caue_ehr.cohort(build({"patient_id": ["a"], "text": [note]}), where).patient_ids == ["a"] * meets


def test_each_step_is_counted_and_each_term_explained(clinic):
    found = caue_ehr.cohort(clinic, QUESTION)
    assert [(step.alone, step.left) for step in found.steps] == [(7, 7), (5, 3), (8, 2)]
    assert found.terms[1].found_as == {"Warfarin": 3, "Apixaban": 1, "Heparin": 1}
    assert [term.statuses for term in found.terms] == [["had"], ["current"], ["had"]]


@pytest.mark.parametrize(
    ("where", "patient", "time"),
    [
        (QUESTION, "1", "2020-03-01T10:30:00"),
        (QUESTION, "8", "2020-05-07T08:00:00"),
        ("afib or apixaban", "1", "2020-01-05T09:00:00"),
        ("afib[2 notes]", "1", "2021-06-01T23:59:59.999999"),
        ("not warfarin", "1", "2020-01-05T09:00:00"),
    ],
)
def test_the_index_time_is_when_the_criteria_were_first_met(clinic, where, patient, time):
    assert caue_ehr.cohort(clinic, where, at="first").to_pandas().set_index("patient_id")["index_time"][patient] == time


def test_and_beside_or_without_brackets_is_spelled_out(clinic):
    assert "reads: (afib and warfarin) or heparin." in str(caue_ehr.cohort(clinic, "afib and warfarin or heparin"))
    assert "reads" not in str(caue_ehr.cohort(clinic, "(afib and warfarin) or heparin"))


def test_each_criterion_has_its_best_sentence_with_note_and_date(clinic):
    row = caue_ehr.cohort(clinic, QUESTION).to_pandas().set_index("patient_id").loc["8"]
    assert list(row.filter(like="anticoagulant_")) == ["Restarted warfarin.", "present", "111", "2020-05-07T08:00:00"]
    assert list(row.filter(like="not_gastro"))[:2] == ["No history of GI bleeding.", "negated"]


@pytest.mark.parametrize(
    ("where", "place", "message"),
    [
        ("afib and", 9, "expected a term"),
        ("afib and or warfarin", 10, "expected a term"),
        ("(afib or warfarin", 18, r'or "\)"'),
        ("afib)", 5, "or the end"),
        ('afib and "heart failure', 10, "never closed"),
        ("afib[family", 12, "a comma"),
        ("afib[famly]", 6, "a status"),
        ("afib[in plans]", 9, "no such section"),
        ("afib[from 01/02/2020]", 11, "a date such as"),
        ("afib[from 2021-01-01, until 2020-01-01]", 23, "ends before it starts"),
        ("age > old", 7, "whole years"),
        ("sex > F", 7, "sex = F or sex = M"),
        ('""', 1, "empty"),
        ("afib and warfrin sodum", 10, r'Near names: "Warfarin".*\[text\]'),
        ("MS", 1, "can mean .*Multiple sclerosis"),
        ("(" * 30 + "afib" + ")" * 30, 22, "nested"),
    ],
)
def test_a_mistake_is_pointed_at(clinic, where, place, message):
    with pytest.raises(CaueError, match=f"at character {place}: .*{message}") as error:
        caue_ehr.cohort(clinic, where)
    assert str(error.value).splitlines()[-1] == " " * (place + 1) + "^"


@pytest.mark.parametrize("where", ["age > 1", "sex = F", "asthma[from 2020-01-01]"])
def test_a_criterion_on_what_nobody_has_recorded_is_refused(ward_corpus, where):
    with pytest.raises(CaueError, match="would leave nobody"):
        caue_ehr.cohort(ward_corpus.folder, where)


@pytest.fixture(scope="module")
def lookup(clinic):
    return Questions(Corpus(clinic)).lookup


WORDS = (
    "and|or|not|age|sex|a|in|from|notes|with|on|no|history of|afib|warfarin|creatinine|BP|heart|women|smoker|allergy|"
    "[last]|[text]|[except afib]|> 2|140/90|mg/day|between 1 and 2|or older|within 2 days|after|2020|at least 2 of (|"
    "in one visit|at first|former|observed"
)


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"()[],\"'<=é1 \n", *WORDS.split("|")]), max_size=7))
def test_any_text_is_read_or_refused_with_a_message(lookup, words):
    try:
        assert read_criteria(" ".join(words), lookup).steps
    except CaueError as error:
        assert re.match("The criteria", str(error))


def test_a_corpus_of_the_first_release_answers_with_a_warning():
    found = caue_ehr.cohort(Path(__file__).parents[1] / "formats" / "v1" / "corpus", "not zebra[text]")
    assert len(found.patient_ids) == found.steps[0].left > 0
    assert "caue upgrade" in str(found)
