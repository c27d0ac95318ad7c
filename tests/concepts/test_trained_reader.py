"""The trained reader: what it reads better than the rules, its confidence, its file, and teaching it."""

import csv
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from caue_ehr.cli.concepts_commands import concepts
from caue_ehr.concepts.mention import flags_of
from caue_ehr.concepts.status.lessons import labelled, written_lessons
from caue_ehr.concepts.status.network import BLOCK, Network
from caue_ehr.concepts.status.teaching import read_lessons
from caue_ehr.concepts.status.trained_reader import heard
from caue_ehr.concepts.status.training import Student, as_read, windows_of
from caue_ehr.concepts.status.weights import WEIGHTS_FILE, builtin_weights
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.concepts import ConceptsConfig
from caue_ehr.errors import CaueError
from caue_ehr.text.pieces import Pieces
from caue_ehr.text.sentences import sentence_starts


@pytest.mark.parametrize(
    ("text", "name", "status"),
    [
        ("Biopsy had ruled out myocarditis.", "myocarditis", "denied"),
        ("She no longer reports neck pain.", "neck pain", "resolved"),
        ("There is a lack of motor weakness.", "weakness", "denied"),
        ("The lungs are clear of effusion or pneumothorax.", "pneumothorax", "denied"),
        ("No opacity to suggest pneumonia.", "pneumonia", "denied"),
        ("Gave cefazolin instead of vancomycin.", "vancomycin", "denied"),
        ("Losartan and furosemide are on hold.", "Losartan", "stopped"),
        ("Changed diltiazem for carvedilol.", "diltiazem", "stopped"),
        ("Changed diltiazem for carvedilol.", "carvedilol", "present"),
        ("Will order a duplex to evaluate carotid stenosis.", "stenosis", "uncertain"),
        ("His father was taught to watch for fever and seizures.", "seizures", "planned"),
        ("She was taken off enalapril and put on valsartan.", "valsartan", "present"),
        ("I think she would benefit from a colonoscopy.", "colonoscopy", "planned"),
        ("Pt deneis dysuria.", "dysuria", "denied"),
    ],
)
def test_wordings_that_no_cue_covers(tagger, text, name, status):
    assert [fact.status for fact in tagger.read(text).facts if name in text[fact.start : fact.end]] == [status]


def test_a_name_alone_is_had(tagger):
    names = "Kidney transplant, Colonoscopy, Breast cancer, Bacitracin, Tobramycin, Penicillin, Dialysis, Fever, Biopsy"
    read = tagger.read("".join(f"{name}. " for name in names.split(", "))).facts
    assert [fact.status for fact in read] == ["present"] * 9


def test_it_beats_the_rules_on_the_sentences_that_it_never_saw(tagger):
    held_out = labelled([own for own in written_lessons() if own.tenth == 0], tagger)
    trained, rules = tagger.status.score(held_out), tagger.rules.score(held_out)
    assert trained.mentions > 100 and trained.accuracy > rules.accuracy


def test_a_flag_that_the_network_sets_has_a_cue_outside_the_mention(tagger):
    text = "There is a lack of motor weakness."
    (cue,) = tagger.tag(text)[-1].cues
    assert (cue.flag, text[cue.start : cue.end]) == ("negated", "lack")


def test_a_fact_has_its_mentions_confidence_and_a_body_site_none(tagger):
    reading = tagger.read("A 60-year-old man. No fever. The elbow is normal.")
    fever, elbow = reading.mentions
    assert fever.confidence > 0.9 and elbow.confidence is None
    assert {fact.name: fact.confidence for fact in reading.facts if fact.confidence} == {"Fever": fever.confidence}


def test_confidences_are_the_same_to_the_bit_alone_and_in_a_batch_of_several_blocks(tagger):
    def read(texts):
        pieces = Pieces(texts)
        return tagger.find(pieces, sentence_starts(pieces)).select(["confidence", "cues"]).to_pylist()

    texts = [own.text for own in written_lessons()]
    assert len(texts) > 2 * BLOCK
    assert read(texts[::20] + texts)[: len(alone := [m for text in texts[::20] for m in read([text])])] == alone


