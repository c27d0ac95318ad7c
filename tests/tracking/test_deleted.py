"""Whatever a user deletes or moves, later work is recorded, and nothing deleted comes back."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.jobs.evaluate_job import run_evaluation
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.tracking.runs import fetch_embeddings, record_run, start_run
from caue_ehr.tracking.store import open_store


@pytest.fixture
def client(monkeypatch, request):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", request.node.name)
    with open_store() as store:
        return store.client


@pytest.fixture
def run(client, ward_corpus, tmp_path):
    """The record of the baseline in `tmp_path / "lsa"`."""
    return client.get_run(
        run_baseline("lsa", ward_corpus.folder, tmp_path / "lsa", BaselineConfig()).mlflow_run_id
    ).info


def test_runs_are_recorded_however_often_the_experiment_is_deleted(client, run, tmp_path):
    name, latest = client.get_experiment(run.experiment_id).name, run
    for number in (2, 3):
        client.delete_experiment(latest.experiment_id)
        latest = client.get_run(record_run(tmp_path / "lsa")).info
        assert (client.get_experiment(latest.experiment_id).name, latest.status) == (f"{name}-{number}", "FINISHED")
    assert fetch_embeddings(latest.run_id).is_file()
    assert client.get_run(run.run_id).info.lifecycle_stage == "deleted"


@pytest.mark.parametrize("is_deleted", [True, False])
def test_an_evaluation_is_recorded_though_the_store_lacks_its_run(client, run, tmp_path, is_deleted):
    if is_deleted:
        client.delete_run(run.run_id)
    else:
        replace(RunManifest.read(tmp_path / "lsa"), mlflow_run_id="1" * 32).write(tmp_path / "lsa")
    evaluation = run_evaluation([tmp_path / "lsa"], None, EvaluateConfig(resamples=0, folds=2))
    (record,) = client.search_runs([run.experiment_id], "params.kind = 'evaluation'")
    assert (record.info.status, record.data.metrics["map"]) == ("FINISHED", evaluation.runs["lsa"].metrics["map"].value)
    assert "mlflow.parentRunId" not in record.data.tags


def test_the_trials_of_a_deleted_sweep_go_on_under_its_new_record(client, ward_corpus):
    sweep = start_run("sweep", "sweep", {}, ward_corpus.record)
    trial = start_run("trial", "trial", {}, ward_corpus.record, parent_id=sweep)
    client.delete_run(sweep)
    resumed = start_run("sweep", "sweep", {}, ward_corpus.record, sweep)
    assert start_run("trial", "trial", {}, ward_corpus.record, trial, resumed) == trial
    assert client.get_run(trial).data.tags["mlflow.parentRunId"] == resumed != sweep


def test_a_moved_home_keeps_its_artifacts_to_itself(run, caue_home, tmp_path, monkeypatch):
    (moved := tmp_path / "moved").mkdir()
    shutil.copy(caue_home / "mlflow.db", moved)
    monkeypatch.setenv("CAUE_HOME", str(moved))
    run_id = record_run(tmp_path / "lsa")
    assert [path.parents[1].name for path in moved.glob("mlflow-artifacts/**/embeddings.parquet")] == [run_id]


def test_a_model_whose_artifacts_are_gone_is_recorded_again(client, ward_corpus, train_here, small_config):
    folder = train_here(ward_corpus, small_config("pooled", epochs=0))
    RunManifest(name="caue", corpus=ward_corpus.record, config={}, model_fingerprint="abc").write(folder)

    def model_folder(run_id):
        return Path(client.get_logged_model(client.get_run(run_id).outputs.model_outputs[0].model_id).artifact_location)

    first = record_run(folder)
    for artifacts in (model_folder(first), client.get_run(first).info.artifact_uri):
        shutil.rmtree(artifacts)
    assert (model_folder(record_run(folder)) / "MLmodel").is_file()
