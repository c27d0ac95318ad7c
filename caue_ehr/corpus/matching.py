"""Find the corpus's patients in a user's table, such as an outcome or a split."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from caue_ehr.corpus.tables import LINE, Column, parse_times, read_table
from caue_ehr.corpus.values import refuse_rows
from caue_ehr.errors import CaueError

logger = logging.getLogger(__name__)

UNLISTED = -1
PERSON_IDS = ("patient_id", "person_id", "subject_id", "id")
VISIT_IDS = ("patient_id", "visit_id", "visit_occurrence_id", "hadm_id", "id")
INDEX_TIME = Column("index_time", ("index_time", "index_datetime", "index_date", "cohort_start_date"), required=False)


def read_patient_table(path: Path, patients: pa.Table, column: Column, encoding: str) -> pa.Table:
    """The columns `patient_id` and `column`, and `index_time` if both the table and the corpus have one."""
    # A person's number may equal another's visit number, so only the corpus's own kind of id is looked for.
    ids = Column("patient_id", PERSON_IDS if patients["source_id"].equals(patients["subject_id"]) else VISIT_IDS)
    optional = [INDEX_TIME] if patients["index_time"].null_count < len(patients) else []
    table = read_table(path, [ids, column], optional, encoding=encoding, header_optional=True)
    refuse_rows(table, table["patient_id"].is_null(), "patient_id is empty.")
    return table


def values_by_patient(patients: pa.Table, table: pa.Table, values: NDArray[np.int64], path: Path) -> NDArray[np.int64]:
    """For each patient, the value of its row, or `UNLISTED`.

    A row names a patient as the corpus does, or as the input did. The second covers all of a patient's index times,
    unless the table has index times too.
    """
    timed = "index_time" in table.column_names
    row_times = parse_times(table, "index_time").to_pylist() if timed else [None] * len(table)
    own_times = patients["index_time"].to_pylist() if timed else [None] * len(patients)

    listed: dict[tuple[str, object], int] = {}
    for row, key in enumerate(zip(table["patient_id"].to_pylist(), row_times, strict=True)):
        if listed.setdefault(key, values[row]) != values[row]:
            raise CaueError(f"{path}: line {table[LINE][row]}: an earlier row gives this patient another value.")
    ids = zip(patients["patient_id"].to_pylist(), patients["source_id"].to_pylist(), own_times, strict=True)
    keys = [(own if (own, time) in listed else source, time) for own, source, time in ids]

    unmatched = listed.keys() - set(keys)
    _refuse_lost_zeros({id for id, _ in unmatched}, {key[0] for key in keys if key not in listed}, path)
    if len(unmatched) == len(listed):
        columns = "patient_id and index_time" if timed else "patient_id"
        raise CaueError(f"{path}: no row has the {columns} of a patient of the corpus.")
    if repeats := len(table) - len(listed):
        logger.warning("%s: rows that repeat an earlier one: %d.", path, repeats)
    if unmatched:
        logger.warning("%s: rows that match no patient of the corpus: %d.", path, len(unmatched))
    return np.array([listed.get(key, UNLISTED) for key in keys], dtype=np.int64)


def _refuse_lost_zeros(spare_rows: set[str], spare_patients: set[str], path: Path) -> None:
    """A spreadsheet turns 007 into 7, which would silently leave those patients out."""
    bare = {patient.lstrip("0") for patient in spare_patients - spare_rows}
    if lost := sum(row.lstrip("0") in bare for row in spare_rows - spare_patients):
        raise CaueError(
            f"{path}: {lost} ids differ from the corpus's only in leading zeros. Save the patient_id column as text."
        )
