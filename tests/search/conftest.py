"""A small ward with ages, dates and awkward notes, and a model trained on it."""

from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import caue_ehr
from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import Corpus
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.storage.run_manifest import RunManifest

SPECIAL = {
    "heart0b": ["Second stay. Heart failure with orthopnea.", "Edema is better on furosemide."],
    "denies": ["Denies wheezing. No pneumonia. Not walked. Has asthma, on albuterol."],
    "<i>markup</i>": [
        '😀 İ <img src=x onerror="window.ran=1"><script>window.ran=1</script> \x1b[2J Vertigo and tremor.'
    ],
    "=1+1": ["=cmd|' /C calc'!A0 hematuria and uremia."],
    "007": ["Oliguria and nephritis."],
    "blank": ["12 34"],
}
SUBJECTS = {"heart0": "person", "heart0b": "person", "heart1": "other", "blank": "other"}


@pytest.fixture(scope="session")
def notes(ward_notes):
    return ward_notes | SPECIAL


@pytest.fixture(scope="session")
def corpus(write_corpus, notes, ward_notes):
    """`heart7` is 57.5 years old, male as all odd numbers are, and was last seen on 8 January 2020 at noon."""
    labels = {patient: [patient.rstrip("0123456789")] for patient in ward_notes} | {"<i>markup</i>": ["<b>rare</b>"]}
    written = write_corpus(notes, SUBJECTS, labels)
    rows = written.patients.to_pylist()
    for row in rows:
        if row["patient_id"] in ward_notes:
            n = int(row["patient_id"].removeprefix(row["labels"][0]))
            row |= {"age": 50.5 + n, "sex": "FM"[n % 2], "last_note_time": datetime(2020, 1, 1 + n, 12)}
        elif row["patient_id"] == "heart0b":
            row["last_note_time"] = datetime(2021, 6, 1)
    pq.write_table(pa.Table.from_pylist(rows, schema.PATIENTS), written.folder / "patients" / "part.parquet")
    written.manifest.write(written.folder)
    return Corpus(written.folder)


@pytest.fixture(scope="session")
def finish(corpus):
    """Marks a folder with embeddings as a run on that corpus."""

    def write(folder):
        fingerprint = read_embeddings(folder / "embeddings.parquet").model_fingerprint
        RunManifest(name="caue", corpus=corpus.record, config={}, model_fingerprint=fingerprint).write(folder)
        return folder

    return write


@pytest.fixture(scope="session")
def run(train_here, small_config, corpus, finish):
    return finish(train_here(corpus, small_config("pooled", dimensions=64)))


@pytest.fixture(scope="session")
def index(run):
    return caue_ehr.load_index(run)


@pytest.fixture(scope="session")
def later(run, write_corpus):
    """Patients that training never saw, without ages or dates."""
    notes = {
        "wheezes": ["Asthma with wheezing."],
        "one": ["Heart failure."],
        "changed": ["No epilepsy then.", "Epilepsy now."],
        "long": ["quiet " * 50 + "with dialysis and " + "stable " * 50],
    }
    return caue_ehr.load_index(run, corpus=write_corpus(notes).folder)
