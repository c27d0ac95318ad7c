"""Next month's notes, corrections and opt-outs. The result must equal a fresh build."""

import os
import random
import signal
import subprocess
import time
from dataclasses import replace

import pandas as pd
import pytest

from caue_ehr import CaueError
from caue_ehr.corpus.reader import Corpus
from caue_ehr.etl.build_job import build_corpus

pytestmark = pytest.mark.slow

SETTINGS = {"shard_megabytes": 0.004, "notes.min_tokens": 2}
TEXTS = ["No fever.", " No fever. ", "Has asthma.", "Takes warfarin for AF.", "<p>Denies gout.</p>", "Short", ""]
TEXTS += ["A 61-year-old man had a stroke 3 weeks ago.", "A 70-year-old woman. Creatinine 1.4 mg/dL yesterday."]


def month(draw, number, count):
    """Rows that often repeat a text or an id, and may lack an id or a time."""
    patients = [draw.randrange(10 + 3 * number) for _ in range(count)]
    rows = {
        "patient_id": patients,
        "subject_id": [f"person {own // 2}" for own in patients],
        "note_id": [draw.choice([None, f"n{draw.randrange(6)}"]) for _ in patients],
        "time": [draw.choice([None, f"2024-0{draw.randint(1, 3)}-01 10:00"]) for _ in patients],
        "age": [draw.choice([None, 50 + number]) for _ in patients],
        "text": [draw.choice([*TEXTS, f"Cough for {draw.random()} days."]) for _ in patients],
    }
    table = pd.DataFrame(rows)
    return table[table["note_id"].isna() | ~table.duplicated(["patient_id", "note_id"])]


def add(corpus, path=None, **more):
    build_corpus("notes", path, corpus.folder, corpus.manifest.settings, add=True, **more)
    return Corpus(corpus.folder)


def assert_equal(one, other):
    ids = other.patients["patient_id"].to_pylist()
    assert one.patients.drop_columns("shard") == other.patients.drop_columns("shard")
    assert (one.notes_of(ids), one.concepts) == (other.notes_of(ids), other.concepts)
    assert (one.facts_of(), one.manifest.facts) == (other.facts_of(), other.manifest.facts)
    assert (one.fingerprint, one.manifest.statistics) == (other.fingerprint, other.manifest.statistics)


@pytest.fixture
def saved(tmp_path):
    def save(table, name):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.mark.parametrize("seed", range(2))
def test_additions_and_removals_equal_a_fresh_build(build, saved, seed):
    draw = random.Random(seed)
    everything, labels = month(draw, 0, 40), pd.DataFrame({"patient_id": [1, 11, 12], "label": list("abc")})
    corpus = build("notes", saved(everything, "0.csv"), SETTINGS, labels=saved(labels, "labels.csv"))
    for number in (1, 2):
        new = month(draw, number, 15)
        resent = everything.set_index(["patient_id", "note_id"]).index.isin(
            new.dropna(subset="note_id").set_index(["patient_id", "note_id"]).index
        )
        everything = pd.concat([everything[~resent], new])
        corpus = add(corpus, saved(new, f"{number}.csv"))
    corpus = add(corpus, remove=saved(pd.DataFrame({"patient_id": [4, 99]}), "out.csv"))
    everything = everything[everything["subject_id"] != "person 2"]
    assert_equal(corpus, build("notes", saved(everything, "all.csv"), SETTINGS, labels=saved(labels, "labels.csv")))


@pytest.fixture
def january(build, saved):
    rows = {
        "patient_id": ["a", "b", "gone"],
        "note_id": 1,
        "time": "2024-01-01",
        "text": ["Has gout.", "Has asthma.", "Zebrawood rash."],
    }
    return build("notes", saved(pd.DataFrame(rows), "january.csv"))


def test_later_notes_leave_the_old_files_as_they_are(january, saved):
    old = january.folder / "mentions" / "shard=0" / "part-0.parquet"
    inode = old.stat().st_ino
    new = pd.DataFrame(
        {"patient_id": ["a", "c"], "note_id": 2, "time": "2024-02-01", "text": ["Takes colchicine.", "Well."]}
    )
    corpus = add(january, saved(new, "february.csv"))
    assert (old.stat().st_ino, corpus.patients["note_count"].to_pylist()) == (inode, [2, 1, 1, 1])
    assert add(corpus, saved(new, "february.csv")).fingerprint == corpus.fingerprint


def test_nothing_is_left_of_a_removed_patient(caue, january, saved, build, tmp_path):
    listed = saved(pd.DataFrame({"patient_id": ["gone"]}), "out.csv")
    assert (
        "notes of patients on the list to remove"
        in caue("build", "--remove", listed, "--output", january.folder).stdout
    )
    for path in january.folder.glob("[!t]*/**/*.parquet"):
        assert not pd.read_parquet(path).astype(str).stack().str.contains("(?i)zebrawood|^gone$").any()
    assert_equal(Corpus(january.folder), build("notes", tmp_path / "january.csv", remove=listed))


def test_what_cannot_be_added_is_refused_and_changes_nothing(january, saved, ward_corpus, tmp_path):
    (tmp_path / "bad.csv").write_text('patient_id,text\na,"cut off')
    with pytest.raises(CaueError, match="line 2"):
        add(january, tmp_path / "bad.csv")
    with pytest.raises(CaueError, match="cannot change"):
        config = january.manifest.settings
        build_corpus(
            "notes",
            tmp_path / "january.csv",
            january.folder,
            replace(config, notes=replace(config.notes, min_tokens=5)),
            add=True,
        )
    with pytest.raises(CaueError, match="Build it again"):
        add(ward_corpus, tmp_path / "january.csv")
    assert Corpus(january.folder).manifest == january.manifest


def test_a_killed_addition_leaves_the_old_corpus_whole(caue, january, saved):
    before = january.notes_of(["a", "b", "gone"])
    new = saved(
        pd.DataFrame({"patient_id": range(3000), "text": [f"Cough {own}. " * 200 for own in range(3000)]}), "new.csv"
    )
    command = ["build", "--add", "--input", new, "--output", january.folder]
    with subprocess.Popen(["caue", *command], stderr=subprocess.DEVNULL, start_new_session=True) as process:
        while not (january.folder.with_name(f"{january.folder.name}.partial") / "result" / "ledger").exists():
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    assert Corpus(january.folder).notes_of(["a", "b", "gone"]) == before
    caue(*command)
    assert len(Corpus(january.folder).patients) == 3003
