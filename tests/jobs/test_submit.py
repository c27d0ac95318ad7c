"""The commands as the manual gives them, against the head that deploy/ray-head.sh starts."""

import json

import pytest

from caue_ehr.corpus.reader import Corpus
from caue_ehr.embeddings import read_embeddings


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
