"""Statuses, age and sex, smoking and pregnancy."""

import pytest


def read(tagger, text, *names):
    return [fact for fact in tagger.read(text).facts if fact.name in names]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("She has gout.", "present"),
        ("History of gout.", "historical"),
        ("The gout has resolved.", "resolved"),
        ("Stopped metformin.", "stopped"),
        ("No longer taking metformin.", "stopped"),
        ("Possible gout.", "uncertain"),
        ("Will start metformin.", "planned"),
        ("No history of gout.", "denied"),
        ("Allergic to metformin.", "allergy"),
        ("Her mother has gout.", "relative"),
        ("No family history of gout.", "unrelated"),
    ],
)
def test_a_fact_has_one_status(tagger, text, status):
    assert [fact.status for fact in read(tagger, text, "Gout", "Metformin")] == [status]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("This is a 67-year-old white man.", [("67-year-old", 67, "a"), ("man", "Male")]),
        ("HPI: 54F with gout.", [("54", 54, "a"), ("F", "Female")]),
        ("A 3-month-old girl, born to a 28-year-old.", [("3-month-old", 3, "mo"), ("girl", "Female")]),
        ("Age: 41\nSex: M", [("Age: 41", 41, "a"), ("Sex: M", "Male")]),
        ("She says that her knee hurts when she walks.", [("She", "Female")]),
        ("Lives with a 5-year-old son. Had mumps at 12 years of age. Temp 98 F.", []),
        ("Mother is a 20-year-old woman.", []),
    ],
)
def test_age_and_sex_are_the_patients_own_and_keep_their_words(tagger, text, expected):
    found = [
        (text[fact.start : fact.end], *((fact.low, fact.unit) if fact.kind else (fact.name,)))
        for fact in read(tagger, text, "Age", "Male", "Female")
    ]
    assert found == expected


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("He smokes.", "present"),
        ("Smoker, advised to quit.", "present"),
        ("Smokes daily, and quit drinking.", "present"),
        ("Quit smoking in 2001 but resumed.", "present"),
        ("Smoked 1 PPD, quit 5 years ago.", "stopped"),
        ("Tobacco abuse. He smoked for 20 years. Quit in 1990.", "stopped"),
        ("Ex-smoker with 30 pack-years.", "stopped"),
        ("She does not smoke any more.", "stopped"),
        ("Never smoked.", "denied"),
        ("Nonsmoker.", "denied"),
        ("Her husband smokes.", "relative"),
    ],
)
def test_smoking_is_current_former_or_never(tagger, text, status):
    assert {fact.status for fact in read(tagger, text, "Tobacco use")} == {status}


@pytest.mark.parametrize("text", ["Exposed to secondhand smoke.", "There is smoking in the home."])
def test_passive_smoking_is_no_tobacco_use(tagger, text):
    found = read(tagger, text, "Tobacco use", "Passive smoking")
    assert [(fact.name, fact.status) for fact in found] == [("Passive smoking", "present")]


@pytest.mark.parametrize(
    ("text", "status", "days"),
    [
        ("She is 32 weeks pregnant.", "present", 70),
        ("She is pregnant.", "present", 294),
        ("Pregnancy at 39 weeks. She delivered a viable male infant. Placenta intact.", "resolved", None),
        ("A 30-year-old, 6 weeks postpartum.", "resolved", None),
        ("Gout in a previous pregnancy.", "resolved", None),
        ("A 2-year-old. The pregnancy was normal.", "relative", None),
    ],
)
def test_a_pregnancy_ends(tagger, text, status, days):
    assert {(fact.status, fact.days) for fact in read(tagger, text, "Pregnancy")} == {(status, days)}
