"""`caue_ehr.fit`: building and training in this process."""

import gc
import json
import pickle
import stat
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import caue_ehr
from caue_ehr import CaueError
from caue_ehr.corpus.reader import Corpus
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.storage.scratch import LOCK

SMALL = {"dimensions": 16, "batch_size": 16}
SPANISH = [
    "Mujer de {} años que ingresa por dolor torácico intenso desde hace tres días, con anemia y piernas hinchadas. "
    "No refiere fiebre ni tos. Se pauta tratamiento y se cita en consulta para valorar la evolución del cuadro.",
    "Varón de {} años con antecedentes de cólicos renales que acude por hematuria, edema y dolor abdominal.",
]


@pytest.fixture(scope="module")
def frame(ward_notes):
    rows = [(patient, texts[0]) for patient, texts in ward_notes.items()] + [("lung0", "No cough. Wheezing.")]
    return pd.DataFrame(rows[::-1], columns=["patient_id", "text"])


@pytest.fixture(scope="module")
def model(frame):
    return caue_ehr.fit(frame, seed=3, **SMALL)


def files(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


@pytest.mark.slow
def test_it_gives_what_the_commands_give(caue, frame, model, tmp_path):
    frame.to_csv(tmp_path / "notes.csv", index=False)
    caue("build", "--source=notes", "--input=notes.csv", "--output=corpus", "--set=shard_megabytes=0.005", cwd=tmp_path)
    settings = [f"--set={key}={value}" for key, value in (SMALL | {"seed": 3, "cluster.workers": 1}).items()]
    caue("train", "--corpus=corpus", "--output=trained", *settings, cwd=tmp_path)
    model.save(tmp_path / "fitted", corpus=tmp_path / "notes")

    trained, fitted = read_embeddings(tmp_path / "trained"), read_embeddings(tmp_path / "fitted")
    assert (fitted.patient_ids, fitted.corpus_fingerprint) == (trained.patient_ids, trained.corpus_fingerprint)
    np.testing.assert_allclose(fitted.vectors, trained.vectors, atol=1e-5)
    assert files(tmp_path / "fitted") == files(tmp_path / "trained")
    assert Corpus(tmp_path / "notes").manifest.statistics == Corpus(tmp_path / "corpus").manifest.statistics
    assert json.loads(caue("similar", "--model=fitted", "--query=asthma", "--json", cwd=tmp_path).stdout)["matches"][0][
        "reasons"
    ]


def test_it_needs_no_spark_ray_mlflow_or_java_and_shows_progress():
    code = "import sys, caue_ehr; caue_ehr.fit(['Cough.', 'Gout.']).similar(text='gout'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"pyspark", "py4j", "ray", "mlflow"} & set(done.stdout.split())
    assert "Reading" in done.stderr and "Epoch 4 of 4" in done.stderr


def test_a_frame_is_embedded_by_patient_and_transformed_by_row(model, frame, tmp_path):
    model.save(tmp_path / "run")
    stored = read_embeddings(tmp_path / "run")
    by_id = pd.DataFrame(stored.vectors, index=stored.patient_ids)
    np.testing.assert_allclose(model.embed(frame), by_id.loc[frame.patient_id.unique()], atol=1e-6)
    np.testing.assert_allclose(caue_ehr.load(tmp_path / "run").transform(frame), by_id.loc[frame.patient_id], atol=1e-6)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.rename(columns={"patient_id": "Patient ID", "text": "TEXT"}),
        lambda frame: frame.set_index("patient_id"),
        lambda frame: frame.astype("category").assign(other=[[1, "a"]] * len(frame)),
        lambda frame: pd.concat([frame, pd.DataFrame({"patient_id": [None, "empty"], "text": ["Gout.", None]})]),
    ],
)
def test_a_frame_as_users_hold_it_gives_the_same_model(model, frame, change):
    other = caue_ehr.fit(change(frame), seed=3, **SMALL)
    np.testing.assert_array_equal(other.embed(["Asthma."]), model.embed(["Asthma."]))


