"""Notes that come in several rows: as lines, or as pieces of a column's width."""

import re
import textwrap
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.embed.note_files import read_notes
from caue_ehr.errors import CaueError
from caue_ehr.ingest.markup import plain_text
from caue_ehr.ingest.split_notes import joined_lines

NOTE = (
    "HISTORY: She is a 61-year-old woman with hypertension, who reports chest pain on exertion for 12 days.\n"
    "She denies fever. Her mother had breast cancer. Potassium was 4.25 and her temperature 37.5 °C.\n"
    "MEDICATIONS: warfarin 2.5 mg daily, lisinopril and Zyxobrin.\n"
) * 9


def cut(text, width):
    return [text[start : start + width] for start in range(0, len(text), width)]


@pytest.mark.parametrize(
    "lines",
    [
        ["chest pain", "Medications", "warfarin"],
        ["chest pain ", "Medications", "", "warfarin"],
        ["aspirin", "lipitor", "coreg"],
        ["CA", "PE", "MI"],
        ["no", "body aches"],
        ["Sodium    140 mmol/L", "Potassium 4.0 mmol/L", "Chloride  101 mmol/L", "Urea      5.2 mmol/L"],
        [line.ljust(250) for line in ("chest pain", "Medications", "warfarin", "aspirin")],
        [NOTE[:101] * 3 + ".", NOTE[:101] * 3 + "!.", "warfarin"],
        ["HPI:\nchest pain at rest and on exertion", "Medications\nwarfarin", "aspirin"],
        textwrap.wrap(NOTE, 72),
        [r"{\rtf1\ansi chest pain\par", r"Medications\par", "warfarin}"],
        ["<p", 'class="a">chest pain</p>'],
    ],
)
def test_a_row_for_each_line_gets_its_line_end(lines):
    assert joined_lines(lines, None) == "\n".join(lines)


def test_lines_that_have_their_ends_get_no_more():
    assert joined_lines(NOTE.splitlines(keepends=True), None) == NOTE


@pytest.mark.parametrize("width", [20, 80, 255, 777, 1950, 2000])
@pytest.mark.parametrize("text", [NOTE, NOTE.replace("\n", "  ")], ids=["lines", "flat"])
def test_pieces_are_joined_exactly_wherever_the_cut_falls(text, width):
    for start in range(0, 260, 3):
        assert joined_lines(cut(text[start:], width), None) == text[start:]


@pytest.mark.parametrize("width", [255, 1950, 2000])
def test_pieces_get_back_the_space_that_was_trimmed(width):
    for start in range(260):
        text = NOTE[start:].replace("\n", " ").strip()
        assert joined_lines([piece.rstrip() for piece in cut(text, width)], None) == text


def test_a_width_may_count_bytes():
    text = "Größe und Übelkeit, Schmerzen in der Brust. " * 40
    pieces = [""]
    for character in text:
        if len((pieces[-1] + character).encode()) > 250:
            pieces.append("")
        pieces[-1] += character
    assert joined_lines(pieces, None) == text


def test_pieces_of_any_length_are_known_by_their_cut_words():
    assert (
        joined_lines(["Has hyperten", "sion and takes warf", "arin."], None) == "Has hypertension and takes warfarin."
    )


@pytest.mark.parametrize("trim", [str, str.rstrip])
@pytest.mark.parametrize(
    "whole",
    [
        r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}"
        + r"\pard\f0\fs24 No \b chest pain\b0  today.\par Takes warfarin.\par " * 20
        + "}",
        "<html><body>" + '<p class="note">No <strong>chest pain</strong> &amp; no fever.</p>' * 20 + "</body></html>",
    ],
    ids=["rtf", "html"],
)
def test_a_cut_may_fall_inside_markup(whole, trim):
    for width in (250, 254, 255, 256, 500, 512, 1000, 1024):
        assert plain_text(joined_lines(list(map(trim, cut(whole, width))), None)) == plain_text(whole)


def test_one_table_may_hold_both_kinds_by_default_and_under_stored_settings(tmp_path):
    notes = {"lines": ["chest pain", "Medications", "warfarin"], "pieces": cut(NOTE, 1000)}
    rows = [(name, name, line, text) for name, texts in notes.items() for line, text in enumerate(texts)]
    pd.DataFrame(rows, columns=["patient_id", "note_id", "line", "text"]).to_csv(tmp_path / "notes.csv", index=False)
    stored = CorpusManifest.read(Path(__file__).parents[1] / "formats" / "v2" / "corpus").settings
    for config in (BuildConfig(), stored):
        texts = read_notes(tmp_path / "notes.csv", config).notes["text"].to_pylist()
        assert texts == ["chest pain\nMedications\nwarfarin", NOTE]


def test_a_given_separator_is_used_as_it_is():
    assert [joined_lines(["a", "", "b"], separator) for separator in (" ", "none")] == ["a  b", "ab"]


@pytest.mark.parametrize(
    ("split", "share"),
    [
        (lambda text: cut(text, 2000), 0),
        (lambda text: cut(text, 1777), 0.005),
        (lambda text: [piece.rstrip() for piece in cut(text, 2000)], 0.005),
        (lambda text: [piece.strip() for piece in cut(text, 2000)], 0.03),
        (lambda text: textwrap.wrap(text, 2000, break_on_hyphens=False), 0.03),
        (lambda text: textwrap.wrap(text, 80, break_on_hyphens=False), 0.001),
        (lambda text: re.split(r"(?<=[.:]),", text), 0.001),
    ],
    ids=["usual width", "other width", "ends trimmed", "both trimmed", "cut at spaces", "wrapped", "paragraphs"],
)
def test_real_notes_keep_their_words_at_nearly_every_seam(open_data, split, share):
    seams = wrong = 0
    for text in pd.read_csv(open_data / "mtsamples" / "notes.csv.gz")["text"].dropna()[1::2]:
        rows = split(text)
        written, joined = (Counter(re.findall(r"\w+", own)) for own in (text, joined_lines(rows, None)))
        seams += len(rows) - 1
        wrong += min((written - joined).total(), (joined - written).total())
    assert wrong <= share * seams


def test_a_note_over_the_limit_is_refused_by_its_line(tmp_path):
    pd.DataFrame({"patient_id": [1, 2], "text": ["Gout.", "ab " * 3_400_000]}).to_csv(tmp_path / "n.csv", index=False)
    with pytest.raises(CaueError, match=r"n\.csv: the note in line 3: has over 10,000,000 characters"):
        read_notes(tmp_path / "n.csv", BuildConfig())
