"""A pregnancy lasts 42 weeks at most, and is over in a note that tells of the birth."""

import re
from collections.abc import Iterator

import numpy as np

from caue_ehr.concepts.facts.fact import Detail, Stated
from caue_ehr.concepts.facts.fact_status import FactStatus
from caue_ehr.concepts.facts.numerals import NUMBER, Page, days_in, number
from caue_ehr.text.headings import RELATIVES

REACH = 40  # In characters
TERM, LONGEST = 37 * 7.0, 42 * 7.0

_WEEKS = re.compile(
    rf"(?<![\w./])({NUMBER})(?:[ +-](?:and[ -])?(?:[0-6](?:/7(?:ths?)?)?|plus))?[ -]?(weeks?|wks?|w(?=\d)|months?)"
    rf"(?! ago| postpartum| after| prior| later)"
)
_ENDED = re.compile(
    r"(?<!risk of )(?<!for )(?:post-?partum(?= day| course| visit| check| exam| care|[,.])"
    r"|(?:(?<=day )|(?<=days )|(?<=week )|(?<=weeks )|(?<=months ))post[- ]?partum|gave birth"
    r"|(?<!be )deliver(?:ed|y of) (?:of )?an? (?:[\w,-]+ ){0,4}(?:infant|baby|male|female|boy|girl)"
    r"|(?:infant|baby|placenta)(?: \w+){0,4} was (?:\w+ )?delivered|miscarried"
    r"|pregnancy,? (?:was )?(?:delivered|terminated))"
)
_EARLIER = re.compile(
    r"(?:previous|prior|last|past|first|second|third|two|three|four|five|\d|during(?: her| a| the)?|with (?:her|a)) $"
)
_OF_BIRTH = re.compile(r"product of|\b(?:was born|mother|mom)\b")
_NOT_HAD = re.compile(
    r"(?:become|becoming|becomes|get|getting|planning|desires?|avoid|future|prevent|attempting|achieve) (?:a )?$"
)
_NOT_THIS_BIRTH = re.compile(
    rf"\b(?:will|if|plan\w*|previous\w*|prior|history|ago|in (?:19|20)\d\d|wife|{RELATIVES.replace(' ', '|')})\b"
)


def pregnancies(page: Page, mentions: list[Stated], pregnancy: int, is_child: list[bool]) -> Iterator[Detail]:
    text, births = page.text, _births(page, is_child)
    yield from (Detail(pregnancy, start, end, status=FactStatus.RESOLVED) for start, end in births.values())
    for own in mentions:
        if own.status not in (FactStatus.PRESENT, FactStatus.HISTORICAL):
            continue
        start = max(own.sentence_start, own.start - REACH)
        before, weeks = text[start : own.start], _WEEKS.search(text, start, min(own.sentence_end, own.end + REACH))
        is_earlier = text.endswith("ies", 0, own.end) or (_EARLIER.search(before) and not weeks)
        status, days = FactStatus.PRESENT, None
        if is_child[own.text_id] or _OF_BIRTH.search(text, max(own.sentence_start, own.start - 4 * REACH), own.start):
            status = FactStatus.RELATIVE
        elif _NOT_HAD.search(before):
            status = FactStatus.PLANNED
        elif own.text_id in births or own.status == FactStatus.HISTORICAL or is_earlier:
            status = FactStatus.RESOLVED
        else:
            gone = number(weeks[1]) * days_in(weeks[2]) if weeks else TERM * text.startswith(" at term", own.end)
            days = max(7.0, LONGEST - gone)
        yield Detail(own.concept, own.start, own.end, own.mention, status, days=days)


def _births(page: Page, is_child: list[bool]) -> dict[int, tuple[int, int]]:
    """For each text that has them, the first words that end its patient's pregnancy."""
    pieces = page.pieces
    at = np.flatnonzero(
        pieces.among("postpartum post gave delivered delivery miscarried infant baby placenta pregnancy")
    )
    at = at[
        ~page.layout.sections.around(at).among(("past_history", "family_history", "social_history", "instructions"))
    ]
    births: dict[int, tuple[int, int]] = {}
    columns = pieces.starts[at], pieces.text_ids[at], *page.sentence_spans(at)
    for start, text_id, first, last in zip(*(own.tolist() for own in columns), strict=True):
        found = text_id not in births and not is_child[text_id] and _ENDED.match(page.text, start, last)
        if found and not _NOT_THIS_BIRTH.search(
            page.text, max(first, start - 2 * REACH), min(last, found.end() + REACH)
        ):
            births[text_id] = found.span()
    return births
