"""One thing that a statement names, or one comparison, in the language of criteria."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.wordlists import rows_of
from caue_ehr.criteria.criterion import MisreadError, Topic
from caue_ehr.criteria.syntax import Words
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.criteria.timeline import SHORT_LIVED
from caue_ehr.screening.bounds import Bounds, Formula, UnreadError, joined
from caue_ehr.screening.plain_wording import FIGURE, SIGN
from caue_ehr.text.phrases import spelled_out

LONGEST_NAME = 7  # In words
_OF_DRUGS = re.compile(
    r"[ -](?:drugs?|agents?|medications?|medicines?|therapy|therapies|treatments?|use|usage|administration"
    r"|supplements?|procedures?|consumption)$"
)
_NARROWED = re.compile(
    r"([a-z][\w' -]*?)( (?:of|in|requiring|needing|due to|caused by|secondary to|involving)(?: the| an?)?"
    r"(?: [a-z][a-z'-]*){1,2})?",
    re.IGNORECASE,
)
_MODIFIER = re.compile(
    r"[\w-]+(?:al|ic|ive|ar|ary|ory|ous|ent|ant|ile|oid|ine|ian|ed|ble|based)|upper|lower|open|solid|live"
    r"|minor|emergency|early|late"
    r"|left|right|large|small|deep|gross|frank|new|singleton|twin|IV",
    re.IGNORECASE,
)
_NOT_NARROWING = re.compile(
    r"\b(?:non?|not|anti|pre|post|pseudo|negative|positive|normal|absent|risk|related|potential|expected"
    r"|anticipated|similar|study"
    r"|trial|this|these|same|other|need|maternal|paternal|fetal|parental|resolved|failed|performed|current"
    r"|past|last|place)\b",
    re.IGNORECASE,
)
"""With one of these, the words may not name a kind of their noun."""
_TOO_WIDE = re.compile(
    r"(?i)(?:medication|drug|allerg(?:y|ie)|hypersensitivity|illness|illnesse|dysfunction|complication"
    r"|injection|management|accident|involvement|exacerbation)s?"
)
_HABITS = ("Tobacco use", "Drug use", "Alcohol use")
_BEFORE_MEASURE = re.compile(
    r"^(?:(?:an?|the|serum|plasma|blood(?! (?:pressure|urea))|baseline|screening|estimated|calculated|known|documented"
    r"|confirmed|resting|basal|mean(?= (?:sitting|systolic|diastolic))|sitting|seated|supine|office"
    r"|peripheral|most recent|latest|pre-?operative|pre-?treatment|arterial(?= p[HOC])|current|low|high"
    r"|elevated|reduced|decreased|increased|oral(?= temp)|patient's) )+",
    re.IGNORECASE,
)
_AFTER_MEASURE = re.compile(
    r"(?:[ :]+(?:levels?|values?|scores?|concentrations?|counts?|of|is|at|must be|should be|range"
    r"|in the range|within the range"
    r"|grade|scale|functional|class|classification|PS))*:?$",
    re.IGNORECASE,
)
_ALSO_CALLED = {
    "eastern cooperative oncology group.*|ecog.*|who performance status": "ECOG",
    "(?:new york heart association|nyha).*": "NYHA class",
    "karnofsky.*|kps": "Karnofsky score",
    "weighing|weighs?": "weight",
}
_UNIT = r"(?: ?(?!(?:within|for|in|on|at|of|by|if|and|or|with)\b)[^\s()]+){0,2}(?: 1\.73 ?m2| m2)?"
COMPARISON = re.compile(
    rf"(?P<name>[^<>=]*?) ?(?:(?P<sign>{SIGN}) (?P<figure>{FIGURE}(?:/\d\d+)?|IV|I{{1,3}})"
    rf"|(?<![\w.])(?P<low>{FIGURE}|I{{1,3}}) to (?P<high>{FIGURE}|IV|I{{1,3}}))(?P<unit>{_UNIT})"
)


@dataclass(frozen=True)
class Demand:
    """What the words around a name ask of it."""

    status: str = ""
    """One of the language's, or "active": current for sure, and a matter of judgement if it is only had."""
    grade: str = ""
    """Words that narrow it, such as "severe"."""
    window: str = ""
    is_suspected: bool = False
    is_treatment: bool = False
    exceptions: tuple[str, ...] = ()
    duration: str = ""
    """How long it must have lasted."""


@cache
def _table(kind: str) -> dict[str, str]:
    rows = rows_of(Path(__file__).with_name("trial_names.txt").read_text("utf-8"))
    return {written.lower(): row[1] for row in rows if row[0] == kind for written in spelled_out(row[2])}


