"""The `--split` option, which training, baselines and evaluation share."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

split_option = click.option(
    "--split",
    metavar="FILE_OR_DATE",
    help="Hold out test patients: a table of patient_id and split, or the test period's first day as YYYY-MM-DD.",
)


def with_split(overrides: Sequence[str], split: str | None) -> list[str]:
    """The `--set` values, and the one that `--split` stands for."""
    if split is None:
        return list(overrides)
    if Path(split).is_file():
        return [*overrides, f"split.file={Path(split).absolute()}"]
    if re.fullmatch(r"\d{4}-\d\d-\d\d", split):
        return [*overrides, f"split.test_from={split}"]
    raise click.BadParameter(f"{split} is neither a file nor a date written as YYYY-MM-DD.", param_hint="--split")
