import json
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.config.split import SplitConfig
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.score_summary import summary_document, summary_text
from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.jobs.evaluate_job import run_evaluation
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.tracking.store import open_store

BARE = EvaluateConfig(resamples=0, folds=2)
LAST_TWENTY = SplitConfig(test_from=date(2024, 4, 10))


def caveats(evaluation):
    return " ".join(evaluation.caveats)


@pytest.fixture(scope="module")
def split_run(corpus, tmp_path_factory):
    """A baseline that saw none of the subjects of the last twenty admissions, and its MLflow run."""
    folder = tmp_path_factory.mktemp("runs") / "lsa"
    return folder, run_baseline("lsa", corpus.folder, folder, BaselineConfig(split=LAST_TWENTY)).mlflow_run_id


def test_the_command_scores_another_tools_file_and_an_outcome_beside_the_references(caue, corpus, admissions, tmp_path):
    gout = {row["patient_id"]: "gout" in row["labels"] for row in reversed(admissions)}
    vectors = pa.table({"patient_id": list(gout), "vector": [[1.0, float(has)] for has in gout.values()]})
    pq.write_table(vectors, tmp_path / "theirs.parquet")
    (tmp_path / "gout.csv").write_text("".join(f"{id},{int(has)}\n" for id, has in gout.items()))

    options = ["--corpus", corpus.folder, "--outcome", tmp_path / "gout.csv", "--set", "resamples=100", "--json"]
    document = json.loads(caue("evaluate", tmp_path / "theirs.parquet", *options).stdout)
    assert list(document["runs"]) == ["theirs", "lsa"]
    assert list(document["references"]) == ["age, sex, note count", "random vectors", "best possible"]
    assert document["runs"]["theirs"]["outcome_auroc"] == {"value": 1, "low": 1, "high": 1}
    gain = next(d for d in document["differences"] if (d["run"], d["minus"]) == ("theirs", "age, sex, note count"))
    assert gain["metrics"]["outcome_auroc"]["low"] > 0.3
    assert document["outcomes"]["outcome"] == {"is_prediction": True}
    assert any(caveat.startswith("Made by another tool: theirs.") for caveat in document["caveats"])


def test_held_out_scores_the_subjects_that_a_run_never_saw_and_records_them_in_mlflow(corpus, split_run):
    folder, run_id = split_run
    evaluation = run_evaluation([folder], corpus.folder, replace(BARE, held_out=True))
    assert summary_text(evaluation).startswith("40 held-out patients of 20 subjects, with probes fitted on 80 others.")
    assert "shaped" not in caveats(evaluation)
    with open_store() as store:
        logged = store.client.get_run(run_id).data.metrics
    assert logged["held_out_map"] == evaluation.runs["lsa"].metrics["map"].value


def test_each_evaluation_is_a_record_of_its_own_and_a_run_finds_its_corpus(corpus, tmp_path):
    run_id = run_baseline("lsa", corpus.folder, tmp_path / "lsa", BaselineConfig()).mlflow_run_id
    first = run_evaluation([tmp_path / "lsa"], None, replace(BARE, resamples=100)).runs["lsa"].metrics["map"]
    second = run_evaluation([run_id], None, replace(BARE, probe="paper")).runs["lsa"].metrics["map"]
    with open_store() as store:
        run = store.client.get_run(run_id).data
        children = store.client.search_runs([store.experiment_id], f"tags.mlflow.parentRunId = '{run_id}'")
    records = {child.data.params["probe"]: child.data for child in children}
    assert first.value != second.value
    assert (records["paper"].params["resamples"], records["paper"].metrics["map"]) == ("0", second.value)
    assert "map_low" not in records["paper"].metrics
    for own in (run, records["logistic"]):
        assert (own.metrics["map"], own.metrics["map_low"]) == (first.value, first.interval[0])
    assert set(run.params) == {"kind", "dimensions", "seed", "words.limit", "corpus_fingerprint"}
    assert (run.params["kind"], records["paper"].params["kind"]) == ("baseline", "evaluation")


