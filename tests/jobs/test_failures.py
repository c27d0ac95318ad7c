"""Training while processes are killed, interrupted or out of reach."""

import json
import os
import re
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from caue_ehr.storage.embeddings import read_embeddings

pytestmark = pytest.mark.slow

EPOCHS = 30
# A small GRU, whose epochs last long enough to be interrupted, and whose dropout and samplers all have state.
SETTINGS = [f"epochs={EPOCHS}", "dimensions=16", "words.size=16", "batch_size=4", "learning_rate=2e-3"]


@pytest.fixture(scope="module")
def train(ward_corpus):
    options = ["--config=paper-gru", *(f"--set={setting}" for setting in SETTINGS)]
    return lambda output: ["caue", "train", "--corpus", ward_corpus.folder, "--output", output, *options]


def manifest_of(path):
    return json.loads(Path(path).read_text())


@pytest.fixture(scope="module")
def unrecorded(head, processes, train, tmp_path_factory, free_port, root):
    """A training that goes undisturbed, except that its MLflow server is killed after two epochs."""
    folder, port = tmp_path_factory.mktemp("unrecorded"), free_port()
    env = head.env | {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}

    def serve(start):
        server = start(root / "deploy/mlflow-server.sh", "--port", port, env=os.environ | {"CAUE_HOME": str(folder)})
        server.wait_for("Application startup complete")
        return server

    with processes() as start:
        server = serve(start)
        driver = start(*train(folder / "run"), env=env)
        driver.wait_for("Epoch 3 of")
        server.kill()
        driver.finish()
    return SimpleNamespace(run=folder / "run", printed=driver.output, env=env, serve=serve)


def test_training_outlives_the_mlflow_server_and_is_recorded_later(unrecorded, start, tmp_path):
    from mlflow import MlflowClient

    assert "`caue log RUN`" in unrecorded.printed
    run_id = manifest_of(unrecorded.run / "manifest.json")["mlflow_run_id"]
    unrecorded.serve(start)
    client = MlflowClient(unrecorded.env["MLFLOW_TRACKING_URI"])
    assert 2 <= len(client.get_metric_history(run_id, "loss")) < EPOCHS

    start("caue", "log", unrecorded.run, env=unrecorded.env).finish()
    run = client.get_run(run_id)
    assert run.info.status == "FINISHED" and len(run.outputs.model_outputs) == 1
    assert [metric.step for metric in client.get_metric_history(run_id, "loss")] == list(range(1, EPOCHS + 1))
    fetched = client.download_artifacts(run_id, "embeddings.parquet", str(tmp_path))
    assert Path(fetched).read_bytes() == (unrecorded.run / "embeddings.parquet").read_bytes()


def test_a_run_whose_worker_and_then_driver_are_killed_ends_as_an_undisturbed_one(
    head, start, train, unrecorded, tmp_path, mlflow_client
):
    driver = start(*train(tmp_path / "run"), env=head.env)
    driver.wait_for("Epoch 2 of")
    (worker,) = head.process.running("RayTrainWorker")
    worker.kill()
    driver.wait_until(lambda: re.search(r"A worker was lost\. Going on with [1-9].*Epoch", driver.output, re.DOTALL))
    driver.process.kill()
    driver.finish(status=-signal.SIGKILL)
    assert not (tmp_path / "run").exists()
    run_id = manifest_of(tmp_path / "run.partial" / "started.json")["mlflow_run_id"]

    refused = head.run(*train(tmp_path / "run"), "--set=seed=1", status=1)
    assert "holds an unfinished run with seed=0, not 1" in refused.stderr

    resumed = head.run(*train(tmp_path / "run"))
    assert "Epoch 1 of" not in resumed.stderr and f"Epoch {EPOCHS} of" in resumed.stderr
    np.testing.assert_array_equal(*(read_embeddings(run).vectors for run in (tmp_path / "run", unrecorded.run)))
    assert manifest_of(tmp_path / "run" / "manifest.json")["mlflow_run_id"] == run_id
    client = mlflow_client(head.home)
    assert client.get_run(run_id).info.status == "FINISHED"
    assert [metric.step for metric in client.get_metric_history(run_id, "loss")] == list(range(1, EPOCHS + 1))


def test_ctrl_c_leaves_no_process_and_no_run_marked_as_running(start, train, tmp_path, caue_home, mlflow_client):
    driver = start(*train(tmp_path / "run"), "--set=epochs=1000", env=os.environ | {"RAY_ADDRESS": "local"})
    driver.wait_for("Epoch 1 of")
    started = driver.descendants()
    assert any(process.name() == "raylet" for process in started)
    os.killpg(driver.process.pid, signal.SIGINT)  # As a terminal does.
    driver.finish(status=1)
    _, alive = psutil.wait_procs(started, timeout=20)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    run_id = manifest_of(tmp_path / "run.partial" / "started.json")["mlflow_run_id"]
    assert mlflow_client(caue_home).get_run(run_id).info.status == "KILLED"
    assert "Traceback" not in driver.output


def test_a_loss_that_is_not_finite_stops_the_run_with_its_cause(head, train, tmp_path):
    done = head.run(*train(tmp_path / "run"), "--set=learning_rate=1e37", status=1)
    assert "is not finite" in done.stderr.splitlines()[-1]
    assert "A worker was lost" not in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "run").exists()
