"""A few words, cut into the parts that a patient can meet.

Criteria refuse what they do not understand whole, and a search must not. So each stretch that they can read is a
criterion, and a word that is left over must stand near the thing beside it: the "left" of "left knee pain".
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from typing import Protocol

from caue_ehr.concepts.mention import Mention
from caue_ehr.concepts.roles import Role, role_of
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.criteria.criterion import Combination, Criterion, Negation, TermCriterion, terms_in
from caue_ehr.criteria.question_reader import read_criteria
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.criteria.wording import PEOPLE
from caue_ehr.errors import CaueError
from caue_ehr.features.word_stems import content_stems
from caue_ehr.search.nearby_words import RESULTS, asks_for_a_result

LOOSE_WORDS = {
    "elderly|geriatric|seniors?": "age >= 65",
    "old(?:er)?(?= (?:wom[ae]n|m[ae]n|lady|(?:fe)?male|patient|adult|people|person))": "age >= 65",
    "middle[- ]aged": "age between 40 and 64",
    "young child(?:ren)?": "age < 8",
    "young(?= boy| girl)": "age < 13",
    r"young(?= wom[ae]n| m[ae]n| lady| adult)": "age between 16 and 39",
    "young": "age < 40",
    "adolescents?|teen(?:age|ager)?s?": "age between 12 and 19",
    "pa?ediatric|kids?": "age < 18",
    "toddlers?": "age between 1 and 3",
    "infants?|bab(?:y|ies)|newborns?|neonates?": "age < 1",
    "boys?": "sex = M and age < 18",
    "girls?": "sex = F and age < 18",
    "lady|ladies": "sex = F",
    "gentlem[ae]n": "sex = M",
}
"""Too vague for criteria. A search says how it took them."""
YEARS_AROUND = 5
"""A "60-year-old" may be so much younger or older. A child's age is taken more narrowly."""
WORDS_BEFORE, WORDS_AFTER = 4, 6
_AN_AGE = re.compile(r"(?i)\b(\d{1,3})[ -]?(?:(?:years?|yrs?)[ -]old|y/?o)\b")
_IN_A_PERSON = re.compile(rf"(?i) in an?(?= (?:[\w-]+ ){{0,2}}(?:{'|'.join([*PEOPLE, *LOOSE_WORDS])})\b)")
"""What follows is a part of its own. Left in, "hemoglobin in a woman" would name hemoglobin A."""
_WORD = re.compile(r"[<>=≤≥]+|(?:[^\s,;:.!?()\"<>=≤≥]|(?<=\d)[.,](?=\d))+|[,;:.!?()]")
_ENDS_A_CLAUSE = re.compile(r"[,;:.!?()]|and|or|but|with|without|who|on|after|before|following|despite|due|for|not?")
_DENIES = re.compile(r"(?i)\b(?:no|not|non|nor|without|never|denies|no longer)[ -](?:an? |any )?$")
_SAYS_NOTHING = re.compile(
    r"patients?|pts?|cases?|history|hx|present(?:s|ed|ing)|admitted|show(?:s|ed|ing)|requir(?:es?|ed|ing)|treated"
    r"|tak(?:es|ing)|underwent|undergoing|diagnosed|known|secondary|caused|complicated|developed|having"
    r"|complain(?:s|ing)|like|similar"
)
_STATUS_OF_FLAG = {"family": "family", "allergy": "allergy", "hypothetical": "planned"}


class _Placed(Protocol):
    """A stretch, a mention or a cue."""

    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


@dataclass
class Stretch:
    """Of the query, from one character to another."""

    start: int
    end: int
    criterion: Criterion | None
    """None for words that name no concept."""
    words: list[str] = field(default_factory=list)
    """Those that must stand near the criterion's term or, without one, anywhere."""
    is_denied: bool = False
    taken_as: str = ""


@dataclass(frozen=True)
class WantedPart:
    written: str
    choices: list[Stretch]
    """A patient must meet any of them."""


