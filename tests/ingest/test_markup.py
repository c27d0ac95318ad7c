"""RTF, HTML and escaped line ends in a note."""

import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caue_ehr.concepts.annotate import annotate
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.ingest.markup import REWRITTEN, Converted, plain_text
from caue_ehr.ingest.page_layout import MarkupError
from caue_ehr.ingest.traced_text import places_as_given


def assert_traced(given, text, origins, pattern):
    """Each character that fits the pattern stands where its origin says."""
    places = np.array([own.start() for own in re.finditer(pattern, text)], int)
    assert [given[place] for place in places_as_given(origins, places)] == [text[place] for place in places]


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
    assert plain_text(text) == (text, [], [])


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
        given = path.read_text("utf-8")
        text, converted, origins = plain_text(given)
        words = path.with_suffix(".txt").read_text("utf-8").replace("|", " ").split()
        assert (text.replace("|", " ").split(), converted) == (words, [Converted.RTF])
        assert_traced(given, text, origins, "[A-Za-z0-9]")


def test_nesting_past_the_limit_is_refused_rather_than_cut():
    with pytest.raises(MarkupError):
        plain_text("<div>" * 5000 + "text</div>")


def rtf(body):
    fonts = r"{\fonttbl{\f0 Arial;}{\f1\fcharset2{\*\panose 05}Wingdings;}{\f2\fcharset2 Wingdings 2;}}"
    return rf"{{\rtf1\ansi\deff0{fonts}{body}}}"


def table(*rows):
    return "<table>" + "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows) + "</table>"


def rtf_table(*rows):
    cells = ("".join(rf"\pard\intbl {cell}\cell" for cell in row) for row in rows)
    return rtf("".join(rf"\trowd\cellx1\cellx2{row}\row" for row in cells).replace("<br>", r"\par ") + r"\pard ")


def form_field(kind, settings):
    return rf"{{\field{{\*\fldinst {{ {kind} }}{{{{\*\formfield{{{settings}}}}}}}}}{{\fldrslt }}}}"


def rtf_box(result, default=0):
    return form_field("FORMCHECKBOX", rf"\fftype1\ffres{result}{{\*\ffname Check1}}\ffdefres{default}")


