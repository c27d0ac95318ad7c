"""Many L2-penalised logistic regressions on the same features, solved together.

Each label has its own search direction and step, but an iteration is two matrix products for all of them.
The objective is scikit-learn's: the summed log loss plus |w|² / 2C, with a free intercept.
"""

import logging

import numpy as np
from numpy.typing import NDArray

logger = logging.getLogger(__name__)

Matrix = NDArray[np.float32]

MAX_ITERATIONS = 300
TOLERANCE = 1e-3
"""A label is done when its summed loss is about this close to the minimum."""
LABELS_PER_BLOCK = 512


def fit_logistic(features: Matrix, targets: NDArray[np.bool_], c: float | NDArray[np.float64]) -> tuple[Matrix, Matrix]:
    """Weights [features, labels] and intercepts [labels]. `c` is one value, or one for each label."""
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = features - centre
    # The penalty is the same in any rotation. In this one the Hessian is nearly diagonal, which preconditions well.
    rotation = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1].astype(np.float32)
    design = np.hstack([centred @ rotation, np.ones((len(features), 1), np.float32)])
    penalty = np.zeros((targets.shape[1], design.shape[1]), np.float32)
    penalty[:, :-1] = 1 / np.reshape(c, (-1, 1))

    blocks = [slice(start, start + LABELS_PER_BLOCK) for start in range(0, targets.shape[1], LABELS_PER_BLOCK)]
    solution = np.vstack([_minimise(design, np.ascontiguousarray(targets.T[b]), penalty[b]) for b in blocks])
    weights = rotation @ solution[:, :-1].T
    return weights, solution[:, -1] - centre @ weights


def _minimise(design_ND: Matrix, targets_LN: NDArray[np.bool_], penalty_LD: Matrix) -> Matrix:
    """Preconditioned conjugate gradients (Polak-Ribière). A label that is done leaves the arrays."""
    size = len(design_ND)
    positives_L = targets_LN.sum(axis=1)
    solution_LD = np.zeros_like(penalty_LD)
    solution_LD[:, -1] = np.log(np.maximum(positives_L, 0.5) / np.maximum(size - positives_L, 0.5))

    # A label that all patients have, or none, has no finite optimum and keeps that intercept.
    active = np.flatnonzero((positives_L > 0) & (positives_L < size))
    spread_D = np.square(design_ND).mean(axis=0)
    target_sums_LD = targets_LN.astype(np.float32) @ design_ND
    logits_LN = np.repeat(solution_LD[active, -1:], size, axis=1)
    direction_LD = np.zeros_like(solution_LD[active])
    previous_LD, previous_gap_L = direction_LD.copy(), np.ones(len(active), np.float32)

    for _ in range(MAX_ITERATIONS):
        probability_LN = _sigmoid(logits_LN)
        gradient_LD = probability_LN @ design_ND - target_sums_LD[active] + penalty_LD[active] * solution_LD[active]
        variance_LN = np.subtract(probability_LN, np.square(probability_LN), out=probability_LN)
        scaled_LD = gradient_LD / (variance_LN.sum(axis=1, keepdims=True) * spread_D + penalty_LD[active])
        gap_L = np.vecdot(gradient_LD, scaled_LD)
        momentum_L = np.maximum(0, (gap_L - np.vecdot(previous_LD, scaled_LD)) / previous_gap_L)
        direction_LD = momentum_L[:, None] * direction_LD - scaled_LD
        previous_LD, previous_gap_L = gradient_LD, gap_L

        if not (going := gap_L > 2 * TOLERANCE).all():
            active, logits_LN, variance_LN, direction_LD, previous_LD, previous_gap_L = (
                array[going] for array in (active, logits_LN, variance_LN, direction_LD, previous_LD, previous_gap_L)
            )
        if not active.size:
            return solution_LD

        change_LN = direction_LD @ design_ND.T
        slope_L = np.vecdot(previous_LD, direction_LD)
        step_L = _step(change_LN, variance_LN, slope_L, np.vecdot(penalty_LD[active] * direction_LD, direction_LD))
        solution_LD[active] += step_L[:, None] * direction_LD
        logits_LN += np.multiply(change_LN, step_L[:, None], out=change_LN)
    logger.warning("The probe stopped before %d labels had converged.", active.size)
    return solution_LD


def _step(change_LN: Matrix, variance_LN: Matrix, slope_L: Matrix, penalty_L: Matrix) -> Matrix:
    """Newton's step along each direction, shortened so that the loss cannot rise.

    A patient's curvature grows at most exponentially with the move of its logit. The step minimises that bound.
    """
    newton_L = -slope_L / (np.vecdot(np.multiply(variance_LN, change_LN, out=variance_LN), change_LN) + penalty_L)
    reach_L = np.maximum(change_LN.max(axis=1), -change_LN.min(axis=1)) + np.float32(1e-20)
    step_L: Matrix = np.sign(newton_L) * np.log1p(np.abs(newton_L) * reach_L) / reach_L
    return step_L


def _sigmoid(logits: Matrix) -> Matrix:
    """The logistic function. Through tanh, which NumPy vectorises; scipy's expit is several times slower."""
    values: Matrix = logits * np.float32(0.5)
    np.tanh(values, out=values)
    values += 1
    values *= 0.5
    return values
