"""The files that a search reads: lists of ids, and a note."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.corpus.register import Register
from caue_ehr.errors import CaueError
from caue_ehr.ingest.exact_ids import refuse_twins
from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.patient_tables import INDEX_TIME
from caue_ehr.ingest.review_columns import CRITERIA, HISTORY, MEETS, NOTE_TIME, READ_AGAIN, VERDICT
from caue_ehr.ingest.table_reader import read_whole, reading
from caue_ehr.ingest.values import LINE, cells, parse_flags, refuse_rows, source_of
from caue_ehr.ingest.verdicts import YES, is_member, list_layout, parse_verdicts, read_listed
from caue_ehr.text.pieces import MAX_TEXT_CHARACTERS

logger = logging.getLogger(__name__)

PATIENT_HEADERS = ("patient_id", "hadm_id", "visit_id", "visit_occurrence_id", "id")
PERSON_HEADERS = ("subject_id", "person_id")
ANY_ID = Column("patient_id", PATIENT_HEADERS + PERSON_HEADERS)
NAMES_PATIENTS = Column("names_patients", PATIENT_HEADERS, required=False)
LIST_COLUMNS = (ANY_ID, NAMES_PATIENTS, INDEX_TIME)
LINES_SHOWN = 5


def question_of(criteria: str | None) -> tuple[str, ...]:
    """What stays the same when criteria are typed again in another case or spacing."""
    return tuple(re.findall(r"\w+|\S", (criteria or "").casefold()))


@dataclass(frozen=True)
class PatientList:
    """A review, or a bare list, which accepts all that it names."""

    table: pa.Table
    """As it was read, with the further columns."""
    rows: dict[str, int]
    """Each known patient that it names, to its row of the table."""
    verdicts: list[str | None]
    meets: list[bool]
    """Whether criteria list the row. In a user's own table, those without a verdict are the ones to read."""
    again: list[bool]
    """Whether the row was accepted for other criteria, and fails these."""
    criteria: str | None
    """The question that the verdicts answer."""

    @property
    def is_review(self) -> bool:
        return VERDICT.name in self.table.column_names

    @property
    def members(self) -> list[str]:
        member = is_member(self.table, pa.array(self.verdicts, pa.string())).to_pylist()
        return [patient for patient, row in self.rows.items() if member[row]]

    def answers(self, criteria: str) -> bool:
        """A user's own list states no question, so it answers the one that it is given with."""
        is_own = self.criteria is None and MEETS.name not in self.table.column_names
        return is_own or question_of(self.criteria) == question_of(criteria)

    def carried_to(self, criteria: str, meeting: set[str]) -> "PatientList":
        """As verdicts on other criteria, which these patients meet. The accepted who do not are to be read again."""
        met = {row for patient, row in self.rows.items() if patient in meeting}
        fails = [verdict == YES and row not in met for row, verdict in enumerate(self.verdicts)]
        outdated = {INDEX_TIME.name, NOTE_TIME.name, HISTORY.name} & set(self.table.column_names)
        return replace(
            self,
            table=self.table.drop_columns(list(outdated)),
            verdicts=[None if own else verdict for own, verdict in zip(fails, self.verdicts, strict=True)],
            again=[
                own or (self.again[row] and row not in met and not self.verdicts[row]) for row, own in enumerate(fails)
            ],
            criteria=criteria,
        )

    def rows_of(self, patient_ids: pa.Array | pa.ChunkedArray) -> pa.Array:
        """Null for a patient that it does not name."""
        return pa.array([self.rows.get(patient) for patient in patient_ids.to_pylist()], pa.int64())

    def judged(self, verdict: str) -> list[str]:
        return [patient for patient, row in self.rows.items() if self.verdicts[row] == verdict]

    def require_verdicts(self) -> "PatientList":
        if not any(self.verdicts):
            raise CaueError(f"{source_of(self.table)}: no verdict is filled in. Write yes, no or unsure, and save it.")
        return self


def read_list(
    path: Path,
    patients: pa.Table,
    encoding: str,
    cohort_definition_id: int | None = None,
    registers: Sequence[Register] = (),
) -> PatientList:
    """A file for `--seeds` or `--cohort`, without the rows of the people that the registers have as removed."""
    table = read_listed(path, list_layout(LIST_COLUMNS, encoding, header_optional=True), cohort_definition_id)
    for register in registers:
        table = _without_removed(table, patients, register)
    rows, verdicts = _known_rows(table, patients), parse_verdicts(table)
    return PatientList(
        table,
        rows,
        verdicts.to_pylist(),
        meets=pc.coalesce(parse_flags(table, MEETS.name), verdicts.is_null()).to_pylist(),
        again=parse_flags(table, READ_AGAIN.name).fill_null(False).to_pylist(),
        criteria=_criteria(table, rows, verdicts),
    )


def read_ids(path: Path, patients: pa.Table, encoding: str) -> list[str]:
    """All the patients that a file names, whatever it says of them."""
    return list(_known_rows(read_whole(path, list_layout(LIST_COLUMNS, encoding, header_optional=True)), patients))


def _without_removed(table: pa.Table, patients: pa.Table, register: Register) -> pa.Table:
    """Other unknown rows are carried on with their verdicts. These quote someone who has opted out."""
    if not register.has_removals:
        return table
    ids, are_patients = table["patient_id"].fill_null(""), NAMES_PATIENTS.name in table.column_names
    removed = (register.had_patients if are_patients else register.had_people)(ids.to_pylist())
    removed &= ~pc.is_in(ids, patients["patient_id" if are_patients else "subject_id"].combine_chunks()).to_numpy()
    if len(table) and removed.all():
        raise CaueError(f"{source_of(table)}: all whom it names were removed from the corpus.")
    if removed.any():
        logger.warning("%s: passes over %d who were removed from the corpus.", source_of(table), removed.sum())
    return table.filter(~removed)


def _known_rows(table: pa.Table, patients: pa.Table) -> dict[str, int]:
    """Under a header such as `subject_id`, a row names all admissions of a person."""
    path, ids = source_of(table), table["patient_id"]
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
    refuse_twins(table, ids, known)
    row = pc.coalesce(*(pc.index_in(patients[kind], ids.combine_chunks()) for kind in kinds))
    return dict(
        zip(patients["patient_id"].filter(row.is_valid()).to_pylist(), row.drop_null().to_pylist(), strict=True)
    )


def _criteria(table: pa.Table, rows: dict[str, int], verdicts: pa.Array) -> str | None:
    """The first that the file states. Verdicts on any others, as in two reviews pasted together, are refused."""
    stated = cells(table, CRITERIA.name)
    first, *others = stated.drop_null().unique().to_pylist() or [None]
    others = [own for own in others if question_of(own) != question_of(first)]
    is_known = pc.is_in(pa.array(range(len(table))), pa.array(rows.values(), pa.int64()))
    refuse_rows(
        table,
        pc.and_(pc.is_in(stated, pa.array(others, pa.string())), pc.and_(is_known, verdicts.is_valid())),
        "this verdict answers other criteria than the first row's. Keep each question in its own file.",
    )
    return None if first is None else str(first)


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
