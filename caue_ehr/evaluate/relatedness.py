"""Relatedness: whether the cosine of two patients' vectors follows the cosine of their labels (Equation 7).

Every pair of patients of different subjects counts. No pair is formed, because a sum of products of cosines over all
partners j is a quadratic form: Σ (a·aj)(b·bj) = aᵀ (AᵀB) b.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.evaluate.bootstrap import Estimate, Resamples, ratio

PATIENTS_PER_BLOCK = 256


def relatedness(
    unit_vectors: NDArray[np.float32], labels: sparse.csr_array, resamples: Resamples
) -> tuple[Estimate, Estimate]:
    """The correlation of the two cosines, and their mean squared difference."""
    vectors = unit_vectors.astype(np.float64)
    unit_labels = sparse.diags_array(labels.sum(axis=1).astype(np.float64) ** -0.5) @ labels
    partners, *sums = _over_all(vectors, unit_labels) - _over_own_subject(vectors, unit_labels, resamples.subjects)
    v, y, vv, vy, yy = (_pair_mean(values, partners, resamples) for values in sums)

    variances = np.where(np.minimum(vv - v * v, yy - y * y) > 1e-12, (vv - v * v) * (yy - y * y), 0)
    return Estimate(ratio(vy - v * y, np.sqrt(variances))), Estimate(vv - 2 * vy + yy)


def _pair_mean(sums: NDArray[np.float64], partners: NDArray[np.float64], resamples: Resamples) -> NDArray[np.float64]:
    """A mean over pairs of patients, in each resample.

    A subject is in a pair at either end, so drawing it moves the mean twice as far as it moves its own rows'.
    """
    mean = sums.sum() / partners.sum()
    moves = resamples.mean((sums - mean * partners) / partners.mean()).samples
    samples: NDArray[np.float64] = mean + 2 * moves
    return samples


def _over_all(vectors: NDArray[np.float64], labels: sparse.csr_array) -> NDArray[np.float64]:
    """[6, patients]: each patient's sums of 1, v, y, v², vy and y², where v and y are the two cosines."""
    label_gram = labels.T @ labels
    blocks = (labels[start : start + PATIENTS_PER_BLOCK] for start in range(0, len(vectors), PATIENTS_PER_BLOCK))
    return np.stack(
        [
            np.full(len(vectors), len(vectors)),
            vectors @ vectors.sum(axis=0),
            labels @ labels.sum(axis=0),
            np.vecdot(vectors @ (vectors.T @ vectors), vectors),
            np.vecdot(labels @ (labels.T @ vectors), vectors),
            np.concatenate([((block @ label_gram) * block).sum(axis=1) for block in blocks]),
        ]
    )


def _over_own_subject(
    vectors: NDArray[np.float64], labels: sparse.csr_array, subjects: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The same sums over the patient and its subject's other patients, who are adjacent once sorted by subject."""
    order = np.argsort(subjects, kind="stable")
    ordered = subjects[order]
    sums = np.empty((6, len(order)))
    for start in range(0, len(order), PATIENTS_PER_BLOCK):
        rows = order[start : start + PATIENTS_PER_BLOCK]
        first, last = np.searchsorted(ordered, [subjects[rows[0]], subjects[rows[-1]] + 1])
        columns = order[first:last]
        own = subjects[rows, None] == subjects[columns]
        v = own * (vectors[rows] @ vectors[columns].T)
        y = own * (labels[rows] @ labels[columns].T).toarray()
        sums[:, rows] = [term.sum(axis=1) for term in (own, v, y, v * v, v * y, y * y)]
    return sums
