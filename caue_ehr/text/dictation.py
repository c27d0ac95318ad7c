"""Dictation that nobody has edited, in which the marks are still words."""

import re

_HEADING = (
    "history|allergies|medications|complaint|illness|systems|exam|examination|impression|assessment|plan|diagnosis"
)
_WRITTEN_MARK = re.compile("[.,:]")
_IS_DICTATED = re.compile(r" (?:period|full stop|new paragraph)\s*$| comma ", re.IGNORECASE)
_SPOKEN_MARK = re.compile(
    r"(?<!menstrual)(?<!last)(?<!\ba)(?<!\bthe) (?P<stop>period|full stop)\b(?! of\b)| (?P<comma>comma)\b"
    rf"| (?P<line>new (?:line|paragraph))\b|\b(?:{_HEADING})(?P<colon> colon)\b(?! (?:cancer|ca|polyps?|resection)\b)",
    re.IGNORECASE,
)
_MARKS = {"stop": ".", "comma": ",", "line": "\n", "colon": ":"}


def punctuated(text: str) -> str:
    """At the same length. A text with any written mark has been edited, and its "colon" is an organ."""
    if _WRITTEN_MARK.search(text) or not _IS_DICTATED.search(text):
        return text
    return _SPOKEN_MARK.sub(_written, text)


def _written(found: re.Match[str]) -> str:
    heading = found[0].removesuffix(found["colon"]) if found["colon"] else ""
    return (heading + _MARKS[str(found.lastgroup)]).ljust(len(found[0]))
