import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_set_params

import caue_ehr
from caue_ehr import CaueError
from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.bulk import embed_corpus
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.storage.run_manifest import RunManifest

NEW_NOTES = {
    "heart": "Orthopnea and edema from heart failure. Given furosemide and digoxin.",
    "lung": "Wheezing and cough from asthma. Given albuterol by inhaler.",
}


@pytest.fixture(scope="module")
def pooled_run(ward_corpus, small_config, train_here):
    run = train_here(ward_corpus, small_config("pooled"))
    fingerprint = caue_ehr.load(run).fingerprint
    RunManifest(name="caue", corpus=ward_corpus.record, config={}, model_fingerprint=fingerprint).write(run)
    return run


@pytest.fixture(scope="module", params=["pooled", "gru", "bert"])
def run(request, ward_corpus, small_config, train_here):
    return train_here(ward_corpus, small_config(request.param, epochs=2 if request.param == "pooled" else 20))


def test_a_training_patients_notes_give_the_stored_vector(run, ward_notes):
    stored = read_embeddings(run / "embeddings.parquet")
    vectors = caue_ehr.load(run).embed([ward_notes[patient] for patient in stored.patient_ids])
    np.testing.assert_allclose(vectors, stored.vectors, atol=1e-6)


def test_a_new_patient_lands_among_its_kind_whatever_is_embedded_with_it(run):
    stored, model = read_embeddings(run / "embeddings.parquet"), caue_ehr.load(run)
    directions = stored.vectors / np.linalg.norm(stored.vectors, axis=1, keepdims=True)
    for (kind, note), vector in zip(NEW_NOTES.items(), model.embed(NEW_NOTES.values()), strict=True):
        nearest = np.argsort(-directions @ vector)[:5]
        assert sum(stored.patient_ids[row].startswith(kind) for row in nearest) >= 4
        np.testing.assert_array_equal(model.embed([note])[0], vector)


def test_a_note_with_nothing_known_is_reported(run):
    model, notes = caue_ehr.load(run), ["Cough.", "Zzyzx qwrt, 12.", "", []]
    with pytest.raises(CaueError, match=r"notes\[1\] and 2 more: the model knows no word or concept"):
        model.embed(notes)
    assert np.isnan(model.embed(notes, unknown="nan")).all(axis=1).tolist() == [False, True, True, True]
    assert model.embed([]).shape == (0, 16)


def test_an_unseen_concept_counts_through_its_ancestors(pooled_run):
    unseen, heart, lung = caue_ehr.load(pooled_run).embed(["Cardiomyopathy.", *NEW_NOTES.values()])
    assert unseen @ heart > unseen @ lung + 0.2


@pytest.mark.parametrize(
    ("notes", "message"), [("Cough.", "Expected a list"), (["Cough.", None], r"notes\[1\]: expected text")]
)
def test_anything_but_texts_is_refused(pooled_run, notes, message):
    with pytest.raises(CaueError, match=message):
        caue_ehr.load(pooled_run).embed(notes)


def test_it_is_a_step_of_a_scikit_learn_pipeline(pooled_run, ward_notes):
    texts, kinds = [notes[0] for notes in ward_notes.values()], [patient[:4] for patient in ward_notes]
    pipeline = make_pipeline(caue_ehr.load(pooled_run), LogisticRegression())
    assert cross_val_score(pipeline, texts, kinds, cv=2).min() > 0.9
    assert pickle.loads(pickle.dumps(pipeline.fit(texts, kinds))).predict([NEW_NOTES["lung"]]) == ["lung"]


def test_a_copy_refuses_a_folder_whose_model_was_replaced(pooled_run, ward_corpus, small_config, train_here, tmp_path):
    shutil.copytree(pooled_run, tmp_path / "run")
    copy = pickle.dumps(caue_ehr.load(tmp_path / "run"))
    shutil.copytree(train_here(ward_corpus, small_config("pooled", seed=1)), tmp_path / "run", dirs_exist_ok=True)
    with pytest.raises(CaueError, match="now holds another model"):
        pickle.loads(copy).embed(["Cough."])


def test_the_default_recipe_embeds_without_spark_ray_mlflow_or_torch(pooled_run):
    code = f"import sys, caue_ehr; caue_ehr.load({str(pooled_run)!r}).embed(['Cough.']); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, env={"PATH": ""})
    assert not {"pyspark", "ray", "mlflow", "torch"} & set(done.stdout.split())


def test_a_corpus_from_another_tagger_is_tagged_again(pooled_run, write_corpus):
    folder = write_corpus({kind: [note] for kind, note in NEW_NOTES.items()}).folder
    shutil.rmtree(folder / "mentions")
    CorpusManifest.read(folder).write(folder)
    manifest = folder / "tagger" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"fingerprint": "another"}))
    embeddings = embed_corpus(SavedModel.load(pooled_run), Corpus(folder))
    np.testing.assert_allclose(embeddings.vectors, caue_ehr.load(pooled_run).embed(NEW_NOTES.values()), atol=1e-6)


def test_the_command_embeds_a_table_up_to_each_index_time(caue, pooled_run, tmp_path):
    (tmp_path / "notes.csv").write_text(
        "MRN;Time;Text\n007;2024-01-01;Wheezing.\n007;2024-03-01;Epilepsy.\nheart0;2024-01-01;Edema.\nx;2024-01-01;Zzyzx\n"
    )
    (tmp_path / "cohort.csv").write_text("patient_id,index_time\n007,2024-02-01\nheart0,2024-02-01\nx,2024-02-01\n")
    output = tmp_path / "new.parquet"
    command = ["embed", "--model", pooled_run, "--input", tmp_path / "notes.csv", "--cohort", tmp_path / "cohort.csv"]
    command += ["--set", "notes.columns.patient_id=MRN", "--output", output]

    summary = json.loads(caue(*command, "--json").stdout)

    embeddings, model = read_embeddings(output), caue_ehr.load(pooled_run)
    assert (summary["patients"], summary["without_vector"], sum(summary["dropped"].values())) == (2, 1, 1)
    assert (embeddings.patient_ids, embeddings.skipped) == (["007", "heart0"], ["x"])
    assert embeddings.trained_on.tolist() == [False, True]
    assert embeddings.model_fingerprint == model.fingerprint
    np.testing.assert_allclose(embeddings.vectors, model.embed(["Wheezing.", "Edema."]), atol=1e-6)
    assert pq.read_schema(output).field("vector").type.list_size == 16
    assert caue(*command, status=1).stderr.endswith("already exists. Pass --overwrite to replace it.\n")


def test_set_params_takes_effect_on_a_model_that_has_embedded(pooled_run, ward_corpus, small_config, train_here):
    other, model = train_here(ward_corpus, small_config("pooled", dimensions=4)), caue_ehr.load(pooled_run)
    first = model.fingerprint
    assert model.embed(["Cough."]).shape == (1, 16)
    np.testing.assert_array_equal(
        model.set_params(folder=other).embed(["Cough."]), caue_ehr.load(other).embed(["Cough."])
    )
    with pytest.raises(CaueError, match="holds another model"):
        model.set_params(fingerprint=first).embed(["Cough."])
    check_set_params("Embedder", caue_ehr.load(pooled_run))
