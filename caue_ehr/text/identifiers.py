"""The tags that MIMIC leaves where it removed a name, a place or a date."""

import re

DATE_MARK = "\x1a"
"""Stands for a removed date until tokens are made. It is never stored."""

_TAG = re.compile(r"\[\*\*[^\[\]]*\*\*\]|___+")
_DATE = re.compile(
    r"\[\*\*\s*(?:\d{1,4}(?:[-/]+\d{1,4}){1,2}\s*\*|(?:19|2\d)\d\d\s*\*|(?:Date|Month|Day|Year|Holiday"
    r"|January|February|March|April|May|June|July|August|September|October|November|December)\b)"
)


def blank_identifiers(text: str) -> str:
    """The text with spaces in place of each tag, so that offsets fit the source too."""
    return _TAG.sub(lambda tag: " " * len(tag[0]), text) if _may_hold_tags(text) else text


def mark_dates(text: str) -> str:
    """As `blank_identifiers`, but the blank of a date starts with DATE_MARK."""
    text = text.replace(DATE_MARK, " ")
    if not _may_hold_tags(text):
        return text
    return _TAG.sub(lambda tag: (DATE_MARK if _DATE.match(tag[0]) else "").ljust(len(tag[0])), text)


def _may_hold_tags(text: str) -> bool:
    return "[**" in text or "___" in text
