"""Whether the patient smokes, has quit or never smoked. That rests on more words than one cue."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from caue_ehr.concepts.facts.fact import Detail, Stated
from caue_ehr.concepts.facts.fact_status import FactStatus
from caue_ehr.text.headings import RELATIVES

REACH, BEFORE, AFTER = 200, 25, 45  # In characters

_TOBACCO = r"(?:smok\w*|tobacco|cigar\w*|nicotine)"
_OTHER_HABIT = re.compile(
    r"alcohol|etoh|drink|drank|drug|marijuana|cannabis|cocaine|heroin|beer|caffeine|coffee|work|job|school"
)
_QUIT = re.compile(
    r"\b(?:quit|quitted|stopped|gave (?:it |this )?up|given (?:it )?up|discontinued|ceased|former|formerly"
    r"|ex(?=[- ]?smok)|reformed|used to|no longer|any ?more|remote|in the past|previous(?:ly)?|prior(?! to)"
    r"|past(?= smok| tob| history)|(?:not|n't) smoked (?:in|for|since)|none (?:in|for|since)|until)\b"
)
_NOT_YET = re.compile(
    r"\b(?:to|should|must|will|would|not|n't|never|help \w+|that (?:he|she|the patient)|if \w+|on|about)"
    r"(?: (?:yet|try|to|completely|really))* $"
)
_AGAIN = re.compile(
    r"\b(?:resumed|restarted|relapsed|(?:started|smoking|began) (?:back|again)|started smoking again|still smok"
    r"|continues? to smoke|(?<!not )(?<!n't )(?:currently|now) smok"
    r"|(?<!not a )current(?:ly an?)? (?:every ?day |some ?day |daily )?(?:smoker|tobacco)|down to)"
)
_NOW = re.compile(
    r"\b(?:smokes|is an? (?:\w+ ){0,2}smoker|(?<!there )is smoking|has smoked|has been smoking|active smoker"
    r"|uses tobacco|chews)\b"
)
_NEVER = re.compile(
    rf"\bnever(?: (?:been|was|used|has|had|a|any))* {_TOBACCO}|{_TOBACCO}(?: status| use| history)?:? +never"
    rf"|(?:lifelong|lifetime) non"
)
_PASSIVE = re.compile(
    rf"second[- ]?hand|passive|exposure to|exposed to|{_TOBACCO} exposure"
    rf"|(?:in|at) (?:the )?(?:home|house|household)\b|smokers"
)
_OF_OTHERS = re.compile(rf"\b(?:{RELATIVES.replace(' ', '|')}|wife|husband|spouse|partner)\b(?: \w+){{0,3}} $")
_NOT_TOBACCO = re.compile(
    r" (?:\w+ ){0,2}?(?<!and )(?<!or )(?:marijuana|cannabis|pot|weed|crack|cocaine|meth\w*|heroin)\b"
)
_THING = re.compile(
    r"smoke(?:,[a-z ,]{0,25})?[ -](?:free|detector|alarm|inhalation)|cigarette (?:lighter|burn|paper|point|butt)"
)
_NOT_NOW = re.compile(r"\b(?:now|currently|presently|at present|at this time)\b")
_DENIED = re.compile(r"\b(?:no|not|denies|denied|negative|none|never|non|without)\b|n't")
_QUIT_NEXT = re.compile(
    r"\.?\s*((?:he |she |the patient |pt |but |however, )*(?:has |had |states (?:that )?\w+ )?"
    r"(?:quit|stopped|gave)[^.\n]{0,60})"
)
_CLAUSE = re.compile(r"[,;]| but ")
_UNTOLD = (FactStatus.PRESENT, FactStatus.HISTORICAL, FactStatus.DENIED)


class Smoking(NamedTuple):
    status: FactStatus | None
    """None if it is not tobacco that is smoked."""
    is_told: bool = False
    """Whether the words tell now from earlier."""
    is_passive: bool = False
    ends_it: bool = False
    """As "does not smoke now" does: what else the note says of smoking is then past."""


def smoking(text: str, mentions: list[Stated], tobacco: int, passive: int) -> Iterator[Detail]:
    """Current is present, former stopped, and never denied. Passive smoking is a concept of its own."""
    for _, group in groupby(mentions, lambda own: own.text_id):
        read = [(own, _smoking(text, own, own.concept != tobacco)) for own in group]
        told = {own.status for _, own in read if own.is_told}
        # "Tobacco abuse" in a list, or "30 pack-years", does not outweigh "quit in 1990" elsewhere in the note.
        has_quit = FactStatus.STOPPED in told and FactStatus.PRESENT not in told
        has_ended = any(own.ends_it for _, own in read)
        for mention, (status, is_told, is_passive, _) in read:
            if has_ended and not is_passive and not is_told and status == FactStatus.PRESENT:
                status = FactStatus.HISTORICAL
            if has_quit and not is_passive and not is_told and status in _UNTOLD:
                status = FactStatus.STOPPED
            concept = -1 if status is None else passive if is_passive else tobacco
            yield Detail(concept, mention.start, mention.end, mention.mention, status)


def _smoking(text: str, own: Stated, is_nonsmoker: bool) -> Smoking:
    start, end = max(own.sentence_start, own.start - REACH), min(own.sentence_end, own.end + REACH)
    before, name, after = text[start : own.start], text[own.start : own.end], text[own.end : end]
    status = FactStatus.DENIED if is_nonsmoker or before.endswith("does not ") else own.status
    if name.startswith("smok") and _NOT_TOBACCO.match(after) and not re.search(r"cigar|tobacco|pack", after):
        return Smoking(None)
    if _THING.match(name + after) or (name == "smoke" and before.endswith(("see ", "saw ", "seeing ", "smelled "))):
        return Smoking(None)
    if own.status == FactStatus.RELATIVE and before.endswith(", ") and re.search(r"\b(?:with|has) ", before):
        status = FactStatus.PRESENT  # "Lives with her daughter, smokes daily"
    elif own.status in (FactStatus.RELATIVE, FactStatus.UNRELATED):
        return Smoking(own.status)
    elif _OF_OTHERS.search(before[-AFTER:]) and not re.search(r"\b(?:and|she|he|patient) (?:\w+ )?$", before):
        return Smoking(FactStatus.RELATIVE)
    clause = _CLAUSE.split(before)[-1] + name + _CLAUSE.split(after)[0]
    is_now = _NOW.search(clause) is not None
    if _PASSIVE.search(clause) and not is_now and not is_nonsmoker:
        return Smoking(FactStatus.DENIED if _DENIED.search(clause) else FactStatus.PRESENT, is_passive=True)
    # The next sentence may go on with it: "He smoked for years. Quit in 1990."
    after += f" {later[1]}" if (later := _QUIT_NEXT.match(text, end, own.text_end)) else ""
    if status != FactStatus.DENIED and _AGAIN.search(before + name + after):
        return Smoking(FactStatus.PRESENT, is_told=True)
    if _NEVER.search(clause):
        return Smoking(FactStatus.DENIED, is_told=True)
    if _has_quit(before, name, after, status == FactStatus.DENIED, is_now):
        return Smoking(FactStatus.STOPPED, is_told=True)
    if status == FactStatus.DENIED:
        return Smoking(status, ends_it=bool(_NOT_NOW.search(clause)) and name.startswith("smok"))
    if is_now or (status == FactStatus.RESOLVED and "cessation" in clause):
        return Smoking(FactStatus.PRESENT, is_told=is_now)
    if status == FactStatus.PRESENT and re.search(r"\bsmoked\b|\bwas an? |pack[- ]?y", clause):
        return Smoking(FactStatus.HISTORICAL)
    return Smoking(FactStatus.STOPPED if status == FactStatus.RESOLVED else status)


def _has_quit(before: str, name: str, after: str, is_denied: bool, is_now: bool) -> bool:
    words = before + name + after
    for found in _QUIT.finditer(words):
        leads, rest = found.start() < len(before), words[found.end() :]
        gap = words[found.end() : len(before)] if leads else words[len(before + name) : found.start()]
        if _OTHER_HABIT.match(rest.lstrip().removeprefix("using ")) and not re.match(rf" \w+ and {_TOBACCO}", rest):
            continue  # "Smokes, and quit drinking"
        if _OTHER_HABIT.search(gap) and not re.fullmatch(r" (?:and|or) \w+,? (?:but )?", gap):
            continue
        if found[0].startswith(("quit", "stop", "g", "disc", "ceas")):
            reach, is_said = REACH, not _NOT_YET.search(words[: found.start()][-AFTER:])
        else:  # "No previous smoking" is never, and "does not smoke any more" is former.
            is_said = not is_denied or found[0].startswith(("no", "n't", "any", "used", "for")) or "but" in gap
            is_over = not is_now or (found[0] == "until" and not leads and "has been" in before)
            reach, is_said = AFTER, is_said and is_over and not (leads and re.search("[,;:]", gap))
        if is_said and len(gap) <= (BEFORE if leads else reach):
            return True
    return False
