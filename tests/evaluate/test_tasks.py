from datetime import datetime

import numpy as np
import pytest

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.errors import CaueError
from caue_ehr.evaluate.scored_patients import ScoredPatients
from caue_ehr.evaluate.tasks import Tasks
from caue_ehr.ingest.splitting import Split

BARE = EvaluateConfig(resamples=0)
TIMED = {"index_time": datetime(2024, 1, 1)}


def figures(scores):
    return {name: estimate.value for name, estimate in scores.metrics.items()}


@pytest.fixture(scope="module")
def patients(patient_table, admissions):
    return patient_table(admissions)


@pytest.fixture(scope="module")
def tasks(patients):
    return Tasks(ScoredPatients(patients, BARE))


@pytest.fixture(scope="module")
def noisy(tasks):
    labels = tasks.cohort.labels.toarray()
    return labels + 0.6 * np.random.default_rng(0).standard_normal(labels.shape, dtype=np.float32)


def test_the_labels_themselves_as_vectors_score_perfectly(tasks):
    found = figures(tasks.score(tasks.cohort.labels.toarray()))
    perfect = ["map", "macro_ap", "macro_auroc", "relatedness_r", "mortality_auroc", "mortality_auprc", "mortality_f1"]
    assert [found[name] for name in perfect] == pytest.approx([1] * 7)
    assert found["relatedness_mse"] == pytest.approx(0, abs=1e-9)


def test_random_vectors_score_at_chance_on_rare_labels(patient_table):
    rng = np.random.default_rng(0)
    rows = [{"patient_id": f"{n:03}", "labels": [*map(str, rng.choice(60, 2, replace=False))]} for n in range(450)]
    tasks = Tasks(ScoredPatients(patient_table(rows), BARE))
    found = figures(tasks.score(rng.standard_normal((450, 40), dtype=np.float32)))
    assert found["macro_auroc"] == pytest.approx(0.5, abs=0.04)
    assert found["relatedness_r"] == pytest.approx(0, abs=0.02)


def test_an_outcome_that_clusters_in_subjects_is_not_scored_below_chance(patient_table):
    rng = np.random.default_rng(0)
    visits = {subject: 8 if subject < 3 else 1 for subject in range(150)}
    rows = [
        {"patient_id": f"{subject:03}-{visit}", "subject_id": str(subject), "died": subject < 12} | TIMED
        for subject in visits
        for visit in range(visits[subject])
    ]
    tasks = Tasks(ScoredPatients(patient_table(rows), BARE))
    draws = [figures(tasks.score(rng.standard_normal((len(rows), 50), dtype=np.float32))) for _ in range(12)]
    assert np.mean([draw["mortality_auroc"] for draw in draws]) == pytest.approx(0.5, abs=0.05)


def test_the_default_probe_does_not_depend_on_the_vectors_scale_but_the_papers_does(patients, tasks, noisy):
    assert figures(tasks.score(noisy / 1024)) == pytest.approx(figures(tasks.score(noisy)))
    paper = Tasks(ScoredPatients(patients, EvaluateConfig(resamples=0, probe="paper", folds=2))).phenotype
    assert figures(paper.score(noisy * 8))["map"] > figures(paper.score(noisy / 1024))["map"] + 0.05


def test_vectors_that_only_identify_the_subject_earn_nothing(patient_table):
    rng = np.random.default_rng(0)
    sick = rng.random(100) < 0.5
    rows = [
        {"patient_id": f"{n:03}-{visit}", "subject_id": str(n), "labels": [str(sick[n])], "died": bool(sick[n])} | TIMED
        for n in range(100)
        for visit in range(4)
    ]
    vectors = np.repeat(rng.standard_normal((100, 100), dtype=np.float32), 4, axis=0)
    found = figures(Tasks(ScoredPatients(patient_table(rows), BARE)).score(vectors))
    assert found["jaccard_at_10"] == pytest.approx(0.5, abs=0.08)
    assert max(found["macro_auroc"], found["mortality_auroc"]) < 0.65


def test_with_a_split_the_probe_learns_from_training_patients_and_only_test_patients_count(patient_table):
    test = np.arange(80) >= 50
    died = np.arange(80) % 2 == 0
    rows = [{"patient_id": f"{n:02}", "died": bool(died[n])} | TIMED for n in range(80)]
    reversed_in_test = np.eye(2, dtype=np.float32)[1 * (died ^ test)]
    scores = Tasks(ScoredPatients(patient_table(rows), BARE, Split(~test, test))).score(reversed_in_test)
    assert figures(scores)["mortality_auroc"] == 0


def test_the_model_without_notes_learns_from_age(patient_table):
    rows = [{"patient_id": f"{age}", "age": float(age), "died": age >= 70} | TIMED for age in range(20, 90)]
    assert figures(Tasks(ScoredPatients(patient_table(rows), BARE)).without_notes())["mortality_auroc"] > 0.98


def test_equal_vectors_get_a_ranking_no_better_than_chance_and_no_correlation(tasks):
    found = figures(tasks.score(np.ones((120, 4), np.float32)))
    assert found["macro_auroc"] < 0.55
    assert found["mortality_auroc"] == 0.5
    assert np.isnan(found["relatedness_r"])


def test_the_figures_of_the_sexes_average_to_the_whole(tasks, noisy):
    scores = tasks.score(noisy)
    for metric in ("map", "jaccard_at_10"):
        groups = scores.by_group[metric]
        assert (groups["female"].value + groups["male"].value) / 2 == pytest.approx(scores.metrics[metric].value)
        assert "80 and over" not in groups


def test_every_figure_lies_in_its_own_interval(patients, noisy):
    for name, estimate in Tasks(ScoredPatients(patients, EvaluateConfig(resamples=200))).score(noisy).metrics.items():
        assert estimate.interval[0] <= estimate.value <= estimate.interval[1], name


def test_too_few_patients_for_the_folds_are_refused_with_the_count(patients):
    with pytest.raises(CaueError, match="5 folds need 5 subjects with a label, and there are 4"):
        Tasks(ScoredPatients(patients[:4], BARE))


def test_a_task_with_too_few_events_is_left_out_and_the_others_are_scored(patient_table, admissions):
    tasks = Tasks(ScoredPatients(patient_table([row | {"died": n < 3} for n, row in enumerate(admissions)]), BARE))
    assert tasks.left_out == {"Mortality": "5 folds need 5 subjects with the outcome, and there are 3"}
    assert tasks.phenotype


def test_a_corpus_without_labels_is_told_how_to_get_a_score(patient_table):
    with pytest.raises(CaueError, match=r"no labels.*--labels.*--outcome"):
        Tasks(ScoredPatients(patient_table([{"patient_id": str(n)} for n in range(30)]), BARE))
