from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.concepts.normalizer.annotations import read_documents, write_documents
from caue_ehr.errors import CaueError

PUBTATOR = (
    "7|t|Gout | é\n7|a|Fever and rash.\n7\t0\t4\tGout\tDisease\t MESH:D1\n7\t9\t23\tFever and rash\tDisease\tD2|D3+D4\n"
    "7\t19\t23\trash\tDisease\t-1\n7\t9\t14\tFever\tDisease\n7\tCID\tD1\tD2\n"
)


@pytest.mark.parametrize("text", [PUBTATOR, "\ufeff" + PUBTATOR.replace("\n", "\r\n\r\n"), PUBTATOR.rstrip()])
def test_pubtator_gives_mentions_with_several_ids_none_or_no_answer(tmp_path, text):
    (tmp_path / "in").write_text(text, encoding="utf-8", newline="")
    (document,) = read_documents(tmp_path / "in")
    assert all(document.text[slice(*mention.spans[0])] == mention.text for mention in document.annotations)
    assert [mention.concept_ids for mention in document.annotations] == [("MESH:D1",), ("D2", "D3", "D4"), (), None]


def test_pubtator_is_written_again_with_only_its_ids_changed(tmp_path):
    (tmp_path / "in").write_text(PUBTATOR, encoding="utf-8")
    write_documents(
        read_documents(tmp_path / "in"), [[["A"], [], ["B", "C"], ["D"]]], tmp_path / "in", tmp_path / "out"
    )
    changed = PUBTATOR.replace(" MESH:D1", "A").replace("-1", "B|C").replace("D2|D3+D4", "-1")
    assert (tmp_path / "out").read_text(encoding="utf-8") == changed.replace("Disease\n", "Disease\tD\n")


def test_the_ncbi_corpus_has_its_published_numbers(open_data):
    documents = [doc for path in (open_data / "ncbi-disease").glob("NCBI*") for doc in read_documents(path)]
    assert (len(documents), sum(len(document.annotations) for document in documents)) == (793, 6892)


@pytest.fixture
def n2c2(tmp_path):
    for name, text in {
        "train_note/01.txt": "Notes\nof\nday\nleft atrium is dilated today",
        "train_norm/01.norm": "N0||C1||13||24||28||35\nN1||CUI-less||36||41\nN2||C2||18||24\n",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    return tmp_path / "train_norm"


def test_norm_files_take_their_text_from_the_note_and_are_written_again(n2c2, tmp_path):
    (document,) = read_documents(n2c2)
    found = [(mention.text, mention.concept_ids) for mention in document.annotations]
    assert found == [("left atrium dilated", ("C1",)), ("today", ()), ("atrium", ("C2",))]
    (tmp_path / "out").mkdir()
    write_documents([document], [[[], ["C3"], ["C2"]]], n2c2, tmp_path / "out")
    assert (
        tmp_path / "out" / "01.norm"
    ).read_text() == "N0||CUI-less||13||24||28||35\nN1||C3||36||41\nN2||C2||18||24\n"


def test_a_note_whose_line_ends_were_changed_is_refused(n2c2):
    note = n2c2.with_name("train_note") / "01.txt"
    note.write_bytes(note.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(CaueError, match="line ends"):
        read_documents(n2c2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no document"),
        ("Just a note.", "line 1: not PubTator"),
        ("1|t|Gout\n2\t0\t4\tGout\tDisease\tD1", "line 2: does not follow"),
        ("1|t|Gout\n1\t4\t0\tGout\tDisease\tD1", "line 2: expected a start"),
        (f"1|t|Gout\n1\t0\t4\t{'a' * 1001}\tDisease\tD1", "1,000 characters, the limit"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "in").write_text(text)
    with pytest.raises(CaueError, match=message):
        read_documents(tmp_path / "in")


@given(st.integers(0, len(PUBTATOR)), st.integers(0, 6), st.text("|\t\n7²t -", max_size=4))
def test_damaged_pubtator_gives_spans_or_a_message(tmp_path_factory, at, removed, inserted):
    path = tmp_path_factory.getbasetemp() / "fuzzed-pubtator"
    path.write_text(PUBTATOR[:at] + inserted + PUBTATOR[at + removed :], encoding="utf-8")
    with suppress(CaueError):
        spans = [span for doc in read_documents(path) for mention in doc.annotations for span in mention.spans]
        assert all(0 <= start < end for start, end in spans)
