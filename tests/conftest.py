"""Fixtures that several folders of tests share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from caue_ehr.privacy import turn_off_telemetry

turn_off_telemetry()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent


@pytest.fixture(scope="session", autouse=True)
def caue_home(tmp_path_factory):
    """One home, and so one MLflow store, for the whole test run."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAUE_HOME", str(folder))
        patch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("RAY_ADDRESS", raising=False)
        yield folder


@pytest.fixture(scope="session")
def open_data():
    """The public data sets, which are not part of the project."""
    folder = Path(os.environ.get("CAUE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set CAUE_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def caue(caue_home):
    """Runs the installed command in its own process, and checks its exit status."""

    def run(*arguments, status=0, **options):
        done = subprocess.run([BIN / "caue", *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr[-4000:]
        return done

    return run


@pytest.fixture(scope="session")
def demo_corpus(caue, tmp_path_factory):
    """The folder of a synthetic corpus of about 300 patients, built by Spark."""
    folder = tmp_path_factory.mktemp("demo") / "corpus"
    caue("build", "--output", folder, "--set", "demo.patients=300")
    return folder


@pytest.fixture(scope="session")
def demo_run(caue, demo_corpus, tmp_path_factory):
    """The folder of the default recipe, trained on that corpus through Ray."""
    folder = tmp_path_factory.mktemp("demo") / "run"
    caue("train", "--corpus", demo_corpus, "--output", folder)
    return folder
