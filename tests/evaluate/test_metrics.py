"""Each figure against scikit-learn or a loop over all pairs."""

from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from caue_ehr.evaluate import retrieval
from caue_ehr.evaluate.bootstrap import Estimate, Resamples
from caue_ehr.evaluate.folds import subject_folds
from caue_ehr.evaluate.logistic import fit_logistic
from caue_ehr.evaluate.outcome import calibration, macro_f1
from caue_ehr.evaluate.ranking import precision_and_auroc, precision_by_patient
from caue_ehr.evaluate.relatedness import relatedness


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def cohort(rng, size, labels=8):
    """Unit vectors that follow the labels loosely, the labels, and subjects of whom many return."""
    truth = rng.random((size, labels)) < 2.5 / labels
    truth[np.arange(size), rng.integers(labels, size=size)] = True
    vectors = normalize(truth[:, :8] + rng.standard_normal((size, 8))).astype(np.float32)
    return vectors, truth, rng.integers(size // 2, size=size)


def as_matrix(truth):
    return sparse.csr_array(truth.astype(np.float32))


def test_a_patients_average_precision_is_the_mean_precision_at_its_labels():
    truth, scores = np.array([[True, False, True, False]]), np.array([[4, 3, 2, 1]], np.float32)
    assert precision_by_patient(truth, scores) == pytest.approx([(1 / 1 + 2 / 3) / 2])


def test_map_equals_scikit_learns_with_tied_scores(rng):
    truth = cohort(rng, 600)[1]
    scores = rng.integers(4, size=truth.shape).astype(np.float32)
    expected = metrics.label_ranking_average_precision_score(truth, scores)
    assert precision_by_patient(truth, scores).mean() == pytest.approx(expected)


def test_auprc_auroc_and_f1_equal_scikit_learns_on_every_resample(rng):
    truth = rng.random(200) < 0.3
    scores = (truth + rng.standard_normal(200)).round(1)
    resamples = Resamples.draw(rng.integers(90, size=200), 4, seed=0)
    found = (*precision_and_auroc(truth, scores, resamples), macro_f1(truth, scores > 0.5, resamples))
    for column, weights in enumerate(resamples.counts[resamples.subjects].T):
        expected = [
            metrics.average_precision_score(truth, scores, sample_weight=weights),
            metrics.roc_auc_score(truth, scores, sample_weight=weights),
            metrics.f1_score(truth, scores > 0.5, average="macro", sample_weight=weights),
        ]
        assert [estimate.samples[column] for estimate in found] == pytest.approx(expected)


def test_calibration_error_is_the_mean_gap_between_predicted_and_observed_rates():
    risk = np.repeat([0.2, 0.9], 10)
    truth = np.array([1] * 3 + [0] * 7 + [1] * 6 + [0] * 4, dtype=bool)
    error, curve = calibration(truth, risk, Resamples.draw(np.arange(20), 0, seed=0))
    assert error.value == pytest.approx((0.1 + 0.3) / 2)
    np.testing.assert_allclose(curve, [(0.2, 0.3), (0.9, 0.6)], atol=1e-6)


def test_relatedness_is_over_all_pairs_of_different_subjects(rng):
    vectors, truth, subjects = cohort(rng, 300)
    pairs = tuple(np.array([(i, j) for i, j in combinations(range(300), 2) if subjects[i] != subjects[j]]).T)
    ours, theirs = (metrics.pairwise.cosine_similarity(rows)[pairs] for rows in (vectors, 1.0 * truth))
    correlation, error = relatedness(vectors, as_matrix(truth), Resamples.draw(subjects, 0, seed=0))
    assert correlation.value == pytest.approx(np.corrcoef(ours, theirs)[0, 1], abs=1e-6)
    assert error.value == pytest.approx(np.mean((ours - theirs) ** 2), abs=1e-6)


def test_the_interval_of_relatedness_matches_its_spread_over_new_cohorts(rng):
    estimates = []
    for seed in range(80):
        vectors, truth, subjects = cohort(rng, 200)
        estimates.append(relatedness(vectors, as_matrix(truth), Resamples.draw(subjects, 100, seed))[0])
    spread = np.std([estimate.value for estimate in estimates])
    assert 0.85 * spread < np.mean([estimate.samples[1:].std() for estimate in estimates]) < 1.5 * spread


@pytest.mark.parametrize(("size", "labels"), [(60, 8), (700, 8), (60, 1100)])
def test_retrieval_and_its_ceiling_equal_a_full_sort_without_the_own_subject(rng, size, labels, monkeypatch):
    monkeypatch.setattr(retrieval, "SIMILARITIES_PER_BLOCK", 5000)
    vectors, truth, subjects = cohort(rng, size, labels)
    shared = 1.0 * truth @ truth.T
    jaccard = shared / (truth.sum(axis=1)[:, None] + truth.sum(axis=1) - shared)
    queries, matrix = np.arange(size), as_matrix(truth)
    for similarity, found in (
        (vectors @ vectors.T, retrieval.nearest_by_cosine(vectors, subjects, queries)),
        (jaccard, retrieval.nearest_by_labels(matrix, subjects, queries)),
    ):
        nearest = np.argsort(np.where(subjects[:, None] == subjects, np.inf, -similarity), axis=1)[:, :10]
        expected = np.take_along_axis(jaccard, nearest, axis=1).mean(axis=1)
        np.testing.assert_allclose(retrieval.mean_jaccard(matrix, queries, found), expected)


@pytest.mark.parametrize("c", [0.1, 100])
def test_the_probe_finds_scikit_learns_logistic_regression(rng, c):
    vectors, truth, _ = cohort(rng, 400)
    weights, intercepts = fit_logistic(vectors + 3, truth, c)
    for label in range(3):
        model = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-8).fit(
            np.float64(vectors) + 3, truth[:, label]
        )
        ours = (vectors + 3) @ weights[:, label] + intercepts[label]
        np.testing.assert_allclose(ours, model.decision_function(vectors + 3), atol=0.03)


