"""Test results that are findings: a value outside the note's own range or far outside any, or one called "low"."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.tagging.dictionary import Matches
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.concepts.wordlists import table_rows
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import DIGIT, Ints, covered, earliest, latest

HIGH = "high increased increase elevated elevation raised"
LOW = "low decreased decrease reduced diminished"
LISTED = ", and serum plasma blood level levels of total in"
"""What may stand in a list of tests that one word describes: "elevated AST, ALT and serum bilirubin"."""
OTHER_FLUIDS = "urine urinary urinalysis ua csf cerebrospinal fluid lp puncture tap stool ascitic ionized"
"""Earlier in a sentence, one of these means that the limits for blood do not apply."""
MAX_PIECES = 26

_NUMBER = r"\d{1,3}(?:[, ]\d{3}\b)+(?:\.\d+)?|\d+(?:\.\d+)?"
_RESULT = (
    r"(?i)^(?P<lead>(?:[\s:=()—]|\([a-z-]+\)|levels?|counts?|concentrations?|value|was|were|is|of|at"
    r"|as (?:low|high) as)*)"
    rf"(?P<value>{_NUMBER})"
    r"(?P<unit>\s?(?:degrees|[°º]\s?[cf]|[x×]\s?10\S*|[a-zµμ%]*/[a-zµμ]+3?|%|[cf]\b|fl\b|))"
    r"(?P<range>\s*[(\[][a-z\s:,.]*"
    rf"(?:(?P<least>{_NUMBER})\s*(?:[-–]|to)|[<≤])\s*(?P<most>{_NUMBER})|)"
    r"(?P<next>[-/.,:]\d|\s*[a-z]*)"
)
_COUNTED = "(?i)hour|day|week|month|year|time|min|mg|meq|mcg|unit|g$|tab|daily|po|p$|point|to$|[-/.,:]"


@dataclass(frozen=True)
class LabTest:
    test: str
    high: str
    low: str
    """Each is the names of a finding, or empty."""
    limits: dict[str, tuple[float, float]]
    """By unit. Beyond them a result is abnormal whatever the laboratory, and at any age past infancy."""


@cache
def levels() -> list[LabTest]:
    return [
        LabTest(test, high, low, {unit.strip("-"): (float(a), float(b)) for *units, a, b in limits for unit in units})
        for test, high, low, *cells in table_rows("levels")
        for limits in [[cell.split() for cell in cells]]
    ]


class ResultReader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        """Only the built-in vocabulary is known to have the tests and their findings."""
        names = [name.partition("|")[0] for level in levels() for name in (level.test, level.high, level.low)]
        tests, high, low = vocabulary.rows_by_name(names).reshape(-1, 3).T
        self._level = np.full(len(vocabulary) + 1, -1)
        self._level[tests] = np.arange(len(tests))
        self._findings = np.stack([high, low])
        limits = {f"{n} {unit}": own for n, level in enumerate(levels()) for unit, own in level.limits.items()}
        self._units, self._limits = pa.array(list(limits)), np.array([*limits.values(), (-np.inf, np.inf)])

    def described(self, layout: Layout, matches: Matches) -> Matches:
        """Turn listed tests into findings.

        The later tests of "elevated AST, ALT and bilirubin" become findings. The first is joined like any name.
        """
        pieces = layout.pieces
        tests = matches.take(self._level[matches.concepts] >= 0)
        high, low = pieces.among(HIGH), pieces.among(LOW)
        in_list = matches.take((self._level[matches.concepts] >= 0) | np.isin(matches.concepts, self._findings))
        listed = pieces.among(LISTED) | covered(in_list.firsts, in_list.stops, len(pieces))
        others = np.flatnonzero(~listed | high | low)
        word = latest(others, tests.firsts).clip(0)
        is_low = low[word]
        own = (is_low | high[word]) & (word >= layout.sentence_around(tests.firsts)[0])
        joiner = earliest(np.flatnonzero(pieces.among(", and")), word, len(pieces))
        own &= (joiner > word + 1) & (joiner < tests.firsts)
        # With a value or a word of its own, it has left the list: "low sodium and potassium 4.1".
        after = earliest(others, tests.stops, len(pieces))
        closes = pieces.among(". ; ) with but as which").take(after, mode="clip")
        own &= closes | (after >= layout.sentence_around(tests.firsts)[1])
        findings = self._findings[is_low.astype(int), self._level[tests.concepts]]
        return matches.replaced_by(tests._replace(concepts=findings).take(own & (findings >= 0)))

    def measured(self, layout: Layout, matches: Matches) -> Matches:
        """After each test with an abnormal value, a finding that spans both. No other mentions overlap."""
        values = self._abnormal(layout, matches.take(self._level[matches.concepts] >= 0))
        values = values.take(earliest(matches.firsts, values.firsts + 1, len(layout.pieces)) >= values.stops)
        return matches.beside(values)

    def _abnormal(self, layout: Layout, tests: Matches) -> Matches:
        pieces = layout.pieces
        stops = np.minimum(tests.stops + MAX_PIECES, layout.sentence_around(tests.firsts)[1])
        stops = np.minimum(stops, np.append(tests.firsts[1:], len(pieces))[: len(stops)])
        has_number = earliest(np.flatnonzero(pieces.initial_kinds == DIGIT), tests.stops, len(pieces)) < stops
        other_fluid = latest(np.flatnonzero(pieces.among(OTHER_FLUIDS)), tests.firsts)
        of_blood = other_fluid < layout.sentence_around(tests.firsts)[0]
        tests, stops = tests.take(has_number & of_blood), stops[has_number & of_blood]
        starts = pieces.ends[tests.stops - 1]
        texts = pc.replace_substring_regex(pieces.slices(starts, pieces.ends[stops - 1]), r"\pZ", " ")
        parts = pc.extract_regex(texts, _RESULT)
        found = np.asarray(parts.is_valid())
        tests, starts, parts = tests.take(found), starts[found], parts.filter(found)

        level, value = self._level[tests.concepts], _numbers(parts.field("value"))
        unit = pc.utf8_lower(pc.replace_substring_regex(parts.field("unit"), r"\s|[°º]|degrees", ""))
        unit = pc.replace_substring_regex(pc.replace_substring_regex(unit, "[µμ]", "u"), "^[x×]10.*", "x10")
        keys = pc.binary_join_element_wise(pa.array(level).cast(pa.string()), unit, " ")
        least, most = self._limits[np.asarray(pc.index_in(keys, self._units).fill_null(-1))].T
        stated = ~np.isnan(stated_most := _numbers(parts.field("most")))
        least, most = np.where(stated, _numbers(parts.field("least")), least), np.where(stated, stated_most, most)
        # A number that counts something else is no result: "potassium 20 mEq daily", "hemoglobin 3 days ago".
        counts = pc.match_substring_regex(pc.utf8_ltrim_whitespace(parts.field("next")), f"^(?:{_COUNTED})")
        is_result = ~np.asarray(counts) | stated | np.asarray(pc.not_equal(unit, ""))
        findings = self._findings[(value < least).astype(int), level]

        ends = starts + sum(_lengths(parts.field(name)) for name in ("lead", "value", "unit"))
        abnormal = is_result & ((value < least) | (value > most)) & (findings >= 0)
        return tests._replace(stops=np.searchsorted(pieces.starts, ends), concepts=findings).take(abnormal)


def _numbers(texts: pa.Array) -> np.typing.NDArray[np.float64]:
    """NaN for an empty text."""
    plain = pc.replace_substring_regex(texts, "[, ]", "")
    return np.asarray(pc.if_else(pc.equal(plain, ""), "nan", plain).cast(pa.float64()))


def _lengths(texts: pa.Array) -> Ints:
    return np.asarray(pc.utf8_length(texts), np.int64)
