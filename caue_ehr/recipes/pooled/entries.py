"""How a training patient's features lie on disk."""

import numpy as np

PARTS = 16
"""A patient's sentences are cut into this many runs, of which a snippet takes a random half."""
ENTRY = np.dtype([("feature", "<i4"), ("count", "<f2"), ("parts", "<u2")])
"""`parts` has a bit for each run in which the feature occurs."""
