"""The classifier that reads labels and outcomes from vectors."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.evaluate.folds import subject_folds
from caue_ehr.evaluate.logistic import Matrix, fit_logistic
from caue_ehr.ingest.splitting import Split

CHOICES_OF_C = np.array([0.1, 1, 3, 10, 30, 100])
WEAKEST_C = 1000
"""Slow to fit, so it is tried only if the last of the others wins."""
INNER_FOLDS = 3
LABELS_TO_CHOOSE_ON = 32
TARGETS_TO_CHOOSE_ON = 100_000


def unit_length(vectors: NDArray[np.floating]) -> Matrix:
    lengths = np.sqrt(np.einsum("nd,nd->n", vectors, vectors, dtype=np.float64))
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1)[:, None], dtype=np.float32)


def probe_features(vectors: Matrix, config: EvaluateConfig) -> Matrix:
    return vectors if config.probe == "paper" else unit_length(vectors)


def predict_unseen(
    features: Matrix,
    targets: NDArray[np.bool_],
    subjects: NDArray[np.int64],
    folds: Sequence[Split],
    config: EvaluateConfig,
) -> Matrix:
    """Logits [patients, labels], each from a probe that saw no patient of that subject. 0 outside every test part."""
    logits = np.zeros(targets.shape, dtype=np.float32)
    for fold in folds:
        seen, seen_targets = features[fold.train], targets[fold.train]
        if config.probe == "paper":
            weights, intercepts = _fit_with_adam(seen, seen_targets, config.seed)
        else:
            weights, intercepts = _fit(seen, seen_targets, subjects[fold.train], config.seed)
        logits[fold.test] = features[fold.test] @ weights + intercepts
    return logits


def _fit(features: Matrix, targets: NDArray[np.bool_], subjects: NDArray[np.int64], seed: int) -> tuple[Matrix, Matrix]:
    # Nearly parallel vectors, such as means of word vectors, differ little. Their spread sets the penalty's scale.
    spread = max(float(np.sqrt(features.var(axis=0, dtype=np.float64).sum())), 1e-6)
    scaled = features / spread
    weights, intercepts = fit_logistic(scaled, targets, _choose_c(scaled, targets, subjects, seed))
    return weights / spread, intercepts


def _choose_c(features: Matrix, targets: NDArray[np.bool_], subjects: NDArray[np.int64], seed: int) -> float:
    """The penalty with the least log loss in inner folds, on a sample of labels and patients when there are many."""
    generator = np.random.default_rng(seed)
    labels = generator.permutation(targets.shape[1])[:LABELS_TO_CHOOSE_ON]
    rows = generator.permutation(len(targets))[: TARGETS_TO_CHOOSE_ON // len(labels)]
    features, targets, subjects = features[rows], targets[np.ix_(rows, labels)], subjects[rows]

    folds = [fold for fold in subject_folds(subjects, INNER_FOLDS, seed, targets.sum(axis=1) > 0) if fold.train.any()]
    losses = _log_losses(features, targets, folds, CHOICES_OF_C)
    best = float(CHOICES_OF_C[losses.argmin()])
    if best == CHOICES_OF_C[-1] and _log_losses(features, targets, folds, np.array([WEAKEST_C]))[0] < losses[-1]:
        return WEAKEST_C
    return best


def _log_losses(
    features: Matrix, targets: NDArray[np.bool_], folds: Sequence[Split], choices: NDArray[np.float64]
) -> NDArray[np.float64]:
    """For each choice of C, summed over the folds and the labels."""
    repeated, c = np.tile(targets, len(choices)), np.repeat(choices, targets.shape[1])
    losses = np.zeros(len(choices))
    for fold in folds:
        weights, intercepts = fit_logistic(features[fold.train], repeated[fold.train], c)
        logits = features[fold.test] @ weights + intercepts
        loss = np.logaddexp(0, np.where(repeated[fold.test], -logits, logits)).sum(axis=0, dtype=np.float64)
        losses += loss.reshape(len(choices), -1).sum(axis=1)
    return losses


def _fit_with_adam(features: Matrix, targets: NDArray[np.bool_], seed: int) -> tuple[Matrix, Matrix]:
    """Section 4.3. A network without hidden layers is a logistic regression for each label."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier((), solver="adam", learning_rate_init=0.001, alpha=0.01, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(features, targets.astype(np.int8) if targets.shape[1] > 1 else targets[:, 0])
    return model.coefs_[0], model.intercepts_[0]
