"""The directions that follow a dose: how many, how, how often, as needed, and for how long."""

import re
from dataclasses import dataclass, field
from fractions import Fraction

from caue_ehr.concepts.facts.numerals import NUMBER, PERIOD, any_of, days_in, number, one_of
from caue_ehr.concepts.wordlists import rows_of
from caue_ehr.text.phrases import spelled_out

MAX_WORDS, MAX_UNKNOWN = 30, 2
PLAIN = (
    "tablet tablets tab tabs capsule capsules cap caps pill pills oral po iv im sq sc intravenous intravenously orally "
    "subcutaneous subcutaneously solution suspension susp syrup elixir liquid injection infusion bolus drip inhaler "
    "nebulizer patch extended delayed sustained release chewable enteric coated dose doses dosage dosing dosed therapy "
    "treatment sodium potassium calcium hcl hydrochloride tartrate succinate sulfate sulphate acetate maleate besylate "
    "mesylate citrate fumarate carbonate gluconate bromide propionate mononitrate supplement supplements"
)
"""Forms and salts, which say nothing of the dose."""
_FORMS = {
    "{tbl}": "tab tabs tablet tablets pill pills cap caps capsule capsules",
    "{puff}": "puff puffs inhalation inhalations spray sprays",
    "[drp]": "drop drops gtt gtts",
}
_FORM_UNITS = {word: unit for unit, words in _FORMS.items() for word in words.split()}
_MOST = {"": 4, "mL": 60, **dict.fromkeys(_FORMS, 10)}
"""More than so many is what the pharmacy hands out."""
_TIMES = {"once": 1.0, "twice": 2.0, "thrice": 3.0}
_TO, _SPELLED = r"(?: ?- ?| to | or )", r"(?: \(\w+\))?"
_COUNT = rf"1/2|1/4|3/4|½|¼|(?:one[ -]|an? )?(?:half|quarter)|{NUMBER}(?: (?:and (?:a |one[ -])half|1/2))?"
_NUMBERED = (
    rf"(?:(?P<once>once|twice|thrice)|(?P<times>{NUMBER}){_SPELLED}(?:{_TO}(?P<more>{NUMBER}))?(?: times?| ?x)) ?-?"
    rf"(?:(?:(?:an?|per|each|every|in a) |/ ?)(?P<each>{PERIOD}|d\b|night)|(?P<adverb>daily|weekly|monthly|nightly))",
    rf"(?:q\.? ?|every |/ ?)(?P<every>{NUMBER}){_SPELLED}(?:{_TO}{NUMBER})?[ -]?(?P<apart>{PERIOD}|h\b|d\b|hourly)",
    rf"(?P<hourly>{NUMBER})[ -]hourly|q\.? ?(?P<hours>4|6|8|12|24)\b|(?P<slots>[01](?:-[01]){{2,3}})\b",
    rf"(?:for|x|times) ?(?:a total of |another |the next )?(?P<length>{NUMBER}|an?)(?:{_TO}(?P<longest>{NUMBER}))?"
    rf"(?: more)?[ -]?(?P<period>{PERIOD}|d\b)|for an? (?P<course>{NUMBER})[ -](?P<of>{PERIOD}) course",
    rf"(?:divided )?(?:in|into) (?P<parts>{NUMBER}) (?:divided |equal )*doses|(?P<divided>divided(?: doses)?)",
    rf"(?P<count>{_COUNT})(?:{_TO}(?P<most>{NUMBER}))?{_SPELLED}(?: of)?(?: an?)?"
    rf"(?:[ -]?(?:(?P<form>{one_of(' '.join(_FORM_UNITS))})|(?P<volume>ml|cc|tsp|teaspoons?)\b)"
    r"|(?= (?:p\.?o|q|[bt]\.?i\.?d|daily|by mouth|at bed|twice|once|a day|every|in the)))",
)
_SKIPPED = one_of(
    f"{PLAIN} take takes taken given in the at with and every each on sig inject inhale before food total"
)
_ENDS = one_of("but max maximum not until then because was were is are will he she we i which who if followed also has")
_COMMON = "a and all as at after before by if in on the to when with left right time under via both"
_ONE_DAY = ("this ", "that ", "last ", "next ", "following ", "tomorrow ", "yesterday ")


@dataclass
class Directions:
    end: int
    per_day: float | None = None
    times_of_day: set[str] = field(default_factory=set)
    route: str | None = None
    as_needed: bool = False
    days: float | None = None
    count: tuple[float, float] | None = None
    form: str | None = None
    """The unit of the count."""
    divided: float | None = None
    """Into how many doses the amount is divided. 0 is as many as there are in a day."""

    @property
    def often(self) -> float | None:
        counted = len(self.times_of_day) if self.per_day in (None, 1.0) else 0
        return float(counted) or self.per_day


