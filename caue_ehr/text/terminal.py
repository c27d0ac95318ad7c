"""Users' text on a terminal."""

from collections.abc import Iterable


def printable(lines: Iterable[str]) -> str:
    """A terminal obeys control characters, and notes and ids may hold any."""
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)
