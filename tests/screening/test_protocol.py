import pytest

from caue_ehr import CaueError
from caue_ehr.screening.protocol import entries_in

LAYOUTS = {
    "registry": "Inclusion Criteria:\n\n* Asthma\n* Gout\n\nExclusion Criteria:\n\n"
    "* Any of these:\n\n  * Stroke\n  * TIA\n* Anemia\n",
    "wrapped": "     Inclusion Criteria:\n\n       -  Asthma\n\n       -  Gout\n\n     Exclusion Criteria:\n\n"
    "       -  Any of\n          these:\n\n            -  Stroke\n\n            -  TIA\n\n       -  Anemia\n",
    "protocol": "A trial\n4.1 Inclusion criteria\nPatients must meet all of the following:\n1. Asthma\n2. Gout\n"
    "4.2 Exclusion criteria\n1. Any of these:\na) Stroke\nb) TIA\n2. Anemia\n",
    "numbers in numbers": "INCLUSION\n1. Asthma\n2. Gout\nEXCLUSION\n3. Any of these:\n1) Stroke\n2) TIA\n4. Anemia\n",
    "windows": "\ufeff**Key inclusion criteria**\r\n•\tAsthma\r\n•\tGout\r\n## Exclusion criteria\r\n"
    "•\tAny of these:\r\n"
    "o\tStroke\r\no\tTIA\r\n•\tAnemia\r\n",
    "no first heading": "Asthma\nGout\nExclusion criteria: Any of these:\n- Stroke\n- TIA\nAnemia\n",
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_gives_the_same_criteria(text):
    found = [(entry.whole, entry.is_exclusion) for entry in entries_in(text, "utf-8").entries]
    assert found == [("Asthma", False), ("Gout", False), ("Any of these: Stroke; TIA", True), ("Anemia", True)]


@pytest.mark.parametrize("text", ["18 to 65 years old", "1.5 mg a day", "Exclusion of other causes", "E. coli sepsis"])
def test_a_criterion_keeps_a_start_that_looks_like_a_marker_or_a_heading(text):
    assert [entry.whole for entry in entries_in(text, "utf-8").entries] == [text]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"", "holds no criterion"),
        ("a.txt", b"Inclusion criteria:\n\nExclusion criteria:\nNone\n", "holds no criterion"),
        ("a.txt", b"Gout\n" * 301, "301 criteria, and the limit is 300"),
        ("a.txt", b"Gout " * 50_000, "longer than 200,000 characters"),
        ("a.txt", b"\x89PNG\r\n\x1a\n\0\0", "not utf-8 text"),
        ("a.pdf", b"%PDF-1.7", "not plain text"),
        ("a.txt", b"where: gout\n", "line 1: a criterion has one"),
    ],
    ids=["empty", "headings", "many", "huge", "binary", "pdf", "no text"],
)
def test_a_protocol_that_cannot_be_used_is_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CaueError, match=f"{name}: .*{message}"):
        entries_in(tmp_path / name, "utf-8")


def test_a_missing_file_is_not_taken_for_a_criterion():
    with pytest.raises(CaueError, match="No such file"):
        entries_in("no such trial.txt", "utf-8")
