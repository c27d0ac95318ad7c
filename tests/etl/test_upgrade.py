"""Corpora that earlier releases wrote. `released_corpus` is of format 2, from NOTES and with `gone` removed."""

import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import caue_ehr
from caue_ehr.cli.main import main
from caue_ehr.concepts import tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import with_values
from caue_ehr.corpus.reader import Corpus
from caue_ehr.corpus.register import Register
from caue_ehr.embed.bulk import embed_corpus
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.etl.build_job import build_corpus
from caue_ehr.etl.local_build import build_here
from caue_ehr.etl.upgrade import is_current, upgrade_corpus
from caue_ehr.ingest.local_notes import file_rows
from caue_ehr.storage.embeddings import read_embeddings

FORMATS = Path(__file__).parents[1] / "formats"
RELEASED = Path(__file__).with_name("released_corpus")
NOTES = """patient_id,note_id,time,text
a,1,2020-01-01 10:00,A 60-year-old woman had a stroke in 2009. Nil AF.
a,2,2020-02-01 10:00,[**2101-3-4**] Seen for asthma. Stroke 3 weeks ago.
b,1,2020-01-01 10:00,<p>Has asthma.</p>
c,1,2020-01-01 10:00,Denies asthma.
gone,1,2020-01-01 10:00,Zebrawood rash.
"""


def upgraded(folder):
    result = CliRunner().invoke(main, ["upgrade", "--corpus", str(folder)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return Corpus(folder), result.stdout


@pytest.mark.parametrize("release", ["v1", "v2"])
def test_an_old_corpus_gains_facts_and_its_models_still_read_it(release, tmp_path):
    old, run = Corpus(FORMATS / release / "corpus"), FORMATS / release / "pooled"
    corpus, printed = upgraded(shutil.copytree(old.folder, tmp_path / "corpus"))
    assert corpus.patients.drop_columns("ages") == old.patients.drop_columns("ages")
    assert Register.of(corpus.folder) == Register.of(old.folder)
    assert corpus.facts_of(["002"]).select(["concept_id", "status"]).to_pylist() == [
        {"concept_id": "C4", "status": "present"}
    ]
    assert "Facts" in printed and printed.count("few concepts") == 1 and "no subject_id" in printed
    assert "is up to date" in upgraded(corpus.folder)[1]
    vectors = embed_corpus(SavedModel.load(run), corpus).vectors
    np.testing.assert_allclose(vectors, read_embeddings(run).vectors, atol=1e-6)
    matches = caue_ehr.load_index(run, corpus=corpus.folder).similar(text="asthma", k=3).matches
    assert {match.patient_id for match in matches} == {"002", "006", "010"}


def test_it_can_lose_people_as_it_is_and_gain_notes_once_upgraded(build, tmp_path, monkeypatch):
    folder = shutil.copytree(RELEASED, tmp_path / "corpus")
    config, new = Corpus(folder).manifest.settings, "a,3,2020-03-01 10:00,Nil asthma.\ngone,2,,Stroke.\n"
    monkeypatch.chdir(tmp_path)
    files = {
        "terms.csv": "id,name\nC1,stroke\nC2,atrial fibrillation\nC3,asthma\n",
        "fixes.csv": "action,text,meaning\nadd,AF,C2\ncue,nil,negated\n",
        "labels.csv": "a,one\nb,two\n",
        "out.csv": "patient_id\nc\ngone\n",
        "new.csv": f"{NOTES.splitlines()[0]}\n{new}",
        "all.csv": NOTES + new,
    }
    files = {name: tmp_path / name for name, text in files.items() if Path(name).write_text(text)}
    with pytest.raises(caue_ehr.CaueError, match="Run `caue upgrade --corpus"):
        build_corpus("notes", files["new.csv"], folder, config, add=True)
    build_corpus("notes", None, folder, config, add=True, remove=files["out.csv"])
    assert Corpus(folder).patients["patient_id"].to_pylist() == ["a", "b"] and not is_current(Corpus(folder))

    upgrade_corpus(folder)
    build_corpus("notes", files["new.csv"], folder, config, add=True)
    settings = {"concepts.vocabulary": "terms.csv", "concepts.corrections": "fixes.csv"}
    fresh = build("notes", files["all.csv"], settings, labels=files["labels.csv"], remove=files["out.csv"])
    corpus = Corpus(folder)
    assert (corpus.facts_of(), corpus.patients, corpus.concepts) == (fresh.facts_of(), fresh.patients, fresh.concepts)
    assert (corpus.fingerprint, corpus.manifest.statistics) == (fresh.fingerprint, fresh.manifest.statistics)
    assert date(2009, 1, 1) in corpus.facts_of()["first_day"].to_pylist() and corpus.patients["sex"][0].as_py() == "F"


def test_a_corpus_that_other_rules_read_gets_todays_vocabulary_with_its_corrections(tmp_path):
    (tmp_path / "notes.csv").write_text("patient_id,text\na,Has zebrawood and wheezies. Creatinine 2.4 mg/dL.\n")
    (tmp_path / "fixes.csv").write_text("action,text,meaning\nadd,zebrawood,new disease\nadd,wheezies,Asthma\n")
    config, folder = with_values(BuildConfig(), {"concepts.corrections": str(tmp_path / "fixes.csv")}), tmp_path / "c"
    built = build_here(file_rows(tmp_path / "notes.csv", config), "notes", config, folder)
    facts = Corpus(folder).facts_of()
    (tmp_path / "fixes.csv").unlink()
    replace(tagger.TaggerManifest.read(folder / "tagger"), reading_rules=0, fingerprint="old").write(folder / "tagger")
    assert not is_current(Corpus(folder))
    corpus = upgraded(folder)[0]
    assert is_current(corpus) and (corpus.facts_of(), corpus.fingerprint) == (facts, built.fingerprint)


def test_metamaps_mentions_stay_and_give_plain_facts(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "corpus")
    shutil.rmtree(folder / "tagger")
    replace(Corpus(folder).manifest, concept_source="metamap", ledger=None).write(folder)
    before = Corpus(folder).notes_of(["a", "b", "c"])
    corpus = upgraded(folder)[0]
    places = ["patient_id", "note_index", "concept_id", "start", "end"]
    assert corpus.facts_of().select(places) == before.mentions.select(places)
    assert corpus.facts_of(["b", "c"])["status"].to_pylist() == ["present", "denied"]
    assert corpus.concepts == Corpus(RELEASED).concepts
