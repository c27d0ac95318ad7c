"""Ids that a spreadsheet could turn into another patient's, as it turns 0077 into 77."""

from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.review_columns import MEETS, VERSION
from caue_ehr.ingest.values import cells, refuse_rows

EXACT_ID = Column("exact_id", required=False)
"""The id after a "#", which keeps it text."""
PADDED = r"^0+(\d+)$"
Ids: TypeAlias = pa.Array | pa.ChunkedArray


def with_exact_ids(table: pa.Table, known: Ids) -> pa.Table:
    """A list to be written, with `EXACT_ID` if it names an id that another becomes without its zeros."""
    ids = table["patient_id"].cast(pa.string())
    if not pc.any(pc.is_in(ids, _unpadded(_padded(known)))).as_py():
        return table
    return table.append_column(EXACT_ID.name, _marked(ids))


def refuse_twins(table: pa.Table, ids: Ids, known: Ids) -> None:
    """Refuse 77 where 0077 is known too, unless the file shows that it means 77."""
    is_first_format = MEETS.name in table.column_names and VERSION.name not in table.column_names
    if is_first_format and len(_padded(ids)):  # It has no exact ids, but its zeros are still there.
        return
    padded = _padded(known)
    unlisted = padded.filter(pc.invert(pc.is_in(padded, ids)))
    is_exact = pc.equal(cells(table, EXACT_ID.name), _marked(ids)).fill_null(False)
    refuse_rows(
        table,
        pc.and_not(pc.is_in(ids, _unpadded(unlisted)), is_exact),
        "this id may have lost its leading zeros, and would then name another patient. Save ids as text. "
        f"If it is right, repeat it after a # in a column {EXACT_ID.name}, as in #77.",
    )


def _padded(ids: Ids) -> Ids:
    return ids.filter(pc.match_substring_regex(ids, PADDED))


def _unpadded(ids: Ids) -> Ids:
    return pc.replace_substring_regex(ids, PADDED, r"\1")


def _marked(ids: Ids) -> Ids:
    return pc.binary_join_element_wise("#", ids, "")
