"""Abbreviations that a text defines, as in "mitral stenosis (MS)", found as by Schwartz and Hearst (2003)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_SHORT_FORM = re.compile(r"\( ?([^\W_][\w/-]{1,9}(?: [^\W_]{1,3})?) ?[;,)]")
_CLAUSE_END = re.compile(r"[.;:)\]] |\n\n")
LOOK_BACK = 150


class Definition(NamedTuple):
    short: str
    long_start: int
    long_end: int


def definitions(text: str) -> Iterator[Definition]:
    for found in _SHORT_FORM.finditer(text):
        short = found[1]
        if short.islower() or not any(map(str.isalpha, short)):
            continue
        window = text[max(0, found.start() - LOOK_BACK) : found.start()]
        clause = _CLAUSE_END.split(window)[-1]
        if (start := _long_form_start(short, clause)) is not None:
            offset = found.start() - len(clause)
            yield Definition(short, offset + start, offset + len(clause.rstrip()))


def _long_form_start(short: str, clause: str) -> int | None:
    """Finds the short form's letters from the right. The first must start a word, and not too many words back."""
    lowered = "".join(character.lower()[0] for character in clause) if not clause.isascii() else clause.lower()
    first, *rest = filter(str.isalnum, short.lower())
    at = len(lowered)
    for letter in reversed(rest):
        at = lowered.rfind(letter, 0, max(at, 0))
    while (at := lowered.rfind(first, 0, max(at, 0))) > 0 and lowered[at - 1].isalnum():
        pass
    if (
        at < 0
        or len(clause[at:].split()) > min(len(short) + 5, 2 * len(short))
        or len(clause[at:].strip()) <= len(short)
    ):
        return None
    return at
