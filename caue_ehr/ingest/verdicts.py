"""The one reader of lists of patients: their verdicts, and who is therefore in the cohort."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.errors import CaueError
from caue_ehr.ingest.exact_ids import EXACT_ID
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.review_columns import (
    COHORT_ID,
    CRITERIA,
    FORMAT_VERSION,
    IN_COHORT,
    MEETS,
    NAMES_REMARKS,
    NAMES_VERDICTS,
    NOTE_TIME,
    REVIEW_COLUMNS,
    VERDICT,
    VERSION,
    plain_header,
    users_columns,
)
from caue_ehr.ingest.table_reader import read_whole
from caue_ehr.ingest.values import (
    FLAGS,
    cells,
    parse_choices,
    parse_flags,
    parse_numbers,
    plain_names,
    refuse_rows,
    source_of,
)
from caue_ehr.text.terminal import printable

YES, NO, UNSURE = VERDICTS = ("yes", "no", "unsure")
SPELLINGS = {
    **{word: YES if flag else NO for word, flag in FLAGS.items()},
    **dict.fromkeys(["accept", "accepted", "include", "included", "keep", "✓", "✔"], YES),
    **dict.fromkeys(["reject", "rejected", "exclude", "excluded", "drop"], NO),
    **dict.fromkeys(["unsure", "u", "?", "maybe", "unclear", "uncertain", "not sure"], UNSURE),
}
COHORTS_SHOWN = 10


def list_layout(columns: Sequence[Column], encoding: str = "utf-8", header_optional: bool = False) -> TableLayout:
    return TableLayout((*columns, *REVIEW_COLUMNS, COHORT_ID, EXACT_ID), encoding, header_optional, keeps_others=True)


def read_listed(path: Path, layout: TableLayout, cohort_definition_id: int | None) -> pa.Table:
    """The rows of one cohort. No column but `verdict` says who belongs, or the file is refused."""
    table = read_whole(path, layout)
    if (version := pc.max(parse_numbers(table, VERSION.name)).as_py() or 1) > FORMAT_VERSION:
        raise CaueError(
            f"{path}: review format {version:g} is newer than this release reads ({FORMAT_VERSION}). Upgrade caue-ehr."
        )
    if VERDICT.name in table.column_names:
        _refuse_verdicts_elsewhere(table)
    elif unknown := [*users_columns(table), *(own.name for own in REVIEW_COLUMNS if own.name in table.column_names)]:
        raise CaueError(
            f'{path}: there is no column "verdict", and {_quoted(unknown[0])} may say who belongs. '
            "Name the column of yes and no verdict. If every row belongs, keep only the ids and index times."
        )
    return _one_cohort(table, cohort_definition_id)


def parse_verdicts(table: pa.Table, keys: tuple[str, ...] = ("patient_id",)) -> pa.Array:
    """Each row's verdict, or null. Rows with the same keys share one. A bare list accepts all that it names."""
    if VERDICT.name not in table.column_names:
        return pa.repeat(YES, len(table))
    problem = "is not yes, no, unsure or empty. Write one of these, or empty the cell if the patient is unread."
    verdicts = parse_choices(table, VERDICT.name, SPELLINGS, problem)
    refuse_rows(table, pc.and_(verdicts.is_null(), cells(table, VERDICT.name).is_valid()), f"verdict {problem}")
    rows = list(zip(*(table[key].to_pylist() for key in keys), strict=True))
    first: dict[tuple[str, ...], str] = {}
    differs = [
        bool(own) and first.setdefault(row, own) != own for row, own in zip(rows, verdicts.to_pylist(), strict=True)
    ]
    refuse_rows(table, pa.array(differs, pa.bool_()), "an earlier row gives this patient another verdict.")
    return pa.array(map(first.get, rows), pa.string())


def is_member(table: pa.Table, verdicts: pa.Array) -> pa.Array:
    """Accepted, or listed by the criteria and not yet reviewed."""
    member = pc.coalesce(pc.equal(verdicts, YES), parse_flags(table, MEETS.name))
    refuse_rows(table, member.is_null(), "verdict is empty, and no criteria list this patient. Write yes or no.")
    return member


def note_times(table: pa.Table) -> pa.Array:
    """As text, the time of the note that set each row's index time. Only `caue cohort` writes such a row."""
    is_first_format = {MEETS.name, CRITERIA.name} <= set(table.column_names) and VERSION.name not in table.column_names
    return cells(table, "index_time" if is_first_format else NOTE_TIME.name)


def edits_membership(table: pa.Table) -> pa.Array:
    """The rows in which `in_cohort`, which follows from the verdict, was changed instead of it."""
    differs = pc.not_equal(parse_flags(table, IN_COHORT.name), parse_flags(table, MEETS.name))
    return pc.and_(differs.fill_null(False), cells(table, VERDICT.name).is_null())


def _refuse_verdicts_elsewhere(table: pa.Table) -> None:
    """A column of yes and no that is also filled beside verdicts records something else, unless its name says not."""
    unread = table[VERDICT.name].is_null()
    for header, column in users_columns(table).items():
        if not NAMES_VERDICTS.search(plain_header(header)):
            words = pc.is_in(plain_names(column.drop_null()), pa.array(SPELLINGS))
            is_beside = column.filter(pc.invert(unread)).drop_null()
            if NAMES_REMARKS.match(plain_header(header)) or is_beside or 2 * (pc.sum(words).as_py() or 0) < len(words):
                continue
        refuse_rows(
            table,
            pc.and_(unread, column.is_valid()),
            f'{_quoted(header)} seems to hold a verdict, but the column "verdict" is empty. Move the verdicts there. '
            'If they are none, name that column "comment".',
        )
    refuse_rows(
        table,
        edits_membership(table),
        "in_cohort is not what the criteria say, but verdict is empty. Write the verdict, or empty in_cohort too.",
    )


def _one_cohort(table: pa.Table, chosen: int | None) -> pa.Table:
    """OMOP's COHORT holds all cohorts of a study, such as the target and the outcome."""
    if COHORT_ID.name not in table.column_names:
        return table
    numbers = parse_numbers(table, COHORT_ID.name)
    found = sorted(numbers.unique().drop_null().to_pylist())
    if found:
        refuse_rows(table, numbers.is_null(), f"{COHORT_ID.name} is empty.")
    if chosen is None and len(found) <= 1:
        return table
    if chosen is None or chosen not in found:
        shown = ", ".join(f"{own:.0f}" for own in found[:COHORTS_SHOWN]) + ", …" * (len(found) > COHORTS_SHOWN)
        raise CaueError(
            f"{source_of(table)}: holds {'several cohorts' if chosen is None else f'no cohort {chosen}'}; "
            f"its {COHORT_ID.name} is {shown or 'empty'}. Choose one with --set {COHORT_ID.name}=N."
        )
    return table.filter(pc.equal(numbers, float(chosen)))


def _quoted(header: str) -> str:
    return f'the column "{printable([header[:40]])}"'
