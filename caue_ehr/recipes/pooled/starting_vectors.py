"""Starting vectors for the features: the main directions of the training patients, as in latent semantic analysis."""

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
EXTRA_DIRECTIONS = 100
POWER_ITERATIONS = 4
ROW_BLOCKS = 16
BLOCK_COLUMNS = 50
"""Of a task. So few keep its dense side in the cache."""


def starting_vectors(
    patients_NF: sparse.csr_array,
    stems: list[str],
    dimensions: int,
    seed: int,
    map: Map = map,
    meant_NM: Floats | None = None,
) -> Floats:
    """A row for each feature, and then for each column of the patients' meanings.

    With fewer patients than dimensions, the last ones stay 0.
    """
    meant_NM = np.zeros((patients_NF.shape[0], 0), np.float32) if meant_NM is None else meant_NM
    spread_FG = with_roots(patients_NF, stems, map)
    lengths_N = np.concatenate(list(map(partial(_lengths, spread_FG), _by_rows(patients_NF))))
    lengths_N = np.maximum(np.hypot(lengths_N, np.linalg.norm(meant_NM, axis=1)), 1e-12)
    patients_NF = sparse.diags_array(1 / lengths_N, dtype=np.float32) @ patients_NF
    meant_NM = meant_NM / lengths_N[:, None]
    apply = partial(_through_features, patients_NF, spread_FG)

    def by_columns(basis_NK: Floats, with_features: bool = False) -> list[Floats]:
        blocks = (basis_NK[:, start : start + BLOCK_COLUMNS] for start in range(0, basis_NK.shape[1], BLOCK_COLUMNS))
        product_NK, *features = (
            np.hstack(own) for own in zip(*map(partial(apply, with_features), blocks), strict=True)
        )
        meanings_MK = meant_NM.T @ basis_NK
        return [product_NK + meant_NM @ meanings_MK, *(np.vstack([own, meanings_MK]) for own in features)]

    # Subspace iteration on the patients' side, where the matrices are small. The product of patients and spread
    # is never formed: it has several times as many entries. scikit-learn's randomized_svd needs it, and takes twice
    # the time and more memory (benchmarks/hand_written.py).
    count = min(dimensions + EXTRA_DIRECTIONS, patients_NF.shape[0])
    basis_NK = np.random.default_rng(seed).standard_normal((patients_NF.shape[0], count), np.float32)
    for _ in range(POWER_ITERATIONS):
        basis_NK = np.linalg.qr(by_columns(basis_NK)[0])[0]
    product_NK, features_FK = by_columns(basis_NK, with_features=True)
    variances_K, turn_KK = np.linalg.eigh(basis_NK.T.astype(np.float64) @ product_NK)
    kept = np.flatnonzero(variances_K > 1e-5 * variances_K[-1])[::-1][:dimensions]
    vectors_FD = features_FK @ (turn_KK[:, kept] / np.sqrt(variances_K[kept])).astype(np.float32)
    return np.pad(vectors_FD, ((0, 0), (0, dimensions - len(kept))))


def _through_features(
    patients_NF: sparse.csr_array, spread_FG: sparse.csr_array, with_features: bool, basis_NK: Floats
) -> list[Floats]:
    """The patients' matrix times its transpose times these columns, and if wanted the step before that."""
    features_FK = spread_FG @ (spread_FG.T @ (patients_NF.T @ basis_NK))
    return [patients_NF @ features_FK, features_FK][: 1 + with_features]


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
