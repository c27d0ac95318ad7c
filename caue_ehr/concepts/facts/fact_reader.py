"""From a batch's mentions to its facts."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from caue_ehr.concepts.facts.age_and_sex import OLDEST, Ages, read_ages, read_sexes
from caue_ehr.concepts.facts.doses import DoseReader
from caue_ehr.concepts.facts.drug_lists import WITHOUT_NAMES, drug_lists
from caue_ehr.concepts.facts.fact import Detail, Stated
from caue_ehr.concepts.facts.fact_rows import FactRows, fact_table, mention_rows, with_dates, with_details
from caue_ehr.concepts.facts.fact_status import CODES, LASTING, FactStatus, has_status, status_codes
from caue_ehr.concepts.facts.measure_names import MeasureNames
from caue_ehr.concepts.facts.measured_values import OwnResult, ValueWalk
from caue_ehr.concepts.facts.measures import Measure, measures_of
from caue_ehr.concepts.facts.numerals import AmountReader, Page
from caue_ehr.concepts.facts.pregnancy import pregnancies
from caue_ehr.concepts.facts.smoking import smoking
from caue_ehr.concepts.facts.written_dates import Calendar, Days, WrittenDate, find_dates, months_on
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagging.dictionary import Matches
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.concepts.wordlists import RuleTables
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import expand
from caue_ehr.text.sections import SECTIONS

ADULT, OLDEST_CHILD, YOUNGEST_MOTHER = 18.0, 13.0, 11.0
_MEASURED = int(Role.TEST | Role.DRUG)
_STATUSES = list(FactStatus)


class Measured(NamedTuple):
    """What is read before the mentions have their flags, since abnormal results add mentions."""

    page: Page
    ages: Ages
    results: list[OwnResult]
    least_ages: NDArray[np.float64]
    """For each result, how old its patient is at least. A note with no sign of a child is an adult's."""


