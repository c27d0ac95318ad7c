"""The data behind the report's map."""

from typing import Any

import numpy as np

from caue_ehr.config.evaluate import ReportConfig
from caue_ehr.evaluate.alignment import vectors_of
from caue_ehr.evaluate.projection import project
from caue_ehr.evaluate.scored_patients import ScoredPatients
from caue_ehr.storage.embeddings import Embeddings

MAX_LABELS = 500


def patient_map(run: Embeddings, cohort: ScoredPatients, titles: list[str], config: ReportConfig) -> dict[str, Any]:
    """Points, and for each frequent label its points. `titles` names the cohort's labels."""
    # In random order even when all are shown, so that a point's position in the list does not give its id away.
    rows = np.random.default_rng(config.seed).permutation(len(cohort.patients))[: config.map_patients]
    patients = cohort.patients.take(rows)
    x, y = project(vectors_of(run, patients), config.seed).astype(np.float64).round(2).T.tolist()
    members = cohort.labels[rows].T.tocsr()
    sizes = np.diff(members.indptr)
    labels = [
        {"title": titles[label], "points": members[[label]].indices.tolist()}
        for label in np.argsort(-sizes, kind="stable")[:MAX_LABELS]
        if sizes[label] >= config.min_label_patients
    ]
    ids = patients["patient_id"].to_pylist() if config.show_patient_ids else None
    return {"run": run.name, "x": x, "y": y, "labels": labels, "ids": ids}
