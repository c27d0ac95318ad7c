"""The patient's age and sex, where a note states them."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from caue_ehr.concepts.facts.fact import Detail
from caue_ehr.concepts.facts.fact_status import FactStatus
from caue_ehr.concepts.facts.numerals import NUMBER, Page, number, one_of
from caue_ehr.text.headings import RELATIVES
from caue_ehr.text.pieces import Flags

PERSON = {"CAUE:age": "Age", "CAUE:male": "Male", "CAUE:female": "Female"}
AGE, MALE, FEMALE = range(3)
YEARS_IN = {"a": 1.0, "mo": 1 / 12, "wk": 7 / 365.25, "d": 1 / 365.25, "h": 1 / 8766}
OLDEST, FEW_PRONOUNS, BESIDE = 120, 3, 36

_UNITS = {"y": "a", "m": "mo", "w": "wk", "d": "d", "h": "h"}
_MALE, _FEMALE = (
    "male man gentleman boy m wm aam rhm lhm",
    "female woman lady girl f wf aaf rhf lhf gravida primigravida",
)
_OTHERS = f"{RELATIVES} wife husband spouse partner friend donor boyfriend girlfriend roommate children twins dog"
_OF_CHILDREN = (
    "newborn newborns neonate neonatal infant baby nicu dol apgar apgars toddler child pediatric paediatric boy girl "
    "nursery preterm born birthweight breastfeeding breastfed preschool kindergarten teen teenager adolescent"
)
_OF_MOTHERS = "placenta cesarean episiotomy uterus uterine cervix fundus perineum lochia"
_MARKS = r"^(?:old|yo[mf]?|aged?|[mfy]|(?:fe)?male|dol|day|[0-9]{1,3}(?:y|yo|yrs?|yo[mf]|[mf]))$"
_AGE = re.compile(
    rf"(?:(?P<count>{NUMBER})(?P<half>[ -](?:and[ -])?(?:\d\d?/\d\d?|a[ -]half))?"
    r"(?:[ -]{0,2}(?P<unit>years?|yrs?|y|months?|mos?|weeks?|wks?|days?|hours?)\.?(?:[ ,-]{1,2}\d\d?[ -]months?)?"
    r"(?:[ -]{1,2}old| of age)"
    r"|[ -]?(?:y/o|y\.o\.?|yo(?=[mf]?\b)|(?P<months>m/o))|[ -](?:years?|yrs?|y)(?= (?:fe)?male| (?:wo)?man)"
    r"|(?P<bare> ?(?=[mf]\b(?!/))))"
    rf"|aged?(?: ?/ ?(?:sex|gender))?(?P<label>: ?| is | )(?P<stated>{NUMBER})"
    rf"(?: ?(?P<of>years?|yrs?|y|months?|mos?|weeks?|wks?|days?)\b)?(?![./-]?\d)"
    rf"|(?:dol|day of life) ?[#:]? ?(?P<life>{NUMBER}))"
)
_ANOTHER_TIME = re.compile(
    r"(?:\b(?:at|on|since|until|till|by|from|when \w+ (?:was|is|turns)|when|over|under|than|after|before|around|to"
    r"|gestational|bone|maternal|mental|developmental|paternal|for|of|between|and|with|has|have|had|his|her|their)"
    r"(?: (?:about|approximately|around|the|an?|one|only|healthy))* |[<>/-] ?)$"
)
_INTRODUCES = re.compile(
    r"\b(?:(?:case|evaluation|report|visit|exam|examination|consult\w*|admissions?) (?:of|on|for)|seeing|is) "
    r"(?:an?|this) $"
)
_OTHER = re.compile(rf"\b{one_of(_OTHERS)}")
_NOUN = re.compile(
    rf"(?:[ ,/-]*+(?!(?:who|with|whose|presents?|presented|and|is|was|has|for|of)\b)[a-z\d]+\b){{0,6}}?[ ,/-]*+"
    rf"(?:(?P<male>{one_of(_MALE)})|(?P<female>{one_of(_FEMALE)}|g\d+ ?p\d)|(?P<other>{one_of(_OTHERS)}(?! of)))"
    rf"(?![/.]\w)"
)
_NOUN_BEFORE = re.compile(r"\b(?:(?P<male>male|man|boy)|(?P<female>female|woman|girl))(?: patient)?,? $")
_OPENS = re.compile(r"(?:^|(?:hpi|cc|id|assessment|a/p|summary): ?|(?:pt|patient|this) is an? )\s*$")
_GOES_ON = re.compile(r"[mf],? (?:with|w/|who|presents|presenting|p/w|h/o|hx|pmh|s/p|c/o|here|admitted)")
_THINGS = re.compile(r" (?:fracture|infarct|injury|wound|scar|stroke|lesion|house|home|history)")
_LABELLED_SEX = re.compile(r"(?:sex|gender) ?: *(?:(?P<male>male|m)|(?P<female>female|f))\b(?! ?/)")


class Ages(NamedTuple):
    """Of each text."""

    details: list[Detail]
    years: NDArray[np.float64]
    """NaN where it is not stated."""
    of_child: Flags
    """Whether it has a word such as "newborn"."""
    of_mother: Flags

    def under(self, years: float) -> Flags:
        """Without an age, a note that speaks of a child and of no womb is the child's."""
        return np.where(np.isnan(self.years), self.of_child & ~self.of_mother, self.years < years)


