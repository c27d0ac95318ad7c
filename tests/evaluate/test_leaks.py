"""No figure is called a prediction where the notes may give the outcome away."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from caue_ehr.cli.main import main
from caue_ehr.config.build import BuildConfig, MimicConfig
from caue_ehr.config.evaluate import EvaluateConfig, ReportConfig
from caue_ehr.config.load import to_mapping
from caue_ehr.config.sweep import SweepConfig
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.score_summary import summary_document, summary_text
from caue_ehr.evaluate.tasks import quick_scores
from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.jobs.evaluate_job import run_evaluation
from caue_ehr.jobs.report_job import run_report
from caue_ehr.jobs.sweep_job import run_sweep
from caue_ehr.jobs.tables_job import run_tables
from caue_ehr.jobs.tables_settings import TablesConfig
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.tracking.store import open_store

BARE = EvaluateConfig(resamples=0, folds=2)


@pytest.fixture(scope="module")
def untimed(corpus_of, admissions):
    return corpus_of([row | {"index_time": None} for row in admissions])


@pytest.fixture(scope="module")
def gout(admissions, tmp_path_factory):
    """An outcome table that leaves out the first ten admissions."""
    path = tmp_path_factory.mktemp("outcome") / "gout.csv"
    path.write_text("".join(f"{row['patient_id']},{int('gout' in row['labels'])}\n" for row in admissions[10:]))
    return path


@pytest.fixture
def why_no_mortality(vectors_file):
    def evaluate(corpus, config=BARE, **fields):
        evaluation = run_evaluation([vectors_file(corpus, "lsa", **fields)], corpus.folder, config)
        document = summary_document(evaluation)
        if "mortality_auroc" in document["runs"]["lsa"]:
            return None
        assert "Mortality is not scored" in summary_text(evaluation)
        return document["left_out"]["Mortality"]

    return evaluate


def test_an_outcome_without_index_times_is_refused_and_no_report_is_written(untimed, vectors_file, gout, tmp_path):
    refusal = r"cannot be predicted: the corpus has no index times.*--cohort.*--same-period"
    with pytest.raises(CaueError, match=refusal):
        run_evaluation([vectors_file(untimed)], untimed.folder, BARE, gout)
    with pytest.raises(CaueError, match=refusal):
        run_report([vectors_file(untimed)], untimed.folder, tmp_path / "report.html", ReportConfig(), gout)
    assert not list(tmp_path.iterdir())


def test_every_patient_with_an_outcome_needs_an_index_time(corpus_of, admissions, vectors_file, gout):
    def evaluate(lacking):
        corpus = corpus_of([row | {"index_time": None} for row in admissions[:lacking]] + admissions[lacking:])
        return run_evaluation([vectors_file(corpus, "lsa")], corpus.folder, BARE, gout)

    assert "outcome_auroc" in evaluate(10).runs["lsa"].metrics
    with pytest.raises(CaueError, match="2 of its 110 patients have no index time"):
        evaluate(12)


@pytest.mark.parametrize("origin", [{"corpus_fingerprint": "another"}, {"model_fingerprint": "of loose files"}])
def test_vectors_of_other_notes_predict_nothing(corpus, vectors_file, gout, why_no_mortality, origin):
    allowed = replace(BARE, allow_other_corpus=True)
    with pytest.raises(CaueError, match="cannot be predicted: mine was not computed from this corpus"):
        run_evaluation([vectors_file(corpus, **origin)], corpus.folder, allowed, gout)
    assert "not computed from this corpus" in why_no_mortality(corpus, allowed, **origin)


def test_a_same_period_label_is_no_prediction_in_the_text_the_report_json_and_mlflow(untimed, gout, tmp_path):
    run_id = run_baseline("lsa", untimed.folder, tmp_path / "lsa", BaselineConfig()).mlflow_run_id
    options = [str(tmp_path / "lsa"), f"--outcome={gout}", "--same-period", "--set=resamples=0", "--set=folds=2"]
    text = CliRunner().invoke(main, ["evaluate", *options]).stdout
    assert "NO PREDICTION" in " ".join(text.split()) and "label is no prediction" in text

    options += [f"--output={tmp_path / 'report.html'}", "--set=map_patients=0", "--json"]
    document = json.loads(CliRunner().invoke(main, ["report", *options]).stdout)
    assert document["outcomes"] == {"same_period": {"is_prediction": False}}
    assert "NO PREDICTION" in (tmp_path / "report.html").read_text()

    with open_store() as store:
        children = store.client.search_runs([store.experiment_id], f"tags.mlflow.parentRunId = '{run_id}'")
        records = [store.client.get_run(run_id).data, *(child.data for child in children)]
    assert len(records) == 3
    assert all("no prediction" in record.tags["same_period"] for record in records)
    for figures in (document["runs"]["lsa"], *(record.metrics for record in records)):
        assert [name for name in figures if name.endswith("_auroc")] in (
            ["macro_auroc", "same_period_auroc"],
            ["same_period_auroc", "macro_auroc"],
        )


def test_same_period_without_an_outcome_is_refused(untimed, vectors_file):
    with pytest.raises(CaueError, match="describes an --outcome"):
        run_evaluation([vectors_file(untimed)], untimed.folder, replace(BARE, same_period=True))


def test_mortality_needs_index_times_and_no_discharge_summary(corpus, untimed, corpus_of, admissions, why_no_mortality):
    assert why_no_mortality(corpus) is None
    assert "no index times" in why_no_mortality(untimed)
    assert "1 of its 120 patients" in why_no_mortality(
        corpus_of([admissions[0] | {"index_time": None}, *admissions[1:]])
    )
    assert "discharge summaries" in why_no_mortality(corpus_of(admissions, has_discharge_summaries=True))


def with_remarks(admissions, on_deaths, on_all=""):
    """`on_deaths` ends the notes of the first three who died, and `on_all` every fourth note."""
    late = [row["patient_id"] for row in admissions if row["died"]][:3]
    return [
        row | {"remark": f" {on_all * (number % 4 == 0)} {on_deaths * (row['patient_id'] in late)}"}
        for number, row in enumerate(admissions)
    ]


@pytest.mark.parametrize("report", ["Died tonight.", "Pt EXPIRED at 03:10.", "Wife was here. Time of death 4 pm."])
def test_mortality_is_left_out_if_an_index_time_follows_a_death(corpus_of, admissions, why_no_mortality, report):
    corpus = corpus_of(with_remarks(admissions, report, "Her father died young."))
    assert why_no_mortality(corpus).startswith("the notes of 3 of the")


def test_words_of_death_that_survivors_notes_have_too_are_no_leak(corpus_of, admissions, why_no_mortality):
    assert why_no_mortality(corpus_of(with_remarks(admissions, "Her mother died.", "The inhaler expired."))) is None


def test_the_papers_48_hour_cohort_is_scored_whatever_its_notes_say(corpus_of, admissions, why_no_mortality):
    settings = to_mapping(BuildConfig(mimic=MimicConfig(cohort="first_48_hours")))
    assert why_no_mortality(corpus_of(with_remarks(admissions, "Declines an autopsy."), settings=settings)) is None


def test_sweeps_and_tables_refuse_leaking_mortality_before_any_training(corpus, untimed, vectors_file, tmp_path):
    assert "mortality_auroc" not in quick_scores(read_embeddings(vectors_file(untimed)), untimed.patients)
    with pytest.raises(CaueError, match='"mortality_auroc" is not scored: the corpus has no index times'):
        run_sweep(untimed.folder, tmp_path / "sweep", SweepConfig(space={"seed": [0, 1]}, metric="mortality_auroc"))
    with pytest.raises(CaueError, match="mortality corpus cannot be scored: the corpus has no index times"):
        run_tables(corpus.folder, tmp_path / "tables", TablesConfig(methods=("lsa",), seeds=1), untimed.folder)