def test_a_list_is_searched_by_position_with_reasons():
    model = caue_ehr.fit(["Gout.", ["Wheezing.", "Has asthma."], "Edema."])
    match = model.similar(text="asthma", k=1).matches[0]
    assert (match.patient_id, "Has asthma." in [reason.sentence for reason in match.reasons]) == ("1", True)


@pytest.mark.parametrize(
    ("notes", "settings", "message"),
    [
        ("Cough.", {}, "Expected a list"),
        ([], {}, "notes: holds no notes"),
        (pd.DataFrame({"patient_id": [], "text": []}), {}, "notes: holds no notes"),
        (["Cough."], {}, "^notes: training tells people apart"),
        (["Cough.", 3], {}, r"notes\[1\]: expected text"),
        (pd.DataFrame({"mrn": [1], "text": ["Cough."]}), {}, 'no column "patient_id"; found mrn, text'),
        (["Cough.", "Gout."], {"epoch": 1}, 'Did you mean "epochs"'),
        (["Cough.", "Gout."], {"cluster": {"workers": 2}}, "use `caue train`"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(notes, settings, message, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(CaueError, match=message):
        caue_ehr.fit(notes, **settings)
    assert [path.name for path in tmp_path.glob("caue-*/*")] in ([], [LOCK])


def test_the_notes_lie_in_a_private_folder_that_goes_with_the_model():
    state = torch.get_rng_state()
    model = caue_ehr.fit(["Cough.", "Gout."])
    folder = model.fitted_.folder
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and torch.equal(torch.get_rng_state(), state)
    del model
    gc.collect()
    assert not folder.exists()


def test_a_saved_model_ranks_alike_without_its_notes_and_is_not_overwritten(tmp_path):
    model = caue_ehr.fit(["Asthma and cough.", "Asthma and gout.", "Edema."])
    before = model.similar(text="asthma without cough", reasons=0).matches
    model.save(tmp_path / "run")
    with pytest.raises(CaueError, match="already holds a finished run"):
        model.save(tmp_path / "run")
    with pytest.raises(CaueError, match="a folder apart"):
        model.save(tmp_path / "other", corpus=tmp_path / "other" / "corpus")
    del model
    gc.collect()
    after = caue_ehr.load_index(tmp_path / "run").similar(text="asthma without cough", reasons=0).matches
    # Only the notes can say who meets the whole query, which adds to the score.
    assert [(own.patient_id, own.similarity) for own in after] == [(own.patient_id, own.similarity) for own in before]


def test_it_is_a_scikit_learn_transformer_that_fits(ward_notes):
    texts, kinds = [notes[0] for notes in ward_notes.values()], [patient[:4] for patient in ward_notes]
    pipeline = make_pipeline(caue_ehr.Model(settings=SMALL), LogisticRegression())
    assert cross_val_score(pipeline, texts, kinds, cv=2).min() > 0.9
    with pytest.raises(NotFittedError):
        clone(pipeline.fit(texts, kinds))[0].transform(texts)
    pickled = pickle.dumps(pipeline)
    del pipeline
    gc.collect()
    assert pickle.loads(pickled).predict(["Wheezing from asthma."]) == ["lung"]


@pytest.mark.slow
def test_notes_in_another_language_are_warned_about(caue, caplog, frame, tmp_path):
    caue_ehr.fit(frame, **SMALL)
    assert "few concepts" not in caplog.text
    notes = pd.DataFrame([(age, SPANISH[age % 2].format(age)) for age in range(40, 52)], columns=["patient_id", "text"])
    caue_ehr.fit(notes, **SMALL)
    assert "few concepts were found" in caplog.text
    notes.to_csv(tmp_path / "notes.csv", index=False)
    assert (
        "few concepts" in caue("build", "--source=notes", "--input=notes.csv", "--output=corpus", cwd=tmp_path).stdout
    )
    assert "few concepts" in caue("train", "--corpus=corpus", "--output=run", "--set=epochs=0", cwd=tmp_path).stdout
