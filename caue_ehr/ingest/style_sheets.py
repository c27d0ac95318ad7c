"""The few CSS properties that decide whether, and as what, the text of an HTML note is seen."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

_PROPERTY = re.compile(
    r"(?:^|;)\s*+(display|visibility|opacity|mso-hide|font-size|font-family|white-space|text-decoration)(?:-line)?"
    r"\s*+:([^;!]*+)(!\s*important)?"
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_UP_TO_BRACE = re.compile(r"([^{}]*+)([{}]|\Z)")
_FOR_SCREENS = re.compile(r"@media\s+(?:only\s+)?(?:screen|all)(?:\s*,\s*\w+)*")
_PART = re.compile(r"[.#]?[\w-]+|>")
_SIMPLE = re.compile(r"[\w\s.#>-]+")

Marks = frozenset[str]
"""An element's name, its ".classes" and its "#id"."""
_INLINE_WEIGHT = (sys.maxsize,)


class Declaration(NamedTuple):
    weight: tuple[int, ...]
    name: str
    value: str


class StyleSheet:
    """The rules that choose by name, class, id and ancestors, without those for print or a state such as :hover."""

    def __init__(self, sheets: Iterable[str]) -> None:
        self._rules: dict[str, dict[tuple[Marks, ...], list[Declaration]]] = defaultdict(dict)
        """By a mark of the element that they choose, and then by selector."""
        heads: list[str] = []
        unseen, order = 0, 0
        for text, brace in _UP_TO_BRACE.findall(_COMMENT.sub(" ", "\n".join(sheets)).lower()):
            if brace == "{":
                heads.append(text.rpartition(";")[2].strip())
                unseen += _is_unseen(heads[-1])
            elif heads:
                head = heads.pop()
                if not unseen and _PROPERTY.search(text):
                    for selector in filter(_SIMPLE.fullmatch, head.split(",")):
                        self._add(selector, order := order + 1, text)
                unseen -= _is_unseen(head)

    def _add(self, selector: str, order: int, text: str) -> None:
        steps = tuple(frozenset(_PART.findall(step)) for step in selector.replace(">", " > ").split())
        if steps and all(steps):
            rules, weight = self._rules[min(steps[-1])], (selector.count("#"), selector.count("."), len(steps), order)
            rules[steps] = _strongest([*rules.get(steps, ()), *_declared(text, weight)])

    def style(self, path: Sequence[Marks], inline: str) -> Mapping[str, str]:
        """Of the last element of a path from the root."""
        declared = _declared(inline, _INLINE_WEIGHT)
        for mark in path[-1]:
            for steps, own in self._rules.get(mark, {}).items():
                declared += own if _matches(steps, path) else ()
        return {own.name: own.value for own in _strongest(declared)}


def _is_unseen(head: str) -> bool:
    return head.startswith("@") and not _FOR_SCREENS.fullmatch(head)


def _declared(text: str, weight: tuple[int, ...]) -> list[Declaration]:
    return [
        Declaration((bool(important), *weight), name, value.strip())
        for name, value, important in _PROPERTY.findall(text)
    ]


def _strongest(declared: list[Declaration]) -> list[Declaration]:
    return list({own.name: own for own in sorted(declared, key=lambda own: own.weight)}.values())


def _matches(steps: Sequence[Marks], path: Sequence[Marks]) -> bool:
    at, is_adjacent = len(path), True
    for step in reversed(steps):
        if ">" in step:
            is_adjacent = True
            continue
        at -= 1
        while at >= 0 and not is_adjacent and not step <= path[at]:
            at -= 1
        if at < 0 or not step <= path[at]:
            return False
        is_adjacent = False
    return True