def read_ages(page: Page, first_concept: int) -> Ages:
    """The first age in each text that is the patient's own and of today, and the sex that is named with it."""
    pieces, text, texts = page.pieces, page.text, len(page.pieces.text_starts) - 1
    among, marks = pieces.among_at, page.matching(_MARKS)
    marks = marks[~among("y day", marks) | among("o life male female man woman", marks, 2) | among("old", marks, 1)]
    at = np.union1d(page.numbers_before(marks, 8), marks[~among("old m f y male female", marks)])
    at = at[~page.layout.sections.around(at).among(("family_history",))]
    years, details = np.full(texts, np.nan), []
    done, read_to = -1, 0
    columns = pieces.starts[at], pieces.text_ids[at], page.sentence_spans(at)[0], page.text_spans(at)[1]
    for start, text_id, sentence_start, text_end in zip(*(own.tolist() for own in columns), strict=True):
        if text_id == done or start < read_to or not (found := _AGE.match(text, start, text_end)):
            continue
        read_to = found.end()
        if own := _stated(page, found, text[max(sentence_start, start - 60) : start], text_end, first_concept):
            done, years[text_id] = text_id, (own[0].low or 0) * YEARS_IN[own[0].unit or "a"]
            details += own

    def having(words: str) -> Flags:
        return np.bincount(pieces.text_ids[pieces.among(words)], minlength=texts) > 0

    return Ages(details, years, having(_OF_CHILDREN), having(_OF_MOTHERS))


def _stated(page: Page, found: re.Match[str], lead: str, limit: int, first_concept: int) -> list[Detail]:
    start, end = found.span()
    count = number(found["count"] or found["stated"] or found["life"])
    unit = "d" if found["life"] else "mo" if found["months"] else _UNITS[(found["unit"] or found["of"] or "y")[0]]
    noun = _NOUN.match(page.text, end, min(limit, end + 80)) or _NOUN_BEFORE.search(lead)
    side = noun and noun.lastgroup
    if side == "other" or count * YEARS_IN[unit] > OLDEST or not _is_own(page, found, lead, bool(side), unit):
        return []
    sizes = count, count, False, unit, False, start, end
    details = [Detail(first_concept + AGE, start, end, -1, FactStatus.PRESENT, "value", *sizes)]
    if noun and side:
        shift = start - len(lead) if noun.re is _NOUN_BEFORE else 0
        details.append(_sex(first_concept, side == "female", noun.start(side) + shift, noun.end(side) + shift))
    return details


def _is_own(page: Page, found: re.Match[str], lead: str, has_noun: bool, unit: str) -> bool:
    """Whether it is the patient's age, and of today."""
    is_introduced = _INTRODUCES.search(lead[-BESIDE:]) and not re.search(r"\b(?:born|mother|father) ", lead[-BESIDE:])
    if not is_introduced and (_ANOTHER_TIME.search(lead[-BESIDE:]) or _OTHER.search(lead)):
        return False
    if found["bare"] is not None:  # "67M with" opens a note, while "Temp 98 F" and "a 16 F catheter" do not.
        return bool(
            page.written[found.end()].isupper() and _OPENS.search(lead) and _GOES_ON.match(page.text, found.end())
        )
    if has_noun or found["life"]:
        return True
    if found["label"]:
        return bool(found["label"] != " " or re.search(r"(?:^|patient,? |[,|] ?)$", lead))
    is_said = unit == "a" or re.search(r"\b(?:is|now|this|an?) $|^$", lead)
    return bool(is_said and not _THINGS.match(page.text, found.end()))


def read_sexes(page: Page, ages: Ages, first_concept: int) -> list[Detail]:
    """For the texts that name none with the age: from "Sex: F", or else from pronouns that nearly all agree."""
    pieces, texts = page.pieces, len(ages.years)
    is_open = np.ones(texts, bool)
    is_open[page.text_ids(np.array([own.start for own in ages.details if own.concept > first_concept], np.int64))] = (
        False
    )
    details = []
    for at in np.flatnonzero(pieces.among("sex gender")).tolist():
        if is_open[pieces.text_ids[at]] and (found := _LABELLED_SEX.match(page.text, pieces.starts[at])):
            is_open[pieces.text_ids[at]] = False
            details.append(_sex(first_concept, found.lastgroup == "female", *found.span()))
    places = [np.flatnonzero(pieces.among(words)) for words in ("he his him", "she her")]
    counts = [np.bincount(pieces.text_ids[own], minlength=texts) for own in places]
    is_open &= ~(ages.of_child & ~(ages.years >= 18))  # There "she" is often the mother.
    for is_female, own in enumerate(places):
        agreed = np.flatnonzero(
            is_open & (counts[is_female] >= FEW_PRONOUNS) & (counts[is_female] >= 10 * counts[1 - is_female])
        )
        firsts = own[np.searchsorted(own, pieces.first_pieces[agreed])]
        details += [
            _sex(first_concept, bool(is_female), *span)
            for span in zip(pieces.starts[firsts].tolist(), pieces.ends[firsts].tolist(), strict=True)
        ]
    return details


def _sex(first_concept: int, is_female: bool, start: int, end: int) -> Detail:
    return Detail(first_concept + (FEMALE if is_female else MALE), start, end, status=FactStatus.PRESENT)
