"""Whom a list of opt-outs names."""

import logging
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.patient_tables import ANY_ID, PERSON_IDS
from caue_ehr.ingest.selection import refuse_lost_zeros
from caue_ehr.ingest.table_reader import read_table
from caue_ehr.ingest.values import refuse_rows

logger = logging.getLogger(__name__)

PERSON_ID = Column("person_id", PERSON_IDS, required=False)


def keys_to_remove(path: Path, encoding: str, new: Iterable[DataFrame], stored: pa.Table | None) -> frozenset[str]:
    """All keys of the people who are listed, by their own id or by that of any of their visits.

    `new` and `stored` have `key` and `subject_id`.
    """
    table = read_table(path, [ANY_ID], [PERSON_ID], encoding=encoding, header_optional=True)
    refuse_rows(table, table["patient_id"].is_null(), "the id is empty.")
    pairs = {
        (key, subject or key)
        for rows in new
        for key, subject in rows.select("key", "subject_id").distinct().where(F.col("key").isNotNull()).collect()
    }
    pairs |= set(zip(*stored.to_pydict().values(), strict=True)) if stored else set()
    # A person's number may equal another's visit number, so the header decides which is looked for.
    by_person = PERSON_ID.name in table.column_names
    listed, known = (
        set(table[PERSON_ID.name if by_person else "patient_id"].to_pylist()) - {None},
        {pair[by_person] for pair in pairs},
    )
    refuse_lost_zeros(listed - known, known - listed, f"{path}: the list")
    logger.info("%s: %d of its %d ids are found, and those people are removed.", path, len(listed & known), len(listed))
    people = {subject for key, subject in pairs if (key, subject)[by_person] in listed}
    return frozenset(listed - known if not by_person else ()) | {key for key, subject in pairs if subject in people}
