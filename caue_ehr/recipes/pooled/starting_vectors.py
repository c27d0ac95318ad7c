"""Starting vectors for the features: the main directions of the training patients, as in latent semantic analysis."""

import numpy as np
import torch
from scipy import sparse

from caue_ehr.corpus.reader import Map
from caue_ehr.features.ragged import Floats
from caue_ehr.recipes.pooled.sparse_sums import Sums, in_blocks, product
from caue_ehr.recipes.pooled.word_roots import spread_lengths, with_roots

EXTRA_DIRECTIONS = 100
POWER_ITERATIONS = 4
BLOCK_COLUMNS = 50
"""So few at a time keep the dense side in the cache."""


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
    lengths_N = np.hypot(spread_lengths(patients_NF, spread_FG, map), np.linalg.norm(meant_NM, axis=1)).clip(1e-12)
    patients_NF = sparse.diags_array(1 / lengths_N, dtype=np.float32) @ patients_NF
    meant_NM = (meant_NM / lengths_N[:, None]).astype(np.float32)
    *to_features, to_patients = (_rows_of(own) for own in (patients_NF.T, spread_FG.T, spread_FG, patients_NF))

    # Subspace iteration on the patients' side, where the matrices are small. The product of patients and spread
    # is never formed: it has several times as many entries. scikit-learn's randomized_svd needs it, and takes more
    # time and memory (benchmarks/hand_written.py).
    count = min(dimensions + EXTRA_DIRECTIONS, patients_NF.shape[0])
    basis_NK = np.random.default_rng(seed).standard_normal((patients_NF.shape[0], count), np.float32)
    for _ in range(POWER_ITERATIONS):
        product_NK = _through([*to_features, to_patients], basis_NK) + meant_NM @ (meant_NM.T @ basis_NK)
        basis_NK = np.linalg.qr(product_NK)[0]
    features_FK, meanings_MK = _through(to_features, basis_NK), meant_NM.T @ basis_NK
    product_NK = _through([to_patients], features_FK) + meant_NM @ meanings_MK
    variances_K, turn_KK = np.linalg.eigh(basis_NK.T.astype(np.float64) @ product_NK)
    kept = np.flatnonzero(variances_K > 1e-5 * variances_K[-1])[::-1][:dimensions]
    turn_KD = (turn_KK[:, kept] / np.sqrt(variances_K[kept])).astype(np.float32)
    vectors_FD = np.vstack([features_FK @ turn_KD, meanings_MK @ turn_KD])
    # Each direction points to its farthest feature, or rounding would choose its sign.
    vectors_FD *= np.copysign(1, vectors_FD.max(axis=0) + vectors_FD.min(axis=0))
    return np.pad(vectors_FD, ((0, 0), (0, dimensions - len(kept))))


def _rows_of(matrix: sparse.sparray) -> list[Sums]:
    rows = matrix.tocsr()
    return in_blocks(rows.indices.astype(np.int32, copy=False), rows.data.astype(np.float32, copy=False), rows.indptr)


def _through(matrices: list[list[Sums]], dense: Floats) -> Floats:
    """Times each of the matrices in turn, from the left."""
    result = np.empty((sum(len(block.starts) for block in matrices[-1]), dense.shape[1]), np.float32)
    for start in range(0, dense.shape[1], BLOCK_COLUMNS):
        columns = torch.from_numpy(dense[:, start : start + BLOCK_COLUMNS].copy())
        for matrix in matrices:
            columns = product(matrix, columns)
        result[:, start : start + BLOCK_COLUMNS] = columns.numpy()
    return result
