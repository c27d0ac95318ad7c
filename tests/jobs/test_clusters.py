"""Clusters of several processes, all on this machine, against the same work done locally."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch

from caue_ehr.corpus.reader import Corpus
from caue_ehr.privacy import environment
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.storage.embeddings import EMBEDDINGS, read_embeddings
from caue_ehr.storage.mirrors import local_copy
from caue_ehr.storage.places import place_at

pytestmark = pytest.mark.slow

KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "us-east-1"}

# `ray start --address` refuses a head on loopback, so the second node comes from Ray's own test cluster.
TWO_NODES = """
import pathlib, sys, time
from caue_ehr.privacy import LOOPBACK, environment, private_ray_home, turn_off_telemetry

turn_off_telemetry()
with environment(LOOPBACK | private_ray_home(pathlib.Path(sys.argv[1]))):
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    for _ in range(2):
        cluster.add_node(num_cpus=1, num_gpus=0, include_dashboard=False)
    print(f"address={cluster.address} is ready", flush=True)
    time.sleep(3600)
"""

STAGES = """
import json, pathlib, sys
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.finishing import write_run
from caue_ehr.jobs.ray.cluster import ray_session
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import prepare

corpus, folder, nodes_used = Corpus(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2]), []
with ray_session() as nodes:
    import ray
    from caue_ehr.jobs.ray.ray_map import RayMap

    def on_ray(function, parts):
        placed = list(RayMap.over(nodes)(lambda part: (ray.get_runtime_context().get_node_id(), function(part)), parts))
        nodes_used.append(len({node for node, _ in placed}))
        return [result for _, result in placed]

    for name, own_map in (("ray", on_ray), ("here", map)):
        prepare(corpus, TrainConfig(), folder / name / "prepared", own_map)
        write_run(folder / name / "prepared", {}, corpus, TrainConfig(), folder / name, own_map)
(folder / "nodes.json").write_text(json.dumps(nodes_used))
"""

KILLED_ONCE = """
import os, pathlib, signal, sys
from caue_ehr.jobs.ray.cluster import ray_session

log = pathlib.Path(sys.argv[1])

def square(part):
    with log.open("a") as begun:
        begun.write(str(part))
    if part == 3 and log.read_text().count("3") == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    return part**2

with ray_session() as nodes:
    from caue_ehr.jobs.ray.ray_map import RayMap

    print(list(RayMap.over(nodes)(square, range(6))))
"""

KEPT_RESULTS = """
import numpy as np, psutil, pyarrow as pa
from caue_ehr.jobs.ray.cluster import ray_session

with ray_session() as nodes:
    from caue_ehr.jobs.ray.ray_map import RayMap

    [(array, table)] = RayMap.over(nodes)(lambda size: (np.ones(size), pa.table([np.ones(size)], ["a"])), [10**6])
    maps = psutil.Process().memory_maps(grouped=False)
    shared = [[int(end, 16) for end in own.addr.split("-")] for own in maps if "s" in own.perms]
    addresses = array.ctypes.data, table["a"].chunk(0).buffers()[1].address
    print("shared:", [any(start <= address < stop for start, stop in shared) for address in addresses])
"""

# Ray is told of a GPU that is not there, much as it reports one on a Mac.
FALSE_GPU = """
import os, pathlib, sys
from caue_ehr.privacy import LOOPBACK, environment, private_ray_home, turn_off_telemetry

turn_off_telemetry()
with environment(LOOPBACK | private_ray_home(pathlib.Path(sys.argv[1]))):
    import ray
    from caue_ehr.jobs.ray.cluster import Workers, plan_workers, ray_session

    ray.init("local", num_cpus=1, num_gpus=1, include_dashboard=False)
    with ray_session() as nodes:
        print(f"planned: {plan_workers(nodes, None, None)}.")
    task = Workers(1, 1, gpu=True).task(lambda: os.getpid())
    print("processes:", len({ray.get(task.remote()) for _ in range(3)}))