class FactReader:
    def __init__(self, vocabulary: Vocabulary, tables: RuleTables, own_measures: Sequence[Measure]) -> None:
        self._vocabulary = vocabulary
        self.measures = MeasureNames(vocabulary, [*own_measures, *measures_of(tables.measures)])
        self._amounts = AmountReader(tables.units)
        self._doses = DoseReader(self._amounts, tables.dosing)
        self._ids = pa.concat_arrays([vocabulary.column("concept_id"), pa.array(list(WITHOUT_NAMES))])
        self._names = pa.concat_arrays([vocabulary.preferred_names, pa.array(list(WITHOUT_NAMES.values()))])
        self._roles = np.append(vocabulary.roles, [0] * len(WITHOUT_NAMES))
        named = vocabulary.rows_by_name(["Tobacco use", "Nonsmoker", "Passive smoking", "Pregnancy"]).tolist()
        self._tobacco, self._nonsmoker, self._passive, self._pregnancy = named
        given = {row: own.traits["given"] for own, row in self.measures.concepts.items() if "given" in own.traits}
        self._as_drug = dict(zip(given, vocabulary.rows_by_name(list(given.values())).tolist(), strict=True))

    def measure(self, layout: Layout, mentions: Matches, known_years: NDArray[np.float64] | None = None) -> Measured:
        page = Page(layout)
        ages = read_ages(page, len(self._vocabulary))
        if known_years is not None:
            ages = ages._replace(years=np.where(np.isnan(known_years), ages.years, known_years))
        results = ValueWalk(page, self.measures, self._amounts, self.measures.find(page, mentions)).results()
        text_ids = page.text_ids(np.array([result.detail.start for result in results], np.int64))
        is_own = ages.under(OLDEST_CHILD)[text_ids] | ~np.array([result.of_baby for result in results], bool)
        least = np.where(np.isnan(ages.years), ADULT * ~ages.of_child, ages.years)
        return Measured(page, ages, list(compress(results, is_own)), least[text_ids[is_own]])

    def facts(
        self,
        measured: Measured,
        spans: Matches,
        mentions: pa.Table,
        days: Sequence[date | None],
        births: Sequence[date | None],
    ) -> tuple[pa.Table, list[WrittenDate]]:
        """FACT_ROWS in the order of the text, and the dates that were found. `mentions` has the flags of the spans."""
        page, pieces = measured.page, measured.page.pieces
        # What is given as well as measured, such as potassium, can be stopped.
        roles = np.where(np.isin(spans.concepts, list(self._as_drug)), Role.DRUG, self._roles[spans.concepts])
        statuses = status_codes(mentions, roles)
        plain = mention_rows(spans.concepts, pieces.starts[spans.firsts], pieces.ends[spans.stops - 1], statuses)
        details = self._values(measured, plain)
        details += list(self._dosed(page, spans, plain, details))
        details += self._of_the_person(measured, spans, plain)
        is_taken = (self._roles[spans.concepts] & Role.DRUG > 0) & has_status(statuses, LASTING)
        details += drug_lists(page, spans.firsts[is_taken], len(self._vocabulary))
        rows = with_details(plain, details)
        dates = find_dates(page, _calendars(measured, days, births))
        is_value = np.array([*(own.kind == "value" for own in details), False])[rows.detail]
        rows = with_dates(page, rows, self._roles[rows.concept], is_value, dates)
        first_mentions = np.searchsorted(spans.firsts, pieces.first_pieces)[page.text_ids(rows.start)]
        given = {"concept_id": self._ids.take(rows.concept), "name": self._names.take(rows.concept)}
        given["mention"] = pa.array(rows.mention - first_mentions, mask=rows.mention < 0)
        given["confidence"] = mentions["confidence"].take(pa.array(rows.mention, mask=rows.mention < 0))
        sections = page.layout.sections.around(np.searchsorted(pieces.ends, rows.start, "right")).kinds
        given["section"] = pa.array(SECTIONS).take(pa.array(sections, mask=sections < 0))
        return fact_table(page, rows, details, dates, given), dates

    def _values(self, measured: Measured, mentions: FactRows) -> list[Detail]:
        """A result takes the place of its test's mention, and of those of its other names."""
        values = [result.detail for result in measured.results]
        starts, ends = np.array([own[1:3] for own in values], np.int64).reshape(-1, 2).T
        owners, rows = expand(np.searchsorted(mentions.start, starts), np.searchsorted(mentions.start, ends))
        is_name = (mentions.end[rows] <= ends[owners]) & (self._roles[mentions.concept[rows]] & _MEASURED > 0)
        first = np.full(len(values), -1)
        first[owners[is_name][::-1]] = rows[is_name][::-1]
        details = [own._replace(mention=mention) for own, mention in zip(values, first.tolist(), strict=True)]
        return details + [Detail(-1, 0, 0, row) for row in np.setdiff1d(rows[is_name], first).tolist()]

    def _dosed(self, page: Page, spans: Matches, mentions: FactRows, values: list[Detail]) -> Iterator[Detail]:
        """A dose of what is also measured, such as potassium, is a fact of its supplement."""
        roles = self._roles[spans.concepts]
        is_drug = (roles & _MEASURED == Role.DRUG) | np.isin(spans.concepts, list(self._as_drug))
        is_drug[[own.mention for own in values if own.mention >= 0]] = False
        for dose in self._doses.read(page, spans.take(is_drug), np.flatnonzero(is_drug)):
            if (concept := self._as_drug.get(dose.concept)) is None:
                yield dose
            elif concept >= 0 and self._is_given(dose):
                is_over = mentions.status[dose.mention] == CODES[FactStatus.HISTORICAL]
                yield dose._replace(concept=concept, status=FactStatus.STOPPED if is_over else None)

    def _is_given(self, dose: Detail) -> bool:
        """Not "glucose 120 mg", which only lacks its "/dL"."""
        is_result = f"{dose.unit}/dL" in self.measures.by_concept[dose.concept].units_for(dose.low or 0)
        return bool(dose.route or (dose.low and (dose.per_day or not is_result)))

    def _of_the_person(self, measured: Measured, spans: Matches, mentions: FactRows) -> Iterator[Detail]:
        page, ages = measured.page, measured.ages

        def stated(*concepts: int) -> list[Stated]:
            own = mentions.take(np.isin(mentions.concept, concepts))
            at = spans.firsts[own.mention]
            around = page.pieces.text_ids[at], *page.sentence_spans(at), page.text_spans(at)[1]
            rows = zip(*(column.tolist() for column in (own.mention, *own[:3], own.status, *around)), strict=True)
            return [Stated._make((*row[:4], _STATUSES[row[4]], *row[5:])) for row in rows]

        yield from ages.details
        yield from read_sexes(page, ages, len(self._vocabulary))
        if self._tobacco >= 0:
            yield from smoking(page.text, stated(self._tobacco, self._nonsmoker), self._tobacco, self._passive)
        if self._pregnancy >= 0:
            yield from pregnancies(page, stated(self._pregnancy), self._pregnancy, ages.under(YOUNGEST_MOTHER).tolist())


def _calendars(measured: Measured, days: Sequence[date | None], births: Sequence[date | None]) -> list[Calendar]:
    """Without a birth date, the days that the stated age allows."""
    born: list[Days | None] = [(birth, birth) if birth else None for birth in births]
    ages = [own for own in measured.ages.details if own.unit == "a"]
    text_ids = measured.page.text_ids(np.array([own.start for own in ages], np.int64)).tolist()
    for age, text_id in zip(ages, text_ids, strict=True):
        if (day := days[text_id]) and not born[text_id] and day.year > OLDEST + 1:
            born[text_id] = (
                months_on(day, -12 * int(age.low or 0) - 12) + timedelta(1),
                months_on(day, -12 * int(age.low or 0)),
            )
    return list(map(Calendar, days, born))
