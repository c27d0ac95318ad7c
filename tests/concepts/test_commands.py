import json
import logging

import pytest
from click.testing import CliRunner

from caue_ehr.cli.concepts_commands import concepts


def run(*arguments, status=0):
    result = CliRunner().invoke(concepts, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture(autouse=True)
def logger_as_it_was(monkeypatch):
    logger = logging.getLogger("caue_ehr")
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(logger, name, getattr(logger, name))


def test_tag_counts_offsets_in_the_file_as_written(medic, tmp_path):
    (tmp_path / "note.txt").write_bytes("Café\r\nNo hypertension.".encode("cp1252"))
    command = "tag", tmp_path / "note.txt", "--vocabulary", medic
    assert "note.txt: not utf-8 text" in run(*command, status=1).stderr
    (mention,) = json.loads(run(*command, "--set", "encoding=cp1252", "--json").stdout)["mentions"]
    assert (mention["concept_id"], mention["start"], mention["negated"]) == ("D7", 9, True)


def test_tag_shows_the_facts_as_of_the_notes_day(tagger, tmp_path):
    (tmp_path / "note.txt").write_text("Stroke 3 weeks ago. EF <40%. Aspirin 81 mg daily.")
    command = "tag", tmp_path / "note.txt", "--day", "2023-06-15"
    assert all(words in run(*command).stdout for words in ("2023-05-25", "< 40 %", "81 mg, 1 a day"))
    assert json.loads(run(*command, "--json").stdout)["facts"][0]["first_day"] == "2023-05-25"


def test_fit_link_and_score_chain(medic, pubtator, tmp_path):
    source = pubtator(("Renal stones and xqzzy.", [("Renal stones", "D8"), ("xqzzy", "D1")]))
    run("fit", "--vocabulary", medic, "--output", tmp_path / "model")
    assert "--overwrite" in run("fit", "--vocabulary", medic, "--output", tmp_path / "model", status=1).stderr
    given = "--model", tmp_path / "model", "--input", source
    links = json.loads(run("link", *given, "--output", tmp_path / "out.txt", "--json").stdout)["links"]
    assert [(link["level"], link["matched_name"]) for link in links] == [(8, "Renal Stone"), (11, None)]
    assert (tmp_path / "out.txt").read_text() == source.read_text().replace("D1", "-1")
    assert "is also an input" in run("link", *given, "--output", source, status=1).stderr
    assert run("score", *given).stdout.splitlines()[2].split() == ["all", "2", "1.000", "0.500", "0.500"]


def test_export_writes_one_item_a_line_and_replaces_nothing(write_corpus, tmp_path):
    corpus = write_corpus({"a": ["Fever.\nCough."], "b": ["Gout", "Rash"]})
    command = "export", "--corpus", corpus.folder, "--output", tmp_path / "out"
    run(*command)
    written = [path.read_text() for path in sorted((tmp_path / "out").iterdir())]
    assert written == ["caue_a_0_0|Fever. Cough.\n", "caue_b_0_0|Gout\ncaue_b_1_0|Rash\n"]
    assert "holds something already" in run(*command, status=1).stderr


def test_audit_lists_strings_flags_and_sentences_over_all_shards(write_corpus):
    notes = {
        "a": ["Seen today. Has a PE.\x1b", "No pulmonary embolism."],
        "b": ["Risk of Pulmonary  embolism."],
        "c": ["Gout."],
    }
    command = "audit", "--corpus", write_corpus(notes).folder
    assert run(*command, "--top", "1").stdout.splitlines()[:7] == [
        "Pulmonary embolism (HP:0002204): 2 patients, 3 mentions",
        "  matched  pulmonary embolism 2, PE 1",
        "  status   no flag 1, negated 1, hypothetical 1",
        '    No [pulmonary embolism]. <- negated by "No"',
        "    Has a [PE].",
        '    Risk of [Pulmonary embolism]. <- hypothetical by "Risk of"',
        "",
    ]
    (gout,) = json.loads(run(*command, "--concept", "GOUT", "--json").stdout)["concepts"]
    assert (gout["strings"], gout["samples"][0]["note_id"]) == ({"Gout": 1}, "c-0")
    assert "no concept found there" in run(*command, "--concept", "xqzzy", status=1).stderr
