"""Lists of patients as files. No verdict in one is ever lost."""

import re
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.errors import CaueError
from caue_ehr.ingest.headers import OTHER, Column, TableLayout
from caue_ehr.ingest.table_reader import read_batches
from caue_ehr.ingest.verdicts import MEETS, VERDICT, VERDICTS
from caue_ehr.search.query_files import CRITERIA, PatientList
from caue_ehr.search.results import Results
from caue_ehr.storage.outputs import FileOutput
from caue_ehr.storage.overlap import Paths
from caue_ehr.storage.sheets import ENDINGS, write_sheet

WRITTEN_ANEW = (
    r"rank|similarity|score|age|sex|last_note_time|reason\d+_\w+|\w+_(sentence|mention_status|note_id|note_time)"
)
"""Columns of an earlier round that the next one does not take over."""


class ListOutput(FileOutput):
    def __init__(self, path: Path, overwrite: bool, inputs: Paths) -> None:
        if path.suffix.lower() not in ENDINGS or path.is_dir():
            raise CaueError(f"{path}: name a file that ends in .csv, .xlsx or .parquet.")
        _refuse_verdicts(path)
        super().__init__(path, ENDINGS, overwrite, inputs)

    def write(self, table: pa.Table) -> None:
        with self.path() as path:
            write_sheet(table, path, {VERDICT.name: VERDICTS})
            _refuse_verdicts(self.target.local)


def _refuse_verdicts(path: Path) -> None:
    """A file that cannot be read as a table, as in another encoding, is spared if it so much as names the column."""
    if not path.is_file():
        return
    try:
        tables = read_batches(path, TableLayout((Column(VERDICT.name),)))
        has_verdicts = any(table[VERDICT.name].null_count < len(table) for table in tables)
    except CaueError:
        with path.open("rb") as file:
            has_verdicts = VERDICT.name.encode() in file.read(10_000).replace(b"\0", b"").lower()
    if has_verdicts:
        raise CaueError(
            f"{path}: holds verdicts, which are never replaced. Give it to --seeds, and name another output."
        )


def results_table(results: Results, earlier: PatientList | None = None) -> pa.Table:
    """After a review, the next round's file: the results, and then the rest of the earlier one."""
    table = pa.Table.from_pandas(results.to_pandas(), preserve_index=False)
    if earlier is None or not earlier.is_review:
        return table
    return carried_on(table.append_column(MEETS.name, pa.repeat("no", len(table))), earlier, every_row=True)


def carried_on(table: pa.Table, earlier: PatientList, every_row: bool) -> pa.Table:
    """The table with the earlier file's verdicts and further columns.

    Earlier rows that it lacks follow it, if the reviewer wrote in them. With `every_row` all do, and their
    `meets_criteria` stands too.
    """
    old = earlier.table
    further = [
        name for name in old.column_names if name.startswith(OTHER) and not re.fullmatch(WRITTEN_ANEW, name[1:-1])
    ]
    columns = {"patient_id": old["patient_id"], VERDICT.name: pa.array(earlier.verdicts, pa.string())}
    columns |= {MEETS.name: pa.array(["yes" if own and every_row else "no" for own in earlier.meets], pa.string())}
    columns |= {name.strip(OTHER): old[name] for name in further}
    columns |= {name: old[name] for name in ("index_time", CRITERIA.name) if name in old.column_names}
    old = pa.table(columns)

    rows = earlier.rows_of(table["patient_id"])
    for name in old.column_names:
        if name not in table.column_names:
            table = table.append_column(name, old[name].take(rows))
        elif name == VERDICT.name or (name == MEETS.name and every_row):
            merged = pc.coalesce(old[name].take(rows), table[name])
            table = table.set_column(table.column_names.index(name), name, merged)
    lacking = pc.invert(pc.is_in(pa.array(range(len(old))), rows))
    written = [VERDICT.name, *(name.strip(OTHER) for name in further if name.strip(OTHER) != "subject_id")]
    rest = old.filter(pc.and_(lacking, reduce(pc.or_, (old[name].is_valid() for name in written), every_row)))
    return pa.concat_tables([table, rest], promote_options="permissive")
