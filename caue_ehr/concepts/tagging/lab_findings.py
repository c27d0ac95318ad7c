"""Test results that are findings: a value outside the note's own range or far outside any, or one called "low"."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from caue_ehr.concepts.facts.fact_reader import Measured
from caue_ehr.concepts.facts.fact_status import FactStatus
from caue_ehr.concepts.facts.measured_values import OwnResult
from caue_ehr.concepts.facts.measures import convert
from caue_ehr.concepts.tagging.dictionary import LOWERED, Matches
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.concepts.wordlists import RuleTables, rows_of
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import covered, earliest, latest

HIGH = "high increased increase elevated elevation raised"
LOW = "low decreased decrease reduced diminished"
LISTED = ", and serum plasma blood level levels of total in"
"""What may stand in a list of tests that one word describes: "elevated AST, ALT and serum bilirubin"."""


@dataclass(frozen=True)
class LabTest:
    test: str
    high: str
    low: str
    """Each is the names of a finding, or empty."""
    from_age: float
    limits: dict[str, tuple[float, float]]
    """By unit. From that age on, a result beyond them is abnormal whatever the laboratory."""


@cache
def levels(table: str) -> list[LabTest]:
    return [
        LabTest(
            test,
            high,
            low,
            float(cells[0]) if cells else 0,
            {unit: (float(a), float(b)) for *units, a, b in limits for unit in units},
        )
        for test, high, low, *cells in rows_of(table)
        for limits in [[cell.split() for cell in cells[1:]]]
    ]


class LabFindings:
    def __init__(self, vocabulary: Vocabulary, tables: RuleTables) -> None:
        """Only the built-in vocabulary is known to have the tests and their findings."""
        self._levels = levels(tables.levels)
        names = [name.partition("|")[0] for level in self._levels for name in (level.test, level.high, level.low)]
        tests, high, low = vocabulary.rows_by_name(names).reshape(-1, 3).T
        self._level = np.full(len(vocabulary) + 1, -1)
        self._level[tests] = np.arange(len(tests))
        self._findings = np.stack([high, low])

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

    def measured(self, measured: Measured, matches: Matches) -> Matches:
        """After each test with an abnormal result, a finding that spans both. No other mentions overlap."""
        pieces = measured.page.pieces
        found = {
            result.detail.start: (result.detail.amount_end, finding)
            for result, age in zip(measured.results[::-1], measured.least_ages[::-1].tolist(), strict=True)
            if result.detail.amount_start > result.detail.start and (finding := self._finding(result, age)) >= 0
        }
        starts, ends, concepts = (
            np.array(sorted((start, *own) for start, own in found.items()), np.int64).reshape(-1, 3).T
        )
        firsts, stops = np.searchsorted(pieces.starts, starts), np.searchsorted(pieces.starts, ends)
        # It may share its words with the test, but with no other mention. In "hemoglobin (Hb) 7" it starts at "Hb".
        later = np.searchsorted(matches.firsts, stops) - 1
        last_first, last_stop, last_concept = (np.append(column, -1)[later] for column in matches[:3])
        firsts = np.where((last_first > firsts) & (self._level[last_concept] >= 0), last_first, firsts)
        is_free = (last_stop <= firsts) | ((last_first == firsts) & (last_stop < stops) & (last_concept != concepts))
        is_free[1:] &= firsts[1:] >= np.maximum.accumulate(stops)[:-1]
        return matches.beside(Matches(firsts, stops, concepts, np.full(len(firsts), LOWERED)).take(is_free))

    def _finding(self, result: OwnResult, age: float) -> int:
        """The concept that a result shows, or -1. The whole of a range or a bound must lie beyond the limit."""
        value = result.detail
        if (level := self._level[value.concept]) < 0 or value.status != FactStatus.PRESENT:
            return -1
        test, sides = self._levels[level], [value.low, value.high]
        limits = result.normal or test.limits.get(value.unit or "")
        if age < test.from_age and not result.normal:
            return -1
        if limits is None and value.unit and test.limits:
            unit, limits = next(iter(test.limits.items()))
            sides = [None if side is None else convert(side, value.unit, unit, result.measure) for side in sides]
        low, high = sides
        if limits and low is not None and low > limits[1]:
            return int(self._findings[0, level])
        return int(self._findings[1, level]) if limits and high is not None and high < limits[0] else -1
