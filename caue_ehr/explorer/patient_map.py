"""The explorer's map. It is laid out when it is first asked for, so that searching need not wait for it."""

import threading
from collections import defaultdict
from typing import Any

import numpy as np

from caue_ehr.evaluate.projection import place, project
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.search.index import Index

MAX_POINTS = 50_000
MAX_LABELS = 500


class PatientMap:
    """Of a larger set it draws a sample, and adds a search's other patients as they are found."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.rows = np.sort(np.random.default_rng(0).permutation(len(index.vectors))[:MAX_POINTS])
        self._layout: Floats | None = None
        self._lock = threading.Lock()

    @property
    def layout(self) -> Floats:
        with self._lock:
            if self._layout is None:
                self._layout = project(self.index.vectors[self.rows])
            return self._layout

    def document(self) -> dict[str, Any]:
        patients, members = self.index.people.table.take(self.rows), defaultdict(list)
        for point, labels in enumerate(patients["labels"].to_pylist()):
            for label in labels or ():
                members[label].append(point)
        frequent = sorted(members, key=lambda label: (-len(members[label]), label))[:MAX_LABELS]
        x, y = self.layout.astype(np.float64).round(3).T.tolist()
        labels = [{"title": self.index.label_title(label), "points": members[label]} for label in frequent]
        total = len(self.index.vectors)
        return {"x": x, "y": y, "ids": patients["patient_id"].to_pylist(), "labels": labels, "total": total}

    def densest(self, points: Ints) -> list[float] | None:
        """The place among these points that has the most of them near it. t-SNE may tear a group apart."""
        if not len(points):
            return None
        own = self.layout[points[:: max(len(points) // 500, 1)]]
        distances = np.sort(np.linalg.norm(own[:, None] - own, axis=2), axis=1)
        return list(own[distances[:, len(own) // 3].argmin()].tolist())

    def points(self, direction: Floats, patient_ids: list[str]) -> list[list[float]]:
        """The query's point, and then each patient's."""
        mapped = self.index.vectors[self.rows]
        vectors = np.vstack([direction, *(self.index.vectors[self.index.people.row_of(id)] for id in patient_ids)])
        points = place(vectors, mapped, self.layout)
        cosines = vectors @ mapped.T
        drawn = cosines.max(axis=1) > 1 - 1e-5
        points[drawn] = self.layout[cosines.argmax(axis=1)[drawn]]
        return list(points.tolist())