def test_a_label_that_nobody_or_everybody_has_gets_finite_logits_of_the_right_sign(rng):
    weights, intercepts = fit_logistic(cohort(rng, 50)[0], np.tile([False, True], (50, 1)), 1)
    assert not weights.any()
    assert intercepts == pytest.approx([np.log(0.5 / 50), np.log(50 / 0.5)])


def test_the_interval_of_a_mean_is_the_textbook_one_and_copies_of_a_subject_do_not_narrow_it(rng):
    values = rng.random(400)
    low, high = Resamples.draw(np.arange(400), 4000, seed=0).mean(values).interval
    assert (high - low) / 2 == pytest.approx(1.96 * values.std() / 20, rel=0.05)
    copied = Resamples.draw(np.tile(np.arange(400), 5), 4000, seed=0).mean(np.tile(values, 5))
    assert copied.interval == pytest.approx((low, high))


def test_a_paired_difference_shows_what_overlapping_intervals_hide(rng):
    values, resamples = rng.random(100), Resamples.draw(np.arange(100), 200, seed=0)
    better, worse = resamples.mean(values + 0.01 + 0.001 * rng.standard_normal(100)), resamples.mean(values)
    assert better.interval[0] < worse.value
    assert (better - worse).excludes_zero


def test_resamples_that_leave_a_figure_undefined_are_ignored():
    assert Estimate(np.array([0.5, np.nan, 0.25, 0.25])).interval == (0.25, 0.25)
    assert Estimate(np.array([0.5])).interval is None


def test_folds_test_everyone_once_keep_subjects_whole_and_share_out_rare_events(rng):
    subjects = np.repeat(np.arange(100), 2)
    events = np.isin(np.arange(200), 2 * rng.permutation(100)[:5])
    folds = subject_folds(subjects, 5, seed=0, events=events)
    assert (sum(fold.test for fold in folds) == 1).all()
    assert not any(set(subjects[fold.train]) & set(subjects[fold.test]) for fold in folds)
    assert [events[fold.test].sum() for fold in folds] == [1] * 5
