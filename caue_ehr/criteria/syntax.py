"""The language of criteria, cut into clauses. What their words mean is read later, with the vocabulary."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput

from caue_ehr.concepts.facts.numerals import NUMBER
from caue_ehr.criteria.criterion import At, MisreadError
from caue_ehr.errors import CaueError

MAX_CHARACTERS = 2_000
MAX_DEPTH = 20
LONGEST_NAME = 12  # In words
GLUE = "\ue000"
"""Stands for a space while the text is cut, so that "between 1 and 2" and "migraine without aura" stay whole."""

_END = r"(?![^\s\"“”„()\[\],])"
_PERIOD = rf"(?:(?:{NUMBER}|an?)[\s-]*)?(?:hour|day|week|month|year)s?"
_LAST = r"(?:last|past|previous|preceding|prior)"
_RECENT = rf"(?:within(?: the)?(?: {_LAST})?|(?:in|during|over) the(?: {_LAST})?|in {_LAST}) {_PERIOD}"
_SIDE = r"(?:after|following|before|prior to|preceding)"
KEYWORDS = {
    "JOINER": r"and/or|and|or|but|without|with|who (?:have|has)",
    "ON": r"(?:who are )?(?:currently )?(?:on|taking|receiving|treated with)",
    "NOT": "not",
    "AT_LEAST": rf"(?:at least {NUMBER}|{NUMBER} or more) of(?=\s*\()",
    "LINK": rf"{_RECENT} (?:{_SIDE}|of)|{_SIDE}|since",
    "WINDOW": rf"{_RECENT}|(?:more than|over) {_PERIOD} ago|in (?:19|20)\d\d"
    rf"|on (?:at least )?{NUMBER} (?:or more )?(?:(?:distinct|different|separate) )?days"
    r"|(?:in|at|during) (?:one|the same|a single) visit|on the same day",
}
_PRIORITIES = {"LINK": 5, "WINDOW": 4, "AT_LEAST": 4, "JOINER": 3, "NOT": 3, "ON": 3}
GRAMMAR = r"""
    sequence: clause (joiner clause | negated | taken)*
    joiner: JOINER | COMMA JOINER?
    clause: NOT* ON? core timing*
    negated: NOT+ ON? core timing* -> clause
    taken: ON core timing* -> clause
    timing: WINDOW | LINK core
    core: (words | words? (QUOTED | group) | AT_LEAST group) (QUALIFIERS rest? | compared)?
        | words? QUOTED after
        | compared
    after: WORD (WORD | COMPARED)*
    compared: COMPARED (WORD | COMPARED)*
    group: "(" sequence ")"
    words: WORD+
    rest: (WORD | COMPARED)+
    COMMA: ","
    QUALIFIERS: /\[(?:"[^"]*"|[^\[\]])*\]/
    QUOTED.2: /["“„][^"“”]*["”“]|['‘][^'’]*['’]/
    COMPARED.2: /[<>=≤≥]/
    WORD: /(?:[^\s"“”„()\[\],<>=≤≥]|(?<=\d),(?=\d))+/
    %ignore /\s+/
"""
ALLERGIC = "(?:allergy|allergies|allergic|hypersensitivity)"
_WHOLE = re.compile(
    rf"\b{ALLERGIC}\s+or\s+{ALLERGIC}\s+to|"
    r"\bbetween\s+(?:the\s+ages\s+of\s+)?[\d.,IV]+\s*(?:[^\s()]+\s+){0,2}?and(?=\s+[\d.IV])"
    r"|(?<=\s)(?:or|and)\s+(?:more|less|older|younger|over|under|above|below|higher|lower|greater|fewer)\b"
    r"(?!\s+(?:than\s+)?\d|\s+of\s*\(|\s+(?:\w+\s+)?days)"
    r"|\bor\s+equal\s+to|\bequal\s+to\s+or|\bnot\s+(?:more|less)\s+than|\b(?:treatment|therapy|diagnosed)\s+with"
    r"|\b(?:known|confirmed)\s+or\s+suspected|\b(?:current|active)\s+or\s+(?:past|prior|previous|history\s+of)"
    r"|\b(?:past|prior|previous|history\s+of)\s+or\s+(?:current|active)",
    re.IGNORECASE,
)
_IN_NAMES = {"with", "without", "on", "after", "following", "before", "but", "taking", "receiving", "since"}
_AT = re.compile(r"\s+at\s+(last|first|\d{4}-\d\d-\d\d)\s*$", re.IGNORECASE)


class Words(NamedTuple):
    text: str
    place: int


class Timing(NamedTuple):
    words: Words
    other: "Clause | None"
    """What a link leads to."""


@dataclass
class Clause:
    place: int
    """Past its `not`s."""
    end: int
    start: int = 0
    joiner: Words = field(default=Words("", 0))
    """What stands before it, in lower case."""
    is_negated: bool = False
    words: str = ""
    quoted: str | None = None
    group: "list[Clause] | None" = None
    least: str | None = None
    """The words "at least 2 of"."""
    qualifiers: list[Words] = field(default_factory=list)
    rest: str = ""
    """A comparison that follows the name."""
    rest_place: int = 0
    timings: list[Timing] = field(default_factory=list)


def split_at(criteria: str) -> tuple[str, At]:
    """Criteria may end in the time at which they are judged, so that a saved list says all that was asked."""
    if not (found := _AT.search(criteria)):
        return criteria, "last"
    return criteria[: found.start()], parse_at(found[1])


def parse_at(at: str | date) -> At:
    if isinstance(at, date):
        return date(at.year, at.month, at.day)
    match at.strip().lower():
        case "last":
            return "last"
        case "first":
            return "first"
    try:
        return date.fromisoformat(at.strip())
    except ValueError:
        raise CaueError("at: expected last, first, or a day such as 2024-01-31.") from None


def judged_at(criteria: str | None, at: str | date | None) -> str | None:
    """The criteria with this time written in."""
    if at is None:
        return criteria
    if criteria is None:
        raise CaueError("--at says when the criteria in --where are judged. Give both.")
    (plain, own), wanted = split_at(criteria), parse_at(at)
    if plain != criteria and own != wanted:
        raise CaueError(f'The criteria end in "at {own}", and --at says {wanted}. Keep one.')
    return plain if wanted == "last" else f"{plain.rstrip()} at {wanted}"


def narrowed(criteria: str, steps: Sequence[str], first_day: date | None, last_day: date | None) -> str:
    """The criteria with these further steps, and with this window of the notes on each term that sets none."""
    text, _ = split_at(criteria)
    window = [f"{word} {day}" for word, day in (("from", first_day), ("until", last_day)) if day]
    is_loose = window or (steps and re.search(r"(?i)\bor\b", text))
    own = f"({text.strip()})" if is_loose else text.strip()
    return " and ".join([own + f"[noted, {', '.join(window)}]" * bool(window), *steps]) + criteria[len(text) :]


def clauses_of(criteria: str, among_names: Callable[[Sequence[str]], Sequence[bool]]) -> list[Clause]:
    if not criteria.strip():
        raise CaueError('The criteria are empty. Write some, such as: "atrial fibrillation" and not warfarin')
    if len(criteria) > MAX_CHARACTERS:
        raise CaueError(f"The criteria are longer than {MAX_CHARACTERS:,} characters, the limit.")
    text = _glued(criteria.replace(GLUE, " ").rstrip().rstrip(".;"), among_names)
    try:
        return _sequence(_parser().parse(text), text, 0)
    except UnexpectedInput as error:
        raise _explained(error, text) from None


def plain(text: str) -> str:
    return " ".join(text.replace(GLUE, " ").replace("’", "'").split())


def _glued(text: str, among_names: Callable[[Sequence[str]], Sequence[bool]]) -> str:
    words = list(re.finditer(r"[^\s\"“”„()\[\]<>=≤≥]+", text))
    spans = {
        (words[first].start(), words[last].end())
        for at, word in enumerate(words)
        if word[0].lower() in _IN_NAMES
        for first in range(max(at - LONGEST_NAME // 2, 0), at)
        for last in range(at + 1, min(at + LONGEST_NAME // 2, len(words)))
    }
    named = among_names([plain(text[slice(*span)]) for span in spans]) if spans else []
    whole = [found.span() for found in _WHOLE.finditer(text)]
    for start, end in [*(span for span, is_name in zip(spans, named, strict=True) if is_name), *whole]:
        text = text[:start] + re.sub(r"[\s,]" if (start, end) in spans else r"\s", GLUE, text[start:end]) + text[end:]
    return text


@cache
def _parser() -> Lark:
    patterns = {name: re.sub(r"(?<!\[) ", r"\\s+", own.replace("/", r"\/")) for name, own in KEYWORDS.items()}
    terminals = [f"{name}.{_PRIORITIES[name]}: /(?:{own}){_END}/i" for name, own in patterns.items()]
    return Lark(
        "\n".join([GRAMMAR, *terminals]), start="sequence", parser="lalr", lexer="basic", propagate_positions=True
    )


def _explained(error: UnexpectedInput, text: str) -> MisreadError:
    token: Token | None = getattr(error, "token", None)
    if token is None:
        place = error.pos_in_stream or 0
        if text[place] == "[":
            return MisreadError(len(text), 'expected a comma or "]".')
        return MisreadError(
            place, "this bracket closes nothing." if text[place] == "]" else "this quote is never closed."
        )
    accepted = set(getattr(error, "accepts", ()))
    place = len(text.rstrip()) if token.type == "$END" else token.start_pos or 0
    if "QUOTED" in accepted and "LINK" not in accepted:
        return MisreadError(place, "expected a term.")
    closing = '")"' if "RPAR" in accepted else "the end"
    return MisreadError(place, f'expected "and", "or" or {closing}. Put a name with such signs in quotes.')


def _sequence(node: Tree[Token], text: str, depth: int) -> list[Clause]:
    clauses: list[Clause] = []
    joiner = Words("", 0)
    for child in (own for own in node.children if isinstance(own, Tree)):
        if child.data == "joiner":
            joiner = Words(plain(str(child.children[-1])).lower(), child.meta.start_pos)
            continue
        trees = [own for own in child.children if isinstance(own, Tree)]
        signs = [own for own in child.children if isinstance(own, Token)]
        clause = _core(trees[0], text, depth)
        clause.start, clause.end = child.meta.start_pos, child.meta.end_pos
        clause.joiner = joiner if joiner.text or not clauses else Words("with", clause.start)
        clause.is_negated = sum(own.type == "NOT" for own in signs) % 2 == 1
        if signs and signs[-1].type == "ON":
            clause.place, clause.words = signs[-1].start_pos or 0, plain(f"on {clause.words}")
        elif signs and not joiner.text and clauses:  # "A not B"
            clause.joiner = Words("and", clause.start)
        for timing in trees[1:]:
            words, *other = timing.children
            assert isinstance(words, Token)
            linked = _core(other[0], text, depth) if other and isinstance(other[0], Tree) else None
            clause.timings.append(Timing(Words(plain(words).lower(), words.start_pos or 0), linked))
        clauses.append(clause)
        joiner = Words("", 0)
    return clauses


def _core(node: Tree[Token], text: str, depth: int) -> Clause:
    clause = Clause(node.meta.start_pos, node.meta.end_pos, node.meta.start_pos)
    if depth > MAX_DEPTH:
        raise MisreadError(clause.place, f"nested more than {MAX_DEPTH} deep, the limit.")
    for child in node.children:
        if isinstance(child, Tree):
            if child.data == "group" and isinstance(inner := child.children[0], Tree):
                clause.group = _sequence(inner, text, depth + 1)
            elif child.data == "words":
                clause.words = plain(text[child.meta.start_pos : child.meta.end_pos])
            else:
                clause.rest, clause.rest_place = (
                    plain(text[child.meta.start_pos : child.meta.end_pos]),
                    child.meta.start_pos,
                )
        elif child.type == "QUOTED":
            clause.quoted = plain(child[1:-1])
            if not clause.quoted:
                raise MisreadError(child.start_pos or 0, "these quotes are empty.")
        elif child.type == "AT_LEAST":
            clause.least = plain(child).lower()
        else:
            first = (child.start_pos or 0) + 1
            for own in re.finditer(r'(?:^|,)\s*((?:["“„][^"“”]*["”“]|[^,])*)', child[1:-1]):
                clause.qualifiers.append(Words(plain(own[1]), first + own.start(1)))
    return clause
