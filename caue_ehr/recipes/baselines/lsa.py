"""Latent semantic analysis: TF-IDF of a patient's words, reduced by SVD."""

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.extmath import randomized_svd

from caue_ehr.errors import CaueError
from caue_ehr.recipes.baselines.documents import BaselineInputs, Vectors


def lsa(inputs: BaselineInputs) -> Vectors:
    counts, train = inputs.words.counts, inputs.train
    is_word = np.array([any(map(str.isalpha, term)) for term in inputs.words.terms])
    shared = counts[:, is_word & (counts[train].getnnz(axis=0) >= 2)]
    if not shared.shape[1]:
        raise CaueError(f"{inputs.corpus.folder}: no two training patients share a word, which lsa needs.")
    weights = TfidfTransformer(sublinear_tf=True).fit(shared[train]).transform(shared)
    size = min(inputs.config.dimensions, train.sum(), shared.shape[1])
    _, _, axes = randomized_svd(weights[train], size, n_iter=5, random_state=inputs.config.seed)
    return np.asarray(weights @ axes.T, dtype=np.float32)
