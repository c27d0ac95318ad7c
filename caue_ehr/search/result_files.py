"""Lists of patients as files. No verdict in one is ever lost."""

from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.errors import CaueError
from caue_ehr.ingest.exact_ids import Ids, with_exact_ids
from caue_ehr.ingest.review_columns import (
    CRITERIA,
    FORMAT_VERSION,
    HISTORY,
    IN_COHORT,
    MEETS,
    NOTE_TIME,
    READ_AGAIN,
    VERDICT,
    VERSION,
    WRITTEN_ANEW,
    further_columns,
    users_columns,
)
from caue_ehr.ingest.table_reader import read_batches
from caue_ehr.ingest.verdicts import VERDICTS, YES, edits_membership, list_layout, note_times
from caue_ehr.search.query_files import LIST_COLUMNS, PatientList
from caue_ehr.search.results import Results
from caue_ehr.storage.outputs import FileOutput
from caue_ehr.storage.overlap import Paths, refuse_overlap
from caue_ehr.storage.sheets import ENDINGS, write_sheet


class ListOutput(FileOutput):
    def __init__(self, path: Path, overwrite: bool, inputs: Paths) -> None:
        if path.suffix.lower() not in ENDINGS or path.is_dir():
            raise CaueError(f"{path}: name a file that ends in .csv, .xlsx or .parquet.")
        refuse_overlap(path, inputs)
        _refuse_verdicts(path)
        super().__init__(path, ENDINGS, overwrite, inputs)

    def write(self, table: pa.Table) -> None:
        with self.path() as path:
            write_sheet(table, path, {VERDICT.name: VERDICTS})
            _refuse_verdicts(self.target.local)


def may_hold_verdicts(path: Path) -> bool:
    """Whether anyone has written in a list. A file that cannot be read as one, as in another encoding, may too."""
    if not path.is_file() or not path.stat().st_size:
        return False
    try:
        for table in read_batches(path, list_layout(LIST_COLUMNS)):
            names = {VERDICT.name} if MEETS.name in table.column_names else {VERDICT.name, IN_COHORT.name}
            written = [*users_columns(table).values(), *(table[name] for name in names & set(table.column_names))]
            if any(own.null_count < len(own) for own in written) or pc.any(edits_membership(table)).as_py():
                return True
    except CaueError:
        return True
    return False


def _refuse_verdicts(path: Path) -> None:
    if may_hold_verdicts(path):
        raise CaueError(
            f"{path}: holds verdicts, or something else that a person wrote, which not even --overwrite replaces. "
            "Name another output."
        )


def results_table(results: Results, known: Ids, earlier: PatientList | None = None) -> pa.Table:
    """After a review, the next round's file: the results, and then the rest of the earlier one."""
    table = pa.Table.from_pandas(results.to_pandas(), preserve_index=False)
    if earlier is None or not earlier.is_review:
        return with_exact_ids(table, known)
    table = carried_on(table.append_column(MEETS.name, pa.repeat("no", len(table))), earlier, every_row=True)
    return as_review_file(table, known)


def as_review_file(table: pa.Table, known: Ids) -> pa.Table:
    """With the columns that follow from the others. `known` are all patients' ids."""
    member = pc.equal(pc.coalesce(table[VERDICT.name], table[MEETS.name]), YES)
    table = table.add_column(table.column_names.index(MEETS.name) + 1, IN_COHORT.name, pc.if_else(member, "yes", "no"))
    return with_exact_ids(table, known).append_column(VERSION.name, pa.repeat(str(FORMAT_VERSION), len(table)))


def carried_on(table: pa.Table, earlier: PatientList, every_row: bool) -> pa.Table:
    """The table with the earlier file's verdicts and further columns.

    Earlier rows that it lacks follow it, if the reviewer wrote in them. With `every_row` all do, and their
    `meets_criteria` stands too.
    """
    old = earlier.table
    further = {name: column for name, column in further_columns(old).items() if not WRITTEN_ANEW.fullmatch(name)}
    columns = {"patient_id": old["patient_id"], VERDICT.name: pa.array(earlier.verdicts, pa.string())}
    columns |= {MEETS.name: pa.array(["yes" if own and every_row else "no" for own in earlier.meets], pa.string())}
    if any(earlier.again):
        columns[READ_AGAIN.name] = pa.array(["yes" if own else None for own in earlier.again], pa.string())
    columns |= further
    if "index_time" in old.column_names:
        columns |= {"index_time": old["index_time"], NOTE_TIME.name: note_times(old)}
    if earlier.criteria:
        columns[CRITERIA.name] = pa.repeat(earlier.criteria, len(old))
    if HISTORY.name in old.column_names:
        columns[HISTORY.name] = old[HISTORY.name]
    old = pa.table(columns)

    rows = earlier.rows_of(table["patient_id"])
    for name in old.column_names:
        if name not in table.column_names:
            table = table.append_column(name, old[name].take(rows))
        elif name == VERDICT.name or (name == MEETS.name and every_row):
            merged = pc.coalesce(old[name].take(rows), table[name])
            table = table.set_column(table.column_names.index(name), name, merged)
    lacking = pc.invert(pc.is_in(pa.array(range(len(old))), rows))
    written = {VERDICT.name, READ_AGAIN.name, *further} & set(old.column_names) - {"subject_id"}
    rest = old.filter(pc.and_(lacking, reduce(pc.or_, (old[name].is_valid() for name in written), every_row)))
    return pa.concat_tables([table, rest], promote_options="permissive")
