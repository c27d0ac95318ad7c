"""k-means, with a choice of k and a test of whether there are any clusters at all."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from caue_ehr.features.ragged import Floats, Ints

AXES = 20
MAX_GROUPS = 12
PATIENTS_A_GROUP = 8
"""At least this many on average."""
JUDGED, FITTED = 1_500, 10_000
"""The largest samples on which k is chosen, and on which the groups are fitted."""
CLOUDS = 5
LEAST_GAIN, DEVIATIONS = 0.03, 3
SEEDS, SEED_SHARE = 10, 0.8


@dataclass(frozen=True)
class Clusters:
    group: Ints
    """For each vector. The largest group is 0."""
    closeness: Floats
    """The cosine with its group's centre."""
    stability: list[float]
    silhouette: float
    cloud_silhouette: float
    has_structure: bool


def cluster(vectors_ND: Floats, groups: int | None, seed: int) -> Clusters:
    """The k whose silhouette most exceeds that of one Gaussian cloud with the same spread, unless it is given."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(vectors_ND))
    # Threads cost more than they save on so little data, and equal vectors are no fault.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=(ConvergenceWarning, RuntimeWarning)):
        axes = PCA(min(AXES, *vectors_ND.shape), random_state=seed).fit(vectors_ND[order[:FITTED]])
        points_NA = normalize(axes.transform(vectors_ND))
        judged_JA = points_NA[order[:JUDGED]]
        choices = [groups] if groups else list(range(2, min(MAX_GROUPS, len(order) // PATIENTS_A_GROUP) + 1))
        own_K = _silhouettes(judged_JA, choices, seed)
        spread_A = np.sqrt(axes.explained_variance_)
        clouds_CK = np.array(
            [_silhouettes(normalize(random.normal(0, spread_A, judged_JA.shape)), choices, seed) for _ in range(CLOUDS)]
        )
        gain_K = own_K - clouds_CK.mean(axis=0)
        best = int(gain_K.argmax())

        fitted_FA = points_NA[order[:FITTED]]
        model = KMeans(choices[best], n_init=10, random_state=seed).fit(fitted_FA)
        found = model.predict(points_NA)
        sizes = np.bincount(found, minlength=choices[best])
        by_size = np.argsort(-sizes, kind="stable")
        stability_G = _stability(fitted_FA, found[order[:FITTED]], choices[best], random)
    return Clusters(
        np.argsort(by_size)[found],
        np.einsum("na,na->n", points_NA, normalize(model.cluster_centers_)[found]),
        stability_G[by_size][: np.count_nonzero(sizes)].tolist(),
        float(own_K[best]),
        float(clouds_CK[:, best].mean()),
        bool(gain_K[best] > max(LEAST_GAIN, DEVIATIONS * np.sqrt(clouds_CK.var(axis=0, ddof=1).mean()))),
    )


def _silhouettes(points_JA: Floats, choices: list[int], seed: int) -> Floats:
    distances_JJ = pairwise_distances(points_JA.astype(np.float32))
    found = (KMeans(k, n_init=3, random_state=seed).fit_predict(points_JA) for k in choices)
    return np.array([silhouette_score(distances_JJ, own, metric="precomputed") if own.any() else 0 for own in found])


def _stability(points_FA: Floats, group_F: Ints, k: int, random: np.random.Generator) -> Floats:
    """Each group's mean Jaccard index with its best match, when another seed clusters a part of the patients."""
    total_G = np.zeros(k, np.float32)
    for _ in range(SEEDS):
        part = random.permutation(len(points_FA))[: max(k, int(SEED_SHARE * len(points_FA)))]
        again_F = KMeans(k, n_init=3, random_state=random.integers(2**31)).fit(points_FA[part]).predict(points_FA)
        shared_GG = np.bincount(group_F * k + again_F, minlength=k * k).reshape(k, k)
        either_GG = shared_GG.sum(axis=1, keepdims=True) + shared_GG.sum(axis=0) - shared_GG
        total_G += (shared_GG / either_GG.clip(1)).max(axis=1)
    return np.asarray(total_G / SEEDS, np.float32)