def test_numpy_and_torch_compute_the_same_network(tagger):
    student, lessons = Student.of(builtin_weights()), labelled(written_lessons()[:150], tagger)
    student.sharpness, windows = 1.0, windows_of(lessons, tagger.rules, student.lexicon, every=True)
    by_text = {tuple(own.forms): own.targets for own in as_read(student, windows)}
    logits = Network(student.weights()).logits(heard(tagger.rules, student.lexicon, *lessons[:2])[3])
    expected = np.concatenate([by_text[tuple(own.forms)] for own in windows])
    np.testing.assert_allclose(torch.tensor(logits).softmax(1), expected, atol=0.03)  # NumPy rounds its states.


def test_a_reader_that_has_been_used_can_be_sent_to_a_worker(tagger):
    lessons = labelled(written_lessons()[:50], tagger)
    score = tagger.status.score(lessons)
    assert pickle.loads(pickle.dumps(tagger.status)).score(lessons) == score


def test_a_copy_of_a_used_tagger_reads_alike_and_holds_no_word_of_a_note(medic):
    tagger, text = Tagger.compile(ConceptsConfig(vocabulary=str(medic))), "Zygmuntowicz denies hypertension."
    mentions = tagger.tag(text)
    assert b"zygmuntowicz" not in (copy := pickle.dumps(tagger)).lower()
    assert pickle.loads(copy).tag(text) == mentions != []


def test_reading_imports_no_torch(tagger):
    code = "import sys; from caue_ehr.concepts.tagger import Tagger; Tagger.compile().read('No fever.'); "
    subprocess.run([sys.executable, "-c", code + "sys.exit('torch' in sys.modules)"], check=True)


def test_the_rules_alone_are_another_tagger_and_stay_so_when_saved(medic, tmp_path):
    trained = Tagger.compile(ConceptsConfig(vocabulary=str(medic)))
    trained.with_reader(None).save(tmp_path)
    rules = Tagger.load(tmp_path)
    assert rules.fingerprint != trained.fingerprint == rules.with_reader(builtin_weights()).fingerprint
    assert [(flags_of(m), m.confidence) for m in rules.tag("A lack of hypertension.")] == [([], None)]


def test_changed_weights_are_refused(medic, tmp_path):
    Tagger.compile(ConceptsConfig(vocabulary=str(medic))).save(tmp_path)
    (tmp_path / WEIGHTS_FILE).write_bytes(builtin_weights().content[::-1])
    with pytest.raises(CaueError, match=r"reader\.npz: damaged"):
        Tagger.load(tmp_path)


def write_table(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("sentence", "mention", "status"), *rows])
    return path


def test_a_site_teaches_its_own_wording_and_the_rest_is_kept(medic, tmp_path):
    names = ["hypertension", "heart failure", "breast cancer", "nephrolithiasis", "myocardial infarction"]
    forms = ["Board verdict green for {}.", "Today the verdict is green for {}.", "Verdict green for {} again."]
    table = write_table(tmp_path / "ours.csv", [(form.format(own), own, "denied") for own in names for form in forms])
    options = ["fit", "--vocabulary", medic, "--statuses", table, "--output", tmp_path / "model"]
    result = CliRunner().invoke(concepts, list(map(str, options)), catch_exceptions=False)
    assert "3 held-out mentions: 0.0% before, 100.0% after" in result.stdout
    taught = Tagger.compile(ConceptsConfig(model=str(tmp_path / "model")))
    texts = ["Verdict green for ovarian cancer.", "She has ovarian cancer.", "Her aunt had ovarian cancer."]
    assert [flags_of(taught.tag(text)[0]) for text in texts] == [["negated"], [], ["family"]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("No gout.", "gout", "gone")], "line 2: the status must be one of present, "),
        ([("No gout.", "fever", "denied")], "line 2: the mention must stand in the sentence just once, not 0 times"),
        ([("No gout.", "gout", "denied"), ("No gout.", "Gout", "present")], "line 3: line 2 gives the same mention"),
        ([("No gout.", "gout", "denied")], "has 1 different sentences. The reader needs 10"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, rows, message):
    with pytest.raises(CaueError, match=message):
        read_lessons(write_table(tmp_path / "ours.csv", rows), "utf-8")
