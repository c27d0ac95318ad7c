"""What a term's brackets, and the words of time after it, add to it."""

import re
from dataclasses import replace
from datetime import date, timedelta

from caue_ehr.concepts.facts.fact_status import ASKED
from caue_ehr.concepts.facts.numerals import NUMBER, number
from caue_ehr.criteria.criterion import MisreadError, TermCriterion
from caue_ehr.criteria.limits import days_in
from caue_ehr.criteria.syntax import Words
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.text.sections import SECTIONS

QUALIFIERS = (
    f'a status ({", ".join(ASKED)}), first, last, highest, lowest, "in SECTION", "in notes", "in codes", "2 notes", '
    '"2 days", "from 2024-01-31", "until 2024-12-31", noted, "except TERM" or text'
)
_SOURCES = {"notes": "notes", "note": "notes", "codes": "codes", "coded": "codes", "code": "codes"}
_DAY = re.compile(r"(?:19|20)\d\d|\d{4}-\d\d-\d\d")
_NOW = re.compile(
    r"(?:the )?(?:(?:study|trial) )?(?:entry|enrol+ment|screening(?: visit)?|randomi[sz]ation|baseline(?: visit)?"
    r"|inclusion|index(?: time| date)?|today|now)(?: (?:in|into) (?:the|this) study)?",
    re.IGNORECASE,
)


def qualified(term: TermCriterion, qualifier: Words, lookup: TermLookup) -> TermCriterion:
    text, place = qualifier
    first, _, rest = text.partition(" ")
    argument = Words(rest.strip("\"“”„'‘’"), place + len(first) + 1)
    match first.lower(), argument.text.lower():
        case status, "" if status in ASKED:
            return replace(term, statuses=(*term.statuses, status))
        case ("first" | "last" | "highest" | "lowest") as pick, "" if not term.pick:
            return replace(term, pick=pick)
        case "noted", "":
            return replace(term, noted=True)
        case (source, "") | ("in" | "source", source) if source in _SOURCES:
            return replace(term, sources=(*term.sources, _SOURCES[source]))
        case "source", source if source:
            return replace(term, sources=(*term.sources, source))
        case "except", name if name:
            if term.topic.concept_id is None:
                raise MisreadError(place, "a phrase has nothing below it to except.")
            own, other = term.topic, lookup.topic(argument).concepts
            return replace(term, topic=replace(own, concepts=own.concepts - other, worded=own.worded - other))
        case count, ("notes" | "note" | "days" | "day") as what if re.fullmatch(r"[1-9][0-9]{0,5}\+?", count):
            least = int(count.rstrip("+"))
            return replace(term, least_notes=least) if what[0] == "n" else replace(term, least_days=least)
        case "in", section if section:
            if (key := section.replace(" ", "_")) not in SECTIONS:
                raise MisreadError(argument.place, f"no such section. There are {', '.join(SECTIONS)}.")
            return replace(term, sections=(*term.sections, key))
        case "from", day if day and not term.first_day:
            return _in_days(term, _day(argument), None, place)
        case "until", day if day and not term.last_day:
            return _in_days(term, None, _day(argument), place)
    raise MisreadError(place, f"expected {QUALIFIERS}. Commas part them, and a term has one window.")


def is_a_time(words: str) -> bool:
    """Whether a link leads to a day, or to the time of judgement, and not to another term."""
    return bool(_DAY.fullmatch(words) or _NOW.fullmatch(words))


def timed(term: TermCriterion, timing: Words, time: str | None) -> TermCriterion:
    """`time` is what a link leads to."""
    text, place = timing
    has_period, is_after = (
        bool(re.search("hour|day|week|month|year", text)),
        text.endswith(("after", "following", "since")),
    )
    if time and _DAY.fullmatch(time) and not has_period:
        first, last = (_day(Words(time if "-" in time else f"{time}-{own}", place)) for own in ("01-01", "12-31"))
        if is_after:
            return _in_days(term, first if text == "since" else last + timedelta(1), None, place)
        return _in_days(term, None, first - timedelta(1), place)
    if time and (_DAY.fullmatch(time) or is_after):
        raise MisreadError(place, "nothing after the time of judgement is known. For a day, write [from 2024-01-31].")
    if not has_period:
        year = re.search(r"\d{4}", text)
        return _in_days(term, date(int(year[0]), 1, 1), date(int(year[0]), 12, 31), place) if year else term
    if count := re.match(rf"on (?:at least )?({NUMBER})", text):
        return replace(term, least_days=max(int(number(count[1])), 1))
    if (term.ago_days if text.endswith("ago") else term.within_days) is not None:
        raise MisreadError(place, "a term has one window.")
    return (
        replace(term, ago_days=days_in(timing)) if text.endswith("ago") else replace(term, within_days=days_in(timing))
    )


def _in_days(term: TermCriterion, first: date | None, last: date | None, place: int) -> TermCriterion:
    term = replace(term, first_day=first or term.first_day, last_day=last or term.last_day)
    if term.first_day and term.last_day and term.first_day > term.last_day:
        raise MisreadError(place, "the window ends before it starts.")
    return term


def _day(words: Words) -> date:
    try:
        return date.fromisoformat(words.text)
    except ValueError:
        raise MisreadError(words.place, "expected a date such as 2024-01-31.") from None
