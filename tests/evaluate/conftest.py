from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caue_ehr.concepts.annotate import annotate
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.manifest import CorpusManifest, Statistics
from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.paper.cohorts import STATISTICS
from caue_ehr.evaluate.scored_patients import label_matrix
from caue_ehr.storage.embeddings import Embeddings, write_embeddings
from caue_ehr.storage.fingerprints import fingerprint

LABELS = ["asthma", "diabetes", "epilepsy", "gout", "sepsis", "stroke"]


@pytest.fixture(scope="session")
def patient_table():
    """Rows as `schema.PATIENTS`, sorted. Each is its own subject unless it says otherwise."""

    def table(rows):
        usual = {"labels": [], "note_count": 1, "shard": 0}
        rows = [{"subject_id": row["patient_id"], "source_id": row["patient_id"]} | usual | row for row in rows]
        return pa.Table.from_pylist(rows, schema.PATIENTS).sort_by("patient_id")

    return table


@pytest.fixture(scope="session")
def admissions():
    """120 admissions of 80 subjects, one a day from 1 January 2024. Those with sepsis die."""
    rng = np.random.default_rng(0)
    labels = [sorted(map(str, rng.choice(LABELS, rng.integers(1, 4), replace=False))) for _ in range(120)]
    return [
        {
            "patient_id": f"adm-{number:03}",
            "subject_id": f"person-{number % 80:02}",
            "age": float(rng.integers(20, 80)),
            "sex": "FM"[number % 2],
            "labels": own,
            "died": "sepsis" in own,
            "index_time": datetime(2024, 1, 1, 12) + timedelta(days=number),
            "last_note_time": datetime(2024, 1, 1) + timedelta(days=number),
        }
        for number, own in enumerate(labels)
    ]


@pytest.fixture(scope="session")
def corpus_of(patient_table, tmp_path_factory):
    """A corpus of these patients, in which a note names its patient's labels, and all but the last as concepts.

    A row's `remark` ends its note.
    """

    def write(rows, **manifest):
        folder, patients = tmp_path_factory.mktemp("corpus"), patient_table(rows)
        keys = [{"note_id": row["patient_id"], "patient_id": row["patient_id"], "note_index": 0} for row in rows]
        notes, mentions = [], []
        for key, row in zip(keys, rows, strict=True):
            text = f"Zebrawood ward visit for {' and '.join(row.get('labels', []))}.{row.get('remark', '')}"
            notes.append(key | {"text": text})
            mentions += [key | {"concept_id": label, "start": 0} for label in row.get("labels", [])[:-1]]
        tables = {
            "patients": patients,
            "notes/shard=0": annotate(pa.Table.from_pylist(notes, schema.RAW_NOTES), TextConfig(), None).notes,
            "mentions/shard=0": pa.Table.from_pylist(mentions, schema.MENTIONS),
        }
        for name, table in tables.items():
            (folder / name).mkdir(parents=True)
            pq.write_table(table, folder / name / "part.parquet")
        statistics = dict.fromkeys([*STATISTICS, "tokens", "concepts", "deaths"], len(rows))
        statistics = Statistics(**statistics | manifest.pop("statistics", {}))
        usual = {"fingerprint": fingerprint(rows), "source": "notes", "synthetic": False, "statistics": statistics}
        CorpusManifest(**usual | manifest).write(folder)
        return Corpus(folder)

    return write


@pytest.fixture(scope="session")
def corpus(corpus_of, admissions):
    return corpus_of(admissions)


@pytest.fixture(scope="session")
def vectors_file(tmp_path_factory):
    """Writes each patient's labels plus noise as its vector. Further keywords are fields of `Embeddings`."""

    def write(corpus, name="mine", noise=0.3, seed=0, rows=slice(None), **fields):
        labels = label_matrix(corpus.patients)[1].toarray()
        vectors = (labels + noise * np.random.default_rng(seed).standard_normal(labels.shape)).astype(np.float32)
        path = tmp_path_factory.mktemp("vectors") / "embeddings.parquet"
        ids = corpus.patients["patient_id"].to_pylist()
        write_embeddings(Embeddings(ids[rows], vectors[rows], name, **fields), path)
        return path

    return write
