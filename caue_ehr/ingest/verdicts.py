"""A reviewer's verdicts in a table of patients, and who is therefore in the cohort."""

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.values import FLAGS, parse_choices, parse_flags, refuse_rows

YES, NO, UNSURE = VERDICTS = ("yes", "no", "unsure")
VERDICT = Column("verdict", required=False)
MEETS = Column("meets_criteria", required=False)
SPELLINGS = {
    **{word: YES if flag else NO for word, flag in FLAGS.items()},
    **dict.fromkeys(["accept", "accepted", "include", "included", "keep", "✓", "✔"], YES),
    **dict.fromkeys(["reject", "rejected", "exclude", "excluded", "drop"], NO),
    **dict.fromkeys(["unsure", "u", "?", "maybe", "unclear", "uncertain", "not sure"], UNSURE),
}


def parse_verdicts(table: pa.Table, keys: tuple[str, ...] = ("patient_id",)) -> pa.Array:
    """Each row's verdict, or null. Rows with the same keys share one."""
    verdicts = parse_choices(table, VERDICT.name, SPELLINGS, "is not yes, no, unsure or empty.")
    rows = list(zip(*(table[key].to_pylist() for key in keys), strict=True))
    first: dict[tuple[str, ...], str] = {}
    differs = [
        bool(own) and first.setdefault(row, own) != own for row, own in zip(rows, verdicts.to_pylist(), strict=True)
    ]
    refuse_rows(table, pa.array(differs, pa.bool_()), "an earlier row gives this patient another verdict.")
    return pa.array(map(first.get, rows), pa.string())


def meets_criteria(table: pa.Table) -> pa.Array:
    return parse_flags(table, MEETS.name).fill_null(True)


def is_member(verdicts: pa.Array, meets: pa.Array) -> pa.Array:
    """Accepted, or listed by the criteria and not yet reviewed."""
    return pc.coalesce(pc.equal(verdicts, YES), meets)
