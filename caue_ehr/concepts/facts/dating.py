"""Which facts a date is about."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from caue_ehr.concepts.facts.numerals import one_of

MAX_GAP, MAX_LED = 70, 12

_NOT_AN_EVENT = re.compile(
    r"\b(?:dob|d\.o\.b\.?|birth|birthdate|born|lmp|edd|edc|exp|expires?|compared (?:to|with)[a-z ]*|comparison[a-z :]*"
    r"|seen|visit|signed|dictated)[ :]*(?:(?:on|in|of|is|was|from)[ :]+)?$"
)
_NEW_SUBJECT = one_of(
    "but however he she they we i patient pt who because although while when until quit stopped died lives moved "
    "retired married works worked denies presents presented comes came returns here admitted discharged seen"
)
_TRAILS = re.compile(
    r"(?:[ \t:()\[=-]++|\r?\n(?![\r\n])(?=[a-z ]*(?:in|on) )"
    r"|,(?= ?(?:$|\(|(?:which|first|last|most|diagnosed|dx|done|performed|in|on|since|approximately|about|s/p)\b))"
    r"|x ?\d\b|\d+ ?(?:%|mm|cm)|"
    rf"(?!{_NEW_SUBJECT})[a-z][a-z/'.]*+){{0,24}}+"
)
_NEW_CLAUSE = re.compile(r"\band ")
_BELONGS = re.compile(
    r" (?:for|of|to|in|on|due to|secondary to|from) (?:(?:an?|the|his|her|left|right|both|bilateral|acute"
    r"|severe) ){0,3}"
)
_AGAIN = re.compile(r",? (?:and |& )?(?:again |then )?(?:in |on )?|,")
_OPENS = re.compile(
    r"(?:^|[;,:)]|\b(?:and|but|then|that|when))[\s\d.)*•-]*"
    r"(?:(?:on|in|since|at|by|as of|about|approximately|around|back|early|late|earlier|starting|beginning|then|however"
    r"|the|labs?|laboratory|results?|studies|data|work|blood|vitals|from|done|drawn|dated|date|of|monday|tuesday"
    r"|wednesday|thursday|friday|saturday|sunday)[ ,:]+){0,5}\(?$"
)
_DIRECT = re.compile(r": | - |(?:,? (?:he|she|the patient) \w+)? (?:an? )?")
_REPORTS = re.compile(r"\)?,? ?(?:which |that )?(?::|show(?:ed|s|ing)|reveal(?:ed|s|ing)|demonstrat|confirmed)")
_ANOTHER_TIME = one_of(
    "but however history h/o hx since previous previously prior known because after before later until who now chronic "
    "following for with"
)
_LEADS = re.compile(rf"(?:(?!;|\b{_ANOTHER_TIME})[\s\S]){{0,{MAX_GAP}}}")
_LISTS = re.compile(r"[^a-z;]*+(?:(?:and|with|an?|his|her|the|of|mild|severe|acute|left|right)\b[^a-z;]*+){0,4}")


class Datable(NamedTuple):
    """The facts that can have a date, in order. Each spans its name and its amount."""

    starts: list[int]
    ends: list[int]
    is_value: list[bool]


def dated_facts(text: str, facts: Datable, dates: Sequence[tuple[int, int, int, int]]) -> Iterator[tuple[int, int]]:
    """Pairs of a fact and a date. A date is its start and end, and those of its sentence."""
    last: list[int] = []
    for at, (start, end, sentence_start, sentence_end) in enumerate(dates):
        lead = text[max(sentence_start, start - MAX_GAP) : start]
        if _NOT_AN_EVENT.search(lead[-32:]):
            last = []
            continue
        limit = min(sentence_end, dates[at + 1][0]) if at + 1 < len(dates) else sentence_end
        row = bisect_right(facts.starts, start) - 1
        earlier_end = dates[at - 1][1] if at else -1
        if row >= 0 and facts.ends[row] > start:
            last = [row] * (facts.ends[row] >= end)
        elif (
            row >= 0
            and facts.ends[row] <= earlier_end
            and _AGAIN.fullmatch(text, earlier_end, start)
            and not _leads_directly(text, facts, end, row + 1)
        ):
            pass  # "Strokes in 2009 and 2012"
        elif (
            row >= 0
            and facts.starts[row] >= sentence_start
            and facts.ends[row] > earlier_end
            and _trails(text, facts.ends[row], start)
            and not ("," in text[facts.ends[row] : start] and _leads_directly(text, facts, end, row + 1))
        ):
            last = _heads(text, facts, row)
            if _REPORTS.match(text, end):
                last += _led(text, facts, end, limit)
        elif _OPENS.search(lead) or _leads_directly(text, facts, end, row + 1):
            last = _led(text, facts, end, limit)
        else:
            last = []
        for own in last:
            yield own, at


def _trails(text: str, fact_end: int, start: int) -> bool:
    if start - fact_end > MAX_GAP:
        return False
    gap = text[fact_end:start]
    return bool(_TRAILS.fullmatch(gap)) and not _NEW_CLAUSE.search(gap)


def _leads_directly(text: str, facts: Datable, end: int, row: int) -> bool:
    """As in "2009 MI" and "in 2017 she had an MI"."""
    is_near = row < len(facts.starts) and 0 < facts.starts[row] - end < MAX_GAP
    return is_near and bool(_DIRECT.fullmatch(text, end, facts.starts[row]))


def _heads(text: str, facts: Datable, row: int) -> list[int]:
    """The date of "CABG for angina in 2009" is the operation's. Facts with the same words share it."""
    for _ in range(3):
        first = bisect_left(facts.starts, facts.starts[row])
        if first == 0 or not _BELONGS.fullmatch(text, facts.ends[first - 1], facts.starts[row]):
            break
        row = first - 1
    return list(range(max(bisect_left(facts.starts, facts.starts[row]), row - MAX_LED), row + 1))


def _led(text: str, facts: Datable, end: int, limit: int) -> list[int]:
    """The first fact after a date, those listed with it, and the results that follow."""
    first = bisect_left(facts.starts, end)
    if (
        first == len(facts.starts)
        or facts.starts[first] >= limit
        or not _LEADS.fullmatch(text, end, facts.starts[first])
    ):
        return []
    rows, is_listed = [first], True
    for row in range(first + 1, min(bisect_left(facts.starts, limit), first + 5 * MAX_LED)):
        gap = min(facts.ends[row - 1], facts.starts[row]), facts.starts[row]
        is_listed = is_listed and gap[1] - gap[0] < MAX_GAP and bool(_LISTS.fullmatch(text, *gap))
        if is_listed or facts.is_value[row] or gap[0] == gap[1]:
            rows.append(row)
    return rows
