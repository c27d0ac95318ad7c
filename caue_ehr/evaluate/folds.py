"""Who the probe is fitted on, and who it is scored on."""

import numpy as np
from numpy.typing import NDArray

from caue_ehr.ingest.splitting import Split


def subject_folds(
    subjects: NDArray[np.int64], count: int, seed: int, events: NDArray[np.bool_] | None = None
) -> list[Split]:
    """Deal shuffled subjects into folds. Those with an event are dealt together, so each fold gets its share."""
    distinct, rows = np.unique(subjects, return_inverse=True)
    order = np.random.default_rng([seed, count]).permutation(len(distinct))
    if events is not None:
        order = order[np.argsort(np.bincount(rows, events)[order] > 0, kind="stable")]
    fold = np.empty(len(distinct), dtype=np.int64)
    fold[order] = np.arange(len(distinct)) % count
    return [Split(fold[rows] != number, fold[rows] == number) for number in range(count)]
