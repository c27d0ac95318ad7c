"""Exact search by cosine: a matrix product and a selection, over vectors of length 1."""

import numpy as np

from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.search.people import Flags

SEEDS_AT_ONCE = 64


def to_unit_length(vectors: Floats) -> Floats:
    """Scale each vector to length 1.

    In place, since the vectors of a hospital fill gigabytes. Zero vectors stay zero.
    """
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors))[..., None]
    np.divide(vectors, lengths, out=vectors, where=lengths > 0)
    return vectors


def best(scores_N: Floats, allowed_N: Flags, k: int) -> Ints:
    """The rows of the k highest allowed scores, highest first. Of equal scores, the earlier row wins."""
    k = min(k, int(np.count_nonzero(allowed_N)))
    if not k:
        return np.empty(0, np.int64)
    scores_N = np.where(allowed_N, scores_N, -np.inf)
    rows = np.flatnonzero(scores_N >= np.partition(scores_N, -k)[-k])
    return rows[np.argsort(-scores_N[rows], kind="stable")[:k]]


def best_of_each_person(scores_N: Floats, allowed_N: Flags, person_N: Ints) -> Flags:
    """Marks the one allowed row of each person that scores highest."""
    rows = np.flatnonzero(allowed_N & (scores_N == _highest(scores_N, allowed_N, person_N)[person_N]))
    first = np.full(int(person_N.max()) + 1, len(scores_N))
    np.minimum.at(first, person_N[rows], rows)
    return np.asarray(first[person_N] == np.arange(len(scores_N)))


def seed_directions(vectors_ND: Floats, seed_rows: list[Ints]) -> Floats:
    """A vector of length 1 for each of S people, so that one with many admissions counts no more than another."""
    return to_unit_length(np.stack([vectors_ND[rows].sum(axis=0) for rows in seed_rows]))


def left_out_ranks(vectors_ND: Floats, seed_rows: list[Ints], allowed_N: Flags, person_N: Ints) -> list[int]:
    """Where each seed would rank among the allowed people if only the other seeds were known. It loses ties."""
    seeds_SD = seed_directions(vectors_ND, seed_rows)
    others_SD = seeds_SD.sum(axis=0) - seeds_SD
    ranks = []
    for start in range(0, len(seed_rows), SEEDS_AT_ONCE):
        block = slice(start, start + SEEDS_AT_ONCE)
        for rows, scores_N in zip(seed_rows[block], others_SD[block] @ vectors_ND.T, strict=True):
            ahead_N = allowed_N & (scores_N >= scores_N[rows].max())
            ranks.append(1 + int(np.count_nonzero(np.bincount(person_N[ahead_N]))))
    return ranks


def _highest(scores_N: Floats, allowed_N: Flags, person_N: Ints) -> Floats:
    highest = np.full(int(person_N.max()) + 1, -np.inf, np.float32)
    np.maximum.at(highest, person_N, np.where(allowed_N, scores_N, -np.inf))
    return highest
