"""The files that a search reads: lists of ids, and a note."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.errors import CaueError
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.patient_tables import INDEX_TIME
from caue_ehr.ingest.table_reader import LINE, read_whole, reading
from caue_ehr.ingest.values import cells, refuse_rows, source_of
from caue_ehr.ingest.verdicts import MEETS, VERDICT, YES, is_member, meets_criteria, parse_verdicts
from caue_ehr.text.pieces import MAX_TEXT_CHARACTERS

logger = logging.getLogger(__name__)

PATIENT_HEADERS = ("patient_id", "hadm_id", "visit_id", "visit_occurrence_id", "id")
PERSON_HEADERS = ("subject_id", "person_id")
ANY_ID = Column("patient_id", PATIENT_HEADERS + PERSON_HEADERS)
NAMES_PATIENTS = Column("names_patients", PATIENT_HEADERS, required=False)
CRITERIA = Column("criteria", required=False)
LINES_SHOWN = 5


@dataclass(frozen=True)
class PatientList:
    """A user's list. One without a `verdict` column accepts all that it names."""

    table: pa.Table
    """As it was read, with the further columns."""
    rows: dict[str, int]
    """Each known patient that it names, to its row of the table."""
    verdicts: list[str | None]
    meets: list[bool]

    @property
    def is_review(self) -> bool:
        return VERDICT.name in self.table.column_names

    @property
    def criteria(self) -> str | None:
        """The criteria of the run that wrote it."""
        return next(iter(cells(self.table, CRITERIA.name).drop_null().to_pylist()), None)

    @property
    def members(self) -> list[str]:
        member = is_member(pa.array(self.verdicts, pa.string()), pa.array(self.meets, pa.bool_())).to_pylist()
        return [patient for patient, row in self.rows.items() if member[row]]

    def rows_of(self, patient_ids: pa.Array | pa.ChunkedArray) -> pa.Array:
        """Null for a patient that it does not name."""
        return pa.array([self.rows.get(patient) for patient in patient_ids.to_pylist()], pa.int64())

    def judged(self, verdict: str) -> list[str]:
        return [patient for patient, row in self.rows.items() if self.verdicts[row] == verdict]

    def require_verdicts(self) -> "PatientList":
        if not any(self.verdicts):
            raise CaueError(f"{source_of(self.table)}: no verdict is filled in. Write yes, no or unsure, and save it.")
        return self


def read_list(path: Path, patients: pa.Table, encoding: str) -> PatientList:
    """Under a header such as `subject_id`, a row names all admissions of a person."""
    columns = (ANY_ID, NAMES_PATIENTS, INDEX_TIME, VERDICT, MEETS, CRITERIA)
    table = read_whole(path, TableLayout(columns, encoding, header_optional=True, keeps_others=True))
    ids = table["patient_id"]
    refuse_rows(table, ids.is_null(), "the id is empty.")
    # A person's number may equal another's visit number, so the header decides which kind is looked for.
    kinds = ("patient_id", "source_id") if NAMES_PATIENTS.name in table.column_names else ("subject_id",)
    known = pa.concat_arrays([patients[kind].combine_chunks() for kind in kinds])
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
    row = pc.coalesce(*(pc.index_in(patients[kind], ids.combine_chunks()) for kind in kinds))
    rows = dict(
        zip(patients["patient_id"].filter(row.is_valid()).to_pylist(), row.drop_null().to_pylist(), strict=True)
    )
    if VERDICT.name not in table.column_names:
        return PatientList(table, rows, [YES] * len(table), [False] * len(table))
    return PatientList(table, rows, parse_verdicts(table).to_pylist(), meets_criteria(table).to_pylist())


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
