import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.jobs.resume import resumable
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.places import LocalPlace
from caue_ehr.storage.run_manifest import CorpusRecord, RunManifest

CONFIG = {"seed": 0, "cluster": {"workers": 1}}


def write_run(folder, name="test"):
    RunManifest(name=name, corpus=CorpusRecord("", "", True), config={}, model_fingerprint=None).write(folder)


@pytest.fixture
def job(tmp_path):
    @contextmanager
    def begin(config=CONFIG, fingerprint="first", overwrite=False):
        CorpusManifest(fingerprint=fingerprint, source="notes", synthetic=True).write(tmp_path / fingerprint)
        output = FolderOutput(LocalPlace.at(tmp_path / "run"), RunManifest, overwrite)
        with resumable(output, "training", "test", Corpus(tmp_path / fingerprint), config) as (result, run_id):
            yield SimpleNamespace(folder=output.work.local, result=result.local, run_id=run_id)
            write_run(result)

    return begin


@pytest.fixture
def interrupted(job):
    with pytest.raises(KeyboardInterrupt), job() as work:
        (work.folder / "checkpoint-1").touch()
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
    write_run(tmp_path / "run", "earlier")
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


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_baseline_is_refused_where_a_training_runs_and_the_training_goes_on(job, ward_corpus, tmp_path, overwrite):
    with job() as work:
        (work.folder / "checkpoint-1").touch()
        with pytest.raises(CaueError, match="another job is working here"):
            run_baseline("lsa", ward_corpus.folder, tmp_path / "run", BaselineConfig(), overwrite)
        assert (work.folder / "checkpoint-1").exists()
    assert RunManifest.read(tmp_path / "run").name == "test"


def test_a_baseline_leaves_an_interrupted_training_to_be_resumed(interrupted, ward_corpus, tmp_path):
    with pytest.raises(CaueError, match="holds unfinished training"):
        run_baseline("lsa", ward_corpus.folder, tmp_path / "run", BaselineConfig())
    assert (interrupted.folder / "checkpoint-1").exists()
