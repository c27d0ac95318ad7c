"""The words that may stand between a measure's name and its number, and between the numbers of a trend."""

import re
from functools import lru_cache
from typing import NamedTuple

from caue_ehr.concepts.facts.numerals import DIGITS, NUMBER, PERIOD, one_of

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\b\.?"
_WHEN = (
    r"\d{1,4}[-/]\d\d?[-/]\d{2,4}\b"
    r"|(?:on|from|in) [0-3]?\d/\d{1,4}\b(?![/.]\d)|(?:in|since) (?:19|20)\d\d\b|\x1a"
    rf"|(?:on|in|from) {_MONTH}(?: \d\d?(?:st|nd|rd|th)?\b)?(?:,? (?:of )?\d{{4}})?|\d\d?:\d\d(?: ?[ap]\.?m\b\.?)?"
    rf"|\d\d? ?[ap]\.?m\b\.?|at 0\d{{3}}\b|(?:{NUMBER}|an?) {PERIOD} (?:ago|later|earlier|prior)|on (?:day|pod) ?#?\d+"
)
_MOVES = "increased decreased rose risen fell fallen dropped declined up down improved gone went climbed trended jumped"
_LINKS = one_of(
    f"{_MOVES} was is were are of at to from be been has had have being which that it its as level levels count "
    "counts value values concentration concentrations result results reading readings score scores scale class "
    "grade measurement measured measures measuring estimated est calculated recorded noted found showed shows "
    "showing revealed reveals came back returned remained remains stayed running runs ran ranging ranged ranges "
    "range reached reaching peaked peak nadir max maximum spiked elevated raised reduced depressed low high normal "
    "stable good borderline critical critically markedly mildly slightly significantly severely moderately very "
    "only just still now currently today yesterday initially then again also further gradually subsequently "
    "approximately approx about around roughly nearly almost the a an in on this morning am evening overnight "
    "admission arrival presentation discharge rest room air ra baseline repeat initial current fasting random serum "
    "plasma blood total poc oral orally rectal rectally axillary tympanic temporal sitting standing supine lying "
    "left right arm manual equal equals mid upper lower within limits preserved improving increasing decreasing "
    "rising falling dropping trending worsened recovered normalized normalised regular irregular and_was but here "
    "visually respectively valued rated test activity percentage functional fc sum controlled well all both "
    "unchanged varied varying hovered kept always mostly prolonged dramatically elevating minimally "
    "suppressed diminished usually typically generally averaging averaged a_little little so quite somewhat too "
    "considered registered repeated achieved reaching came_out drop go did into systolically quantitative "
    "seemed appeared fluctuated_and nearing near"
)
_REFERENCE = (
    r"(?:(?:latest )?(?:ref(?:erence)?\b\.?|goal|target|normal(?= range| values?))(?: range| interval| values?)?"
    r"|(?<=[(\[])(?:normal|nl|goal|target|n|nv|nr))"
    rf"[\s:,=]*(?:[<>≤≥]=? ?{DIGITS}|{DIGITS} ?(?:-|to) ?{DIGITS})(?: ?[a-z]*/[a-z0-9]+| ?%)?"
)
_ASIDE_OPENS = one_of(
    "on at in from during after upon per prior before by done drawn obtained checked taken performed recorded over "
    "last when while with"
)
_ASIDE = (
    rf"{_ASIDE_OPENS} (?!\d[\d.]*+(?! ?(?:{PERIOD}|l\b|liters?|[:/])))(?:(?! and | but )[^,;:.()\n]){{0,50}}?"
    rf"(?: (?:was|were|is|are|showed|measured)\b|:(?!\d))"
)
LEAD = re.compile(
    rf"(?:[ \t:=|*!~≈—)\]]++|'s\b|\r?\n(?!\s*\d+[.)] )|(?=[a-z\d\x1a])"
    rf"(?:{_REFERENCE}|(?:at|above|below) (?:goal|target)|{_WHEN}|{_ASIDE}|{_LINKS}(?:(?<=est)\.|(?<=approx)\.)?)"
    r"|\((?:[a-z][^()\d]{0,40}|[a-z]{1,6}\d[a-z]?)(?<! to)\)|[,(\[®]|-(?!>)|\.{2,}){0,40}+"
)
_AIMED = "goal|target|range|limits?|normal|than|if|unless|should|want|keep"
FAR_LEAD = re.compile(
    rf"\)?(?: (?!(?:and|or|but|with|(?<!repeated )by|for|{_AIMED})\b)[a-z][a-z-]*+){{1,14}}?"
    r"(?: (?:was|were|is|are|to|at|of) | \()(?=[<>\d]|(?:more|less|greater) than)"
)
"""Any words may lead to a number whose unit only the measure can have, to a pair, or to what JUDGED ends with."""
JUDGED = (" elevated at ", " high at ", " low at ", " decreased at ", " increased at ", " improved at ")
FAR_ON = re.compile(rf"(?:,? (?!(?:or|by|for|{_AIMED})\b)[a-z][a-z-]*+){{0,8}}? (?:and|to|was|is|near|arm) (?=\d)")
"""Any words may lead on to another pair, or to another number with the same unit."""
_STOPS_SHORT = re.compile(
    rf"(?<!was )(?<! is )\b(?:increased|decreased) $|\b(?!increased|decreased){one_of(f'{_MOVES} in on a an the')}\s*$"
)
TIGHT = re.compile(r"[\s:=-]*(?:(?:was|is|of|at|level|count) +){0,3}")
GOES_ON = re.compile(
    rf"(?:[ \t,|(\[:]++|; (?=this is|it |which|down|up)|-{{0,2}}>|→|=>|{_WHEN}|"
    + one_of(
        f"{_MOVES} and then to now repeat recheck rechecked was is from previously prior previous baseline compared "
        "with which that it has had but later subsequently today yesterday this morning on at of a admission "
        "arrival discharge presentation improving increasing decreasing rising falling trending peaked peak peaking "
        "nadir initially currently further again finally his her the last_year last_month last_week last_visit "
        "normalized worsened came back room air ra before followed_by reaching near about around only did go into "
        "returned usually range"
    )
    + "){1,20}+"
)
JOINS = re.compile(
    r"(?:\)| ?\([a-z][^()]{0,30}\)| (?:levels?|counts?|concentrations?))?"
    r"(?:(?P<slash> ?/ ?)|(?P<last>,? (?:and|&) )|, ?|(?P<column>[ \t|]+))"
    r"(?:(?:the|his|her|serum|plasma|total|blood|high-\w+) ){0,2}"
)
ROW = re.compile(rf"[ \t|]*\r?\n(?:[-=+| :]{{3,}}\r?\n)?[ \t|]*(?:(?:{_WHEN})[ \t|]+){{0,2}}")
_EARLIER = re.compile(
    r"\b(?:from|previous(?:ly)?|prior|baseline|compared)\b(?!.*\b(?:to|was|is|were)\b)|compared|\(was"
)
_NEWER = re.compile(r"repeat|recheck|now|then|later|today")


class Lead(NamedTuple):
    """What the words before a number say of it."""

    is_trend: bool
    """Then "4 to 7" is two results, and no range."""
    is_earlier: bool
    is_loose: bool
    """A comma, a bracket or a line break parts it from the name."""
    stops_short: bool
    """As in "dropped 2" and "in 6", the number is a change or counts something else."""


@lru_cache(4096)
def lead_of(words: str) -> Lead:
    is_range = any(word in words for word in ("rang", "run", "var"))
    return Lead(
        "from" in words and not is_range,
        bool(_EARLIER.search(words)) and not is_range and not _NEWER.search(words) and not re.search(r"from \d", words),
        any(mark in words for mark in ",(\n"),
        bool(_STOPS_SHORT.search(words)),
    )
