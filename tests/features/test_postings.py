import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from caue_ehr.features.postings import POSTINGS, Postings, postings_table, postings_writer


@pytest.mark.parametrize("without_vector", [[], [1], [0, 3]])
def test_stored_postings_number_only_the_patients_with_a_vector(tmp_path, without_vector):
    ids, terms = ["a", "b", "c", "d"], ["cough", "gout"]
    counts, has_vector = np.array([[1, 2, 0, 4], [0, 6, 7, 8]], np.float32), np.ones(4, bool)
    rows = {patient: row for row, patient in enumerate(ids)}
    with postings_writer(tmp_path / POSTINGS, has_vector) as add:
        for shard in ([3, 0], [1, 2]):
            add(postings_table(pa.array(terms), [ids[row] for row in shard], sparse.csr_array(counts[:, shard]), rows))
        has_vector[without_vector] = False
    stored = Postings.open(tmp_path / POSTINGS, has_vector[has_vector]).counts([["cough"], ["gout"]])
    np.testing.assert_array_equal(stored, counts[:, has_vector])
    assert [file.name for file in tmp_path.iterdir()] == [POSTINGS]
