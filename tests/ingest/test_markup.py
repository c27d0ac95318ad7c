"""RTF, HTML and escaped line ends in a note."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.ingest.markup import Converted, MarkupError, plain_text


@pytest.mark.parametrize(
    "text",
    [
        "BP <120 and HR >60, K<3.5",
        "a<b and c>d, weight <p95, <normal>, <<name>>",
        r"Saved to C:\notes\new and\nor printed",
        "Line one\nC:\\Notes\\nA",
        "H&P &lt; done",
        r"See {\rtf1 below}",
    ],
)
def test_plain_text_is_left_alone(text):
    assert plain_text(text) == (text, [])


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        (r"Meds:\r\n1. Aspirin\r\nnone else", "Meds:\n1. Aspirin\nnone else"),
        (r"Meds:\n1. Aspirin\nnone else", "Meds:\n1. Aspirin\nnone else"),
        (r"H\T\P\.br\\.br\No fever", "H&P\n\nNo fever"),
        ("Meds:_x000D_\nAspirin_x000D_Plan", "Meds:\nAspirin\nPlan"),
        (r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\b Plan:\b0\par caf\'e9 \u-10179?\u-8704?\par}", "Plan:\ncafé 😀"),
        (r"{\rtf1\ansi Plan:\par\r\nRest}", "Plan:\nRest"),
        (
            "<html><style>p{x:y}</style><script>a()</script><p>BP <120 &amp; well</p><p>No\nfever</p>",
            "BP <120 & well\n\nNo fever",
        ),
        ("<b>Plan:</b>\nRest<br>\nFluids", "Plan:\nRest\nFluids"),
        ("<ol><li>Aspirin<li>Insulin</ol>", "1. Aspirin\n2. Insulin"),
        ("<table><tr><td>Na</td><td>140</td></tr><tr><td>Hb</td><td>7</td></tr></table>", "Na | 140\nHb | 7"),
        ('<?xml version="1.0" encoding="latin-1"?><html><body>café</body></html>', "café"),
        ("<html>" + "<font>" * 300 + "deep</html>", "deep"),
    ],
)
def test_markup_becomes_text_with_its_lines(text, plain):
    assert "\n".join(map(str.strip, plain_text(text)[0].split("\n"))) == plain


def test_real_editors_files_give_their_words(open_data):
    for path in sorted((open_data / "exports" / "rtf").glob("*.rtf")):
        text, converted = plain_text(path.read_text("utf-8"))
        assert (text.split(), converted) == (path.with_suffix(".txt").read_text("utf-8").split(), [Converted.RTF])


def test_nesting_past_the_limit_is_refused_rather_than_cut():
    with pytest.raises(MarkupError):
        plain_text("<div>" * 5000 + "text</div>")


@given(
    st.lists(
        st.sampled_from(
            ["{\\rtf1", "}", "{", "\\u", "-9", "\\'zz", "\\ansicpg9", "\\bin9", "<p>", "<td>", "<!--", "a", "\0"]
        )
    )
)
def test_any_markup_gives_storable_text_or_a_refusal(parts):
    try:
        plain_text("".join(parts))[0].encode()
    except MarkupError as error:
        assert "its" in str(error)