"""


def assert_same_vectors(run, other):
    first, second = (read_embeddings(folder / EMBEDDINGS).vectors for folder in (run, other))
    cosines = (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
    assert cosines.min() > 0.999


@pytest.fixture(scope="module")
def local_run(demo_corpus, train_here):
    return train_here(Corpus(demo_corpus), TrainConfig())


@pytest.fixture(scope="module")
def two_nodes(processes):
    """The environment of a driver that joins two Ray nodes with one CPU each."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch, processes() as start:
        env = os.environ | {
            "RAY_TMPDIR": scratch,
            "RAY_AUTH_TOKEN": "test",
            "RAY_worker_niceness": "0",
            "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        cluster = start("python", "-c", TWO_NODES, scratch, env=env, cwd=scratch)
        cluster.wait_for("is ready")
        yield env | {"RAY_ADDRESS": cluster.output.partition("address=")[2].split()[0]}


def test_workers_on_two_ray_nodes_train_the_same_vectors_as_one(two_nodes, caue, demo_corpus, local_run, tmp_path):
    options = ["--corpus", demo_corpus, "--output", tmp_path / "run", "--set=cluster.workers=2"]
    assert "2 workers with 1 CPU each" in caue("train", *options, env=two_nodes).stderr
    assert_same_vectors(tmp_path / "run", local_run)


def test_both_nodes_do_a_share_of_every_stage_and_change_no_vector(two_nodes, start, write_corpus, tmp_path):
    complaints = ["asthma and a cough", "gout and knee pain", "chest pain and fever", "diabetes and nausea"]
    notes = {f"p{n}": [f"Has {complaints[n % 4]}. Also {complaints[n // 4 % 4]}."] for n in range(120)}
    start("python", "-c", STAGES, write_corpus(notes).folder, tmp_path, env=two_nodes).finish()
    nodes_used = json.loads((tmp_path / "nodes.json").read_text())
    assert set(nodes_used) == {2} and len(nodes_used) >= 4
    on_ray, here = (read_embeddings(tmp_path / name / EMBEDDINGS).vectors for name in ("ray", "here"))
    np.testing.assert_allclose(on_ray, here, atol=1e-5)


def test_a_killed_worker_costs_only_its_part(two_nodes, start, tmp_path):
    job = start("python", "-c", KILLED_ONCE, tmp_path / "begun", env=two_nodes)
    job.finish()
    assert "[0, 1, 4, 9, 16, 25]" in job.output
    assert sorted((tmp_path / "begun").read_text()) == list("0123345")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lists a process's mappings.")
def test_a_result_that_is_kept_holds_nothing_in_the_object_store(two_nodes, start):
    job = start("python", "-c", KEPT_RESULTS, env=two_nodes)
    job.finish()
    assert "shared: [False, False]" in job.output


def test_a_corpus_is_embedded_on_a_running_cluster(two_nodes, caue, demo_corpus, local_run, tmp_path):
    caue("embed", "--model", local_run, "--corpus", demo_corpus, "--output", tmp_path / EMBEDDINGS, env=two_nodes)
    assert_same_vectors(tmp_path, local_run)


def test_a_gpu_without_cuda_is_passed_over_and_a_task_with_a_gpu_gets_a_fresh_process(start):
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        job = start("python", "-c", FALSE_GPU, scratch, env=os.environ | {"RAY_TMPDIR": scratch})
        job.finish()
    assert f"planned: 1 worker with {'a GPU' if torch.backends.cuda.is_built() else '1 CPU'}." in job.output
    assert "processes: 3" in job.output


def test_a_spark_master_with_two_workers_builds_the_same_corpus(start, free_port, root, demo_corpus, tmp_path):
    env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    port = free_port()
    master = f"spark://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--webui-port"]
    start(
        "spark-class", "org.apache.spark.deploy.master.Master", *local, free_port(), "-p", port, env=env
    ).wait_for_port(port)
    for name in ("first", "second"):
        size = ["--cores", 1, "--memory", "1g", "--work-dir", tmp_path / name]
        worker = start(
            "spark-class", "org.apache.spark.deploy.worker.Worker", *local, free_port(), *size, master, env=env
        )
        worker.wait_for("Successfully registered")

    options = ["--output", tmp_path / "corpus", "--set=demo.patients=300", "--set=shard_megabytes=0.2"]
    start("spark-submit", "--master", master, root / "etl/build_corpus.py", *options, env=env, cwd=tmp_path).finish()

    built, expected = Corpus(tmp_path / "corpus"), Corpus(demo_corpus)
    assert built.fingerprint == expected.fingerprint
    assert built.patients.drop_columns("shard") == expected.patients.drop_columns("shard")
    ids = expected.patients["patient_id"].to_pylist()
    assert built.notes_of(ids) == expected.notes_of(ids)
    assert all(list((tmp_path / name).glob("app-*/*/caue_ehr")) for name in ("first", "second"))


