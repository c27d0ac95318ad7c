"""The commands as the manual gives them, against the head that deploy/ray-head.sh starts."""

import json
import os
import re

import pandas as pd
import pytest

import caue_ehr
from caue_ehr.corpus.reader import Corpus
from caue_ehr.storage.embeddings import read_embeddings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(head):
    head.run("spark-submit", "etl/build_corpus.py")
    return head.run("ray", "job", "submit", "train/caue.py").stdout


def test_spark_submit_and_ray_job_submit_chain_with_no_options(head, trained):
    corpus, embeddings = Corpus(head.home / "corpus"), read_embeddings(head.home / "runs" / "caue")
    assert embeddings.patient_ids == corpus.patients["patient_id"].to_pylist()
    assert embeddings.corpus_fingerprint == corpus.fingerprint
    assert "synthetic" in trained
    assert "step/s" in trained or "s/step" in trained
    assert [path.name for path in (head.home / "runs").iterdir()] == ["caue"]


def test_a_question_on_the_cluster_lists_whom_it_lists_here(head, write_corpus, ward_notes, tmp_path):
    corpus, where = write_corpus(ward_notes), 'asthma and not "ward"[text] or cough'
    drivers = set(head.logs.glob("python-core-driver-*"))
    head.run("caue", "cohort", "--corpus", corpus.folder, "--where", where, "--output", tmp_path / "list.csv")
    assert set(head.logs.glob("python-core-driver-*")) > drivers
    listed = sorted(pd.read_csv(tmp_path / "list.csv")["patient_id"])
    assert listed == sorted(caue_ehr.cohort(corpus.folder, where).patient_ids) != []


def test_the_training_is_one_mlflow_run_with_every_epoch(head, trained, mlflow_client):
    manifest = json.loads((head.home / "runs" / "caue" / "manifest.json").read_text())
    client = mlflow_client(head.home)
    run = client.get_run(manifest["mlflow_run_id"])
    assert run.info.status == "FINISHED"
    assert run.data.params["corpus_fingerprint"] == manifest["corpus"]["fingerprint"]
    assert "embeddings.parquet" in [artifact.path for artifact in client.list_artifacts(run.info.run_id)]
    for name in ("loss", "loss_document", "loss_concept", "snippets_per_second"):
        logged = [(metric.step, metric.value) for metric in client.get_metric_history(run.info.run_id, name)]
        assert logged == [(epoch, row[name]) for epoch, row in enumerate(manifest["history"], 1)]
        assert len(logged) == int(run.data.params["epochs"])


def test_no_patient_id_or_note_text_is_logged(head, trained):
    notes = next(Corpus(head.home / "corpus").shards()).notes
    logs = [path.read_text(errors="replace") for path in head.logs.glob("job-driver-*")]
    assert any("Epoch 1 of" in log for log in logs)
    logged = "".join(logs)
    assert not set(re.findall(r"(?<![\w.-])\w+(?![\w.-])", logged)) & set(notes["patient_id"].to_pylist())
    assert not any(text[-40:] in logged for text in notes["text"].to_pylist())


def test_a_job_that_would_write_into_rays_temporary_copy_stops(head, demo_corpus, root):
    job = ["python", "caue.py", "--corpus", demo_corpus, "--output", "run"]
    done = head.run("ray", "job", "submit", "--working-dir", root / "train", "--", *job, status=1)
    assert "lies in Ray's temporary copy" in done.stdout
    assert "Traceback" not in done.stdout


@pytest.mark.parametrize(
    ("command", "setting", "message"),
    [
        ("train", "cluster.workers=99", "cluster.workers is 99, but the Ray cluster has room for"),
        ("sweep", "train.cluster.workers=99", "cluster.workers is 99, but the Ray cluster has room for"),
        ("train", "cluster.gpu=true", "the Ray cluster has no GPU"),
    ],
)
def test_a_job_that_cannot_fit_is_refused_and_writes_nothing(head, demo_corpus, tmp_path, command, setting, message):
    done = head.run("caue", command, "--corpus", demo_corpus, "--output", tmp_path / "out", "--set", setting, status=1)
    assert message in done.stderr
    assert not any(tmp_path.iterdir())


def test_a_corpus_of_one_person_is_refused_and_leaves_nothing(head, write_corpus, tmp_path):
    corpus = write_corpus({"only": ["Chest pain and a cough."]})
    done = head.run("caue", "train", "--corpus", corpus.folder, "--output", tmp_path / "out", status=1)
    assert "needs the notes of at least two" in done.stderr.splitlines()[-1]
    assert not any(tmp_path.iterdir())


def test_a_missing_model_is_reported_with_its_command_before_ray_starts(caue, ward_corpus, tmp_path):
    options = ["--corpus", ward_corpus.folder, "--output", tmp_path / "out", "--config=paper-bert"]
    done = caue("train", *options, "--set=bert.model=not/here", status=1, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert "hf download not/here" in done.stderr and "Ray" not in done.stderr
    assert not any(tmp_path.iterdir())
