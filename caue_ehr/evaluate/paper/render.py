"""A table as Markdown, CSV and LaTeX. Names come from users, and stay text in all three."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabulate import tabulate

from caue_ehr.evaluate.bootstrap import Estimate
from caue_ehr.evaluate.score_summary import figure, interval_text

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # After the \\ that ends a row, a bare [ or * would be read as its argument.
        "*": "{*}",
    }
)


@dataclass(frozen=True)
class Gain:
    difference: Estimate
    percent: float
    """Positive for an improvement, also where lower is better."""


Field = str | float | None
Cell = Field | Estimate | Gain


@dataclass(frozen=True)
class Table:
    number: int
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    notes: list[str]

    @property
    def caption(self) -> str:
        return f"Table {self.number}. {self.title}"


def write_tables(tables: Sequence[Table], folder: Path) -> None:
    """Each table in three formats, and all of them in tables.md."""
    for table in tables:
        for suffix, render in (("md", markdown), ("csv", comma_separated), ("tex", latex)):
            (folder / f"table{table.number}.{suffix}").write_text(render(table), encoding="utf-8")
    (folder / "tables.md").write_text("\n".join(map(markdown, tables)), encoding="utf-8")


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*|<$]|\](?=\()|(?<![^\W_])_)", r"\\\1", " ".join(text.split()))

    rows = [[escape(_text(cell)) for cell in row] for row in table.rows]
    body = tabulate(rows, [escape(column) for column in table.columns], "github", disable_numparse=True)
    notes = "".join(f"- {escape(note)}\n" for note in table.notes)
    return f"### {escape(table.caption)}\n\n{body}\n" + (f"\n{notes}" if notes else "")


def latex(table: Table) -> str:
    """Needs the packages booktabs and adjustbox."""

    def escape(text: str) -> str:
        return " ".join(text.split()).translate(LATEX_ESCAPES).replace("--", "-{}-")

    def line(cells: Sequence[Cell]) -> str:
        return " & ".join(escape(_text(cell)) for cell in cells) + r" \\"

    lines = [
        r"% Needs \usepackage{booktabs,adjustbox}",
        r"\begin{table*}",
        r"\centering",
        r"\begin{adjustbox}{max width=\textwidth}",
        rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        rf"\caption{{{escape(table.title)}.}}",
        rf"\parbox{{\textwidth}}{{\footnotesize {escape(' '.join(table.notes))}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def comma_separated(table: Table) -> str:
    """Numbers alone, with each bound of an interval in a column of its own."""
    records = _records(table)
    names = [column + suffix for column in table.columns for suffix in ("", " low", " high", " percent")]
    text = io.StringIO()
    writer = csv.DictWriter(text, [name for name in names if any(name in r for r in records)], lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _not_a_formula(value) for name, value in record.items()} for record in records)
    return text.getvalue()


def table_document(table: Table) -> dict[str, Any]:
    """For JSON, with the CSV's columns."""
    return {"number": table.number, "title": table.title, "rows": _records(table), "notes": table.notes}


def _records(table: Table) -> list[dict[str, Field]]:
    return [
        {
            f"{column}{suffix}": value
            for column, cell in zip(table.columns, row, strict=True)
            for suffix, value in _fields(cell).items()
        }
        for row in table.rows
    ]


def _fields(cell: Cell) -> dict[str, Field]:
    match cell:
        case Gain():
            return _fields(cell.difference) | {" percent": _rounded(cell.percent)}
        case Estimate():
            bounds = dict(zip((" low", " high"), cell.interval or (), strict=False))
            return {suffix: _rounded(value) for suffix, value in ({"": cell.value} | bounds).items()}
    return {"": cell}


def _not_a_formula(value: Field) -> Field:
    is_formula = (
        isinstance(value, str) and re.match(r"\s*[-+=@]", value) and not re.fullmatch(r"[-+][\d.,]+[%*]?", value)
    )
    return f"'{value}" if is_formula else value


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 6)


def _text(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case str():
            return cell
        case Gain(difference, percent):
            change = f"{figure(difference.value, signed=True)} {interval_text(difference)}".strip()
            share = "n/a" if math.isnan(percent) else f"{percent:+z.1f}%"
            return f"{share} ({change}){'*' * difference.excludes_zero}"
        case Estimate():
            return f"{figure(cell.value)} {interval_text(cell)}".strip()
    return f"{cell:,.10g}"
