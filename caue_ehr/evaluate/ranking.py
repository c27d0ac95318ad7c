"""Average precision and AUROC, with ties treated as scikit-learn treats them."""

import numpy as np
from numpy.typing import NDArray

from caue_ehr.evaluate.bootstrap import Estimate, Resamples, ratio

PATIENTS_PER_BLOCK = 512


def precision_by_patient(truth: NDArray[np.bool_], scores: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each patient's average precision over the labels. Every patient must have one."""
    totals = []
    for start in range(0, len(truth), PATIENTS_PER_BLOCK):
        block = slice(start, start + PATIENTS_PER_BLOCK)
        block_truth, block_scores = truth[block], scores[block]
        patients, labels = np.nonzero(block_truth)
        ranked_above = block_scores[patients] >= block_scores[patients, labels][:, None]
        precision = (ranked_above & block_truth[patients]).sum(axis=1) / ranked_above.sum(axis=1)
        totals.append(np.bincount(patients, precision))
    means: NDArray[np.float64] = np.concatenate(totals) / truth.sum(axis=1)
    return means


def precision_and_auroc(
    truth: NDArray[np.bool_], scores: NDArray[np.floating], resamples: Resamples
) -> tuple[Estimate, Estimate]:
    """Average precision and AUROC of one label over patients.

    Both change only at a positive's score. So patients are sorted once into bins, at and between those scores,
    and a resample costs a sum over the bins instead of another sort.
    """
    steps = np.unique(-scores[truth])
    place = np.searchsorted(steps, -scores)
    tied = np.append(steps, np.nan)[place] == -scores
    positive = resamples[truth].totals(place[truth], len(steps))
    negative = resamples[~truth].totals((2 * place + tied)[~truth], 2 * len(steps) + 1)
    negative_above, negative_tied = negative[:-1:2], negative[1::2]

    hits = np.cumsum(positive, axis=0)
    false_alarms = np.cumsum(negative_above + negative_tied, axis=0)
    positives, negatives = hits[-1], false_alarms[-1] + negative[-1]
    precision = (positive * hits / np.maximum(hits + false_alarms, 1)).sum(axis=0, dtype=np.float64)
    misordered = (positive * (false_alarms - negative_tied / 2)).sum(axis=0, dtype=np.float64)
    pairs = positives.astype(np.float64) * negatives
    return Estimate(ratio(precision, positives)), Estimate(1 - ratio(misordered, pairs))
