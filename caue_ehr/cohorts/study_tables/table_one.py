"""Table 1. The `tableone` package computes it, and this file lays it out."""

import warnings
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa

from caue_ehr.cohorts.study_tables.cells import NO, YES, Cells
from caue_ehr.errors import CaueError

MOST_GROUPS = 12
OVERALL, MISSING = "Overall", "Missing"


def table_one(columns: Sequence[Cells], by: Cells | None, patients: int) -> pa.Table:
    """As text. A share is of those for whom the column is known. An SMD has no sign."""
    groups = sorted(by.values.drop_null().unique().to_pylist()) if by else []
    if by and len(groups) > MOST_GROUPS:
        raise CaueError(f'--by "{by.name}" makes {len(groups):,} groups, and a table holds {MOST_GROUPS}.')
    # The package sees only names of ours, since it reserves some.
    codes = {group: f"g{number:02}" for number, group in enumerate(groups)}
    headers = {OVERALL: OVERALL} | {code: f"{by and by.name}: {group}" for group, code in codes.items()}
    headers |= {MISSING: MISSING} | {
        f"SMD ({codes[one]},{codes[other]})": "SMD" + f" ({one}, {other})" * (len(groups) > 2)
        for one, other in combinations(groups, 2)
    }
    group_of = pd.Series([codes.get(own) for own in by.values.to_pylist()] if by else [None] * patients, dtype=object)
    rows = [{"": "n", OVERALL: str(patients)} | {code: str((group_of == code).sum()) for code in codes.values()}]
    rows += [_row(own, group_of) for own in columns if own.kind != "date"]
    cells = [[row.get(key, "") for row in rows] for key in ("", *headers)]
    return pa.table(cells, ["Characteristic", *headers.values()])


def _row(cells: Cells, group_of: pd.Series) -> dict[str, str]:
    from tableone import TableOne

    is_category = pa.types.is_string(cells.values.type)
    shown, form = ("F", "n (%)") if cells.kind == "sex" else (YES, "n (%)") if is_category else ("", "median [Q1,Q3]")
    form = "mean (SD)" if cells.kind == "age" else form
    unit = f" ({cells.unit})" if cells.unit and cells.unit[0] not in "{1" and " in " not in cells.name else ""
    row = {"": f"{cells.name}{' = F' * (cells.kind == 'sex')}{unit}, {form}", MISSING: str(cells.values.null_count)}
    known = pd.DataFrame({"cell": cells.values.to_pandas(), "group": group_of}).dropna(subset="cell")
    if known.empty:
        return row
    if is_category:
        known["cell"] = np.where(known["cell"] == shown, YES, NO)
        if YES not in set(known["cell"]):  # The package has no row for what nobody has.
            return row | dict.fromkeys([OVERALL, *known["group"].dropna()], "0 (0.0)")
    options = {
        "columns": ["cell"],
        "categorical": ["cell"] * is_category,
        "continuous": ["cell"] * (not is_category),
        "nonnormal": ["cell"] * form.startswith("median"),
        "decimals": 2 if cells.kind == "amount" and known["cell"].abs().median() < 10 else 1,
        "missing": False,
    }
    grouped = known.dropna(subset="group")
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Of groups too small for a spread, whose cells stay empty
        tables = [TableOne(known, **options).tableone]
        if len(grouped):
            smd = grouped["group"].nunique() > 1
            tables.append(
                TableOne(grouped, groupby="group", overall=False, smd=smd, **options).tableone.droplevel(0, 1)
            )
    for table in tables:
        first, last = table.iloc[1], table.iloc[-1]  # After n. "yes" comes after "no", beside which the SMD stands.
        row |= {key: str(first[key]).lstrip("-") if key.startswith("SMD") else str(last[key]) for key in table.columns}
    return {key: "" if cell in ("nan", "inf", "-inf") else cell for key, cell in row.items()}
