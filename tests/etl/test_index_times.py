"""On the longitudinal demo, later notes give a readmission away, and index times keep them out."""

import csv
import shutil
from datetime import datetime

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from caue_ehr.config.build import DemoConfig
from caue_ehr.etl.demo.write import write_demo
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.storage.embeddings import read_embeddings


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    write_demo(folder, DemoConfig(format="omop", patients=400))
    return folder


@pytest.fixture(scope="module")
def vectors_of(build, train_here):
    def embeddings(folder, **files):
        return read_embeddings(train_here(build("omop", folder, **files), TrainConfig()) / "embeddings.parquet")

    return embeddings


@pytest.fixture(scope="module")
def honest(vectors_of, export):
    return vectors_of(export, cohort=export / "cohort.csv")


def test_the_outcome_is_nearly_certain_without_a_cohort_and_not_with_one(vectors_of, export, honest, csv_rows):
    outcomes = {row["patient_id"]: int(row["outcome"]) for row in csv_rows(export / "outcome.csv")}

    def auroc(embeddings):
        vectors = embeddings.vectors[[embeddings.patient_ids.index(patient) for patient in outcomes]]
        return cross_val_score(LogisticRegression(C=10), vectors, list(outcomes.values()), scoring="roc_auc").mean()

    leaking = auroc(vectors_of(export))
    assert leaking > 0.97
    assert 0.6 < auroc(honest) < 0.9


def test_changing_every_later_note_leaves_the_vectors_unchanged(vectors_of, export, honest, csv_rows, tmp_path):
    index_times = {
        row["patient_id"]: datetime.fromisoformat(row["index_time"]) for row in csv_rows(export / "cohort.csv")
    }
    notes, changed = csv_rows(export / "NOTE.csv"), 0
    for note in notes:
        known = datetime.fromisoformat(note["note_datetime"] or f"{note['note_date']} 23:59:59")
        if known > index_times.get(note["person_id"], datetime.min):
            note["note_text"] = f"Readmitted with malaria, number {note['note_id']}. " * 150  # Enough for more shards
            changed += 1
    with (tmp_path / "NOTE.csv").open("w", newline="") as file:
        csv.writer(file).writerows([notes[0], *(note.values() for note in notes)])
    shutil.copy(export / "PERSON.csv", tmp_path)
    again = vectors_of(tmp_path, cohort=export / "cohort.csv")
    assert changed > len(index_times)
    assert again.patient_ids == honest.patient_ids
    assert again.corpus_fingerprint == honest.corpus_fingerprint
    np.testing.assert_allclose(again.vectors, honest.vectors, atol=1e-6)  # Other shards sum in another order.
