"""Whom a list of opt-outs names, and whom a corpus's earlier lists did."""

import logging
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.corpus.reader import Corpus
from caue_ehr.corpus.register import Register
from caue_ehr.errors import CaueError
from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.patient_tables import ANY_ID, PERSON_IDS
from caue_ehr.ingest.selection import refuse_lost_zeros
from caue_ehr.ingest.table_reader import read_table
from caue_ehr.ingest.values import cells, refuse_rows
from caue_ehr.storage.places import LocalPlace, Place

logger = logging.getLogger(__name__)

PERSON_ID = Column("person_id", PERSON_IDS, required=False)


class Ids(NamedTuple):
    key: str
    subject: str | None
    patient: str

    @property
    def person(self) -> str:
        return self.subject or self.key


def known_ids(new: Iterable[DataFrame], stored: pa.Table | None) -> list[Ids]:
    """Of rows with `key` and `subject_id`, and of the patients of the corpus that is added to."""
    found: set[Ids] = set()
    for rows in new:
        columns = "key", "subject_id", "patient_id" if "patient_id" in rows.columns else "key"
        found.update(Ids(*row) for row in rows.where(F.col("key").isNotNull()).select(*columns).distinct().collect())
    if stored:
        found.update(map(Ids, *(stored[name].to_pylist() for name in ("source_id", "subject_id", "patient_id"))))
    return list(found)


def with_list(register: Register, path: Path, encoding: str, known: list[Ids]) -> Register:
    """With the people who are listed, by their own id or by that of any of their visits, known yet or not."""
    table = read_table(path, [ANY_ID], [PERSON_ID], encoding=encoding, header_optional=True)
    refuse_rows(table, table["patient_id"].is_null(), "the id is empty.")
    # A person's number may equal another's visit number, so the header decides which is looked for.
    people = set(cells(table, PERSON_ID.name).drop_null().to_pylist())
    keys = set(table["patient_id"].filter(pc.is_null(cells(table, PERSON_ID.name))).to_pylist())
    known_people, known_keys = {ids.person for ids in known}, {own for ids in known for own in (ids.key, ids.patient)}
    for listed, present in ((people, known_people), (keys, known_keys)):
        refuse_lost_zeros(listed - present, present - listed, f"{path}: the list")
    if not keys & known_keys and keys & known_people:
        raise CaueError(f"{path}: names no visit, but its ids are those of people. Head the column person_id.")
    found = len(people & known_people) + len(keys & known_keys)
    logger.info("%s: %d of its %d ids are found, and those people are removed.", path, found, len(people) + len(keys))

    people |= {ids.person for ids in known if ids.key in keys or ids.patient in keys}
    are_people = all(ids.key == ids.person for ids in known)
    return register.adding(people | (keys - known_keys), people | keys) if are_people else register.adding(people, keys)


def removed_keys(register: Register, known: list[Ids]) -> tuple[frozenset[str], Register]:
    """All keys of the people who are removed, and the register with the ids by which they are known now."""
    named = register.excludes([ids.key for ids in known], [ids.subject for ids in known])
    people = {ids.person for ids in compress(known, named)}
    theirs = [ids for ids in known if ids.person in people]
    keys = frozenset(ids.key for ids in theirs)
    return keys, register.adding(people, keys | {ids.patient for ids in theirs})


def with_earlier_ids(register: Register, replaced: Place) -> Register:
    """A new build may give people other ids than the corpus that it replaces, whose models know them by the old."""
    if not isinstance(replaced, LocalPlace) or replaced.is_empty():
        return register
    try:
        stored = Corpus(replaced.local).patients
    except CaueError:  # A new build is how a damaged corpus is mended.
        return register
    return removed_keys(register, known_ids([], stored))[1]
