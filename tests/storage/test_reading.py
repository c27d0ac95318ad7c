import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.storage.embeddings import Embeddings, read_embeddings, write_embeddings


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (None, "not a finished corpus"),
        ('{"kind": "corpus", "format_', "damaged"),
        (json.dumps({"kind": "run", "format_version": 1}), "holds a run, not a corpus"),
        (json.dumps({"kind": "corpus", "format_version": 99}), "corpus format 99 is newer"),
    ],
)
def test_anything_but_a_finished_corpus_is_refused(tmp_path, manifest, message):
    if manifest:
        (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(CaueError, match=message):
        Corpus(tmp_path)


def test_embeddings_keep_their_ids_and_fingerprints(tmp_path):
    vectors = np.arange(6, dtype=np.float32).reshape(2, 3)
    write_embeddings(Embeddings(["007", "b"], vectors, "n", "m", "c", np.array([True, False]), ["x"]), tmp_path / "e")
    read = read_embeddings(tmp_path / "e")
    assert (read.patient_ids, read.model_fingerprint, read.corpus_fingerprint) == (["007", "b"], "m", "c")
    assert (read.vectors.tolist(), read.trained_on.tolist(), read.skipped) == (vectors.tolist(), [True, False], ["x"])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": ["a"], "vector": [[1.0]]}, 'no column "patient_id"; found id, vector'),
        ({"patient_id": ["a", "a"], "vector": [[1.0], [2.0]]}, "1 rows repeat an earlier patient_id"),
        ({"patient_id": ["a", "b"], "vector": [[1.0], [2.0, 3.0]]}, "row 2 has 2 numbers, but row 1 has 1"),
        ({"patient_id": ["a", "b"], "vector": [[1.0], [float("nan")]]}, "row 2 holds a value that is missing"),
        ({"patient_id": ["a", "b"], "vector": [[1.0], None]}, 'row 2 has no "vector"'),
        ({"patient_id": ["a"], "vector": ["1,2"]}, "not a list of numbers"),
    ],
)
def test_another_tools_faulty_embeddings_are_refused(tmp_path, columns, message):
    pq.write_table(pa.table(columns), tmp_path / "e.parquet")
    with pytest.raises(CaueError, match=message):
        read_embeddings(tmp_path / "e.parquet")
