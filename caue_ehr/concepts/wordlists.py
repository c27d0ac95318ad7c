"""The project's own word lists, which lie in tables/."""

from functools import cache
from pathlib import Path

TABLES = Path(__file__).with_name("tables")


@cache
def table_rows(name: str) -> list[list[str]]:
    """The cells of each line, parted by semicolons. Lines that start with # are comments."""
    lines = (TABLES / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [[cell.strip() for cell in line.split(";")] for line in lines if line.strip() and not line.startswith("#")]


@cache
def word_list(name: str) -> str:
    return " ".join(line for (line,) in table_rows(name))


@cache
def equivalents() -> dict[str, str]:
    """Each word that means the same as another, to the first word of its group."""
    groups = [group.split() for row in table_rows("equivalents") for group in row]
    return {word: group[0] for group in groups for word in group}
