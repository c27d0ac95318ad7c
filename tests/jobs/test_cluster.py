import socket
import subprocess
import sys

import pytest

from caue_ehr.errors import CaueError
from caue_ehr.jobs.ray.cluster import Node, Workers, plan_workers, running_cluster
from caue_ehr.jobs.ray.working_copy import refuse_temporary_copy

LAPTOP = [Node(cpus=8, gpus=0)]
MIXED = [Node(cpus=4, gpus=0), Node(cpus=16, gpus=4), Node(cpus=6, gpus=2)]


@pytest.mark.parametrize(
    ("nodes", "count", "gpu", "runs", "expected"),
    [
        (LAPTOP, None, None, 1, Workers(1, cpus=8, gpu=False)),
        (LAPTOP, 3, None, 1, Workers(3, cpus=2, gpu=False)),
        (LAPTOP, 1, None, 4, Workers(1, cpus=2, gpu=False)),
        (LAPTOP, 1, None, 100, Workers(1, cpus=1, gpu=False)),
        (LAPTOP, 2, None, 2, Workers(2, cpus=2, gpu=False)),
        (MIXED, None, None, 1, Workers(6, cpus=3, gpu=True)),
        (MIXED, None, False, 1, Workers(1, cpus=16, gpu=False)),
        (MIXED, 3, False, 1, Workers(3, cpus=6, gpu=False)),
    ],
)
def test_workers_get_the_most_cpus_with_which_all_fit_on_the_nodes(nodes, count, gpu, runs, expected):
    assert plan_workers(nodes, count, gpu, runs) == expected


@pytest.mark.parametrize(
    ("nodes", "count", "gpu", "message"),
    [
        (LAPTOP, 9, None, "cluster.workers is 9, but the Ray cluster has room for 8"),
        (LAPTOP, None, True, "has no GPU"),
        (MIXED, 7, None, "room for 6: each worker needs a GPU"),
        ([Node(cpus=0, gpus=0)], None, None, "room for 0"),
    ],
)
def test_workers_that_cannot_fit_are_refused(nodes, count, gpu, message):
    with pytest.raises(CaueError, match=message):
        plan_workers(nodes, count, gpu)


def test_a_head_is_joined_only_while_it_listens(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    assert running_cluster() is None
    (tmp_path / "ray").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        (tmp_path / "ray" / "ray_current_cluster").write_text(address)
        assert running_cluster() == address
        monkeypatch.setenv("RAY_ADDRESS", "local")
        assert running_cluster() is None
        monkeypatch.delenv("RAY_ADDRESS")
    assert running_cluster() is None


@pytest.mark.parametrize(("platform", "folder"), [("linux", "/scratch"), ("darwin", "/tmp")])
def test_the_heads_record_is_looked_for_where_ray_writes_it(monkeypatch, platform, folder):
    from ray._common.utils import get_ray_address_file

    looked_at = []
    with monkeypatch.context() as patch:
        patch.delenv("RAY_TMPDIR", raising=False)
        patch.setenv("TMPDIR", "/scratch")
        patch.setattr("sys.platform", platform)
        patch.setattr("pathlib.Path.read_text", lambda path, **_: looked_at.append(str(path)) or "")
        assert running_cluster() is None
        assert looked_at == [get_ray_address_file(None)] == [f"{folder}/ray/ray_current_cluster"]


def test_an_mlflow_store_in_rays_temporary_copy_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CAUE_HOME", str(tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1/caue-home"))
    with pytest.raises(CaueError, match="the MLflow store would lie in Ray's temporary copy"):
        refuse_temporary_copy(tmp_path / "run")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    refuse_temporary_copy(tmp_path / "run")


def test_the_driver_of_a_training_needs_no_torch():
    code = "import sys, caue_ehr.jobs.train_job, caue_ehr.jobs.ray.ray_train; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "ray.train" in done.stdout.split() and "torch" not in done.stdout.split()
