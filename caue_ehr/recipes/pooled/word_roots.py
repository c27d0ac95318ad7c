"""The runs of letters that stems share."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from caue_ehr.corpus.reader import Map
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.recipes.pooled.weighting import rarity

ROOT_LETTERS = 4
ROOT_WEIGHT = 0.4
WHOLE_WORD_WEIGHT = 0.75
ROW_BLOCKS = 16


def with_roots(patients_NF: sparse.csr_array, stems: list[str], map: Map = map) -> sparse.csr_array:
    """Maps each feature to itself, and each stem also to its runs of letters.

    Medical words are built from roots, so a rare "nephrostomy" starts near "nephrectomy" and "hydronephrosis".
    The runs are folded into the stems' vectors and cost nothing afterwards.
    """
    patients, features = patients_NF.shape
    if not stems:
        return sparse.eye_array(features, dtype=np.float32, format="csr")
    runs = CountVectorizer(analyzer="char", ngram_range=(ROOT_LETTERS, ROOT_LETTERS), binary=True, dtype=np.float32)
    roots_WR = sparse.csr_array(runs.fit_transform([f"<{stem}".ljust(ROOT_LETTERS, ">") for stem in stems]))
    roots_WR = roots_WR[:, roots_WR.sum(axis=0) > 1]
    having_W, having_R = (
        sum(own) for own in zip(*map(partial(_patients_having, roots_WR), _by_rows(patients_NF)), strict=True)
    )
    stem_rarity, root_rarity = rarity(np.maximum(having_W, 1), patients), rarity(np.asarray(having_R), patients)
    roots_WR = sparse.csr_array(roots_WR.multiply(ROOT_WEIGHT / stem_rarity[:, None]).multiply(root_rarity))
    words = WHOLE_WORD_WEIGHT * sparse.hstack([sparse.eye_array(len(stems)), roots_WR])
    return sparse.block_diag([words, sparse.eye_array(features - len(stems))], format="csr", dtype=np.float32)


def spread_lengths(patients_NF: sparse.csr_array, spread_FG: sparse.csr_array, map: Map = map) -> Floats:
    """Each patient's length, with its roots."""
    return np.concatenate(list(map(partial(_lengths, spread_FG), _by_rows(patients_NF))))


def _by_rows(patients_NF: sparse.csr_array) -> Iterator[sparse.csr_array]:
    size = -(-patients_NF.shape[0] // ROW_BLOCKS)
    return (patients_NF[start : start + size] for start in range(0, patients_NF.shape[0], size))


def _patients_having(roots_WR: sparse.csr_array, patients_NF: sparse.csr_array) -> tuple[Floats, Ints]:
    """How many have each stem, and each root."""
    has_NW = (patients_NF[:, : roots_WR.shape[0]] > 0).astype(np.float32)
    return has_NW.sum(axis=0), np.bincount((has_NW @ roots_WR).indices, minlength=roots_WR.shape[1])


def _lengths(spread_FG: sparse.csr_array, patients_NF: sparse.csr_array) -> Floats:
    spread_NG = patients_NF @ spread_FG
    spread_NG.data **= 2  # scipy's norm would first sort each row.
    return np.asarray(np.sqrt(spread_NG.sum(axis=1)), np.float32)
