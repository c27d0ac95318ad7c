"""What a job writes, and its scratch, is closed to other accounts."""

import errno
import os
import shutil
import stat
import subprocess
import sys
import tempfile

import pyarrow as pa
import pytest
from openpyxl.worksheet._writer import WorksheetWriter

from caue_ehr import CaueError
from caue_ehr.storage.outputs import FileOutput, NewFolderOutput
from caue_ehr.storage.sheets import write_sheet
from caue_ehr.tracking.store import open_store

HOLD_SCRATCH = """
import sys
from caue_ehr.storage.scratch import new_scratch
(folder := new_scratch()).joinpath("notes").write_text("Has gout.")
print(folder, flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(*paths):
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}


def publish(folder):
    with NewFolderOutput(folder / "new" / "study").staged() as result:
        (result.local / "tables").mkdir()
        (result.local / "tables" / "notes.csv").write_text("")
        work = modes(result.local.parent)
    with FileOutput(folder / "cohort.csv", (".csv",)).path() as path:
        path.write_text("")
    return work


def test_outputs_and_work_in_progress_are_the_owners_alone(tmp_path):
    tmp_path.chmod(0o755)
    assert publish(tmp_path) == {(True, 0o700)}
    assert modes(*tmp_path.rglob("*")) == {(True, 0o700), (False, 0o600)}
    assert modes(tmp_path) == {(True, 0o755)}


def test_work_that_an_earlier_job_left_open_is_closed(tmp_path):
    (tmp_path / "new" / "study.partial").mkdir(parents=True)
    assert publish(tmp_path) == {(True, 0o700)}


def test_a_named_group_shares_them(tmp_path, monkeypatch):
    group = 1 if os.geteuid() == 0 else max(os.getgroups() or [os.getegid()])
    monkeypatch.setenv("CAUE_GROUP", str(group))
    assert publish(tmp_path) == {(True, 0o2770)}
    assert modes(*tmp_path.rglob("*")) == {(True, 0o2770), (False, 0o660)}
    assert {path.stat().st_gid for path in tmp_path.rglob("*")} == {group}


def test_an_unknown_group_is_refused_before_anything_is_written(caue, ward_corpus, tmp_path):
    options = ["--corpus", ward_corpus.folder, "--where", "asthma", "--output", tmp_path / "cohort.csv"]
    done = caue("cohort", *options, status=1, env=os.environ | {"CAUE_GROUP": "no such"})
    assert done.stderr == "Error: CAUE_GROUP: this machine has no group no such.\n"
    assert not list(tmp_path.iterdir())


def test_the_commands_leave_nothing_open(demo_corpus, demo_run, caue_home):
    store = [caue_home / "mlflow.db", caue_home / "mlflow-artifacts"]
    paths = [demo_corpus, demo_run, *demo_corpus.rglob("*"), *demo_run.rglob("*"), *store]
    assert modes(*paths) == {(True, 0o700), (False, 0o600)}


def test_the_next_job_clears_a_killed_jobs_scratch_and_spares_a_running_ones(tmp_path):
    def job():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        env = os.environ | {"TMPDIR": str(tmp_path)}
        process = subprocess.Popen([sys.executable, "-c", HOLD_SCRATCH], env=env, **pipes)
        return process, tmp_path / process.stdout.readline().strip() / "notes"

    (killed, left), (running, in_use) = job(), job()
    killed.kill()
    killed.communicate()
    assert left.exists() and modes(*tmp_path.iterdir()) == {(True, 0o700)}
    following, _ = job()
    assert not left.exists() and in_use.exists()
    following.communicate()
    running.communicate()
    assert not list(tmp_path.iterdir())


def test_a_workbook_puts_no_sheet_beside_other_programs_temporary_files(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(WorksheetWriter, "cleanup", lambda writer: None)  # As if the job were killed
    write_sheet(pa.table({"sentence": ["Has gout."]}), tmp_path / "cohort.xlsx")
    (sheet,) = scratch.rglob("openpyxl.*")
    assert sheet.parent.name.startswith("caue-scratch-")


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), CaueError("A worker failed: Disk quota exceeded")]
)
def test_a_full_disk_is_reported_with_the_output(tmp_path, error):
    with (
        pytest.raises(CaueError, match=rf"a disk is full .* writes to {tmp_path}/cohort.csv \([\d,]+ MB free\)"),
        FileOutput(tmp_path / "cohort.csv", (".csv",)).path(),
    ):
        raise error
    assert not list(tmp_path.iterdir())


def test_a_store_that_was_left_open_is_closed_on_its_next_use(demo_run, caue_home, tmp_path, monkeypatch):
    store = [shutil.copy(caue_home / "mlflow.db", tmp_path / "mlflow.db"), tmp_path / "mlflow-artifacts"]
    store[0].chmod(0o644)
    store[1].mkdir()
    monkeypatch.setenv("CAUE_HOME", str(tmp_path))
    with open_store():
        assert modes(*store) == {(True, 0o700), (False, 0o600)}
