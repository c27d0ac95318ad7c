"""A clause's words as a clinician writes them: what stands before a name, the name, and what stands after it."""

import re
from dataclasses import dataclass, field

from caue_ehr.concepts.roles import Role
from caue_ehr.criteria.criterion import MisreadError
from caue_ehr.criteria.limits import STARTS
from caue_ehr.criteria.syntax import ALLERGIC, Clause, Timing, Words
from caue_ehr.criteria.term_lookup import TermLookup

NO, TAKEN, FORMER, NEVER_HAD, NOT_NOW = "no", "taken", "former", "never", "not now"
"""Beside the statuses, what words can ask for. The last three take two terms."""
_PAST = "(?:past|prior|previous)"
_HISTORY = "(?:history|hx) of"
_BEFORE = {
    rf"(?:family {_HISTORY}|fh of)": "family",
    rf"(?:(?:personal|medical|{_PAST}) )*{_HISTORY}(?: or (?:current|active))?|h/o|s/p|status post": "had",
    rf"{_PAST}(?: or (?:current|active))?|(?:current|active) or (?:{_PAST}|{_HISTORY})|ever|had": "had",
    rf"{ALLERGIC}(?: or {ALLERGIC})? to": "allergy",
    "(?:known|confirmed) or suspected": "had uncertain",
    "suspected|possible|probable": "uncertain",
    "planned|scheduled(?: for)?": "planned",
    "denies|denied": "denied",
    "stopped|discontinued": "stopped",
    "former": FORMER,
    "no|absence of|free of": NO,
    "on|takes|using": TAKEN,
    "current|currently|active|ongoing|concurrent|concomitant|presence of": "current",
    "an?|any|has|have|known|documented|confirmed|diagnosed(?: with)?|diagnosis of": "",
    "(?:treatment|therapy) with|use of": "",
}
_AFTER = {ALLERGIC: "allergy", "use|users?|therapy|treatment": ""}
_SMOKERS = {
    "smokers?": "current",
    "ex[- ]?smokers?": FORMER,
    "never[- ]?smok(?:ers?|ed)": NEVER_HAD,
    "non[- ]?smok(?:ers?|ing)": NOT_NOW,
}
PEOPLE = {
    "patients?|subjects?|participants?|people|persons|individuals|those|anyone": "",
    "wom[ae]n|females?": "sex = F",
    "m[ae]n|males?": "sex = M",
    "adults?": "age >= 18",
    "child|children": "age < 18",
}
"""Nouns, and what they ask."""
_NOUN = "|".join(PEOPLE)
_AGED = re.compile(r"(?:^|\s)(?:aged?|ages)(?: (?:of|is|range))?:?$", re.IGNORECASE)
_LEADS_IN = re.compile(
    r"(?:\s+(?:levels?|values?|scores?|class|concentration|dose|dosage))?(?:\s+(?:of|is|at))?:?$", re.IGNORECASE
)
_IN_YEARS = re.compile(r"\b(?:years?|yrs?)[ -](?:old|of age)|\b(?:older|younger)\b|\by/?o$", re.IGNORECASE)


@dataclass
class Phrasing:
    """Of one clause. Those of a list lend each other what they lack: "no stroke or TIA within 6 months"."""

    clause: Clause
    name: str = ""
    before: str = ""
    after: str = ""
    asks: list[str] = field(default_factory=list)
    """Statuses and their like, the outermost first."""
    comparison: Words | None = None
    traits: list[Words] = field(default_factory=list)
    """What it says of the person, such as "sex = F"."""
    timings: list[Timing] = field(default_factory=list)
    qualifiers: list[Words] = field(default_factory=list)
    has_borrowed: bool = False
    shares_a_noun: bool = False
    """With the next."""

    @property
    def is_term(self) -> bool:
        return bool(self.name) or self.clause.group is not None

    @property
    def is_bare(self) -> bool:
        """Nothing but an article stands before its name."""
        return bool(self.name) and self.before.lower() in ("", "a", "an") and not (self.asks or self.clause.is_negated)


def phrasing_of(clause: Clause, lookup: TermLookup, earlier: Phrasing | None) -> Phrasing:
    own = Phrasing(clause, clause.words, timings=list(clause.timings), qualifiers=list(clause.qualifiers))
    if clause.rest:
        own.comparison = Words(clause.rest, clause.rest_place)
    if clause.quoted is None and clause.group is None:
        _split_comparison(own, lookup, earlier)
    _peel(own, lookup)
    if clause.quoted is not None or clause.group is not None:
        if own.name:
            raise MisreadError(
                clause.place + len(clause.words) + 1, 'expected "and" or "or". Put a name with brackets in quotes.'
            )
        own.name = clause.quoted or ""
    elif not own.name and not own.traits and not re.search(rf"(?:{_NOUN})$", clause.words, re.IGNORECASE):
        raise MisreadError(clause.end, "expected a term.")
    return own


