"""Find the corpus's patients in a user's table, such as an outcome or a split."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from caue_ehr.errors import CaueError
from caue_ehr.ingest.exact_ids import EXACT_ID, refuse_twins
from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.table_reader import read_table
from caue_ehr.ingest.text_files import utf8_or
from caue_ehr.ingest.values import LINE, parse_times, refuse_rows

logger = logging.getLogger(__name__)

UNLISTED = -1
PERSON_IDS = ("person_id", "subject_id")
VISIT_IDS = ("visit_id", "visit_occurrence_id", "hadm_id")
ANY_ID = Column("patient_id", ("patient_id", "id", *PERSON_IDS, *VISIT_IDS))
INDEX_TIME = Column("index_time", ("index_time", "index_datetime", "index_date", "cohort_start_date"), required=False)


def read_patient_table(path: Path, patients: pa.Table, column: Column, encoding: str) -> pa.Table:
    """The columns `patient_id` and `column`, and `index_time` if both the table and the corpus have one.

    The column `own_id` is absent if the table lists people and the corpus their visits.
    """
    # A person's number may equal another's visit number, so the two kinds of id are never taken for each other.
    of_people = patients["source_id"].equals(patients["subject_id"])
    own = ("patient_id", *PERSON_IDS, "id") if of_people else (*VISIT_IDS, "patient_id", "id")
    optional = [Column("own_id", own, required=False), EXACT_ID]
    optional += [INDEX_TIME] if patients["index_time"].null_count < len(patients) else []
    by_place = column.headers[0] == column.name  # A column that the user has named must be found by that name.
    table = read_table(path, [ANY_ID, column], optional, encoding=utf8_or(encoding, path), header_optional=by_place)
    if "own_id" in table.column_names:
        table = table.drop_columns("patient_id").append_column("patient_id", table["own_id"])
    elif of_people:
        raise CaueError(
            f"{path}: lists visits, but the corpus's patients are people. "
            "If these are the corpus's ids, name the column patient_id."
        )
    refuse_rows(table, table["patient_id"].is_null(), "patient_id is empty.")
    return table


def listed_as(patients: pa.Table, table: pa.Table) -> pa.ChunkedArray:
    """Each patient's id of the kind that the table has. Visits and index times may share one."""
    return patients["source_id" if "own_id" in table.column_names else "subject_id"]


def values_by_patient(patients: pa.Table, table: pa.Table, values: NDArray[np.int64], path: Path) -> NDArray[np.int64]:
    """For each patient, the value of its row, or `UNLISTED`.

    A row names a patient as the corpus does, as the input did, or by its subject. The last two cover all of its index
    times, unless the table has index times too.
    """
    timed = "index_time" in table.column_names
    row_times = parse_times(table, "index_time").to_pylist() if timed else [None] * len(table)
    own_times = patients["index_time"].to_pylist() if timed else [None] * len(patients)

    listed: dict[tuple[str, object], int] = {}
    for row, key in enumerate(zip(table["patient_id"].to_pylist(), row_times, strict=True)):
        if listed.setdefault(key, values[row]) != values[row]:
            raise CaueError(f"{path}: line {table[LINE][row]}: an earlier row gives this patient another value.")
    ids = zip(patients["patient_id"].to_pylist(), patients["source_id"].to_pylist(), strict=True)
    keys = [
        (own if own != source and (own, time) in listed else shared, time)
        for (own, source), shared, time in zip(ids, listed_as(patients, table).to_pylist(), own_times, strict=True)
    ]

    unmatched = listed.keys() - set(keys)
    _refuse_lost_zeros({id for id, _ in unmatched}, {key[0] for key in keys if key not in listed}, path)
    refuse_twins(table, table["patient_id"], listed_as(patients, table))
    if len(unmatched) == len(listed):
        columns = "patient_id and index_time" if timed else "patient_id"
        raise CaueError(f"{path}: no row has the {columns} of a patient of the corpus.")
    if repeats := len(table) - len(listed):
        logger.warning("%s: rows that repeat an earlier one: %d.", path, repeats)
    if unmatched:
        logger.warning("%s: rows that match no patient of the corpus: %d.", path, len(unmatched))
    return np.array([listed.get(key, UNLISTED) for key in keys], dtype=np.int64)


def _refuse_lost_zeros(spare_rows: set[str], spare_patients: set[str], path: Path) -> None:
    """Refuse ids that match only without their leading zeros.

    A spreadsheet turns 007 into 7, which would silently leave those patients out.
    """
    bare = {patient.lstrip("0") for patient in spare_patients - spare_rows}
    if lost := sum(row.lstrip("0") in bare for row in spare_rows - spare_patients):
        raise CaueError(
            f"{path}: {lost} ids differ from the corpus's only in leading zeros. Save the patient_id column as text."
        )
