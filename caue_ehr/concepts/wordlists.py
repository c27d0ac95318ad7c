"""The project's own word lists, which lie in tables/."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

TABLES = Path(__file__).with_name("tables")


@dataclass(frozen=True)
class RuleTables:
    """The text of each table that a tagger reads notes with. A saved tagger carries its own."""

    between: str
    cues: str
    dosing: str
    everyday: str
    levels: str
    measures: str
    senses: str
    things: str
    units: str


@cache
def builtin_tables() -> RuleTables:
    paths = {path.stem: path for path in TABLES.iterdir()}
    return RuleTables(**{name: paths[name].read_text(encoding="utf-8") for name in RuleTables.__annotations__})


@cache
def rows_of(table: str) -> list[list[str]]:
    """The cells of each line, parted by semicolons. Lines that start with # are comments."""
    lines = table.splitlines()
    return [[cell.strip() for cell in line.split(";")] for line in lines if line.strip() and not line.startswith("#")]


@cache
def words_of(table: str) -> str:
    return " ".join(line for (line,) in rows_of(table))


def table_rows(name: str) -> list[list[str]]:
    return rows_of((TABLES / f"{name}.txt").read_text(encoding="utf-8"))


@cache
def equivalents() -> dict[str, str]:
    """Each word that means the same as another, to the first word of its group."""
    groups = [group.split() for row in table_rows("equivalents") for group in row]
    return {word: group[0] for group in groups for word in group}
