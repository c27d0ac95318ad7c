"""The one reader of numbers: digits or words, with a bound or a range, and a unit."""

import re
from collections.abc import Container, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.concepts.wordlists import rows_of
from caue_ehr.text.layout import Layout
from caue_ehr.text.phrases import spelled_out
from caue_ehr.text.pieces import DIGIT, Flags, Ints, earliest, expand, latest

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_WORDS = {word: number for number, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_WORDS |= {
    word: 10 * n for n, word in enumerate(spelled_out("twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"), 2)
}
_FRACTIONS = {"half": 0.5, "quarter": 0.25, "½": 0.5, "¼": 0.25, "1/2": 0.5, "1/4": 0.25, "3/4": 0.75}
_PLAIN = {
    " ": "\xa0\u2002\u2003\u2005\u2006\u2009\u200a\u200b\u202f",
    "-": "–−\u2010\u2011",
    **{"u": "µμ", "x": "×", "°": "º˚", "'": "’\u2032", '"': "”″", ".": "·", "<": "\uff1c", ">": "\uff1e"},
    **{"1": "¹", "2": "²₂", "3": "³₃", "6": "⁶", "9": "⁹"},
}
_PLAIN_OF = {other: plain for plain, others in _PLAIN.items() for other in others} | {"\u039c": "u"}


def any_of(phrases: Iterable[str]) -> str:
    """A pattern for the longest of these phrases, as a trie: Python tries a flat list one by one."""
    tails: dict[str, list[str]] = {}
    for phrase in sorted(set(phrases)):
        tails.setdefault(phrase[:1], []).append(phrase[1:])
    may_end = tails.pop("", None) is not None
    choices = "|".join(re.escape(head) + any_of(rest) for head, rest in tails.items())
    return f"(?:{choices}){'?' * may_end}" if len(tails) > 1 or (may_end and tails) else choices


def one_of(words: str) -> str:
    """A pattern for one whole word of these, which spaces part. An underscore is a space within one."""
    return rf"(?:{any_of(word.replace('_', ' ') for word in words.split())}(?![a-z]))"


_WORD = one_of(" ".join(_WORDS))
DIGITS = (
    r"(?:[1-9]\d{0,2}(?:,\d{3}){1,3}(?:\.\d{1,6})?|[1-9]\d{0,2} (?:000|\d{3}(?= ?(?:/|per |cells)))"
    r"|0,\d{3}|\d{1,9}(?:\.\d{1,6}|,\d\d?(?![.,]?\d))?|\.\d{1,6})(?!\d|\.\d)"
)
NUMBER = rf"(?:{DIGITS}|{_WORD}(?:[ -](?:{_WORD}|(?:hundred|thousand)(?: and(?= {_WORD}))?|point(?= {_WORD}))){{0,5}})"
PERIOD = one_of(
    "minute minutes min mins hour hours hr hrs day days week weeks wk wks month months mo mos year years yr yrs"
)
DAYS_IN = {"mi": 1 / 1440, "h": 1 / 24, "d": 1.0, "w": 7.0, "m": 30.0, "y": 365.0}
BOUND = (
    r"(?:(?P<below><=?|≤|(?:less|lower|fewer) than(?: or equal to)?|under\b|below\b|at most|no more than)"
    r"|(?P<above>>=?|≥|(?:greater|more|higher) than(?: or equal to)?|over\b|above\b|at least|in excess of|exceeding))"
)
_POWER = r"(?:[x*] ?10 ?(?:\^|\*\*?|e)? ?|10(?:\^|\*\*?|e))\(?(?P<power>[3-9]|12)\)?(?!\d)"
_HALF = re.compile(r"[ -](1/2|[13]/4)(?![\d/])| and a half")
_INCLUSIVE = ("=", "≤", "≥", "to", "at least", "at most", "no more than")


def number(written: str) -> float:
    """The value of what NUMBER matched, or of a fraction."""
    try:
        return float(written)
    except ValueError:
        if written in _FRACTIONS:
            return _FRACTIONS[written]
    if written[0].isdigit():
        is_decimal = written.startswith("0,") or "," in written[-3:]
        return float(written.replace(" ", "").replace(",", "." if is_decimal else ""))
    whole, _, decimals = written.replace("-", " ").partition(" point ")
    total = 0
    for word in whole.split():
        if word in ("hundred", "thousand"):
            total *= 100 if word == "hundred" else 1000
        elif (value := _WORDS.get(word)) is not None:
            total = (total * 100 if total < 10 <= value else total) + value  # "One forty" is 140.
    return float(f"{total}.{''.join(str(_WORDS.get(word, '')) for word in decimals.split())}0")


def days_in(period: str) -> float:
    return DAYS_IN.get(period[:2]) or DAYS_IN[period[0]]


class Amount(NamedTuple):
    low: float | None
    high: float | None
    unit: str | None
    start: int
    end: int
    number_end: int
    exclusive: bool = False

    @property
    def size(self) -> float:
        """Its first number."""
        return (self.high or 0.0) if self.low is None else self.low


class AmountReader:
    def __init__(self, units: str) -> None:
        rows = [(code, name) for code, names in rows_of(units) for name in spelled_out(names)]
        self._above = {name: code.strip("-") for code, name in rows if code[0] != "/"}
        self._below = self._above | {name: code[1:] for code, name in rows if code[0] == "/"}
        top, bottom = (f"{any_of(names)}(?![a-z])" for names in (self._above, self._below))
        per = rf"(?: ?/ ?| per ){bottom}"
        self._divisor = re.compile(rf"(?: ?/ ?| per )({bottom})")
        self._unit = re.compile(rf"(?: ?{_POWER})?(?:[ -]?(?P<top>{top}))?(?P<per>(?:{per}){{0,3}})")
        self._numbers = re.compile(
            rf"(?:{BOUND} ?|(?P<between>between ))?(?P<one>{NUMBER})(?P<tens>'?s\b)?"
            rf"(?:(?:%(?= ?-| to | and ))?(?: ?[-~] ?|(?P<to> to )|(?(between) and |(?!)))(?P<other>{NUMBER})(?:'?s\b)?"
            rf"(?!-\d))?"
        )
        self._codes: dict[str, str | None] = {}

    def spellings(self, units: Container[str]) -> list[str]:
        return [name for name, code in self._above.items() if code in units]

    def at(self, text: str, start: int, limit: int, is_trend: bool = False) -> Amount | None:
        """The amount that starts here. In a trend, "4 to 7" is no range."""
        if not (found := self._numbers.match(text, start, limit)):
            return None
        below, above, _, one, tens, to, other = found.groups()
        low = high = number(one)
        end = found.end()
        if half := _HALF.match(text, found.end("one"), limit):
            low = high = low + _FRACTIONS[half[1] or "half"]
            end = half.end()
        elif other and not (is_trend and to) and (last := number(other)) > low:
            high = last
        elif other:
            end = found.end("one")
        if tens and high % 10 == 0:
            high += 9
        unit, unit_end = self.unit_at(text, end, limit)
        if bound := below or above:
            return Amount(
                None if below else low,
                high if below else None,
                unit,
                start,
                unit_end,
                end,
                not bound.endswith(_INCLUSIVE),
            )
        return Amount(low, high, unit, start, unit_end, end)

    def unit_at(self, text: str, start: int, limit: int) -> tuple[str | None, int]:
        """The unit's UCUM, and its end."""
        found = self._unit.match(text, start, limit)
        assert found is not None  # Every part is optional.
        if (written := found[0]) not in self._codes:
            power, top, per = found.groups()
            top = (
                f"10*{power}{self._above.get(top, '') if top not in ('k', 'u') else ''}"
                if power
                else self._above.get(top, "")
            )
            code = "/".join([top, *(self._below[name] for name in self._divisor.findall(per) if self._below[name])])
            self._codes[written] = re.sub(r"^1/", "/", re.sub(r"^(10\*(?:12|\d))(?=[^/\d])", r"\1.", code)) or None
        return self._codes[written], found.end()


def _plain(text: str, codes: NDArray[np.uint8] | NDArray[np.uint32]) -> str:
    """Python lowers ASCII text many times faster than any other, so the few other characters are changed apart."""
    if text.isascii():
        return text.lower()
    wide = np.flatnonzero(codes > 127)
    distinct, places = np.unique(codes[wide], return_inverse=True)
    changed = codes + np.uint32(32) * (codes - np.uint32(ord("A")) < 26)
    changed[wide] = np.array([ord(_PLAIN_OF.get(own) or own.lower()[0]) for own in map(chr, distinct.tolist())])[places]
    return changed.astype("<u4", copy=False).tobytes().decode("utf-32-le")


class Page:
    """A batch of texts as the readers of facts see it."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.pieces = layout, layout.pieces
        self.written = self.pieces.joined
        self.text = _plain(self.written, self.pieces.codes)
        """In lower case, with one kind of space, dash and so on. Offsets are those of `written`."""

    @cached_property
    def is_number(self) -> Flags:
        return np.asarray((self.pieces.initial_kinds == DIGIT) | self.pieces.among(" ".join(_WORDS)))

    @cached_property
    def numbers(self) -> Ints:
        return np.flatnonzero(self.is_number)

    def next_number(self, stops: Ints) -> Ints:
        """The first number after each span in its own text, or else a place far beyond the batch."""
        found, far = earliest(self.numbers, stops, len(self.pieces)), 2 * len(self.pieces) + 100
        return np.where(found < self.pieces.first_pieces[self.pieces.text_ids[stops - 1] + 1], found, far)

    def follows(self, marks: Ints, at: Ints, reach: int) -> Flags:
        """Whether one of the sorted marks is within so many pieces before each, in its own text."""
        return latest(marks, at - 1) >= np.maximum(at - reach, self.pieces.first_pieces[self.pieces.text_ids[at]])

    def matching(self, pattern: str) -> Ints:
        """The pieces that, in lower case, fit this pattern."""
        forms = np.asarray(pc.match_substring_regex(self.pieces.lowered_forms, pattern))
        return np.flatnonzero(forms.take(self.pieces.form_ids))

    def numbers_before(self, marks: Ints, reach: int) -> Ints:
        """The numbers within so many pieces before these."""
        return self.numbers[expand(*np.searchsorted(self.numbers, [marks - reach, marks]))[1]]

    def sentence_spans(self, pieces: Ints) -> tuple[Ints, Ints]:
        firsts, stops = self.layout.sentence_around(pieces)
        return self.pieces.starts[firsts], self.pieces.ends[stops - 1]

    def text_ids(self, positions: Ints) -> Ints:
        return np.searchsorted(self.pieces.text_starts, positions, "right") - 1

    def text_spans(self, pieces: Ints) -> tuple[Ints, Ints]:
        text_ids = self.pieces.text_ids[pieces]
        return self.pieces.text_starts[text_ids], self.pieces.text_starts[text_ids + 1] - 1
