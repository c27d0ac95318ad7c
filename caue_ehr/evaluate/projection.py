"""A two-dimensional map of patients.

t-SNE lays out a sample of landmarks, and everyone else is placed among the nearest of them. So the time hardly grows
with the number of patients, and a new patient can be added to a finished map.
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.manifold import TSNE

from caue_ehr.evaluate.probe import unit_length

LANDMARKS = 2000
ANCHORS = 5
PATIENTS_PER_BLOCK = 4096

Vectors = NDArray[np.float32]


def project(vectors: Vectors, seed: int = 0) -> Vectors:
    """[patients, 2]. Neighbours on the map are neighbours by cosine, but its larger distances mean little."""
    generator = np.random.default_rng(seed)
    landmarks = np.sort(generator.permutation(len(vectors))[:LANDMARKS])
    unit = unit_length(vectors[landmarks])
    if len(unit) < 4 or unit.shape[1] < 2 or not np.ptp(unit, axis=0).any():  # t-SNE needs something to lay out.
        return generator.standard_normal((len(vectors), 2), dtype=np.float32)
    layout = TSNE(perplexity=min(30, (len(unit) - 1) / 3), max_iter=500, random_state=seed).fit_transform(unit)
    points = place(vectors, unit, layout)
    points[landmarks] = layout
    return points


def place(vectors: Vectors, mapped_vectors: Vectors, mapped_points: Vectors) -> Vectors:
    """Points for more vectors on an existing map."""
    mapped = unit_length(mapped_vectors)
    anchors = min(ANCHORS, len(mapped))
    reach = 0.1 * mapped_points.std() + 1e-9
    points = []
    for start in range(0, len(vectors), PATIENTS_PER_BLOCK):
        cosines = unit_length(vectors[start : start + PATIENTS_PER_BLOCK]) @ mapped.T
        nearest = np.argpartition(cosines, -anchors, axis=1)[:, -anchors:]
        near, closeness = mapped_points[nearest], np.take_along_axis(cosines, nearest, axis=1)
        # An anchor in another cluster than the closest one counts little, or the point would land between the two.
        apart = np.square(near - mapped_points[cosines.argmax(axis=1), None]).sum(axis=2) / reach**2
        weights = np.exp(10 * (closeness - closeness.max(axis=1, keepdims=True)) - apart)
        points.append(np.einsum("na,nad->nd", weights, near) / weights.sum(axis=1, keepdims=True))
    return np.concatenate(points, dtype=np.float32)
