import numpy as np
import pytest

from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.jobs.tables_job import run_tables
from caue_ehr.jobs.tables_settings import TablesConfig
from caue_ehr.storage.embeddings import Embeddings, read_embeddings, write_embeddings

SETTINGS = ["methods=[caue, lsa]", "caue.epochs=2", "evaluate.resamples=100"]


@pytest.fixture(scope="module")
def tables(head, demo_corpus, tmp_path_factory):
    output = tmp_path_factory.mktemp("tables")

    def run(*more, status=0):
        options = ["--corpus", demo_corpus, "--output", output, *(f"--set={setting}" for setting in SETTINGS), *more]
        return head.run("evaluate/paper_tables.py", *options, status=status)

    run("--set=seeds=1")
    run.output = output
    return run


def random_vectors(patient_ids, path):
    vectors = np.random.default_rng(0).standard_normal((len(patient_ids), 8), dtype=np.float32)
    write_embeddings(Embeddings(patient_ids, vectors, "mine"), path)
    return path


@pytest.mark.slow
def test_only_missing_runs_are_run_and_added_embeddings_get_a_row(tables, demo_corpus, tmp_path):
    runs = tables.output / "runs" / "corpus"
    written = (runs / "caue/seed-0/embeddings.parquet").stat().st_mtime_ns
    mine = random_vectors(Corpus(demo_corpus).patients["patient_id"].to_pylist(), tmp_path / "mine.parquet")
    done = tables("--set=seeds=2", f"--add=my-method={mine}")
    assert "2 of 4 runs are left" in done.stderr
    assert (runs / "caue/seed-0/embeddings.parquet").stat().st_mtime_ns == written
    assert not np.array_equal(*(read_embeddings(runs / f"caue/seed-{seed}").vectors for seed in (0, 1)))
    for suffix in ("md", "csv", "tex"):
        assert "my-method" in (tables.output / f"table2.{suffix}").read_text()


@pytest.mark.slow
def test_a_run_with_other_settings_is_never_reused(tables):
    done = tables("--set=caue.epochs=3", status=1)
    assert "seed-0: holds a finished run with epochs=2, not 3" in done.stderr


def test_added_embeddings_that_lack_a_patient_are_refused_before_any_run(demo_corpus, tmp_path):
    mine = random_vectors(Corpus(demo_corpus).patients["patient_id"].to_pylist()[1:], tmp_path / "mine.parquet")
    with pytest.raises(CaueError, match="patients"):
        run_tables(demo_corpus, tmp_path / "out", TablesConfig(), added=[("mine", mine)])
    assert not (tmp_path / "out").exists()