class PartReader:
    def __init__(self, lookup: TermLookup, tagger: Tagger) -> None:
        self._lookup, self._tagger = lookup.without_advice(), tagger

    def parts(self, query: str, denied: set[str], ignored: Collection[str]) -> list[WantedPart]:
        """`denied` has the stems of the words that the query denies. No note has the words that are `ignored`."""
        query = _IN_A_PERSON.sub(",", query)
        mentions = self._tagger.tag(query)
        loose = self._loose(query, mentions)
        is_a_name = any(mention.text == query.strip(" .") and not mention.cues for mention in mentions)
        steps = [] if loose else (is_a_name and self._read(f'"{query.strip(" .")}"')) or self._read(query)
        if steps:
            whole = [Stretch(0, len(query), step) for step in steps]
            return [
                WantedPart(step.written.strip('"'), self._choices(own)) for step, own in zip(steps, whole, strict=True)
            ]
        words = [word for word in _WORD.finditer(query) if not _lies_in(word, loose)]
        cues = [cue for mention in mentions for cue in mention.cues]
        things = [
            mention
            for mention in mentions
            if role_of(mention.types) not in (Role.SITE, Role.NORMAL) and not _overlaps_any(mention, cues, loose)
        ]
        stretches = list(loose)
        for mention in things:
            if not _overlaps_any(mention, stretches):
                others: list[_Placed] = [*stretches, *(own for own in things if own.start >= mention.end)]
                if stretch := self._around(query, mention.start, mention.end, words, others):
                    stretches.append(_with_status(stretch, mention, query))
        for word in words:  # Age and sex, which are no mentions
            is_free = not _lies_in(word, stretches, cues, mentions)
            if is_free and (stretch := self._of_people(query, word, words, stretches)):
                stretches.append(stretch)
        free = [word for word in words if not _lies_in(word, stretches)]
        passed_over = [word for word in free if _lies_in(word, cues) or word[0].lower() in ignored]
        passed_over = [word for word in passed_over if word[0].lower() not in RESULTS]
        return [
            WantedPart(
                " or ".join(_written(query, own) for own in group), [one for own in group for one in self._choices(own)]
            )
            for group in _alternatives(query, _with_words(stretches, free, passed_over, denied))
        ]

    def _choices(self, own: Stretch) -> list[Stretch]:
        """A note need not use the one name for an "abnormal EEG": it may say "the EEG was abnormal"."""
        if not isinstance(term := own.criterion, TermCriterion) or own.is_denied:
            return [own]
        first, _, rest = term.written.strip('"').lower().partition(" ")
        wider = self._one(rest) if first in RESULTS or self._lookup.narrows(first) else None
        if not isinstance(wider, TermCriterion):
            return [own]
        return [own, replace(own, criterion=replace(wider, statuses=term.statuses), words=[*own.words, first])]

    def _read(self, criteria: str) -> list[Criterion]:
        try:
            return list(map(_ever, read_criteria(criteria, self._lookup).steps))
        except CaueError:
            return []

    def _one(self, criteria: str) -> Criterion | None:
        steps = self._read(criteria)
        return Combination(criteria, tuple(steps), len(steps)) if len(steps) > 1 else next(iter(steps), None)

    def _loose(self, query: str, mentions: Sequence[Mention]) -> list[Stretch]:
        found = [(own, _years_around(int(own[1]))) for own in _AN_AGE.finditer(query)]
        found += [(own, meant) for words, meant in LOOSE_WORDS.items() for own in _whole(words).finditer(query)]
        stretches = list[Stretch]()
        for words, meant in found:
            stretch = Stretch(*words.span(), self._one(meant), taken_as=meant)
            names = (own for own in mentions if len(own.text) > len(words[0]))  # "Sudden infant death"
            if not _overlaps_any(stretch, stretches, names):
                stretches.append(stretch)
        return stretches

    def _around(
        self, query: str, start: int, end: int, words: list[re.Match[str]], others: Sequence[_Placed]
    ) -> Stretch | None:
        """The longest stretch around these characters that is a criterion, and reaches none of the others."""
        low = max((own.end for own in others if own.end <= start), default=0)
        high = min((own.start for own in others if own.start >= end), default=len(query))
        before = [word for word in words if low <= word.start() and word.end() <= start][-WORDS_BEFORE:]
        after = [word for word in words if end <= word.start() and word.end() <= high][:WORDS_AFTER]
        firsts = [word.start() for word in before if word[0].lower() not in ("a", "an", "no", "not", "denies")]
        stops = [word.end() for word in after if not _ENDS_A_CLAUSE.fullmatch(word[0].lower())]
        for first, stop in sorted(product([*firsts, start], [*stops, end]), key=lambda span: span[0] - span[1]):
            is_one = not re.search(
                r"(?i)[,;.] |\b(?:with(?:out)?|and|or|but)\b", query[first:start].replace("ed with", "")
            )
            criterion = self._one(query[first:stop]) if is_one else None
            if criterion and not (isinstance(criterion, Combination) and _mixes_people_and_terms(criterion)):
                return Stretch(first, stop, criterion)
        criterion = self._one(f'"{query[start:end]}"')
        return Stretch(start, end, criterion) if criterion else None

    def _of_people(
        self, query: str, word: re.Match[str], words: list[re.Match[str]], others: list[Stretch]
    ) -> Stretch | None:
        if not re.search(r"\d", word[0]) and not (content_stems([word[0].lower()])[0] and self._read(word[0])):
            return None
        stretch = self._around(query, *word.span(), words, others)
        return stretch if stretch and stretch.criterion and not terms_in(stretch.criterion) else None


