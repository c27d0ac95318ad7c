"""Each folder here was written by a release, and every later one must open it whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import caue_ehr
from caue_ehr.concepts.normalizer.model import Normalizer
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.load import from_mapping, load_config, to_mapping, with_values
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.bulk import embed_corpus
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.jobs.resume import is_done
from caue_ehr.jobs.train_job import train_run
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.trainers import new_trainer
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.storage.manifests import Manifest
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import LocalPlace
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.training.checkpoints import Checkpoint, Checkpoints

RELEASES = sorted(Path(__file__).parent.glob("v[0-9]*"))
RECIPES = ["pooled", "gru", "bert"]
PATIENTS = [f"{number:03}" for number in range(12)]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def samples(request):
    return request.param


def test_the_current_version_of_each_format_has_a_sample():
    manifests = [json.loads(path.read_text()) for folder in RELEASES for path in folder.rglob("manifest.json")]
    found = {(manifest["kind"], manifest["format_version"]) for manifest in manifests}
    # A run holds an embeddings file, and what is read of a sweep is its best run.
    kinds = [kind for kind in Manifest.__subclasses__() if kind.kind != "sweep"]
    assert len(kinds) == 7 and {(kind.kind, kind.format_version) for kind in kinds} <= found


def test_the_corpus_opens_whole(samples):
    corpus = Corpus(samples / "corpus")
    assert corpus.patients["patient_id"].to_pylist() == PATIENTS
    assert corpus.patients["labels"][2].as_py() == ["asthma"]
    assert sum(len(shard.notes) for shard in corpus.shards()) == 12
    own = corpus.notes_of(["002"])
    (note,), (mention,) = own.notes.to_pylist(), own.mentions.to_pylist()
    assert (mention["concept_id"], note["text"][mention["start"] : mention["end"]]) == ("C4", "asthma")
    assert note["tokens"][-3:] == ["denies", "wheezing", "."]
    assert {"concept_id": "C4", "parents": ["C3"]} in corpus.concepts.select(["concept_id", "parents"]).to_pylist()


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_model_gives_the_vectors_that_it_gave_when_it_was_saved(samples, recipe):
    expected, stored = json.loads((samples / "expected.json").read_text()), read_embeddings(samples / recipe)
    assert stored.patient_ids == PATIENTS
    again = embed_corpus(SavedModel.load(samples / recipe), Corpus(samples / "corpus"))
    np.testing.assert_allclose(again.vectors, stored.vectors, atol=1e-6)
    new = caue_ehr.load(samples / recipe).embed(expected["notes"])
    np.testing.assert_allclose(new, expected["vectors"][recipe], atol=1e-5 if recipe == "pooled" else 1e-2)


@pytest.mark.parametrize("recipe", RECIPES)
def test_training_goes_on_from_a_checkpoint(samples, recipe):
    config = load_config(TrainConfig, str(samples / recipe / "config.yaml"))
    trainer = new_trainer(samples / f"{recipe}-prepared", config, torch.device("cpu"))
    trainer.restore(Checkpoint.load(samples / recipe / "checkpoint"))
    saved = SavedModel.load(samples / recipe).arrays
    for name, weights in trainer.model.state_dict().items():
        np.testing.assert_array_equal(weights, saved[name])
    assert np.isfinite(trainer.run_epoch()["loss"])
    assert trainer.epoch == 2


def test_a_stored_run_is_searched(samples):
    index = caue_ehr.load_index(samples / "pooled", corpus=samples / "corpus")
    assert {match.patient_id for match in index.similar(text="asthma", k=3).matches} == {"002", "006", "010"}


def test_the_normalizer_links(samples):
    normalizer = Normalizer.load(samples / "normalizer")
    assert [normalizer.link(text).concept_ids for text in ("Heart Failure", "atrial fibrilation")] == [("C1",), ("C2",)]


def test_flags_that_a_corpus_lacks_are_read_as_unset():
    (mention,) = Corpus(RELEASES[0] / "corpus").notes_of(["002"]).mentions.to_pylist()
    assert [mention[name] for name in ("historical", "hypothetical", "allergy", "cues")] == [False, False, False, []]


def test_the_corpus_trains(samples, small_config, train_here):
    run = train_here(Corpus(samples / "corpus"), small_config("pooled", dimensions=4, batch_size=4))
    vectors = read_embeddings(run / "embeddings.parquet").vectors
    assert set(np.argsort(-vectors @ vectors[2])[:3]) == {2, 6, 10}


@pytest.mark.parametrize("folder", ["corpus", "pooled"])
def test_corrections_travel_with_the_corpus_and_the_model(folder):
    (mention,) = Tagger.load(RELEASES[1] / folder / "tagger").tag("Nil AF.")
    assert (mention.concept_id, mention.negated) == ("C2", True)


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("layout", ["checkpoint-000001", "ray/checkpoint_2026-01-01_00-00-00.000000"])
def test_a_training_that_a_release_left_unfinished_is_resumed(samples, tmp_path, recipe, layout):
    work, epochs_found = tmp_path / "run.partial", []
    shutil.copytree(samples / f"{recipe}-prepared", work / "prepared")
    shutil.copytree(samples / recipe / "checkpoint", work / layout)
    before = json.loads((samples / recipe / "manifest.json").read_text())
    settings = before["config"] | {"epochs": 2}
    started = {"corpus_fingerprint": before["corpus"]["fingerprint"], "config": settings, "mlflow_run_id": None}
    (work / "started.json").write_text(json.dumps({"kind": "run", "format_version": 1, **started}))

    def fit(place, config, run_id):
        trainer = new_trainer(work / "prepared", config, torch.device("cpu"), Checkpoints(place))
        epochs_found.append(trainer.epoch)
        trainer.finish(Checkpoints(place))

    output = FolderOutput(LocalPlace.at(tmp_path / "run"), RunManifest)
    run = train_run(Corpus(samples / "corpus"), output, from_mapping(TrainConfig, settings, ""), fit)
    assert epochs_found == [1] and len(run.history) == 2 and run.history[0] == before["history"][0]
    assert read_embeddings(tmp_path / "run").patient_ids == PATIENTS and not work.exists()


def test_a_model_of_the_first_release_still_counts_a_denial_as_had():
    had, denied = caue_ehr.load(RELEASES[0] / "pooled").embed(["Asthma.", "No asthma."])
    np.testing.assert_array_equal(had, denied)


def test_a_model_of_the_second_release_still_counts_what_has_resolved_as_denied():
    had, resolved, denied = caue_ehr.load(RELEASES[1] / "pooled").embed(["Asthma.", "Asthma resolved.", "No asthma."])
    np.testing.assert_array_equal(resolved, denied)
    assert had @ denied < 0.9


def test_the_first_releases_default_settings_are_resumed_by_todays():
    before = json.loads((RELEASES[0] / "pooled" / "manifest.json").read_text())["config"]
    unset = {"concepts.keep_negated": None, "concepts.keep_family": None}
    now, corpus = with_values(from_mapping(TrainConfig, before, ""), unset), Corpus(RELEASES[0] / "corpus")
    assert is_done(RELEASES[0] / "pooled", corpus, to_mapping(now), overwrite=False)
    with pytest.raises(caue_ehr.CaueError, match="sentence_model"):
        is_done(RELEASES[0] / "pooled", corpus, to_mapping(with_values(now, {"pooling.sentence_model": "x"})), False)