def test_an_mlflow_run_id_gives_the_figures_of_its_folder(corpus, split_run):
    by_folder, by_id = (summary_document(run_evaluation([run], corpus.folder, BARE)) for run in split_run)
    assert by_id == by_folder
    assert "pass --held-out" in " ".join(by_id["caveats"])


def test_evaluation_says_when_test_patients_shaped_a_model_or_may_have(corpus, split_run, vectors_file):
    runs = [split_run[0], vectors_file(corpus, "saw-all", trained_on=np.ones(120, bool)), vectors_file(corpus, "mute")]
    said = caveats(run_evaluation(runs, corpus.folder, replace(BARE, split=LAST_TWENTY)))
    assert "20 of the 20 test patients shaped saw-all" in said
    assert "mute does not record whether test patients shaped it" in said
    assert "lsa" not in said


@pytest.mark.parametrize(
    ("trained_on", "message"),
    [(None, "does not record"), (np.ones(120, bool), "every subject shaped"), (np.zeros(120, bool), "Leave the flag")],
)
def test_held_out_is_refused_when_it_would_mean_nothing(corpus, vectors_file, trained_on, message):
    with pytest.raises(CaueError, match=message):
        run_evaluation([vectors_file(corpus, trained_on=trained_on)], corpus.folder, replace(BARE, held_out=True))


def test_embeddings_whose_patients_are_not_the_corpuss_are_refused(corpus, corpus_of, admissions, vectors_file):
    fewer = corpus_of(admissions[:100])
    with pytest.raises(CaueError, match="20 of its 120 patients have no vector"):
        run_evaluation([vectors_file(fewer)], corpus.folder, BARE)
    with pytest.raises(CaueError, match="20 vectors are of patients that it does not have"):
        run_evaluation([vectors_file(corpus)], fewer.folder, BARE)


def test_ids_that_were_saved_as_numbers_are_recognised_as_such(corpus_of, tmp_path):
    corpus = corpus_of([{"patient_id": "007"}, {"patient_id": "012"}])
    pq.write_table(pa.table({"patient_id": [7, 12], "vector": [[1.0], [2.0]]}), tmp_path / "theirs.parquet")
    with pytest.raises(CaueError, match="leading zeros"):
        run_evaluation([tmp_path / "theirs.parquet"], corpus.folder, BARE)


def test_vectors_of_the_same_ids_from_another_build_need_permission(corpus, vectors_file):
    run = vectors_file(corpus, "lsa", corpus_fingerprint="another")
    with pytest.raises(CaueError, match="allow_other_corpus=true"):
        run_evaluation([run], corpus.folder, BARE)
    assert list(run_evaluation([run], corpus.folder, replace(BARE, allow_other_corpus=True)).runs) == ["lsa"]


def test_a_patient_that_one_run_could_not_embed_is_left_out_for_all(corpus, vectors_file):
    partial = vectors_file(corpus, "partial", rows=slice(1, None), skipped=["adm-000"])
    document = summary_document(run_evaluation([partial, vectors_file(corpus, "lsa")], corpus.folder, BARE))
    assert document["patients"] == 119
    assert document["runs"]["partial"] == document["runs"]["lsa"]
    assert any("one has no vector" in caveat for caveat in document["caveats"])


def test_two_models_of_one_name_keep_a_row_each(corpus, vectors_file):
    runs = [vectors_file(corpus, noise=noise) for noise in (0.1, 5)]
    assert read_embeddings(runs[0]).name == read_embeddings(runs[1]).name
    scores = run_evaluation(runs, corpus.folder, BARE).runs
    assert scores[str(runs[0])].metrics["map"].value > scores[str(runs[1])].metrics["map"].value + 0.2


def test_an_outcome_too_rare_for_the_folds_is_an_error(corpus, vectors_file, tmp_path):
    (tmp_path / "rare.csv").write_text("".join(f"adm-{n:03},{int(n == 50)}\n" for n in range(120)))
    with pytest.raises(CaueError, match="2 folds need 2 subjects with the outcome, and there are 1"):
        run_evaluation([vectors_file(corpus)], corpus.folder, BARE, tmp_path / "rare.csv")