OFF, ON = '<input type="checkbox">', "<input type=checkbox checked>"
NO = "<input type=radio name=a>Yes <input type=radio name=a checked>No"
YES = "<input type=radio name=b checked>Yes <input type=radio name=b>No"
FAMILY, OWN = {"breast cancer": "family"}, {"diabetes": "had"}
TABLES = [
    ([["No fever", "Diabetes"]], {"fever": "negated", "Diabetes": "had"}),
    (
        [["Allergies", "penicillin", "sulfa"], ["Takes", "aspirin"]],
        {"penicillin": "allergy", "sulfa": "allergy", "aspirin": "had"},
    ),
    ([["Family history:<br>breast cancer", "Problems:<br>diabetes"]], FAMILY | OWN),
    ([["Problems:<br>diabetes", "Family history:<br>breast cancer"]], OWN | FAMILY),
    ([["Family history:<br>breast cancer", "diabetes<br>gout"]], FAMILY | OWN | {"gout": "had"}),
    ([["Family history: breast cancer", "Problems: diabetes"]], FAMILY | OWN),
    ([["Family history", "Problems"], ["breast cancer", "diabetes"]], FAMILY | OWN),
    ([["Family history:", "breast cancer<br>gout"], ["Today", "diabetes"]], FAMILY | {"gout": "family"} | OWN),
    ([["Family history:"], ["breast cancer", "Mother<br>Aunt"], ["gout", "Father"]], FAMILY | {"gout": "family"}),
    ([["No<br>fever", "diabetes<br>gout"]], {"fever": "negated"} | OWN | {"gout": "had"}),
    ([["Mother", "gout<br>breast cancer"], ["Patient", "diabetes"]], {"gout": "family"} | FAMILY | OWN),
    ([["Diagnosis", "Impression"], ["gout", "ruled out<br>by aspirate"], ["diabetes", ""]], {"gout": "negated"} | OWN),
    ([["gout", "severe<br>2019", "resolved"], ["diabetes"]], {"gout": "negated"} | OWN),
    ([["Severe<br>gout", "No"], ["diabetes", "Yes"]], {"gout": "negated"} | OWN),
    ([["", "Yes", "No"], ["gout", "", "X"], ["diabetes", "X", ""], ["asthma", "", ""]], {"gout": "negated"} | OWN),
]
UNSEEN = [
    *(f"Has <{name}>gout and</{name}> diabetes." for name in ("del", "s", "STRIKE")),
    "<del>No</del> diabetes.",
    "<del><p>Has gout.</p><p>Has asthma.</p></del><p>Has diabetes.",
    "<p hidden>Has gout.<p>Has diabetes.",
    "<ul><li hidden><div>gout</div><li>diabetes</ul>",
    "<table><tr hidden><td>gout<tr><td>diabetes</table>",
    *(
        f'<div>Has <span style="color:red; {style}"><b>gout</b></span> diabetes.</div>'
        for style in (
            "display: none",
            "VISIBILITY:hidden",
            "text-decoration: underline line-through",
            "text-decoration-line:line-through !important",
            "font-size:0pt",
            "opacity:0",
            "mso-hide:all",
        )
    ),
    *(
        f'<style><!-- {rules} --></style><div class="list"><p class="old A" id=one>gout<p class=new>diabetes</div>'
        for rules in (
            "/* x */ b, .old { text-decoration: line-through }",
            "p.old.a{display:none}",
            "#one{display:none} .old{display:block}",
            ".list .old{display:none} .other .new{display:none} body > .new{display:none}",
            "p{display:none} .new{display:block}",
            "@media screen{.old{display:none}} @media print{.new{display:none}} .new:hover{display:none}",
        )
    ),
    '<div style="font-size:0">gout <span style="font-size:9pt">diabetes</span></div>',
    '<paragraph><content revised="delete">gout</content> diabetes</paragraph>',
    '<input type="hidden" value="gout"><input value="diabetes"><template>asthma</template>',
    *(rtf(rf"Has {{\{word} gout and}} diabetes.") for word in ("strike", "striked1", "deleted", "v")),
    *(rtf(rf"Has \{word} gout \{word}0 diabetes.") for word in ("strike", "striked", "deleted", "v")),
    rtf(r"\v\strike gout \v0 asthma \plain diabetes"),
    rtf(r"Feels no better {\strike gout\par}Has diabetes"),
    f"{OFF} gout {ON} diabetes {OFF} asthma",
    f"<label>{OFF}Patient has had gout or asthma</label><br><label>{ON}diabetes</label>",
    f"<ol><li>{OFF}gout<li>{ON}diabetes</ol>",
    f"gout {OFF} diabetes {ON} asthma {OFF}",
    f"Problems: {OFF} gout {ON} diabetes",
    f"{OFF} Takes warfarin. Has diabetes.",
    f"{OFF}<div>gout</div>{ON}<div>diabetes</div>",
    '<span role="checkbox" aria-checked="false"></span>gout<br>diabetes',
    table([OFF, "gout"], [ON, "diabetes"]),
    table(["gout", OFF], ["diabetes", ON]),
    table([OFF, "gout", ON, "diabetes"], [OFF, "asthma<br>or anemia", "", ""]),
    "gout: <input type=radio>Yes <input type=radio>No <input type=radio checked>Unknown<br>diabetes",
    "<select><option>gout<option selected>diabetes<option>asthma</select>",
    "<select multiple><option>gout</option></select> diabetes",
    '<font face="Wingdings">&#168;</font> gout <span style="font-family:Wingdings">&thorn;</span> diabetes',
    rtf(rf"{rtf_box(0, 1)} gout\par {rtf_box(25, 1)} diabetes\par {rtf_box(25)} asthma"),
    rtf(rf"{rtf_box(25)} gout {rtf_box(1)} diabetes"),
    rtf(r"{\f1\'a8} gout {\f1\'fe} diabetes {\f1 o} asthma {\f1\u-3928\'a8} anemia"),
    rtf(r"{\f2\'a3} gout {\f2 R} diabetes"),
    rtf(r'{\field{\*\fldinst SYMBOL 168 \\f "Wingdings" \\s 10}{\fldrslt\f1}} gout\par diabetes'),
    rtf(form_field("FORMDROPDOWN", r"\fftype2\ffres1{\*\ffl gout}{\*\ffl diabetes}")),
]
ANSWERS = [
    f"gout: {NO}<br>diabetes: {YES}",
    f"gout {NO} diabetes {YES}",
    f"<div>gout?</div><div>{OFF} Yes</div><div>{ON} No</div><div>diabetes</div>",
    f"gout: Yes {OFF} No {ON}<br>diabetes",
    f"{NO} gout<br>{YES} diabetes",
    f"gout: {OFF} acute {OFF} chronic<br>diabetes: {OFF} type 1 {ON} type 2",
    "gout: <select><option>Yes<option selected>No</select><br>diabetes",
    table(["gout", f"{OFF} Yes", f"{ON} No"], ["diabetes", f"{ON} Yes", f"{OFF} No"]),
    table(["", "Yes", "No"], ["gout", OFF, ON], ["diabetes", ON, OFF]),
]
LETTER = "<html><style>p{display:block}.a{display:none}</style><body><p>Has gout.</p></body></html>"
SHAPE = r"{\shp{\*\shpinst{\sp{\sn fillColor}{\sv 1}}{\shptxt TEXT\par}}{\shprslt{\*\do\dptxbx{\dptxbxtext TEXT}}}}"
LATER_TEXT = [
    f"{LETTER}\nAddendum: diabetes",
    f'{LETTER}<html><body><p class="a">diabetes</p></body></html>',
    LETTER + rtf("diabetes"),
    *(rtf("Has gout.") + rest for rest in ("\r\n\0" + rtf("diabetes"), "\nAddendum: diabetes", "<p>diabetes</p>")),
    rtf(r"Has gout.}\par \b diabetes"),
    r"{\rtf1\ansi Has gout.{\pict 00" + rtf("diabetes"),
    "Has gout.\n" + rtf(r"\b diabetes{\v  asthma}"),
    rtf("Has " + SHAPE.replace("TEXT", "diabetes") + r"gout.\par"),
    rtf(r"Has gout.{\*\do\dptxbx{\dptxbxtext diabetes}}"),
    rtf(r"Has gout.{\footnote diabetes}"),
    "Troponin <ULN. Has gout.<br>Has diabetes",
    "Seen <a week ago for gout and BP >120<br>Has diabetes",
    "<p>LDL <goal with gout and HDL=40, a<b diabetes c>d</p>",
    "<S> Has gout.<br><!-- Has diabetes",
]


