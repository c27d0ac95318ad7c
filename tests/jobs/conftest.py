"""Real processes for the tests of jobs. Each is ended by its id, with all that it started."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 400


class Background:
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **options
            )

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def running(self, title):
        found = []
        for process in self.descendants():
            with suppress(psutil.NoSuchProcess):
                found += [process] * (title in " ".join(process.cmdline()))
        return found

    def wait_until(self, holds):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            assert self.process.poll() is None and time.monotonic() < deadline, self.output[-4000:]
            time.sleep(0.1)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.output)

    def wait_for_port(self, port):
        def listens():
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        self.wait_until(listens)

    def finish(self, status=0):
        assert self.process.wait(PATIENCE_SECONDS) == status, self.output[-4000:]

    def kill(self):
        started = self.descendants() if self.process.poll() is None else []
        self.process.kill()
        self.process.wait()
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture(scope="session")
def processes(tmp_path_factory):
    """A context manager. It yields a function that starts a command, and kills them all at its end."""

    @contextmanager
    def scope():
        with ExitStack() as stack:

            def start(*command, **options):
                process = Background(command, tmp_path_factory.mktemp("process") / "log", **options)
                stack.callback(process.kill)
                return process

            yield start

    return scope


@pytest.fixture
def start(processes):
    with processes() as start:
        yield start


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find


class Head:
    def __init__(self, process, env):
        self.process = process
        self.env = env
        self.home = Path(env["CAUE_HOME"])
        self.logs = Path(env["RAY_TMPDIR"], "ray", "session_latest", "logs")

    def run(self, *command, status=0, cwd=ROOT):
        """As in the shell in which the head was started."""
        done = subprocess.run(
            list(map(str, command)), env=self.env, cwd=cwd, capture_output=True, text=True, timeout=2 * PATIENCE_SECONDS
        )
        assert done.returncode == status, done.stdout[-4000:] + done.stderr[-4000:]
        return done


@pytest.fixture(scope="session")
def new_home(caue_home):
    """Makes another CAUE_HOME, in which the built-in tagger need not be compiled again."""

    def make(folder):
        (caue_home / "cache").mkdir(exist_ok=True)
        folder.mkdir()
        (folder / "cache").symlink_to(caue_home / "cache")
        return str(folder)

    return make


@pytest.fixture(scope="package")
def head(new_home, processes, free_port, tmp_path_factory):
    """A Ray head with two CPUs, started as a new user would start it. Commands run with `head.env` join it."""
    folder = tmp_path_factory.mktemp("head")
    # Ray's sockets lie in its folder, and pytest's paths are too long for them.
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch,
        processes() as start,
    ):
        env = os.environ | {"HOME": str(folder), "CAUE_HOME": new_home(folder / "caue-home"), "RAY_TMPDIR": scratch}
        env |= {"PYTHONUNBUFFERED": "1", "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0"}
        ports = ["--port", "--dashboard-port", "--ray-client-server-port", "--dashboard-agent-listen-port"]
        options = [f"{option}={free_port()}" for option in ports]
        process = start("deploy/ray-head.sh", "--block", "--num-cpus=2", "--num-gpus=0", *options, env=env, cwd=ROOT)
        process.wait_for("will now block")
        yield Head(process, env)


@pytest.fixture(scope="session")
def mlflow_client():
    from mlflow import MlflowClient

    return lambda home: MlflowClient(f"sqlite:///{home}/mlflow.db")
