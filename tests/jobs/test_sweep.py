import json
import signal

import numpy as np
import pyarrow as pa
import pytest

from caue_ehr.config.split import SplitConfig
from caue_ehr.config.sweep import SweepConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.tasks import quick_scores
from caue_ehr.ingest.splitting import assign_split
from caue_ehr.jobs.sweep_job import run_sweep, validation_and_test
from caue_ehr.storage.embeddings import read_embeddings

# Vectors of 2 dimensions score far below the others, so ASHA stops them. The largest rate overflows.
SWEEP = """
train: {epochs: 4}
space:
  dimensions: [64, 32, 2]
  learning_rate: [1.0e-3, 1.0e+37]
"""


def child_runs(client, parent_id):
    experiment = client.get_run(parent_id).info.experiment_id
    return {
        run.info.run_id: run for run in client.search_runs([experiment], f"tags.mlflow.parentRunId = '{parent_id}'")
    }


@pytest.fixture(scope="module")
def output(head, demo_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "sweep.yaml").write_text(SWEEP)
    options = ["--corpus", demo_corpus, "--output", folder / "out", "--config", folder / "sweep.yaml"]
    head.run("ray", "job", "submit", "--", "train/sweep.py", *options)
    return folder / "out"


@pytest.fixture(scope="module")
def manifest(output):
    return json.loads((output / "manifest.json").read_text())


@pytest.mark.slow
def test_trials_are_child_runs_with_their_true_final_states(head, manifest, mlflow_client):
    client = mlflow_client(head.home)
    runs = child_runs(client, manifest["mlflow_run_id"])
    trials = {tuple(trial["values"].values()): trial for trial in manifest["trials"]}
    assert len(runs) == len(trials) == 6
    assert client.get_run(manifest["mlflow_run_id"]).info.status == "FINISHED"
    assert trials[2, 1e-3]["state"] == "stopped early"
    assert all("not finite" in trials[dimensions, 1e37]["failure"] for dimensions in (64, 32, 2))
    for trial in trials.values():
        run = runs[trial["mlflow_run_id"]]
        assert run.info.status == ("FAILED" if trial["failure"] else "FINISHED" if trial["epochs"] == 4 else "KILLED")
        assert run.data.metrics.get("validation_map") == trial["validation"].get("map")


@pytest.mark.slow
def test_the_best_trial_is_chosen_on_some_subjects_and_reported_on_the_others(demo_corpus, output, manifest):
    patients, best = Corpus(demo_corpus).patients, manifest["trials"][manifest["best"]]
    validation, test = validation_and_test(patients, SplitConfig(), SweepConfig())
    subjects = np.array(patients["subject_id"])
    assert not set(subjects[validation]) & set(subjects[test])
    assert best["validation"]["map"] == max(t["validation"]["map"] for t in manifest["trials"] if t["epochs"] == 4)
    embeddings = read_embeddings(output / "best")
    assert embeddings.vectors.shape[1] == best["values"]["dimensions"]
    assert quick_scores(embeddings, patients, validation)["map"] == pytest.approx(best["validation"]["map"], abs=1e-3)
    assert quick_scores(embeddings, patients, test)["map"] == pytest.approx(manifest["test"]["map"], abs=1e-3)


def test_patients_held_out_of_training_never_choose_the_trial():
    patients = pa.table({"subject_id": [str(number // 2) for number in range(40)]})
    split = SplitConfig(test_share=0.25, seed=7)
    validation, test = validation_and_test(patients, split, SweepConfig())
    assert test.tolist() == assign_split(patients, split).test.tolist()
    assert (validation.sum(), (validation & test).sum()) == (30, 0)


def test_an_unknown_metric_is_refused_before_any_trial(demo_corpus, tmp_path):
    with pytest.raises(CaueError, match='"accuracy" is not a score of this corpus, which has map'):
        run_sweep(demo_corpus, tmp_path / "out", SweepConfig(metric="accuracy"))


@pytest.mark.slow
def test_an_interrupted_sweep_of_two_worker_trials_resumes_and_keeps_finished_trials(
    head, start, demo_corpus, tmp_path, mlflow_client
):
    settings = ["train.cluster.workers=2", "train.epochs=12", "space.seed=[0, 1]", "early_stopping.enabled=false"]
    command = ["caue", "sweep", "--corpus", demo_corpus, "--output", tmp_path / "out"]
    command += [f"--set={setting}" for setting in settings]
    sweep = start(*command, env=head.env)
    sweep.wait_for("seed=1, epoch 2")
    sweep.process.send_signal(signal.SIGINT)
    sweep.finish(status=1)
    client = mlflow_client(head.home)
    parent = json.loads((tmp_path / "out.partial" / "started.json").read_text())["mlflow_run_id"]
    before = child_runs(client, parent)
    assert sorted(run.info.status for run in before.values()) == ["FINISHED", "KILLED"]

    resumed = head.run(*command).stderr
    assert "seed=0, epoch" not in resumed and "seed=1, epoch 1:" not in resumed
    after = child_runs(client, parent)
    assert after.keys() == before.keys()
    assert [run.info.status for run in after.values()] == ["FINISHED", "FINISHED"]
