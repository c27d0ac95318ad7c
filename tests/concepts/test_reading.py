import pytest


@pytest.mark.parametrize(
    ("text", "quantities"),
    [
        ("Furosemide 40 mg IV twice daily x 7 days", {"40 mg IV twice daily": "dose", "x 7 days": "time"}),
        ("Glucose 130 mg/dL, BP 150/90, HbA1c 9.1%", {"130 mg/dL": "value", "150/90": "value", "9.1%": "value"}),
        ("On 2024-03-05 at 14:30, and in March 2011", {"2024-03-05": "time", "14:30": "time", "March 2011": "time"}),
        ("A 67-year-old in room 12 with type 2 diabetes may 3 times ask", {}),
    ],
)
def test_times_doses_and_values_are_told_apart(tagger, text, quantities):
    found = tagger.read(text).quantities
    assert {text[quantity.start : quantity.end]: quantity.kind for quantity in found} == quantities


@pytest.mark.parametrize(
    ("text", "relations"),
    [
        ("Aspirin 81 mg, then 500 mg of metformin.", ["Aspirin dose 81 mg", "metformin dose 500 mg"]),
        (
            "Na 131, creatinine was 2.1, hemoglobin 9 g",
            ["Na value 131", "creatinine value 2.1", "hemoglobin value 9 g"],
        ),
        ("Appendectomy in March 2011.", ["Appendectomy time March 2011"]),
        ("Gabapentin for hiccups.", ["Gabapentin treats hiccups"]),
        ("Pneumonia was treated with ceftriaxone.", ["ceftriaxone treats Pneumonia"]),
        ("Gout and atrial fibrillation, on warfarin.", ["warfarin treats atrial fibrillation"]),
        ("Lisinopril caused cough.", []),
        ("She takes aspirin. It was 81 mg.", []),
    ],
)
def test_relations_hold_within_a_sentence(tagger, text, relations):
    assert [f"{link.source.text} {link.kind} {link.target.text}" for link in tagger.read(text).relations] == relations


def test_a_given_span_is_linked_to_the_mention_that_overlaps_it_most(tagger):
    reading = tagger.read("fever and heart failure today")
    assert [reading.mention_at(*span).text for span in [(0, 23), (0, 12), (16, 18)]] == [
        "heart failure",
        "fever",
        "heart failure",
    ]
    assert reading.mention_at(5, 10) is None
