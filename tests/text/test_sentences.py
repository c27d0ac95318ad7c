import pytest

from caue_ehr.text.abbreviations import definitions
from caue_ehr.text.pieces import Pieces
from caue_ehr.text.sections import SECTIONS, find_sections
from caue_ehr.text.sentences import sentence_starts
from caue_ehr.text.stems import lemma


def first_words(text):
    pieces = Pieces([text])
    firsts = sentence_starts(pieces)
    return pieces.slices(pieces.starts[firsts], pieces.ends[firsts]).to_pylist()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Dr. Li gave 2.5 mg. She slept, e.g. at noon. Why? Rest.", ["Dr", "She", "Why", "Rest"]),
        ("Plan:\n1. aspirin\n2. rest\n- walk", ["Plan", "1", "2", "-"]),
        ("The patient was admitted last night with a long history of\nchest pain.\r\n\r\nthen slept", ["The", "then"]),
    ],
)
def test_sentences_end_at_stops_and_list_items_but_not_at_wrapped_lines(text, words):
    assert first_words(text) == words


def test_a_section_runs_to_the_next_heading_and_any_heading_ends_a_family_history():
    pieces = Pieces(["Seen today.\n\nFAMILY HISTORY:\nGout.\n\nVaccines: none.\n\nPlan: rest."])
    sentences = sentence_starts(pieces)
    found = [SECTIONS[at] if at >= 0 else None for at in find_sections(pieces, sentences).around(sentences).kinds]
    assert found == [None, "family_history", "family_history", None, "assessment"]


def test_a_defined_abbreviation_gives_its_long_form():
    text = "She has severe mitral stenosis (MS) and pain (left side) since May (2019)."
    assert [(short, text[start:end]) for short, start, end in definitions(text)] == [("MS", "mitral stenosis")]


def test_lemmas_are_american_singulars():
    words = "arteries abscesses stenoses emboli tumours haemorrhage pelvis virus"
    assert " ".join(map(lemma, words.split())) == "artery abscess stenosis embolus tumor hemorrhage pelvis virus"
