"""Training while processes are killed, interrupted or out of reach."""

import json
import os
import re
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest

from caue_ehr.embeddings import read_embeddings

pytestmark = pytest.mark.slow

EPOCHS = 8
# A small GRU, whose epochs last long enough to be interrupted, and whose dropout and samplers all have state.
SETTINGS = [f"epochs={EPOCHS}", "dimensions=16", "words.size=16", "learning_rate=2e-3"]


@pytest.fixture(scope="module")
def train(demo_corpus):
    options = ["--config=paper-gru", *(f"--set={setting}" for setting in SETTINGS)]
    return lambda output: ["caue", "train", "--corpus", demo_corpus, "--output", output, *options]


def manifest_of(path):
    return json.loads(Path(path).read_text())


def test_a_run_whose_worker_and_then_driver_are_killed_ends_as_an_undisturbed_one(
    head, start, train, tmp_path, mlflow_client
):
    head.run(*train(tmp_path / "undisturbed"))

    driver = start(*train(tmp_path / "run"), env=head.env)
    driver.wait_for("Epoch 2 of")
    (worker,) = (process for process in head.process.descendants() if "RayTrainWorker" in "".join(process.cmdline()))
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
    np.testing.assert_array_equal(*(read_embeddings(tmp_path / name).vectors for name in ("run", "undisturbed")))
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


def test_a_loss_that_is_not_finite_stops_the_run_with_its_cause(head, demo_corpus, tmp_path):
    options = ["--corpus", demo_corpus, "--output", tmp_path / "run", "--set=learning_rate=1e37"]
    done = head.run("caue", "train", *options, status=1)
    assert "is not finite" in done.stderr.splitlines()[-1]
    assert "A worker was lost" not in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "run").exists()


def test_training_outlives_the_mlflow_server_and_is_recorded_later(head, start, train, tmp_path, free_port, root):
    from mlflow import MlflowClient

    port = free_port()
    uri = f"http://127.0.0.1:{port}"

    def start_server():
        env = os.environ | {"CAUE_HOME": str(tmp_path / "server")}
        server = start(root / "deploy/mlflow-server.sh", "--port", port, env=env)
        server.wait_for("Application startup complete")
        return server

    server = start_server()
    env = head.env | {"MLFLOW_TRACKING_URI": uri}
    driver = start(*train(tmp_path / "run"), env=env)
    driver.wait_for("Epoch 2 of")
    server.kill()
    driver.finish()
    assert "`caue log RUN`" in driver.output
    run_id = manifest_of(tmp_path / "run" / "manifest.json")["mlflow_run_id"]

    start_server()
    client = MlflowClient(uri)
    assert len(client.get_metric_history(run_id, "loss")) < EPOCHS
    start("caue", "log", tmp_path / "run", env=env).finish()
    assert client.get_run(run_id).info.status == "FINISHED"
    assert [metric.step for metric in client.get_metric_history(run_id, "loss")] == list(range(1, EPOCHS + 1))
    fetched = client.download_artifacts(run_id, "embeddings.parquet", str(tmp_path))
    assert Path(fetched).read_bytes() == (tmp_path / "run" / "embeddings.parquet").read_bytes()
