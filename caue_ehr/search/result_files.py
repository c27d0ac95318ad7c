"""Results as a file."""

import csv
from pathlib import Path

from caue_ehr.errors import CaueError
from caue_ehr.search.results import Results
from caue_ehr.storage.outputs import FileOutput
from caue_ehr.storage.overlap import Paths

ENDINGS = (".csv", ".parquet")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def results_file(path: Path, overwrite: bool, inputs: Paths) -> FileOutput:
    if path.suffix.lower() not in ENDINGS or path.is_dir():
        raise CaueError(f"{path}: name a file that ends in .csv or .parquet.")
    return FileOutput(path, ENDINGS, overwrite, inputs)


def write_results(results: Results, output: FileOutput) -> None:
    table = results.to_pandas()
    with output.path() as path:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(path, index=False)
        else:  # Excel reads a file as UTF-8 only if it has a byte order mark.
            table.map(_cell).to_csv(path, index=False, encoding="utf-8-sig", quoting=csv.QUOTE_NONNUMERIC)


def _cell(cell: object) -> object:
    """A value as it is written to CSV.

    A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe comes first.
    """
    if isinstance(cell, float):
        return round(cell, 6)
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