def _split_comparison(own: Phrasing, lookup: TermLookup, earlier: Phrasing | None) -> None:
    """Leaves the words that a comparison is about. Without any, it goes on from the clause before: "or over 65"."""
    clause, words = own.clause, own.name
    goes_on = bool(earlier and (earlier.comparison or _follows_age(earlier)))
    for start in [] if lookup.knows(words) else [found.start() for found in STARTS.finditer(words)]:
        subject, comparison = words[:start].rstrip(), f"{words[start:]} {clause.rest}".strip()
        if (goes_on and not subject) or _is_an_age(subject, comparison, lookup) or _has_amounts(subject, lookup):
            own.name, own.comparison = subject, Words(comparison, clause.place + start)
            break
    if not own.comparison:
        return
    subject, (text, place) = own.name, own.comparison
    if subject.lower() in ("sex", "observed", "observed for"):
        own.name, own.comparison, own.traits = "", None, [Words(f"{subject.split()[0].lower()} {text}", place)]
    elif _is_an_age(subject, text, lookup) or (not subject and _follows_age(earlier)):
        own.name, own.comparison, own.traits = _AGED.sub("", subject), None, [Words(f"age {text}", place)]
    elif not subject and earlier and earlier.comparison:
        own.name, own.qualifiers, own.has_borrowed = earlier.name, list(earlier.qualifiers), True
    elif not lookup.measures_called(subject):
        own.name = _LEADS_IN.sub("", subject)


def _is_an_age(subject: str, comparison: str, lookup: TermLookup) -> bool:
    """As in "aged 50 to 60", "women over 50", "18 years or older" and "diabetics over 65"."""
    is_plain = re.fullmatch(r"(?i)(?:over|under) (?:1[89]|[2-9]\d)", comparison) and not _has_amounts(subject, lookup)
    is_of_people = re.search(rf"(?i)(?:^|\s)(?:{_NOUN})$", subject) or (not subject and "year" in comparison)
    # "Ulcers older than 1 year" are not those of people over one.
    is_in_years = _IN_YEARS.search(comparison) and (not subject or re.search(r"\b(?:1[89]|[2-9]\d)", comparison))
    return bool(_AGED.search(subject) or is_in_years or is_of_people or is_plain)


def _follows_age(earlier: Phrasing | None) -> bool:
    return bool(earlier and earlier.traits and earlier.traits[0].text.startswith("age"))


def _has_amounts(words: str, lookup: TermLookup) -> bool:
    own = Phrasing(Clause(0, 0), _LEADS_IN.sub("", words), comparison=Words("", 0))
    _peel(own, lookup)
    is_measure = lookup.measures_called(words) or lookup.measures_called(own.name)
    return bool(is_measure or lookup.roles_of(own.name) & (Role.DRUG | Role.TEST))


def _peel(own: Phrasing, lookup: TermLookup) -> None:
    """A name of the vocabulary is kept whole, unless its first words give a status: "family history of stroke"."""
    while own.name:
        words = own.name
        is_name = lookup.knows(words) or bool(own.comparison and lookup.measures_called(words))
        if asked := next(
            (ask for pattern, ask in _SMOKERS.items() if re.fullmatch(pattern, words, re.IGNORECASE)), None
        ):
            own.name, own.asks = "smoking", own.asks if own.asks and own.asks != [NO] else [*own.asks, asked]
            return
        if found := _first(
            _BEFORE, r"(?:{})(?: |$)", words, ("family", "had", "allergy", NO, FORMER) if is_name else None
        ):
            if is_name and found[0].end() == len(words):
                return
            own.name, own.before = words[found[0].end() :], f"{own.before} {found[0][0]}".strip()
            own.asks += found[1].split()
        elif not is_name and (
            found := _first(PEOPLE, r"(?:(.*) )?(?:{})$", words) or _first(PEOPLE, r"(?:{}) (.*)$", words)
        ):
            own.name = found[0][1] or ""
            own.traits += [Words(found[1], own.clause.place)] * bool(found[1])
        elif (
            found := _first(_AFTER, r"(.+)[ -](?:{})$", words, ("allergy",) if is_name else None)
        ) and lookup.roles_of(found[0][1]) & Role.DRUG:
            own.name, own.after = found[0][1], words[found[0].end(1) + 1 :]
            own.asks += [found[1]] * bool(found[1])
        else:
            return


def _first(
    table: dict[str, str], frame: str, words: str, among: tuple[str, ...] | None = None
) -> tuple[re.Match[str], str] | None:
    for pattern, meaning in table.items():
        if (among is None or meaning in among) and (
            found := re.match(frame.replace("{}", pattern), words, re.IGNORECASE)
        ):
            return found, meaning
    return None
