import json

import pytest

from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.jobs.resume import resumable
from caue_ehr.storage import write_manifest

CONFIG = {"seed": 0, "cluster": {"workers": 1}}


@pytest.fixture
def job(tmp_path):
    def begin(config=CONFIG, fingerprint="first", overwrite=False):
        write_manifest(tmp_path / fingerprint, "corpus", {"fingerprint": fingerprint, "synthetic": True})
        return resumable("run", "test", Corpus(tmp_path / fingerprint), config, tmp_path / "run", overwrite)

    return begin


@pytest.fixture
def interrupted(job):
    with pytest.raises(KeyboardInterrupt), job() as work:
        (work.folder / "checkpoint-1").mkdir()
        raise KeyboardInterrupt
    return work


def test_work_resumes_in_the_same_mlflow_run_even_on_other_workers(
    job, interrupted, mlflow_client, caue_home, tmp_path
):
    assert mlflow_client(caue_home).get_run(interrupted.run_id).info.status == "KILLED"
    assert not (tmp_path / "run").exists()
    with job({"seed": 0, "cluster": {"workers": 2}}) as work:
        assert (work.folder / "checkpoint-1").exists()
        assert work.run_id == interrupted.run_id
        write_manifest(work.result, "run", {})
    assert (tmp_path / "run" / "manifest.json").exists()
    assert not work.folder.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"config": CONFIG | {"seed": 1}}, "with seed=0, not 1"), ({"fingerprint": "second"}, "with another corpus")],
)
def test_other_work_is_refused_and_kept_until_overwrite_discards_it(job, interrupted, change, message):
    with pytest.raises(CaueError, match=message), job(**change):
        pass
    assert (interrupted.folder / "checkpoint-1").exists()
    with job(**change, overwrite=True) as work:
        assert not (work.folder / "checkpoint-1").exists()
        assert work.run_id != interrupted.run_id


def test_a_failure_leaves_the_earlier_result_and_nothing_in_the_way(job, mlflow_client, caue_home, tmp_path):
    write_manifest(tmp_path / "run", "run", {"name": "earlier"})
    with pytest.raises(CaueError, match="bad input"), job(overwrite=True) as work:
        raise CaueError("bad input")
    assert json.loads((tmp_path / "run" / "manifest.json").read_text())["name"] == "earlier"
    assert not work.folder.exists()
    assert mlflow_client(caue_home).get_run(work.run_id).info.status == "FAILED"


def test_two_jobs_cannot_work_on_one_output(job):
    with job() as work:
        with pytest.raises(CaueError, match="another job is working here"), job(overwrite=True):
            pass
        assert work.result.exists()
