"""Results as a file."""

import csv
from pathlib import Path

from caue_ehr.errors import CaueError
from caue_ehr.search.results import Results
from caue_ehr.storage import new_file

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def check_output(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise CaueError(f"{path}: name a file that ends in .csv or .parquet.")
    if path.exists() and not overwrite:
        raise CaueError(f"{path}: already exists. Pass --overwrite to replace it.")


def write_results(results: Results, path: Path) -> None:
    table = results.to_pandas()
    with new_file(path) as staging:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(staging, index=False)
        else:  # Excel reads a file as UTF-8 only if it has a byte order mark.
            table.map(_cell).to_csv(staging, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)


def _cell(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe comes first."""
    if isinstance(cell, float):
        return round(cell, 6)
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
