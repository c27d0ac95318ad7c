from contextlib import suppress
from urllib.parse import quote

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caue_ehr.concepts.annotate import annotate, join_metamap
from caue_ehr.concepts.metamap.exchange import (
    ITEM_CHARACTERS,
    RECORDS,
    input_lines,
    parse_records,
)
from caue_ehr.concepts.metamap.mmi import parse_mmi
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.errors import CaueError
from caue_ehr.ingest.source_rows import Dropped

SPINAL_TAP = "A spinal tap was performed and oligoclonal bands were detected in the cerebrospinal fluid."


def record(text, positions, item="n1", types="sosy", negated=0):
    quoted = text.replace('"', '""')
    return f'{item}|MMI|5.18|Name|C0000001|[{types}]|["Name"-tx-1-"{quoted}"-noun-{negated}]|TX|{positions}|\n'


def note(text, note_id="n1"):
    rows = [{"note_id": note_id, "patient_id": "p|1:é", "note_index": 0, "text": text}]
    return annotate(pa.Table.from_pylist(rows, schema.RAW_NOTES), TextConfig(), None).notes


def joined(notes, lines, source="out.mmi"):
    return join_metamap(notes, pa.Table.from_pylist(list(parse_records(lines, source)), RECORDS), ConceptsConfig())


@pytest.mark.parametrize(
    "name", ["MMI_sample.txt", "anaphylaxis.mmi", "fever.mmi", "nlm_webapi_spinal_tap.mmi", "AA_sample.txt"]
)
def test_every_record_of_real_output_is_read(open_data, name):
    lines = (open_data / "metamap" / name).read_text(encoding="utf-8").splitlines()
    expected = {line.split("|")[4] for line in lines if "|MMI|" in line}
    assert {mention.concept_id for mention in parse_mmi(lines, name)} == expected


def test_real_offsets_land_on_their_words(open_data):
    lines = (open_data / "metamap" / "nlm_webapi_spinal_tap.mmi").read_text().splitlines()
    mentions, _, dropped = joined(note(SPINAL_TAP, "tap"), lines, "tap.mmi")
    words = {"spinal tap", "performed", "oligoclonal bands", "detected", "cerebrospinal fluid"}
    assert {SPINAL_TAP[row["start"] : row["end"]] for row in mentions.to_pylist()} == words
    assert (len(mentions), sum(dropped.values())) == (10, 0)


@pytest.mark.parametrize(
    ("positions", "spans"),
    [
        ("228/6", [((228, 234),)]),
        ("7059/5,7073/5", [((7059, 7064), (7073, 7078))]),
        ("[1/8],[20/8]", [((1, 9),), ((20, 28),)]),
        ("[44/9],[179/9];[44/9],[179/9]", [((44, 53),), ((179, 188),)]),
        ("0:12^20:6", [((0, 12),), ((20, 26),)]),
    ],
)
def test_positions_give_each_mention_once_with_its_pieces(positions, spans):
    assert [mention.spans for mention in parse_mmi([record("x", positions)], "f")] == spans


def test_negation_belongs_to_each_trigger():
    line = 'n|MMI|1|Fever|C1|[sosy]|["Fever"-tx-2-"fever"-noun-1,"Fever"-tx-1-"Fever"-noun-0]|TX|20/5;0/5|'
    assert [(mention.spans[0][0], mention.negated) for mention in parse_mmi([line], "f")] == [(20, True), (0, False)]


def test_a_metamaplite_record_may_span_lines():
    lines = ['0.tx|MMI|1|Chest Pain|C1|[sosy, fndg]|"Chest pain"-text-0-"chest\r\n', 'pain"-NN-0|text|3/10|C23|\r\n']
    assert [(found.text, found.types) for found in parse_mmi(lines, "f")] == [("chest\npain", ("sosy", "fndg"))]


def test_a_cut_off_record_is_refused():
    with pytest.raises(CaueError, match="f: line 2: not a whole MMI record"):
        list(parse_mmi([record("fever", "0/5"), record("fever", "0/5")[:50]], "f"))


@pytest.mark.parametrize("separator", ",;\t")
def test_records_that_were_saved_with_another_separator_are_refused(separator):
    with pytest.raises(CaueError, match=r'f: line 1: expected "\|MMI\|"'):
        list(parse_mmi([record("fever", "0/5").replace("|", separator)], "f"))


def test_records_that_do_not_fit_are_counted_and_never_joined():
    lines = [
        record("fever", "3/5", negated=1),
        record("fever", "4/5"),
        record("fever", "900/5"),
        record("fever", "3/5", item="other"),
        record("today", "9/5", types="tmco"),
        record("12", "15/2"),
    ]
    mentions, _, dropped = joined(note("No fever today 12"), lines)
    assert mentions.select(["start", "end", "negated"]).to_pylist() == [{"start": 3, "end": 8, "negated": True}]
    assert dropped == {Dropped.METAMAP_NO_NOTE: 1, Dropped.METAMAP_MISPLACED: 2, Dropped.METAMAP_FILTERED: 2}


def test_output_on_exported_notes_lands_in_the_stored_text():
    text = "  患者 | Ménière\r\n\r\n" + "She slept well. " * 400 + "Ménière again"
    notes, lines = note(text), []
    for line in input_lines(notes):
        item, exported = line.rstrip("\n").split("|")
        assert line.isascii()
        assert len(exported) <= ITEM_CHARACTERS
        lines += [record("Meniere", f"{exported.index('Meniere')}/7", item)] if "Meniere" in exported else []
    assert joined(notes, lines).mentions["start"].to_pylist() == [text.index("Mén"), text.rindex("Mén")]


@pytest.mark.parametrize("patient", ["p|1:é", "a#2", "_7_0_", "caue_1"])
def test_an_id_has_nothing_that_metamap_takes_apart_and_the_first_releases_still_reads(patient):
    notes = note("Fever").to_pylist()[0] | {"patient_id": patient, "note_index": 3}
    (line,) = input_lines(pa.Table.from_pylist([notes]))
    item = line.partition("|")[0]
    assert not {":", "#"} & set(item)
    for own in (item, f"caue:{quote(patient, safe='')}:3:0"):
        (read,) = parse_records([record("Fever", "0/5", own)], "out.mmi")
        assert (read["patient_id"], read["note_index"]) == (patient, 3)


@given(st.text('ab ,-|"[]/;1', min_size=1, max_size=12), st.integers(0, 10**6), st.booleans())
def test_a_written_record_is_read_back(text, start, negated):
    (mention,) = parse_mmi([record(text, f"{start}/{len(text)}", negated=int(negated))], "f")
    assert (mention.text, mention.spans, mention.negated) == (text, ((start, start + len(text)),), negated)


@given(st.integers(0, 80), st.integers(0, 6), st.text('|"-/;,[]\n09x', max_size=4))
def test_a_damaged_record_gives_its_own_words_or_a_message(at, removed, inserted):
    line = record("fever", "3/5")
    with suppress(CaueError):
        mentions = joined(note("No fever"), (line[:at] + inserted + line[at + removed :]).splitlines()).mentions
        assert {text.strip() for text in mentions["text"].to_pylist()} <= {"fever"}
