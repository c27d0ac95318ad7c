"""Retrieval: how many labels a patient shares with its nearest neighbours (Equation 8)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

NEIGHBOURS = 10
SIMILARITIES_PER_BLOCK = 2**24
GROUP = 32

Rows = NDArray[np.int64]


def nearest_by_cosine(unit_vectors: NDArray[np.float32], subjects: Rows, queries: Rows) -> Rows:
    return _nearest(lambda rows: unit_vectors[rows] @ unit_vectors.T, subjects, queries)


def nearest_by_labels(labels: sparse.csr_array, subjects: Rows, queries: Rows) -> Rows:
    """The best possible neighbours. They are ranked by Dice's coefficient, which orders as Jaccard's does."""
    sizes = labels.sum(axis=1).astype(np.float32)
    # A few hundred labels multiply faster as a dense matrix. Thousands of raw codes would not fit in one.
    by_label = labels.T.toarray() if labels.shape[1] <= 1024 else labels.T.tocsr()

    def dice(rows: Rows) -> NDArray[np.float32]:
        shared = labels[rows] @ by_label
        coefficients: NDArray[np.float32] = shared.toarray() if sparse.issparse(shared) else shared
        coefficients /= sizes[rows, None] + sizes
        return coefficients

    return _nearest(dice, subjects, queries)


def mean_jaccard(labels: sparse.csr_array, queries: Rows, neighbours: Rows) -> NDArray[np.float64]:
    """For each query, over its neighbours."""
    sizes, own = labels.sum(axis=1), labels[queries]
    shared = np.column_stack([(own * labels[column]).sum(axis=1) for column in neighbours.T]).astype(np.float64)
    means: NDArray[np.float64] = (shared / (sizes[queries, None] + sizes[neighbours] - shared)).mean(axis=1)
    return means


def _nearest(similarity: Callable[[Rows], NDArray[np.float32]], subjects: Rows, queries: Rows) -> Rows:
    """[queries, NEIGHBOURS], never of the query's own subject. Only a block of similarities exists at a time."""
    size = len(subjects)
    members = sparse.csr_array((np.ones(size, dtype=bool), (subjects, np.arange(size))))
    step = max(1, SIMILARITIES_PER_BLOCK // size)
    found = []
    for start in range(0, len(queries), step):
        rows = queries[start : start + step]
        block = similarity(rows)
        block[members[subjects[rows]].nonzero()] = -np.inf
        found.append(_largest(block))
    return np.concatenate(found)


def _largest(block: NDArray[np.float32]) -> Rows:
    """The columns of each row's largest values.

    They lie in the groups of columns with the largest maxima, and taking maxima is much faster than selecting.
    """
    rows, size = block.shape
    groups = size // GROUP
    if groups <= NEIGHBOURS:
        return _select(block)
    maxima = block[:, : groups * GROUP].reshape(rows, GROUP, groups).max(axis=1)
    members = (_select(maxima)[:, :, None] + groups * np.arange(GROUP)).reshape(rows, -1)
    candidates = np.hstack([members, np.tile(np.arange(groups * GROUP, size), (rows, 1))])
    return np.take_along_axis(candidates, _select(np.take_along_axis(block, candidates, axis=1)), axis=1)


def _select(values: NDArray[np.float32]) -> Rows:
    return np.argpartition(values, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
