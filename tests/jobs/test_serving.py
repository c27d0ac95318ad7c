import json
import os

import httpx
import numpy as np
import pytest

import caue_ehr

NOTES = ["Chest pain and shortness of breath. History of hypertension.", "Type 2 diabetes, on insulin. No fever."]
UNKNOWN = "qqqq zzzz"

SPARK_JOB = """
import json, sys
import mlflow.pyfunc
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
embed = mlflow.pyfunc.spark_udf(spark, sys.argv[1], env_manager="local")
notes = spark.createDataFrame([[text] for text in json.loads(sys.argv[2])], ["text"])
with open(sys.argv[3], "w") as file:
    json.dump([row.vector for row in notes.select(embed("text")["vector"].alias("vector")).collect()], file)
"""


@pytest.fixture
def model_uri(demo_run):
    return f"runs:/{json.loads((demo_run / 'manifest.json').read_text())['mlflow_run_id']}/model"


@pytest.fixture
def env(caue_home):
    return os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{caue_home}/mlflow.db", "SPARK_LOCAL_IP": "127.0.0.1"}


def test_a_served_model_answers_with_the_vectors_of_the_python_call(
    demo_run, model_uri, env, start, free_port, tmp_path
):
    port = free_port()
    server = start(
        "mlflow", "models", "serve", "-m", model_uri, "--env-manager=local", "-p", port, env=env, cwd=tmp_path
    )
    server.wait_for_port(port)
    request = {"dataframe_records": [{"text": text} for text in [*NOTES, UNKNOWN]]}
    answer = httpx.post(f"http://127.0.0.1:{port}/invocations", json=request, timeout=120, trust_env=False)
    *vectors, unknown = (row["vector"] for row in answer.raise_for_status().json()["predictions"])
    np.testing.assert_allclose(vectors, caue_ehr.load(demo_run).embed(NOTES), atol=1e-6)
    assert unknown is None
    assert answer.json()["predictions"][0]["model_fingerprint"] == caue_ehr.load(demo_run).fingerprint


def test_the_logged_model_has_a_signature_and_no_pickle(demo_run, caue_home, mlflow_client):
    client = mlflow_client(caue_home)
    (output,) = client.get_run(
        json.loads((demo_run / "manifest.json").read_text())["mlflow_run_id"]
    ).outputs.model_outputs
    folder = caue_home / client.get_logged_model(output.model_id).artifact_location
    assert '"name": "text"' in (folder / "MLmodel").read_text()
    assert not list(folder.rglob("*.pkl"))


@pytest.mark.slow
def test_a_spark_udf_gives_the_vectors_of_the_python_call(demo_run, model_uri, env, start, tmp_path):
    start(
        "python", "-c", SPARK_JOB, model_uri, json.dumps([*NOTES, UNKNOWN]), "out.json", env=env, cwd=tmp_path
    ).finish()
    *vectors, unknown = json.loads((tmp_path / "out.json").read_text())
    np.testing.assert_allclose(vectors, caue_ehr.load(demo_run).embed(NOTES), atol=1e-6)
    assert unknown is None
