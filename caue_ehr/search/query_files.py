"""The files that a search reads: lists of ids, and a note."""

import logging
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.errors import CaueError
from caue_ehr.ingest.table_reader import LINE, Column, read_table, reading
from caue_ehr.ingest.values import refuse_rows
from caue_ehr.search.people import People
from caue_ehr.text.pieces import MAX_TEXT_CHARACTERS

logger = logging.getLogger(__name__)

PATIENT_HEADERS = ("patient_id", "hadm_id", "visit_id", "visit_occurrence_id", "id")
PERSON_HEADERS = ("subject_id", "person_id")
ANY_ID = Column("patient_id", PATIENT_HEADERS + PERSON_HEADERS)
NAMES_PATIENTS = Column("names_patients", PATIENT_HEADERS, required=False)
LINES_SHOWN = 5


def read_ids(path: Path, people: People, encoding: str) -> list[str]:
    """The patients that a list names. Under a header such as `subject_id` it names all admissions of those people."""
    table = read_table(path, [ANY_ID], [NAMES_PATIENTS], encoding=encoding, header_optional=True)
    ids = table["patient_id"]
    refuse_rows(table, ids.is_null(), "the id is empty.")
    # A person's number may equal another's visit number, so the header decides which kind is looked for.
    kinds = ("patient_id", "source_id") if NAMES_PATIENTS.name in table.column_names else ("subject_id",)
    known = pa.concat_arrays([people.table[kind].chunk(0) for kind in kinds])
    unknown = pc.invert(pc.is_in(ids, known))
    if pc.any(unknown).as_py():
        refuse_rows(
            table,
            pc.and_(unknown, pc.is_in(_loosely(ids), _loosely(known))),
            "the id differs from a known one only in case, leading zeros or punctuation. Export ids as text.",
        )
        if pc.all(unknown).as_py():
            raise CaueError(
                f"{path}: none of its ids is a known {kinds[0]}. "
                "Head the column patient_id for patients or admissions, and subject_id for people."
            )
        lines = table[LINE].filter(unknown).to_pylist()
        shown = ", ".join(map(str, lines[:LINES_SHOWN])) + ", …" * (len(lines) > LINES_SHOWN)
        logger.warning(
            "%s: %d of %d ids are unknown, and are passed over (line %s).", path, len(lines), len(ids), shown
        )
    named = pc.or_(*(pc.is_in(people.table[kind], ids) for kind in (kinds[0], kinds[-1])))
    return list(people.table["patient_id"].filter(named).to_pylist())


def _loosely(ids: pa.Array) -> pa.Array:
    """What is left of an id that a spreadsheet has taken for a number, or that was typed from memory."""
    return pc.replace_substring_regex(pc.utf8_lower(ids), r"^[^\pL1-9]+|[^\pL\pN]", "")


def read_note(path: Path, encoding: str) -> str:
    with path.open(encoding=encoding) as file, reading(str(path), encoding):
        text = file.read(MAX_TEXT_CHARACTERS + 1).removeprefix("\ufeff")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise CaueError(f"{path}: is longer than {MAX_TEXT_CHARACTERS:,} characters, the limit for a note.")
    if "\0" in text:
        raise CaueError(f"{path}: not plain {encoding} text. Save the note as a UTF-8 text file.")
    if not text.strip():
        raise CaueError(f"{path}: is empty.")
    return text