@pytest.fixture(scope="module")
def findings(caue_home):
    """The words and status of each problem or drug in a note. On the way it checks their origins."""
    tagger = Tagger.compile()

    def findings(given):
        plain = plain_text(given)
        notes = pa.Table.from_pylist([{"text": plain[0]}], schema.RAW_NOTES)
        found = []
        for mention in annotate(notes, TextConfig(), tagger).mentions.to_pylist():
            if mention["text"] not in ("Troponin", "BP", "LDL", "HDL"):
                found.append(
                    (mention["text"], next((own for own in ("negated", "family", "allergy") if mention[own]), "had"))
                )
                assert given.startswith(mention["text"], places_as_given(plain.origins, mention["start"]))
        return found

    return findings


@pytest.mark.parametrize("written", [table, rtf_table])
@pytest.mark.parametrize(("rows", "statuses"), TABLES)
def test_a_cells_words_take_no_status_from_its_neighbour(findings, written, rows, statuses):
    assert findings(written(*rows)) == list(statuses.items())


def test_nested_tables_and_text_boxes_keep_their_sections(findings):
    inner = r"\pard\intbl\itap2 Family history:\par breast cancer\nestcell diabetes\nestcell"
    for note in (
        table([table(["<p>Family history:</p><p>breast cancer</p>", "<p>diabetes</p>"])]),
        rtf(inner + r"{\*\nesttableprops\trowd\nestrow}{\nonesttables\par}\pard\intbl\cell\trowd\row"),
        rtf(SHAPE.replace("TEXT", r"Family history:\par breast cancer") + r"\par diabetes"),
    ):
        assert findings(note) == list((FAMILY | OWN).items())


@pytest.mark.parametrize("note", UNSEEN)
def test_what_is_struck_hidden_or_not_chosen_is_not_had(findings, note):
    assert findings(note) == [("diabetes", "had")]


@pytest.mark.parametrize("note", ANSWERS)
def test_a_forms_answer_is_the_one_ticked(findings, note):
    assert findings(note) == [("gout", "negated"), ("diabetes", "had")]


@pytest.mark.parametrize(
    "note",
    [
        "Family history:<br>anemia<br><s>gout</s><br>breast cancer",
        f"Family history:<br>{ON} anemia<br>{OFF} gout<br>{ON} breast cancer",
        rtf(r"Family history:\par anemia\par {\strike gout}\par breast cancer"),
    ],
)
def test_a_line_that_is_left_out_does_not_end_its_section(findings, note):
    assert findings(note) == [("anemia", "family"), ("breast cancer", "family")]


@pytest.mark.parametrize("note", LATER_TEXT)
def test_no_visible_text_is_lost(findings, note):
    assert findings(note) == [("gout", "had"), ("diabetes", "had")]


def test_html_that_a_source_wrote_has_no_origins():
    assert plain_text(f"{REWRITTEN}<p>Gout</p>") == ("Gout", [Converted.HTML], None)


PARTS = [
    *(r"{\rtf1\b ", "}", "{", r"\u", "-9", r"\'zz", r"\'e9", r"\ansicpg9", r"\bin9", r"\u-10179?", r"\par ", r"\*"),
    *(r"\cell ", r"\row ", r"\intbl ", r"\nestcell ", r"\nestrow ", r"\pard ", r"\shptxt ", r"\field", r"\fldinst "),
    *("<p>", "<td>", "</td>", "<tr>", "<table>", "</table>", "<li>", "<br>", "<s>", "</s>", "</html>", "<pre>"),
    *("<select>", "<option>", "</select>", "<!--", "-->", "<", "&amp;", OFF, ON, "Yes", "No", "Plan:", "☐", "|"),
    *("_x000D_", "\\.br\\", "\\T\\", "\r\n", "  ", "\0", "😀", "Ж", "Ф", "Ц Ш"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PARTS), min_size=8))
def test_any_markup_gives_storable_text_with_its_origins_or_a_refusal(parts):
    try:
        text, _, origins = plain_text("".join(parts))
    except MarkupError as error:
        assert "its" in str(error)
    else:
        text.encode()
        assert_traced("".join(parts), text, origins, "[ЖФЦШ]")
