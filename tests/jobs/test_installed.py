"""The demo from an installed package, outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

from caue_ehr.corpus.reader import Corpus

pytestmark = pytest.mark.slow

SMALL = ["--set=build.demo.patients=120"]
MARKER = "zanzibarquux"
OWN_NETWORK = ["unshare", "--map-root-user", "--net"]
# Brings up the new network's loopback (SIOCSIFFLAGS with IFF_UP), then runs the rest of the command.
WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
os.execvp(sys.argv[1], sys.argv[1:])
"""


def succeed(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stderr[-4000:]
    return done


def install(requirement, folder):
    """Install `requirement` beside the dependencies that the tests have."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    # A plain path is not searched for further .pth files, so the checkout's editable install stays out of sight.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip = [folder / "bin/python", "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    succeed(*pip, requirement, cwd=folder)
    found = succeed(folder / "bin/python", "-c", "import caue_ehr; print(caue_ehr.__file__)", cwd=folder)
    assert found.stdout.startswith(str(packages))
    return users_environment(folder)


def users_environment(folder):
    """That of a user who has activated this virtual environment, and has set nothing else."""
    env = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "HOME": str(folder), "RAY_ADDRESS": "local"}
    return env | {name: os.environ[name] for name in ("JAVA_HOME", "OMP_NUM_THREADS") if name in os.environ}


@pytest.fixture(scope="module")
def from_wheel(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    succeed(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, root)
    return install(next(folder.glob("*.whl")), folder / "venv")


def assert_demo_ran(done, folder):
    result = json.loads(done.stdout)
    assert result["runs"]["caue"]["map"]["value"] > result["references"]["random vectors"]["map"]["high"]
    assert Path(result["files"]["report"]) == folder / "caue-home" / "report.html"
    assert [path.name for path in folder.iterdir()] == ["caue-home"]


def test_a_git_url_runs_the_demo_and_running_it_again_reuses_its_results(root, new_home, tmp_path):
    if not (root / ".git").exists():
        pytest.skip("not a git checkout")
    env = install(f"git+file://{root}", tmp_path / "venv")
    (folder := tmp_path / "elsewhere").mkdir()
    new_home(folder / "caue-home")
    assert_demo_ran(succeed("caue", "demo", "--json", *SMALL, env=env, cwd=folder), folder)
    written = (folder / "caue-home/runs/caue/manifest.json").stat().st_mtime_ns
    assert str(folder / "caue-home/report.html") in succeed("caue", "demo", *SMALL, env=env, cwd=folder).stdout
    assert (folder / "caue-home/runs/caue/manifest.json").stat().st_mtime_ns == written


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the lowest versions have wheels only for the lowest Python")
def test_the_lowest_versions_that_the_package_allows_run_the_demo(root, tmp_path):
    ranges = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [own.partition(",<")[0].replace(">=", "==") for own in ranges]
    assert all("==" in own for own in lowest)
    venv.create(tmp_path / "venv", symlinks=True, with_pip=True)
    succeed(tmp_path / "venv/bin/pip", "install", "--no-compile", root, *lowest)
    (folder := tmp_path / "elsewhere").mkdir()
    env = users_environment(tmp_path / "venv")
    assert_demo_ran(succeed(tmp_path / "venv/bin/caue", "demo", "--json", *SMALL, env=env, cwd=folder), folder)


def test_the_wheel_carries_the_recipes(from_wheel, tmp_path):
    done = subprocess.run(["caue", "train", "--config=?"], env=from_wheel, cwd=tmp_path, capture_output=True, text=True)
    assert "paper-bert, paper-gru" in done.stderr


@pytest.fixture(scope="module")
def marked_demo(from_wheel, tmp_path_factory):
    """The wheel's demo with a marker in its notes, traced on a network with loopback only where that is possible."""
    folder, scratch = tmp_path_factory.mktemp("elsewhere"), tmp_path_factory.mktemp("trace")
    (phrases,) = Path(from_wheel["HOME"]).glob("lib/*/site-packages/caue_ehr/etl/demo/phrases.yaml")
    phrases.write_text(phrases.read_text().replace("  degree: ", f"  degree: {MARKER}|{MARKER} and "))
    command = ["caue", "demo", "--json", *SMALL]
    if shutil.which("strace") and shutil.which("unshare") and not subprocess.run([*OWN_NETWORK, "true"]).returncode:
        trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-o", scratch / "trace"]
        trace += ["-e", "trace=connect,sendto,sendmsg,sendmmsg", "-e", "signal=none"]
        command = [*OWN_NETWORK, sys.executable, "-c", WITH_LOOPBACK, *trace, *command]
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as ray:  # Short, for Ray's sockets
        done = succeed(*command, env=from_wheel | {"RAY_TMPDIR": ray}, cwd=folder)
        logs = [path for path in Path(ray, "ray/session_latest/logs").rglob("*") if path.is_file()]
        yield SimpleNamespace(done=done, folder=folder, ray_logs=logs, trace=scratch / "trace")


def test_the_wheel_runs_the_demo(marked_demo):
    assert_demo_ran(marked_demo.done, marked_demo.folder)


def test_a_marker_in_the_demos_notes_is_in_no_log_parameter_or_report(marked_demo):
    home = marked_demo.folder / "caue-home"
    notes = [text for shard in Corpus(home / "corpus").shards() for text in shard.notes["text"].to_pylist()]
    assert sum(MARKER in text for text in notes) > len(notes) / 4
    assert len(marked_demo.ray_logs) > 10
    files = [home / "report.html", home / "mlflow.db", *home.glob("mlflow.db-*"), *home.rglob("manifest.json")]
    assert [path for path in files + marked_demo.ray_logs if MARKER.encode() in path.read_bytes().lower()] == []
    assert MARKER not in (marked_demo.done.stdout + marked_demo.done.stderr).lower()


def test_the_demo_tries_no_address_but_loopback(marked_demo):
    if not marked_demo.trace.exists():
        pytest.skip("tracing needs strace and network namespaces")
    tried = re.findall(r'port=htons\((\d+)\)[^}]*?"(?:::ffff:)?([0-9a-f.:]+)"', marked_demo.trace.read_text())
    assert len(tried) > 10
    assert {address for _, address in tried} <= {"127.0.0.1", "::1"}
    assert "53" not in {port for port, _ in tried}  # A name looked up by a resolver on loopback would hide there.
