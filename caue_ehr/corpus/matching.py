"""Find the corpus's patients in a user's table, such as an outcome or a split."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from caue_ehr.errors import CaueError

logger = logging.getLogger(__name__)

UNLISTED = -1


def values_by_patient(
    patients: pa.Table,
    ids: list[str],
    values: NDArray[np.int64],
    path: Path,
    index_times: pa.ChunkedArray | None = None,
) -> NDArray[np.int64]:
    """Each patient's value in the table at `path`, or `UNLISTED`.

    A row names a patient as the corpus does, or as the input did. The second covers all of a patient's index times,
    unless the table has index times too.
    """
    own_ids = patients["patient_id"].to_pylist()
    source_ids = patients["source_id"].to_pylist()
    row_times = [None] * len(ids) if index_times is None else index_times.to_pylist()
    own_times = [None] * len(own_ids) if index_times is None else patients["index_time"].to_pylist()

    listed: dict[tuple[str, object], int] = {}
    for key, value in zip(zip(ids, row_times, strict=True), values.tolist(), strict=True):
        if listed.setdefault(key, value) != value:
            raise CaueError(
                f"{path}: a patient_id is listed twice with different values. "
                "Keep one row for each patient, or add an index_time column if the patient has several."
            )
    keys = [
        (own if (own, time) in listed else source, time)
        for own, source, time in zip(own_ids, source_ids, own_times, strict=True)
    ]
    unmatched = listed.keys() - set(keys)
    _refuse_lost_zeros({key[0] for key in unmatched}, {key[0] for key in keys if key not in listed}, path)
    if len(unmatched) == len(listed):
        columns = "patient_id" if index_times is None else "patient_id and index_time"
        raise CaueError(f"{path}: no row has the {columns} of a patient of the corpus.")
    if repeats := len(ids) - len(listed):
        logger.warning("%s: %d rows repeat an earlier one.", path, repeats)
    if unmatched:
        logger.warning("%s: %d rows match no patient of the corpus.", path, len(unmatched))
    return np.array([listed.get(key, UNLISTED) for key in keys], dtype=np.int64)


def _refuse_lost_zeros(spare_rows: set[str], spare_patients: set[str], path: Path) -> None:
    """A spreadsheet turns 007 into 7, which would silently leave those patients out."""
    bare = {patient.lstrip("0") for patient in spare_patients - spare_rows if patient}
    if lost := sum(row.lstrip("0") in bare for row in spare_rows - spare_patients):
        raise CaueError(
            f"{path}: {lost} ids differ from the corpus's only in leading zeros. Save the patient_id column as text."
        )