class TermWriter:
    def __init__(self, lookup: TermLookup) -> None:
        self._lookup = lookup
        self.names = cache(self._names)

    def _names(self, words: str) -> tuple[tuple[str, Topic], ...]:
        """Each name that the words come to, with what it stands for. Without a concept, that is a phrase."""
        lowered = words.lower()
        for spelling in (lowered, lowered.removesuffix("s")):
            if phrases := _table("words").get(spelling):
                return tuple((phrase, Topic(None, phrase)) for phrase in phrases.split("|"))
            if found := [(name, self._topic(name)) for name in _table("name").get(spelling, "").split("|") if name]:
                return tuple((name, topic) for name, topic in found if topic)
        # A vocabulary may list "antiplatelet drugs" as a class of its own, without the members of "antiplatelet".
        stem = self.names(words[: end.start()]) if (end := _OF_DRUGS.search(lowered)) else ()
        treatments = tuple(named for named in stem if named[1].roles & (Role.DRUG | Role.PROCEDURE))
        if treatments and re.search(r"(?:drug|agent|medication)s?$", lowered):
            return treatments
        if topic := self._topic(words):
            return ((words, topic),)
        if (end := re.search(r" (?:disease|syndrome)s?$", lowered)) and " " in words[: end.start()]:
            return tuple(named for named in self.names(words[: end.start()]) if named[1].roles & Role.PROBLEM)
        return treatments

    def _topic(self, name: str) -> Topic | None:
        if (
            not re.fullmatch(r"[^\W\d][\w' /+-]+", name)
            or name.count(" ") >= LONGEST_NAME
            or not self._lookup.knows(name)
        ):
            return None
        try:
            topic = self._lookup.topic(Words(name, 0))
        except MisreadError:
            return None
        # Vocabularies list "brain metastases" among the names of all tumors of the brain.
        is_wider = "metasta" in name.lower() and not re.search("(?i)metasta|secondary", topic.name)
        return None if _TOO_WIDE.fullmatch(name) or topic.name == "Medication" or is_wider else topic

    def roles(self, words: str) -> int:
        return next((topic.roles or Role.PROBLEM for _, topic in self.names(words)), 0)

    def is_name(self, words: str) -> bool:
        """Whether the words are listed as they stand. That is far quicker to learn than what a tagger makes of them."""
        spellings = [words.lower(), words.lower().removesuffix("s")]
        is_listed = any(spelling in _table("name") for spelling in spellings) or any(
            self._lookup.among_names(spellings)
        )
        return is_listed and bool(self.roles(words))

    def is_measure(self, words: str) -> bool:
        return self._measure(words) is not None

    def term(self, words: str, asked: Demand) -> Bounds:
        wanted = Role.DRUG | Role.PROCEDURE | (0 if asked.is_treatment or asked.status == "allergy" else Role.PROBLEM)
        if asked.duration:
            if asked.window:
                raise UnreadError("it has both a window and a duration")
            now = self.term(words, replace(asked, duration=""))
            then = self.term(words, replace(asked, duration="", status="had", window=f"more than {asked.duration} ago"))
            return Bounds(joined("and", [now, then]).sure, now.possible)
        if asked.status == "allergy" and not self.roles(words) & wanted and self.roles(f"{words} allergy"):
            return self.term(f"{words} allergy", replace(asked, status="had"))
        if words.lower().removesuffix("s") in ("ex-smoker", "former smoker") and asked == Demand():
            return Bounds.exactly("former smoker", "within")
        head = words if self.roles(words) or asked.status == "allergy" else self._head(words)
        if not self.roles(head) & wanted and not any(topic.name in _HABITS for _, topic in self.names(head)):
            raise UnreadError(f'"{words}" is no known {"problem, " * bool(wanted & Role.PROBLEM)}drug or procedure')
        named = [self._term(name, topic, asked) for name, topic in self.names(head)]
        grade = "" if asked.window and asked.grade.lower() == "recent" else asked.grade
        if not grade and head == words:
            return joined("or", named)
        phrase = f"{grade} {words}".lower().strip()
        if asked.status == "allergy":
            phrase = f"{asked.grade} allergy to {words}".lower()
        said = self._term(phrase, Topic(None, phrase), Demand(asked.status.replace("allergy", "any"), "", asked.window))
        return Bounds(said.sure, joined("or", named).possible)

    def _head(self, words: str) -> str:
        """The wider thing that a few words narrow: "esophagitis" for "erosive esophagitis"."""
        found = _NARROWED.fullmatch(words)
        if not found or words.count(" ") >= LONGEST_NAME or _NOT_NARROWING.search(words):
            return words
        first = found[1].split()
        for cut in range(min(len(first), 3)):
            if cut and not _MODIFIER.fullmatch(first[cut - 1]) and self.roles(first[cut - 1]) != Role.SITE:
                break
            noun = " ".join(first[cut:])
            if len(noun) > 2 and self.roles(noun) and not self.roles(noun) & Role.TEST:
                return noun
        return words

    def _term(self, name: str, topic: Topic, asked: Demand) -> Bounds:
        exceptions = [f'except "{other}"' for other in asked.exceptions]

        def formula(*statuses: str) -> Formula:
            inside = ", ".join(filter(None, ["text" * (topic.concept_id is None), *statuses, *exceptions]))
            return Formula(
                f'"{name}"{f"[{inside}]" * bool(inside)} {asked.window}'.strip(), "within" * bool(asked.window)
            )

        status = asked.status
        if status == "own-or-family":
            return Bounds(formula("had", "family"), formula("had", "family"))
        if asked.is_suspected:
            statuses = ["current" if topic.name == "Pregnancy" else "had", "uncertain"]
            return Bounds(formula(*statuses), formula(*statuses))
        if status == "planned" and asked.window:
            raise UnreadError("its window may lie ahead")
        if status == "planned":
            return Bounds(formula("planned"), formula("planned", "had"))
        if asked.window and status in ("", "active", "had"):
            status = "had"
        elif topic.concept_id is None and status in ("", "active"):
            status = "current"
        elif topic.roles & Role.DRUG or topic.name == "Pregnancy" or topic.name in _HABITS:
            status = "current" if status in ("", "active") else status
        elif status == "active" or (not status and (asked.is_treatment or self._is_passing(topic))):
            return Bounds(formula("current"), formula("had"))
        return Bounds(formula(status), formula(status))

    def _is_passing(self, topic: Topic) -> bool:
        """A criterion "pneumonia" may or may not mean one of years ago."""
        [row] = self._lookup.hierarchy.rows([topic.concept_id or ""])
        return bool(topic.roles & Role.PROBLEM and row >= 0 and self._lookup.hierarchy.lifetimes[row] < SHORT_LIVED)

    def _measure(self, words: str) -> str | None:
        bare = _BEFORE_MEASURE.sub("", words.strip(" :"))
        short = _AFTER_MEASURE.sub("", bare)
        known = next((name for pattern, name in _ALSO_CALLED.items() if re.fullmatch(pattern, short.lower())), short)
        return next(
            (name for name in (known, f"{short} count", bare) if name and self._lookup.measures_called(name)), None
        )

    def comparison(self, words: str, found: re.Match[str], window: str) -> Bounds:
        """A threshold at screening is about the last value."""
        if (name := self._measure(words)) is None:
            drug = re.sub(r"(?i)^(?:use of|taking|receiving|on) |(?: at an?)?(?: doses?)?(?: of)?$", "", words)
            if found["sign"] and found["unit"].strip() == "mg/day" and not window and self.roles(drug) & Role.DRUG:
                return Bounds.exactly(f'"{self.names(drug)[0][0]}" {found["sign"]} {found["figure"]} mg/day')
            raise UnreadError(f'"{words.strip()}" is no known measure')
        if re.search(r"[1-9]\d*\.\d{3}\b", found[0]):
            raise UnreadError("its point may part thousands or decimals")
        unit = re.sub(r"(?i)(?<=ml/min)(?:/| per )1\.73 ?m2$", "/1.73m2", found["unit"].strip())

        def formula(limit: str) -> Formula:
            return Formula(" ".join(f'"{name}"[last] {limit} {window}'.split()), "within" * bool(window))

        if unit != "ULN":
            limit = (
                f"{found['sign']} {found['figure']}" if found["sign"] else f"between {found['low']} and {found['high']}"
            )
            return Bounds(formula(f"{limit} {unit}"), formula(f"{limit} {unit}"))
        normal = _table("normal").get(self._lookup.measured(Words(name, 0))[0].name.lower())
        if not normal or not found["sign"] or not re.fullmatch(r"[\d.]+", found["figure"]):
            raise UnreadError("the laboratory's limit of normal is not in the record")
        *limits, unit = [*normal.split(), ""][:3]
        sides = [formula(f"{found['sign']} {float(found['figure']) * float(limit):.4g} {unit}") for limit in limits]
        return Bounds(*(sides if found["sign"][0] == "<" else sides[::-1]))
