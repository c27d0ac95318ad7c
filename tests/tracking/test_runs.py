import json
import math
import socket
from dataclasses import replace

import numpy as np
import pytest

from caue_ehr.config.load import load_config, to_mapping
from caue_ehr.errors import CaueError
from caue_ehr.recipes.baselines.baseline_settings import READ_BY
from caue_ehr.recipes.baselines.by_name import FUNCTIONS
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.storage.embeddings import EMBEDDINGS, Embeddings, read_embeddings, write_embeddings
from caue_ehr.storage.run_manifest import CorpusRecord, RunManifest
from caue_ehr.tracking.parameters import parameters
from caue_ehr.tracking.runs import fetch_embeddings, log_metrics, log_run, record_run, start_run
from caue_ehr.tracking.store import open_store

CORPUS = CorpusRecord("/data/corpus", "abc", synthetic=False)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "run").mkdir()
    write_embeddings(Embeddings(["a", "b"], np.eye(2, dtype=np.float32), "mine"), tmp_path / "run" / EMBEDDINGS)
    manifest = {
        "name": "mine",
        "corpus": CORPUS,
        "config": {"seed": 3, "words": {"limit": 10}},
        "model_fingerprint": "def",
        "history": [{"loss": 2.0, "loss_concept": 1.5}, {"loss": 1.0, "loss_concept": 0.5}],
        "mlflow_run_id": None,
    }
    RunManifest(**manifest).write(tmp_path / "run")
    return tmp_path / "run"


@pytest.fixture
def client():
    with open_store() as store:
        return store.client


def test_a_folder_is_recorded_once_however_often_it_is_logged(folder, client):
    run_id = log_run(folder)
    assert log_run(folder) == run_id == json.loads((folder / "manifest.json").read_text())["mlflow_run_id"]
    run = client.get_run(run_id)
    assert (run.info.run_name, run.info.status) == ("mine", "FINISHED")
    assert run.data.params == {"kind": "baseline", "seed": "3", "words.limit": "10", "corpus_fingerprint": "abc"}
    assert [(m.step, m.value) for m in client.get_metric_history(run_id, "loss_concept")] == [(1, 1.5), (2, 0.5)]


def test_embeddings_come_back_by_run_id_from_under_the_home(folder, client, caue_home):
    run_id = log_run(folder)
    assert client.get_run(run_id).info.artifact_uri.startswith(str(caue_home))
    assert read_embeddings(fetch_embeddings(run_id)).vectors.tolist() == [[1, 0], [0, 1]]


def test_an_unknown_or_unfinished_run_has_no_embeddings():
    with pytest.raises(CaueError, match="no such file, folder or MLflow run"):
        fetch_embeddings("0" * 32)
    with pytest.raises(CaueError, match="did not finish"):
        fetch_embeddings(start_run("training", "unfinished", {}, CORPUS))


def test_a_run_from_another_store_gets_a_new_id(folder, client):
    replace(RunManifest.read(folder), mlflow_run_id="1" * 32).write(folder)
    assert client.get_run(record_run(folder)).info.run_name == "mine"


def test_metric_names_are_made_valid_and_undefined_values_left_out(folder, client):
    run_id = log_run(folder)
    log_metrics(run_id, {"jaccard@10": 0.25, "auroc": math.nan})
    assert client.get_run(run_id).data.metrics == {"jaccard_at_10": 0.25, "loss": 1.0, "loss_concept": 0.5}


def test_a_server_that_is_gone_costs_a_warning_without_its_password(folder, monkeypatch, caplog):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{unused.getsockname()[1]}")
        assert log_run(folder) is None
        with pytest.raises(CaueError, match=r"MLflow at http://127\.0\.0\.1") as refusal:
            record_run(folder)
    assert "caue log" in caplog.text
    assert "hunter2" not in caplog.text + str(refusal.value)


def test_a_training_lists_only_its_own_recipes_settings():
    pooled, gru = (
        parameters("training", "caue", to_mapping(load_config(TrainConfig, name))) for name in (None, "paper-gru")
    )
    assert {"pooling.temperature", "epochs"} <= pooled.keys() and {"snippets.max_tokens", "words.size"} <= gru.keys()
    assert not [key for key in pooled if key.startswith(("bert", "snippets", "split", "pooling.sentence"))]
    assert not [key for key in gru if key.startswith(("bert", "pooling"))]
    assert READ_BY.keys() == FUNCTIONS.keys()
