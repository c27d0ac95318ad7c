"""A build that dies while it replaces a corpus, in real processes."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError

pytestmark = pytest.mark.slow
LARGER = ["--overwrite", "--set", "demo.patients=1000", "--set", "shard_megabytes=2"]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("variables", [["TMPDIR"], ["TMPDIR", "SPARK_LOCAL_DIRS"]])
def test_a_killed_build_leaves_the_earlier_corpus_and_no_open_notes(demo_corpus, caue, tmp_path, variables):
    output, partial = shutil.copytree(demo_corpus, tmp_path / "corpus"), tmp_path / "corpus.partial"
    environment = os.environ | dict.fromkeys(variables, str(tmp_path))
    with subprocess.Popen(
        ["caue", "build", "--output", output, *LARGER], start_new_session=True, env=environment
    ) as job:
        while not any(partial.glob("result/notes/*/*.parquet")):
            assert job.poll() is None
            time.sleep(0.02)
        os.killpg(job.pid, signal.SIGKILL)
    assert contents(output) == contents(demo_corpus)
    (scratch,) = {path.parent for path in tmp_path.rglob("blockmgr-*")}
    assert {path.name for path in tmp_path.iterdir()} == {"corpus", partial.name, scratch.name}
    assert [path.stat().st_mode & 0o777 for path in (scratch, partial)] == [0o700, 0o700]
    with pytest.raises(CaueError, match="not a finished corpus"):
        Corpus(partial / "result")

    small = ["--set", "demo.format=omop", "--set", "demo.patients=5"]
    caue("build", "--output", output, "--overwrite", *small, env=environment)
    assert len(Corpus(output).patients) == 5
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]


def test_a_full_disk_gives_a_message_and_leaves_the_earlier_corpus(demo_corpus, tmp_path):
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*private, f"mount -t tmpfs none {tmp_path}"]).returncode:
        pytest.skip("a small disk needs Linux's user and mount namespaces")
    (tmp_path / "disk").mkdir()
    (tmp_path / "notes.csv").write_text(
        "patient_id,text\n" + "".join(f"{n},{os.urandom(500).hex()}\n" for n in range(2000))
    )
    # Room for the earlier corpus and the new one's tagger, but not for its notes
    size = sum(
        len(data) + 4096 for folder in (demo_corpus, demo_corpus / "tagger") for data in contents(folder).values()
    )
    script = f"""
        mount -t tmpfs -o size={size + 100_000} none disk && cp -r {demo_corpus} disk/corpus
        caue build --source notes --input notes.csv --output disk/corpus --overwrite
        status=$?; cp -r disk after; exit $status"""
    done = subprocess.run([*private, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"Error: {tmp_path}/disk/corpus: a disk is full")
    assert "Traceback" not in done.stderr
    assert [path.name for path in (tmp_path / "after").iterdir()] == ["corpus"]
    assert contents(tmp_path / "after/corpus") == contents(demo_corpus)
