"""How much of a drug is taken at once."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.facts.directions import MAX_WORDS, PLAIN, DirectionReader, Directions
from caue_ehr.concepts.facts.fact import Detail
from caue_ehr.concepts.facts.numerals import DIGITS, NUMBER, Amount, AmountReader, Page, number, one_of
from caue_ehr.concepts.tagging.dictionary import Matches
from caue_ehr.text.pieces import Ints, earliest

NEAR, NEAR_BARE, NEAR_BEFORE = 24, 6, 8  # In pieces, to a number with a unit and without
MAX_LEAD, MAX_BEFORE = 160, 50  # In characters
MAX_STEPS = 6
_UNITS = {own: own for own in ("g", "mg", "ug", "ng", "meq", "mmol", "mL", "L", "[iU]")} | {"U": "[iU]"}
_UNITS |= dict.fromkeys(("mU", "m[iU]", "10*6", "10*6.U", "10*6.[iU]"), "10*6.[iU]")  # A drug's "MU" is a million.
_PER = ("kg", "m2", "h", "min", "d", "mL")
_LINKS = one_of(
    f"{PLAIN} was is were be been has had will which that it at of to a an the his her total initial initially "
    "increased decreased reduced raised lowered tapered titrated uptitrated changed adjusted up down back started "
    "initiated begun given administered prescribed continued resumed restarted added then now currently also further "
    "gradually about approximately around only just low high loading maintenance starting daily weekly take takes "
    "taking in form strength nasal spray with_a with_an continuous again subsequently long short acting beginning "
    "tapering diskus "
    "drops odt target supplementation"
)
_LEAD = re.compile(
    r"(?:[ \t,:=®*|)\]]++|\([a-z][^()\d]{0,90}\)|[(\[](?:[a-z-]{2,12},)?|-? ?(?:alpha|alfa|beta|α|β)?-?\d[ab]\b|-"
    r"|\r?\n(?!\s*\d+[.)] )|\.{2,}|[\d.]{1,5} ?%|24 ?hr?\b|70/30|75/25|#\d\b"
    rf"|from {NUMBER}(?: ?[a-z]{{1,5}})?(?: [a-z.]{{2,8}}){{0,3}}? (?=(?:up |down )?to )|(?<=creased )from |{_LINKS}"
    rf"|(?!{one_of('and or for but on by per x no not as if so max q')})[a-z]{{1,3}}(?= \d)){{0,30}}+"
)
_FAR = re.compile(
    r"(?:(?! and | or | but |(?<!associated) with | then )[^.]){0,90}?"
    r"(?:\b(?:doses?|dosage)(?: of| was| at)?|receiving|taking|(?:increased|reduced|decreased) to) (?=\d)"
    r"| (?:therapy |treatment )?(?:for|(?:was|is) (?:started|initiated|given))\b(?:(?! and |,)[^.(]){0,70}\((?=\d)"
)
_FIRST = re.compile(rf"(?<![\w.,/-]){NUMBER}")
_BEFORE_DRUG = re.compile(
    rf"(?:/(?:day|d|week|wk|month))?(?: {one_of(f'{PLAIN} daily weekly more additional p.o. i.v. a_day per_day')})*+"
    rf"(?P<of> of)?(?: (?:[\d.]+ ?%|{one_of(f'{PLAIN} the p.o. i.v. plain normal')}))*+ ?"
)
_COUNT_FIRST = re.compile(r"\b(two|three|four|[2-4]) $")
_LIST_END = re.compile(r" ?(?:[,;\r\n]|$)")
_STRENGTH = re.compile(rf" ?(?:/|per |in ) ?({DIGITS})? ?(?:ml|cc)\b")
_COMBINED = re.compile(rf"(?:(?: ?[a-z]{{1,3}})? ?/ ?{DIGITS}(?![\d.]*+ ?(?:h|ml|cc|days?))){{1,2}}")
_TIMES_FIRST = re.compile(r"([1-6]) ?x ?(?=\d)")
_NEXT_STEP = re.compile(
    r"[ ,;]*(?:(?:and |then |followed by |\+ ){1,2}(?:(?:take|decrease|increase|taper|reduce)d? (?:to )?)?"
    r"|(?:de|in)creased to )|, ?"
)
_GOES_ON = re.compile(
    r"[.\s]*(?:sig|take|inject|inhale|give|apply|place|instill|chew|p\.?r\.?n|as needed|p\.o|[bt]\.i\.d|q\.|x ?\d+"
    r"|for \d+)\b"
)
_LISTED = re.compile(r",? and |, ")
_PAST = re.compile(r"\b(?:been|has taken|had taken|has used)\b")


class Drug(NamedTuple):
    mention: int
    concept: int
    start: int
    end: int
    sentence_start: int
    sentence_end: int
    text_end: int
    limit: int
    """The next drug's start, or the text's end."""
    after_unit: bool


class Dose(NamedTuple):
    drug: Drug
    amount: Amount
    directions: Directions


class DoseReader:
    def __init__(self, amounts: AmountReader, table: str) -> None:
        self._amounts, self._directions = amounts, DirectionReader(table)
        self._unit_words = " ".join(amounts.spellings(_UNITS))

    def read(self, page: Page, drugs: Matches, mentions: Ints) -> list[Detail]:
        """`mentions` numbers the drugs among all mentions."""
        text, found, read_to = page.text, self._candidates(page, drugs, mentions), 0
        doses: list[Dose] = []
        for at, drug in enumerate(found):
            if drug.start < read_to or not (own := self._doses(text, drug, found[at + 1 : at + 4], read_to)):
                continue
            read_to = max(drug.end, own[-1].amount.end, own[-1].directions.end)
            if "respectively" in text[read_to : min(drug.text_end, read_to + 16)]:
                own = _paired(text, found[max(0, at - len(own) + 1) : at + 1], own)
            doses += own
        return [_detail(text, *own) for own in doses]

    def _candidates(self, page: Page, drugs: Matches, mentions: Ints) -> list[Drug]:
        pieces, (firsts, stops) = page.pieces, drugs[:2]
        glued = pieces.kinds[pieces.ends[page.numbers] - 1] != pieces.initial_kinds[page.numbers]
        has_unit = glued | pieces.among_at(self._unit_words, page.numbers, 1)
        with_unit = page.numbers[has_unit | pieces.among_at("million", page.numbers, 1)]
        ends = page.layout.sentence_around(firsts)[1]
        is_near = page.next_number(stops) < np.minimum(stops + NEAR_BARE, ends + 2)
        is_near |= earliest(with_unit, stops, len(pieces)) < np.minimum(stops + NEAR, ends)
        for step in range(4):
            is_near |= pieces.among_at(self._directions.telling, stops - 1, step + 1) & (stops + step < ends)
        after_unit = page.follows(with_unit, firsts, NEAR_BEFORE)
        starts, text_ends = pieces.starts[firsts], page.text_spans(firsts)[1]
        limits = np.minimum(np.append(starts[1:], len(page.text))[: len(starts)], text_ends)
        columns = mentions, drugs.concepts, starts, pieces.ends[stops - 1], *page.sentence_spans(firsts)
        kept = (own[is_near | after_unit].tolist() for own in (*columns, text_ends, limits, after_unit))
        return list(map(Drug._make, zip(*kept, strict=True)))

    def _doses(self, text: str, drug: Drug, later: list[Drug], read_to: int) -> list[Dose]:
        lead = _LEAD.match(text, drug.end, min(drug.text_end, drug.end + MAX_LEAD))
        at = lead.end() if lead else drug.end
        # The lead may hold the brand or the salt, as a mention of its own. Any other drug ends it.
        for other in later if drug.limit < at else ():
            is_same = other.concept == drug.concept or text[drug.end : other.start].strip() in ("", "(")
            if drug.limit == other.start < at and is_same:
                drug = drug._replace(limit=other.limit)
        first = self._before(text, drug, read_to) if drug.after_unit else None
        amount = self._amount(text, at, drug.text_end) if at < drug.limit else None
        if amount and _is_the_next_drugs(text, drug, amount, is_loose=bool(first) or "," in text[drug.end : at]):
            amount = None
        if first and not (amount and amount.unit and at - drug.end <= 1):
            directions = self._directions.read(text, first.end, drug.start, Directions(first.end))
            count = _COUNT_FIRST.search(text, max(read_to, first.start - 8), first.start)
            if count and text.startswith((" tab", " cap", " pill"), first.end):  # "Two 25 mg tablets of"
                directions.count = number(count[1]), number(count[1])
            return [Dose(drug, first, self._after(text, drug.end, drug, directions))]
        if later and later[0].start == at + 1 and text[at] == "/":
            return self._combined(text, drug, later[0])
        directions = Directions(drug.end)
        if amount is None and (far := _FAR.match(text, drug.end, min(drug.limit, drug.sentence_end))):
            amount = self._amount(text, far.end(), drug.limit)  # "... at a dose of 3 mg/kg"
            amount = amount if amount and amount.unit and not _is_the_next_drugs(text, drug, amount, True) else None
        if amount and amount.unit is None and (times := _TIMES_FIRST.match(text, at)):
            return self._multiple(text, drug, times)
        if amount is None or (amount.unit is None and self._directions.is_counted(text, at, drug.limit)):
            return self._without_strength(text, drug)
        if at - drug.end > 3:
            self._directions.read(text, drug.end, at, directions, MAX_WORDS)
        return self._steps(text, drug, amount, directions)

    def _after(self, text: str, at: int, drug: Drug, found: Directions, unknown: int = 2) -> Directions:
        """The directions from here to the end of the sentence, or of the next if that goes on with them."""
        end = max(drug.sentence_end + 1, at)
        if end < drug.limit and _GOES_ON.match(text, drug.sentence_end, drug.limit):
            end += MAX_LEAD
        return self._directions.read(text, at, min(drug.limit, end), found, unknown)

    def _without_strength(self, text: str, drug: Drug) -> list[Dose]:
        """Read "aspirin daily" and "albuterol 2 puffs"."""
        directions = self._after(text, drug.end, drug, Directions(drug.end), unknown=0)
        words = text[drug.end : directions.end].lstrip(" ,:(-")
        if not words or words.startswith(("and ", "with ", "a ", "/")):
            return []
        start = directions.end - len(words)
        return [Dose(drug, Amount(None, None, None, start, start, start), directions)]

    def _multiple(self, text: str, drug: Drug, times: re.Match[str]) -> list[Dose]:
        """In "3 x 250 mg a day" the number is how often, and in "2 x 500 mg twice a day" how many."""
        if not (each := self._amount(text, times.end(), drug.text_end)) or not each.unit:
            return []
        directions, count = self._after(text, each.end, drug, Directions(each.end)), float(times[1])
        if directions.per_day in (None, 1.0) and not directions.times_of_day:
            directions.per_day = count
        else:
            directions.count = count, count
        return [Dose(drug, each._replace(start=times.start()), directions)]

    def _steps(self, text: str, drug: Drug, amount: Amount, directions: Directions) -> list[Dose]:
        """The dose, and those that follow it in a taper or at other times of the day."""
        doses: list[Dose] = []
        while len(doses) < MAX_STEPS and (dose := self._step(text, drug, amount, directions)):
            doses.append(dose)
            step = _NEXT_STEP.match(text, directions.end, min(drug.limit, drug.sentence_end))
            later = step and self._amount(text, step.end(), drug.limit)
            if not later or not later.unit or later.unit != amount.unit or text.startswith(" of ", later.end):
                break
            if _is_the_next_drugs(text, drug, later, is_loose=True):
                break
            amount, directions = later, Directions(later.end, route=directions.route)
        return doses

    def _step(self, text: str, drug: Drug, amount: Amount, directions: Directions) -> Dose | None:
        unknown, end = amount._replace(low=None, high=None, unit=None), amount.end
        if strength := amount.unit and _STRENGTH.match(text, end, drug.limit):
            end = strength.end()
        elif combined := _COMBINED.match(text, amount.number_end, drug.limit):  # Which part is whose is not said.
            amount, end = unknown, self._amounts.unit_at(text, combined.end(), drug.limit)[1]
        directions.end = end
        self._after(text, end, drug, directions)
        if amount.unit is None and directions.end == end:
            # A bare number counts only in a list, "Lasix 40, Coreg 25", and not as a year.
            is_listed = text[drug.end : amount.start] == " " and _LIST_END.match(text, end, drug.text_end)
            if not (is_listed and text[amount.start].isdigit() and 0 < amount.size < 1900):
                return None
        if strength and directions.count and directions.form == "mL" and (volume := number(strength[1] or "1")):
            directions.count, directions.form = (directions.count[0] / volume, directions.count[1] / volume), None
        elif strength and not strength[0].startswith(" in "):
            amount = unknown
        return Dose(drug, amount, directions)

    def _combined(self, text: str, drug: Drug, other: Drug) -> list[Dose]:
        """Read "lisinopril/HCTZ 20/12.5 mg daily"."""
        lead = _LEAD.match(text, other.end, other.limit)
        one = lead and self._amounts.at(text, lead.end(), other.limit)
        if not one or not text.startswith("/", one.end) or not (two := self._amount(text, one.end + 1, other.limit)):
            return []
        directions = self._after(text, two.end, other, Directions(two.end))
        return [Dose(drug, one._replace(unit=one.unit or two.unit), directions), Dose(other, two, directions)]

    def _before(self, text: str, drug: Drug, read_to: int) -> Amount | None:
        """The dose of "20 mg of furosemide"."""
        for found in _FIRST.finditer(text, max(read_to, drug.sentence_start, drug.start - MAX_BEFORE), drug.start):
            amount = self._amount(text, found.start(), drug.start)
            if amount and amount.unit and _BEFORE_DRUG.fullmatch(text, amount.end, drug.start):
                return amount
        return None

    def _amount(self, text: str, at: int, limit: int) -> Amount | None:
        """The amount here, if its unit is one of doses or it has none. How often is no part of the unit."""
        amount = self._amounts.at(text, at, limit)
        if amount is None or amount.low is None or amount.high is None:
            return None
        if amount.unit in (None, "mg"):
            return amount
        (top, *below), end = (amount.unit or "").split("/"), amount.end
        if top == "10*6":  # "24 million units"
            unit, end = self._amounts.unit_at(text, end, limit)
            counted, *below = (unit or "").split("/")
            top *= counted in ("U", "[iU]")
        if top not in _UNITS or (below and below[-1] not in _PER):
            return None
        if below and below[-1] in ("d", "mL"):
            end, below = max(text.rfind(mark, amount.start, end) for mark in ("/", " per ")), below[:-1]
        return amount._replace(unit="/".join([_UNITS[top], *below]), end=end)


def _is_the_next_drugs(text: str, drug: Drug, amount: Amount, is_loose: bool) -> bool:
    """The 40 mg of "aspirin, 40 mg of furosemide" are. Those of "aspirin 81 mg lisinopril 10 mg" are not."""
    is_near = drug.limit < min(drug.text_end, amount.end + MAX_BEFORE)
    link = is_near and _BEFORE_DRUG.fullmatch(text, amount.end, drug.limit)
    return bool(link and (is_loose or link["of"]))


def _paired(text: str, drugs: list[Drug], doses: list[Dose]) -> list[Dose]:
    """The doses of "aspirin and clopidogrel, 81 mg and 75 mg daily, respectively"."""
    is_list = all(_LISTED.fullmatch(text, one.end, other.start) for one, other in pairwise(drugs))
    if not is_list or len(drugs) != len(doses) or len(doses) < 2:
        return []
    shared = [own.directions if own.directions.often else doses[-1].directions for own in doses]
    return [Dose(drug, own.amount, told) for drug, own, told in zip(drugs, doses, shared, strict=True)]


def _detail(text: str, drug: Drug, amount: Amount, directions: Directions) -> Detail:
    low, high, unit, often, days = amount.low, amount.high, amount.unit, directions.often, directions.days
    if directions.count and (low is None or high is None):
        (low, high), unit = directions.count, directions.form
    elif directions.count and low and high and "mL" not in (unit, directions.form):
        low, high = round(low * directions.count[0], 9), round(high * directions.count[1], 9)
    if directions.divided is not None and low and high and (parts := directions.divided or often):
        low, high, often = low / parts, high / parts, parts
    if days and _PAST.search(text, max(drug.sentence_start, drug.start - MAX_BEFORE), drug.start):
        days = None  # "Has been on it for 3 months" is no course.
    sizes = low, high, False, unit, False, amount.start, max(amount.end, directions.end)
    told = None if directions.as_needed else often, directions.route, directions.as_needed, days
    return Detail(drug.concept, drug.start, drug.end, drug.mention, None, "dose", *sizes, *told)