def _mixes_people_and_terms(criterion: Combination) -> bool:
    return len({bool(terms_in(part)) for part in criterion.parts}) > 1


def _years_around(age: int) -> str:
    around = min(YEARS_AROUND, age // 4)
    return f"age between {age - around} and {age + around}" if around else f"age = {age}"


def _ever(criterion: Criterion) -> Criterion:
    """Criteria take a drug to be current. A search does so only where it is asked, as by "on"."""
    if isinstance(criterion, Negation):
        return replace(criterion, part=_ever(criterion.part))
    if isinstance(criterion, Combination):
        return replace(criterion, parts=tuple(map(_ever, criterion.parts)))
    if isinstance(criterion, TermCriterion) and (not criterion.statuses or "treated with" in criterion.written.lower()):
        return replace(criterion, statuses=("had",))
    return criterion


def _with_status(stretch: Stretch, mention: Mention, query: str) -> Stretch:
    """With what the tagger read of the mention, where the criterion's own words do not say it: "father had gout"."""
    starts = {
        cue.flag: cue.start
        for cue in mention.cues
        if not _overlaps_any(cue, [stretch]) and set(RESULTS).isdisjoint(query[cue.start : cue.end].lower().split())
    }
    # One cue sets both flags of what "has resolved".
    stretch.is_denied = "negated" in starts and starts["negated"] != starts.get("historical")
    status = next((status for flag, status in _STATUS_OF_FLAG.items() if flag in starts), None)
    if status and isinstance(stretch.criterion, TermCriterion):
        stretch.criterion, stretch.taken_as = replace(stretch.criterion, statuses=(status,)), status
    return stretch


def _with_words(
    stretches: list[Stretch], free: list[re.Match[str]], passed_over: list[re.Match[str]], denied: set[str]
) -> list[Stretch]:
    """Each word that says something joins the nearest term of its clause, or else the clause's other words."""
    ends = [word.start() for word in free if _ENDS_A_CLAUSE.fullmatch(word[0].lower())]

    def clause(place: int) -> int:
        return sum(end <= place for end in ends)

    for word in free:
        lowered = word[0].lower()
        [stem] = content_stems([lowered])
        if not stem or word in passed_over or word.start() in ends or _SAYS_NOTHING.fullmatch(lowered):
            continue
        beside = [
            own
            for own in stretches
            if clause(own.start) == clause(word.start())
            and (own.criterion is None or isinstance(own.criterion, TermCriterion))
        ]
        if not beside:
            beside = [Stretch(*word.span(), None, is_denied=stem in denied)]
            stretches = [*stretches, *beside]
        # Most such words stand before their noun.
        own = min(beside, key=lambda own: (own.start < word.start(), abs(own.start - word.start())))
        own.words.append(lowered)
        own.start, own.end = min(own.start, word.start()), max(own.end, word.end())
    return sorted(stretches, key=lambda own: own.start)


def _alternatives(query: str, stretches: list[Stretch]) -> list[list[Stretch]]:
    """What "or" joins is one part, unless it is denied: "no fever or cough" asks for two things."""
    groups = list[list[Stretch]]()
    for before, own in zip([None, *stretches], stretches, strict=False):
        follows_or = before and re.search(r"(?i)\bor\b", query[before.end : own.start])
        own.is_denied &= not asks_for_a_result(own.words)  # The "no" of "no fever, normal CT" ends at the comma.
        own.is_denied |= bool(_DENIES.search(query[: own.start]) or (before and before.is_denied and follows_or))
        if follows_or and not own.is_denied:
            groups[-1].append(own)
            while len(groups) > 1 and query[groups[-2][-1].end : groups[-1][0].start].strip() == ",":
                groups[-2:] = [groups[-2] + groups[-1]]
        else:
            groups.append([own])
    return groups


def _written(query: str, own: Stretch) -> str:
    words = " ".join(query[own.start : own.end].split())
    return "not " * own.is_denied + words + f" ({own.taken_as})" * bool(own.taken_as)


def _lies_in(word: re.Match[str], *others: Iterable[_Placed]) -> bool:
    return _overlaps_any(Stretch(*word.span(), None), *others)


def _overlaps_any(one: _Placed, *others: Iterable[_Placed]) -> bool:
    return any(one.start < other.end and other.start < one.end for own in others for other in own)


@cache
def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)