def test_the_slurm_script_keeps_ray_to_the_allocation_and_cleans_up(start, root, demo_corpus, local_run, tmp_path):
    """One node, with a stand-in for `srun` that runs its command here."""
    (tmp_path / "srun").write_text('#!/bin/bash\nshift\nwhile [[ $1 == --* ]]; do shift 2; done\nexec "$@"\n')
    (tmp_path / "srun").chmod(0o755)
    job = f"test{os.getpid()}"
    env = os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "SLURM_SUBMIT_DIR": str(root),
        "SLURM_JOB_ID": job,
        "SLURMD_NODENAME": "127.0.0.1",
        "SLURM_JOB_NUM_NODES": "1",
        "SLURM_CPUS_PER_TASK": "1",
        "SLURM_MEM_PER_NODE": "4096",
    }
    script = start(root / "deploy/slurm.sh", "train", "--corpus", demo_corpus, "--output", tmp_path / "run", env=env)
    script.wait_for("on 1 worker with 1 CPU.")
    (raylet,) = (process for process in script.descendants() if process.name() == "raylet")
    assert f"memory,{4096 * 2**20}" in " ".join(raylet.cmdline())
    script.finish()
    assert_same_vectors(tmp_path / "run", local_run)
    assert not raylet.is_running() or raylet.status() == "zombie"
    assert not Path(f"/tmp/caue-{job}").exists()


@pytest.fixture
def bucket(start, free_port, tmp_path):
    """A prefix on SeaweedFS's S3 server, and the variables with which commands reach it and nothing else there."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS: conda install --channel conda-forge seaweedfs")
    port = free_port()
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": key}], "actions": actions}
        for key, actions in {
            "admin": ["Admin"],
            "test": [f"{action}:notes/study/*" for action in ("Read", "Write", "List")],
        }.items()
    ]
    (tmp_path / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = [f"-{part}.port{kind}={free_port()}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    server = start(
        *("weed", "server", f"-dir={tmp_path}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=0", *ports),
        *("-s3", f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"),
        f"-s3.config={tmp_path / 's3.json'}",
        cwd=tmp_path,
    )
    server.wait_for_port(port)
    variables = KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"}
    with environment(variables):
        place_at("s3://admin:admin@notes?allow_bucket_creation=true").filesystem.create_dir("notes/study")
        store = place_at("s3://notes/study")
        with pytest.raises(OSError, match="HeadBucket"):
            store.filesystem.create_dir("notes/study/folder")
        yield store, variables


def test_training_reads_and_writes_object_storage_and_resumes_on_a_fresh_disk(
    two_nodes, bucket, start, demo_corpus, tmp_path
):
    store, variables = bucket
    (store / "corpus").copy_from(demo_corpus)
    options = [
        "--corpus=s3://notes/study/corpus",
        "--output=s3://notes/study/run",
        "--set=cluster.workers=2",
        "--set=epochs=10",
    ]

    def driver(disk):
        return start("caue", "train", *options, env=two_nodes | variables | {"CAUE_HOME": str(tmp_path / disk)})

    first = driver("lost")
    first.wait_for("Epoch 3 of")
    first.kill()
    shutil.rmtree(tmp_path / "lost")
    assert not (store / "run").sizes()

    second = driver("fresh")
    second.finish()
    assert "Epoch 1 of" not in second.output and "Epoch 10 of" in second.output
    assert not (store / "run.partial").sizes()
    embeddings = read_embeddings(local_copy(store / "run"))
    assert embeddings.corpus_fingerprint == Corpus(demo_corpus).fingerprint
    assert len(embeddings.patient_ids) == len(Corpus(demo_corpus).patients)

    third = driver("fresh")
    third.finish(status=1)
    assert "s3://notes/study/run: already holds a finished run" in third.output