class DirectionReader:
    def __init__(self, table: str) -> None:
        self._phrases = {
            form: (kind, float(Fraction(value)) if kind == "often" else 0.0, value)
            for kind, value, phrases in rows_of(table)
            for phrase in spelled_out(phrases)
            for form in (phrase, phrase.replace(".", ""), phrase.rstrip("."))
        }
        words = {word for phrase in self._phrases for word in re.split(r"[. /-]", phrase)}
        self.telling = " ".join((words | {*_TIMES, "half"}) - set(_COMMON.split()))
        """Directions without a number have one of these words."""
        self._word = re.compile(
            rf"(?:[\s,.()\[\]:*-]|# ?\d+)*+(?:{'|'.join(_NUMBERED)}|(?P<phrase>{any_of(self._phrases)})(?![a-z])"
            rf"|(?P<skipped>{_SKIPPED}|[\d.,]+ ?[a-z]+ total|/(?:act\w*|puff|spray|dose|tab)\b)"
            rf"|(?P<other>(?!{_ENDS})[a-z]+))"
        )

    def is_counted(self, text: str, at: int, limit: int) -> bool:
        """Whether the bare number here counts tablets, times or days, and so is no strength."""
        word = self._word.match(text, at, limit)
        return bool(word and (word.lastgroup not in ("count", "most") or _count(word["count"]) <= 2))

    def read(self, text: str, at: int, limit: int, found: Directions, unknown: int = MAX_UNKNOWN) -> Directions:
        """Add to what was found, over up to so many unknown words."""
        for _ in range(MAX_WORDS):
            if not (word := self._word.match(text, at, limit)):
                break
            at, kind = word.end(), word.lastgroup
            if kind == "other":
                unknown -= 1
                if unknown < 0 or (word[0][0] == "," and word[kind] != "for"):
                    break
            elif kind == "skipped":
                unknown *= word[kind] != "and"
            elif kind and self._add(word, kind, found):
                found.end = at
            else:
                break
        return found

    def _add(self, word: re.Match[str], kind: str, found: Directions) -> bool:
        """False if the words do not fit what is known, and so are about something else."""
        if kind in ("count", "most", "form", "volume"):
            return _add_count(word, found)
        often = 0.0
        if kind == "phrase":
            gives, often, value = self._phrases[word[kind]]
            if gives == "route":
                found.route = found.route or value
            elif gives == "at":
                if word.string.endswith(_ONE_DAY, 0, word.start(kind)):
                    return False
                found.times_of_day.add(value)
            found.as_needed |= gives == "needed"
        elif kind in ("period", "of"):
            length = word["course"] or word["longest"] or word["length"]
            days = (1 if length in ("a", "an") else number(length)) * days_in(word[kind])
            found.days = found.days or (days if days >= 1 else None)
        elif kind in ("parts", "divided"):
            found.divided = number(word[kind]) if kind == "parts" else 0
        else:
            often = _often(word, kind)
        if often and found.per_day in (None, 1.0):
            found.per_day = often
        return often in (0, 1, found.per_day)


def _often(word: re.Match[str], kind: str) -> float:
    """Of a range, the most."""
    if kind == "slots":  # "1-0-1"
        return word[kind].count("1")
    if kind in ("each", "adverb"):
        times = _TIMES.get(word["once"]) or number(word["more"] or word["times"])
        return times / (1 if word[kind][0] == "n" else days_in(word[kind]))
    apart = number(word["every"]) * days_in(word[kind]) if kind == "apart" else number(word[kind]) / 24
    return apart and 1 / apart


def _add_count(word: re.Match[str], found: Directions) -> bool:
    least, form = _count(word["count"]), "mL" if word["volume"] else _FORM_UNITS.get(word["form"], "")
    if found.count or least > _MOST[form]:
        return False
    scale = 5 if (word["volume"] or "").startswith("t") else 1
    found.count = least * scale, max(least, number(word["most"] or "0")) * scale
    found.form = form or "{tbl}"
    return True


def _count(written: str) -> float:
    whole, joined, _ = written.replace(" 1/2", " and half").partition(" and ")
    if joined and written.endswith(("half", "1/2")):
        return number(whole) + 0.5
    return number(written[written.index("half") :] if "half" in written else "1/4" if "quarter" in written else written)
