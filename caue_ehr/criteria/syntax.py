"""The language of criteria, as a tree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput

from caue_ehr.concepts.facts.fact_status import ASKED
from caue_ehr.errors import CaueError
from caue_ehr.text.sections import SECTIONS

MAX_CHARACTERS = 2_000
MAX_DEPTH = 20
SHOWN_AROUND = 50
GRAMMAR = r"""
    ?any: all (_OR all)*
    ?all: factor (_AND factor | negation)*
    ?factor: negation | group | age | sex | term
    negation: _NOT factor
    group: "(" any ")"
    age: _AGE COMPARISON WORD
    sex: _SEX COMPARISON WORD
    term: name ("[" qualifier ("," qualifier)* "]")?
    name: QUOTED | WORD+
    qualifier: (QUOTED | WORD)+

    _AND.2: /and(?![\w'-])/i
    _OR.2: /or(?![\w'-])/i
    _NOT.2: /not(?![\w'-])/i
    _AGE.2: /age(?=\s*[<>=≤≥])/i
    _SEX.2: /sex(?=\s*[<>=≤≥])/i
    COMPARISON: /[<>]=?|[=≤≥]/
    QUOTED.2: /["“„][^"“”]*["”“]|['‘][^'’]*['’]/
    WORD: /[^\s"“”„()\[\],<>=≤≥]+/
    %ignore /\s+/
"""
QUALIFIERS = (
    f'a status ({", ".join(ASKED)}), "in SECTION", "2 notes", "from 2024-01-31", "until 2024-12-31", "except TERM" '
    'or "text"'
)


class Mistake(CaueError):
    """Something wrong at one place of the criteria."""

    def __init__(self, criteria: str, place: int, problem: str) -> None:
        line = "".join(c if c.isprintable() else " " for c in criteria)
        start = max(place - SHOWN_AROUND, 0)
        super().__init__(
            f"The criteria, at character {place + 1}: {problem}\n"
            f"  {line[start : place + SHOWN_AROUND]}\n  {' ' * (place - start)}^"
        )


@dataclass(frozen=True)
class Name:
    text: str
    place: int


@dataclass(frozen=True)
class TermCriterion:
    written: str
    name: Name
    end: int
    statuses: tuple[str, ...] = ()
    """Any of these. With none, a drug must be current and anything else had."""
    sections: tuple[str, ...] = ()
    least_notes: int = 1
    first_day: date | None = None
    last_day: date | None = None
    excepted: tuple[Name, ...] = ()
    is_phrase: bool = False


@dataclass(frozen=True)
class FactCriterion:
    written: str
    place: int
    column: str
    comparison: str
    value: int | str


@dataclass(frozen=True)
class Combination:
    written: str
    operator: str
    """One of "all", "any" and "negation"."""
    parts: tuple["Criterion", ...]


Criterion = TermCriterion | FactCriterion | Combination


def parse(criteria: str) -> Criterion:
    if not criteria.strip():
        raise CaueError('The criteria are empty. Write some, such as: "atrial fibrillation" and not warfarin')
    if len(criteria) > MAX_CHARACTERS:
        raise CaueError(f"The criteria are longer than {MAX_CHARACTERS:,} characters, the limit.")
    try:
        return _criterion(_parser().parse(criteria), criteria, 0)
    except UnexpectedInput as error:
        raise _explained(error, criteria) from None


def terms_in(criterion: Criterion, negated: bool = False) -> Iterator[tuple[TermCriterion, bool]]:
    """Each term, and whether it stands under a `not`."""
    if isinstance(criterion, TermCriterion):
        yield criterion, negated
    elif isinstance(criterion, Combination):
        for part in criterion.parts:
            yield from terms_in(part, negated ^ (criterion.operator == "negation"))


def narrowed(criteria: str, facts: Sequence[str], first_day: date | None, last_day: date | None) -> str:
    """The criteria with these further steps, and with this window on each term that sets none."""
    tree = parse(criteria)
    for term, _ in reversed(list(terms_in(tree))):
        window = [f"from {first_day}"] * bool(first_day and not term.first_day)
        window += [f"until {last_day}"] * bool(last_day and not term.last_day)
        if window:
            before = criteria[: term.end]
            opened = f"{before[:-1]}, " if before.endswith("]") else f"{before}["
            criteria = f"{opened}{', '.join(window)}]{criteria[term.end :]}"
    is_loose = facts and isinstance(tree, Combination) and tree.operator == "any"
    return " and ".join([f"({criteria.strip()})" if is_loose else criteria.strip(), *facts])


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, start="any", parser="lalr", lexer="basic", propagate_positions=True)


def _explained(error: UnexpectedInput, criteria: str) -> Mistake:
    token: Token | None = getattr(error, "token", None)
    if token is None:
        return Mistake(criteria, error.pos_in_stream or 0, "this quote is never closed.")
    accepted = set(getattr(error, "accepts", ()))
    place = len(criteria.rstrip()) if token.type == "$END" else token.start_pos or 0
    if "RSQB" in accepted:
        return Mistake(criteria, place, 'expected a comma or "]".')
    if "WORD" in accepted and "_AND" not in accepted:
        expected = "a term" if "_NOT" in accepted else QUALIFIERS if "QUOTED" in accepted else "a value"
        return Mistake(criteria, place, f"expected {expected}.")
    closing = '")"' if "RPAR" in accepted else "the end"
    return Mistake(criteria, place, f'expected "and", "or" or {closing}. Put a name with such signs in quotes.')


def _criterion(node: Tree[Token], criteria: str, depth: int) -> Criterion:
    place = node.meta.start_pos
    written = " ".join(criteria[place : node.meta.end_pos].split())
    trees = [child for child in node.children if isinstance(child, Tree)]
    if depth > MAX_DEPTH:
        raise Mistake(criteria, place, f"nested more than {MAX_DEPTH} deep, the limit.")
    if node.data == "term":
        term = TermCriterion(written, _name(_tokens(trees[0]), criteria), node.meta.end_pos)
        for qualifier in trees[1:]:
            term = _qualified(term, _tokens(qualifier), criteria)
        return term
    if node.data in ("age", "sex"):
        return _fact(node, written, criteria)
    parts = tuple(_criterion(tree, criteria, depth + 1) for tree in trees)
    return parts[0] if node.data == "group" else Combination(written, str(node.data), parts)


def _fact(node: Tree[Token], written: str, criteria: str) -> FactCriterion:
    comparison, value = _tokens(node)
    if node.data == "age" and re.fullmatch("[0-9]{1,3}", value):
        return FactCriterion(written, node.meta.start_pos, "age", str(comparison), int(value))
    if node.data == "sex" and comparison == "=" and value.lower() in ("f", "m", "female", "male"):
        return FactCriterion(written, node.meta.start_pos, "sex", "=", value[0].upper())
    raise Mistake(
        criteria, value.start_pos or 0, f"expected {'whole years' if node.data == 'age' else 'sex = F or sex = M'}."
    )


def _tokens(node: Tree[Token]) -> list[Token]:
    return [child for child in node.children if isinstance(child, Token)]


def _name(tokens: list[Token], criteria: str) -> Name:
    words = " ".join(token[1:-1] if token.type == "QUOTED" else token for token in tokens).split()
    if not words:
        raise Mistake(criteria, tokens[0].start_pos or 0, "these quotes are empty.")
    return Name(" ".join(words).replace("’", "'"), tokens[0].start_pos or 0)


def _qualified(term: TermCriterion, tokens: list[Token], criteria: str) -> TermCriterion:
    place = tokens[0].start_pos or 0
    match [token.lower() for token in tokens]:
        case [status] if status in ASKED:
            term = replace(term, statuses=(*term.statuses, status))
        case ["text"]:
            term = replace(term, is_phrase=True)
        case ["except", _, *_]:
            term = replace(term, excepted=(*term.excepted, _name(tokens[1:], criteria)))
        case [count, "notes" | "note"] if re.fullmatch(r"[1-9][0-9]{0,5}\+?", count):
            term = replace(term, least_notes=int(count.rstrip("+")))
        case ["in", _, *_]:
            section = _name(tokens[1:], criteria)
            if (key := section.text.lower().replace(" ", "_")) not in SECTIONS:
                raise Mistake(criteria, section.place, f"no such section. There are {', '.join(SECTIONS)}.")
            term = replace(term, sections=(*term.sections, key))
        case ["from", _] if not term.first_day:
            term = replace(term, first_day=_day(tokens[1], criteria))
        case ["until", _] if not term.last_day:
            term = replace(term, last_day=_day(tokens[1], criteria))
        case _:
            raise Mistake(criteria, place, f"expected {QUALIFIERS}. Commas part them, and a term has one window.")
    if term.first_day and term.last_day and term.first_day > term.last_day:
        raise Mistake(criteria, place, "the window ends before it starts.")
    if term.is_phrase and term.excepted:
        raise Mistake(criteria, place, "a phrase has nothing below it to except.")
    return term


def _day(token: Token, criteria: str) -> date:
    try:
        return date.fromisoformat(token)
    except ValueError:
        raise Mistake(criteria, token.start_pos or 0, "expected a date such as 2024-01-31.") from None
