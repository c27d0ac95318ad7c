"""Times, doses and measured values, by rule."""

import re
from dataclasses import dataclass
from typing import Literal

Kind = Literal["time", "dose", "value"]


@dataclass(frozen=True)
class Quantity:
    kind: Kind
    start: int
    end: int
    text: str


_NUMBER = r"(?:\d{1,9}(?:[.,]\d{1,6}){0,3}|\.\d{1,6})"
_AMOUNT = rf"{_NUMBER}(?: ?(?:[-–/]|to) ?{_NUMBER})?"
_COUNT = rf"(?:{_AMOUNT}|an?|one|two|three|four|five|six|seven|eight|nine|ten|twelve|several|a few)"
_PERIOD = r"(?:minute|min|hour|hr|day|week|wk|month|year|yr)s?"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th)?", r"(?:19|2[0-2])\d\d"  # MIMIC shifts its dates into the 22nd century.
_DOSE_UNIT = r"(?:mg|mcg|[µμu]g|g|grams?|ml|cc|meq|mmol|units?|i?u|tabs?|tablets?|caps?|capsules?|puffs?|drops?)"
_ROUTE = r"(?:p\.?o\.?|i\.?v\.?|im|s[cq]|subq|sl|pr|orally|by mouth|intravenously|subcutaneously|inhaled)"
_FREQUENCY = (
    rf"(?:(?:once|twice|{_COUNT} times) (?:daily|weekly|(?:a|per) {_PERIOD})|every (?:{_COUNT} )?{_PERIOD}"
    r"|q ?\d{1,2} ?h(?:rs?)?|daily|nightly|weekly|[btq]\.?i\.?d\.?|q(?:d|hs|am|pm|od)|prn|as needed|at bedtime)"
)
_CONCENTRATION = r"(?:[mµμunpk]?(?:g|mol|eq|iu|u|osm)|units|cells|copies)? ?/ ?(?:[dmµμu]?l|mm[3³]|hpf)"
_VALUE_UNIT = rf"(?:{_CONCENTRATION}|mm ?hg|bpm|mm/h(?:r|our)?|ml/min|kg/m[2²]|kg|[cm]m|fl|[°º] ?[cf]|%)"

RULES: tuple[tuple[Kind | None, str], ...] = (  # At one place, the first that fits wins.
    ("time", rf"{_YEAR}-\d\d?-\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d|\d\d?/{_YEAR}"),
    ("time", rf"{_MONTH} {_DAY}(?:,? {_YEAR})?|{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?|{_MONTH},? (?:of )?{_YEAR}"),
    ("time", r"[0-2]?\d:[0-5]\d(?: ?[ap]m)?|1?\d ?[ap]m"),
    ("value", rf"[<>]? ?{_AMOUNT} ?{_VALUE_UNIT}"),
    ("dose", rf"{_AMOUNT} ?{_DOSE_UNIT}(?:/(?:kg|m2|{_PERIOD}|[hd])){{0,2}}(?: (?:{_ROUTE}|{_FREQUENCY})){{0,4}}"),
    ("time", rf"(?:(?:for|x) ?)?{_COUNT}[ -]{_PERIOD}(?![ -]old| of age)(?: (?:ago|later|earlier|prior))?"),
    ("time", rf"(?:in|since) {_YEAR}|yesterday|today|tonight|tomorrow|(?:last|next|this) (?:{_PERIOD}|night|morning)"),
    ("time", r"(?:post-?operative|post-?op|hospital) day #?\d{1,3}|pod ?#?\d{1,3}"),
    (None, rf"[<>]?{_NUMBER}(?:/{_NUMBER})?"),
)
_RULES = re.compile(
    r"(?<![\w.,/-])(?=\S)(?:{})(?!\w|[.,/]\d)".format("|".join(f"({rule})" for _, rule in RULES).replace(" ", r"\s")),
    re.IGNORECASE,
)
_LEADS_TO_VALUE = re.compile(r"(?:[\s:=(]|levels?|count|was|is|were|of|at|to|elevated|low|high|rose|fell)*+", re.I)
MAX_LEAD = 30


def find_quantities(text: str, measured_ends: list[int]) -> list[Quantity]:
    """Find times, doses and values.

    A number without a unit is a value only after something that is measured. Those names end at these offsets.
    """
    valued = {lead.end() for end in measured_ends if (lead := _LEADS_TO_VALUE.match(text, end, end + MAX_LEAD))}
    quantities = []
    for found in _RULES.finditer(text):
        kind = RULES[(found.lastindex or 0) - 1][0]
        if kind or found.start() in valued:
            quantities.append(Quantity(kind or "value", *found.span(), found[0]))
    return quantities
