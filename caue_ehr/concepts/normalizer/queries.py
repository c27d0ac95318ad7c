"""Mentions as a ranker sees them: with their document's abbreviations spelled out, and with its other words."""

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from caue_ehr.concepts.normalizer.annotations import Document
from caue_ehr.concepts.normalizer.names import Names, content_words
from caue_ehr.text.abbreviations import definitions

MAX_PARTS = 6

_TOKEN = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_PIECE = re.compile(r"[^\W_]+")
_CONJUNCTION = re.compile(r"\b(?:and|or)\b|, |/")


@dataclass(frozen=True)
class MentionQuery:
    text: str
    short_form: str = ""
    """What the document also calls it."""
    words: frozenset[str] = frozenset()
    """Of the document."""
    answers: dict[int, set[str]] = field(default_factory=dict)
    """What the document's mentions match exactly, and the mentions that do."""


def document_queries(document: Document, names: Names | None = None) -> list[MentionQuery]:
    """One for each annotation. Without names, they have no `answers`."""
    long_forms = _long_forms(document)
    short_forms = {long.lower(): short for short, long in long_forms.items()}
    texts = [_spell_out(annotation.text, long_forms) for annotation in document.annotations]
    answers: dict[int, set[str]] = {}
    if names is not None:
        for text in dict.fromkeys(texts):
            for answer in names.exact_match(text)[1]:
                answers.setdefault(answer, set()).add(text.lower())
    words = frozenset(content_words(document.text))
    return [MentionQuery(text, short_forms.get(text.lower(), ""), words, answers) for text in texts]


def _long_forms(document: Document) -> dict[str, str]:
    text = document.text
    found = {short: text[start:end] for short, start, end in reversed(list(definitions(text)))}
    # Marked mentions also show the definitions whose letters are out of order: "myotonic dystrophy (DM)".
    for long, short in reversed(list(pairwise(sorted(document.annotations, key=lambda mention: mention.spans)))):
        between = text[long.spans[-1][1] : short.spans[0][0]]
        if between.strip() in ("(", "[") and _is_short(short.text) and len(long.text) > 2 * len(short.text):
            found[short.text] = long.text
    spelled = {
        "".join(word[0] for word in _PIECE.findall(mention.text)).upper(): mention.text
        for mention in reversed(document.annotations)
    }
    for mention in document.annotations:
        if len(mention.text) > 1 and mention.text in spelled:
            found.setdefault(mention.text, spelled[mention.text])
    return {short: _spell_out(long, ChainMap({short: short}, found)) for short, long in found.items()}


def _is_short(text: str) -> bool:
    return len(text) <= 10 and sum(map(str.isupper, text)) > 1


def _spell_out(text: str, long_forms: Mapping[str, str]) -> str:
    def replace(word: re.Match[str]) -> str:
        long = long_forms.get(word[0]) or long_forms.get(word[0].removesuffix("s"))
        if long is None and "-" in word[0]:
            return _PIECE.sub(replace, word[0])
        # In "Wilson disease (WD)" the long form is there already.
        return word[0] if long is None else "" if long != word[0] and long.lower() in text.lower() else long

    return long_forms.get(text) or " ".join(_TOKEN.sub(replace, text).replace("()", "").split())


def split_composite(text: str, closeness: Callable[[str], float]) -> list[str]:
    """The parts of "breast and ovarian cancer" or "tumors of the brain and spine" that are closest to names."""
    parts = [part.split() for part in _CONJUNCTION.split(text) if part.strip()]
    if not 2 <= len(parts) <= MAX_PARTS or not re.search(r"\band\b|\bor\b|/", text):
        return []
    return max(
        _readings(parts), key=lambda reading: sum(map(closeness, reading)) + 0.02 * len(" ".join(reading).split())
    )


def _readings(parts: list[list[str]]) -> Iterator[list[str]]:
    """The ways to complete the parts of a composite mention.

    The first part may lend its first words to the others, and the last its last words.
    """
    for before in range(min(len(parts[0]), 5)):
        for after in range(min(len(parts[-1]), 4)):
            prefix, suffix = parts[0][:before], parts[-1][len(parts[-1]) - after :]
            cores = [parts[0][before:], *parts[1:-1], parts[-1][: len(parts[-1]) - after]]
            yield [" ".join([*prefix, *core, *suffix]) for core in cores]
