"""A protocol's criterion in the language of criteria. What is not understood to its last word is left unread."""

import re

from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.screening.bounds import Bounds, UnreadError, at_least, joined
from caue_ehr.screening.plain_wording import SIGN, plainly, split_outside
from caue_ehr.screening.protocol import Entry
from caue_ehr.screening.trial_lists import ListReader
from caue_ehr.screening.trial_terms import Demand, TermWriter

LONGEST_STATEMENT = 600
NO_CHART = "no chart can answer this"
_FOR_A_PERSON = re.compile(
    r"\b(?:consent|assent|(?:un)?willing|(?:un)?able to|(?:in)?ability to|capable|agree|refus|comply"
    r"|complian|opinion|judge?ment"
    r"|discretion|investigat|participat|enrolled in|life expectancy|expected survival|contracepti(?:on"
    r"|ve method)|speak|contra-?indicat|childbearing|understand|planning|intend)",
    re.IGNORECASE,
)
_EXCEPTION = re.compile(r"\b(?:exception|unless|allowed|permitted|despite|if)\b", re.IGNORECASE)
_VERDICT = re.compile(
    r",? (?:will be|are|is) (?:also )?(?:deemed )?(?:(excluded|ineligible|not eligible)|eligible|included"
    r"|enrolled|recruited)"
    r"(?: (?:from|in|for) (?:the|this) (?:study|trial))?$",
    re.IGNORECASE,
)
_SHARED = re.compile(r"(?i)\b(?:history|within|no|not|allergy|family)\b")
_STANDS_ALONE = re.compile(r"(?i)\b(?:known|current|active)\b|[<>]")
_YEARS = r"(?: years(?: old)?)?"
_SPAN = rf"(?:{SIGN} \d+|\d+ to \d+)"
_AGED = r"(?:(?:with an |of |at )?age[ds]?(?: range| of| is|:| :)*)"
_AGE = re.compile(
    rf"\(?(?:{_AGED} ?{_SPAN}{_YEARS}|(?:of )?{_SPAN} years(?: old)?)(?:,? (?:(?:and|but|or|to) )?"
    rf"(?:age )?{SIGN} \d+{_YEARS})?"
    r"(?: of age| old)?\)?(?![\w.%/-]| (?:day|week|month|hour|ago|of))",
    re.IGNORECASE,
)
_PEOPLE = {
    r"(?:both )?(?:(?:males?|m[ae]n|boys)(?:,? (?:or|and) |, |/)(?:females?|wom[ae]n|girls)|(?:females?"
    r"|wom[ae]n)(?: (?:or|and) |/)(?:males?|m[ae]n))"
    r"|(?:of )?(?:both|either|any|all) (?:sex|gender)e?s?": "either",
    "(?:females?|wom[ae]n|girls)(?: sex| gender)?": "sex = F",
    "(?:males?|m[ae]n|boys)(?: sex| gender)?": "sex = M",
    "adults?": "age >= 18",
    "child(?:ren)?|minors": "age < 18",
    r"(?:out)?patients?|subjects?|participants?|individuals?|persons?|people|those|volunteers?|cases|(?:sex|gender):"
    r"|the|all|an?|who|that|must|should|is|are|be|was|were|has|have|having|with"
    r"|presenting|there|suffering(?= with)|and(?= (?:age"
    r"|[<>\d]|who|with|ha[sv]|is|are|must))": "",
}
_NO = re.compile(
    r"(?:no|not|without|absence of|free (?:of|from)|(?:do|does|did) not(?: have)?|never|non-?(?=pregnant"
    r"|smok)) ?(?<=[ n-])",
    re.IGNORECASE,
)
_CHOICE = re.compile(
    r"(?:(any|all|either|both)(?: 1)?|(?:at least|>=) (\d)|(\d)(?: or more)?) (?:of )?(?:the )?"
    r"(?:following|these|below)"
    r"(?: (?:criteria|conditions?|diseases?|disorders?|medications?|drugs|(?:laboratory |lab )?(?:values"
    r"|abnormalities|results)"
    r"|risk factors?))?|the following(?: (?:laboratory )?\w+s\b)?",
    re.IGNORECASE,
)
_OF_LABORATORIES = re.compile(
    r"(?i)(?:.* )?(?:adequate|normal|acceptable) [\w ,]*(?:functions?|reserve|values|parameters)"
    r"(?:,? \(?(?:defined as|as defined|as follows|including|with|meeting)(?: (?:below|the following(?: \w+)*))?\)?)?"
)


class StatementReader:
    def __init__(self, lookup: TermLookup) -> None:
        self._terms = TermWriter(lookup)
        self._lists = ListReader(self._terms)

    def read(self, entry: Entry, lead: str = "{}") -> Bounds:
        """`lead` has the words that the line above lends to it."""
        if len(entry.text) > LONGEST_STATEMENT:
            raise UnreadError("it is too long")
        text, default = plainly(entry.text), "or" if entry.is_exclusion else "and"
        if entry.items:
            return self._with_items(entry, lead.replace("{}", text.rstrip(": ")))
        if text.endswith(":"):
            raise UnreadError("its list is not set off below it")
        text = lead.replace("{}", re.sub(r"(?i)^(?:and|or) |[,;]? (?:and|or)$", "", text).strip(" .;,"))
        if _FOR_A_PERSON.search(text):
            raise UnreadError(NO_CHART)
        if found := _EXCEPTION.search(text):
            raise UnreadError(f'it has an exception or a condition ("{found[0]}")')
        parts = split_outside(text, r"; ?(?:or |and )?|\. (?=(?-i:[A-Z]))")
        joiners = {joiner.strip(";. ") for joiner in parts[1::2]} - {""}
        if len(joiners) > 1 or (len(parts) > 1 and ":" in text):
            raise UnreadError('it mixes "and" with "or"')
        read = [self._sentence(part, default) for part in parts[::2]]
        may_share = len(read) > 1 and _SHARED.search(f"{parts[0]} {parts[-1]}")
        if may_share and not all(_SHARED.search(part) or _STANDS_ALONE.search(part) for part in parts[::2]):
            raise UnreadError("it does not say which of its parts share a time or a status")
        return joined("or" if "or" in joiners else default, read)

    def _with_items(self, entry: Entry, text: str) -> Bounds:
        """What the first line says around "any of the following" holds for each item."""
        if _FOR_A_PERSON.search(text):
            raise UnreadError(NO_CHART)
        words = {
            word.lower() for item in entry.items for word in re.findall(r"(?i)^(?:or|and)\b|\b(?:or|and)$", item.text)
        }
        count = {"or": 1, "and": len(entry.items)}.get(words.pop()) if len(words) == 1 else None
        if _OF_LABORATORIES.fullmatch(text) and not entry.is_exclusion:
            lead, count = "{}", count or len(entry.items)
        elif choice := _CHOICE.search(text):
            lead = re.sub(r"(?i)\b(?:meets?|meeting) (?={})", "", text.replace(choice[0], "{}"))
            counts = {"all": len(entry.items), "both": 2, "any": 1, "either": 1}
            count = counts.get((choice[1] or "").lower()) or int(choice[2] or choice[3] or 0) or count
        else:
            lead = f"{text} {{}}"
        if (
            len(words) > 1
            or not (count or entry.is_exclusion or len(entry.items) == 1)
            or (count or 1) > len(entry.items)
        ):
            raise UnreadError("it does not say how many of its list must hold")
        if re.search(r"(?i)\b(?:no|not|none|without|absence|free)\b", lead):
            if (count or 1) not in (1, len(entry.items)):
                raise UnreadError("it denies a count")
            count = len(entry.items)
        return at_least(count or 1, [self.read(item, lead) for item in entry.items])

    def _sentence(self, text: str, default: str) -> Bounds:
        if found := _VERDICT.search(text):
            if bool(found[1]) != (default == "or"):
                raise UnreadError("it says the opposite of its heading")
            text = text[: found.start()]
        traits, rest = _of_people(text)
        if not traits and not rest:
            raise UnreadError("it asks nothing")
        if traits and rest.lower().startswith("and "):
            if default == "or":
                raise UnreadError('its "and" may mean "or"')
            rest = rest[4:]
        if traits and re.match(r"(?i)or\b|,", rest):
            if len(traits) > 1 or (default == "and" and rest[0] == ","):
                return joined("and", [*traits, self._sentence(rest.lstrip(", "), default)])
            return joined("or", [*traits, self._sentence(re.sub(r"(?i)^[, ]*(?:or )?", "", rest), default)])
        return joined("and", [*traits, *([self._clause(rest, default)] if rest else [])])

    def _clause(self, text: str, default: str) -> Bounds:
        """Things, and what "with" and "without" add to them."""
        if found := _NO.match(text):
            rest = re.sub(r"(?i)^(?:have|be) ", "", text[found.end() :])
            rest = re.sub(r"(?i),? (?:and|or) (?:no |not |non-?)|, no ", " or ", rest) if default == "and" else rest
            if " and " in rest or (re.search("[<>]", rest) and len(split_outside(rest, ", | or ")) > 1):
                raise UnreadError(f'it does not say how far "{found[0].strip()}" reaches')
            return self._clause(f"ever {rest}" if found[0].lower().startswith("never") else rest, "or").negated()
        text = re.sub(
            r"(?i)(,? or|,) (?:(?:patients|subjects|those|women) )?(?:who (?:are|is|have|has) |with )", r"\1 ", text
        )
        text = re.sub(r"(?i)(,? or) (?:women|females) (?=currently|breast|lact)", r"\1 ", text)
        link = r"(?<!treatment)(?<!therapy)(?<!treated)(?<!diagnosed)(?<!infection)(?<!infected)"
        head, *tail = split_outside(
            text,
            rf"{link},? (?:(?:and )?with(?:out)?|who (?:have|has|are)|(?=treated with)"
            r"|(?<!currently )(?<!or )(?=on |receiving|taking))(?: |(?<= ))",
        )
        if (
            not tail
            or re.search(r"\b(?:except|such as|including|defined as)\b", head)
            or (tail[0] == "with" and re.search("[<>]", tail[1]) and self._lists.is_by_a_value(head))
            or self._terms.is_name(text)
            or re.search(r"(?i)\b(?:currently|already|or|and|been|dependence|of)$", head)
        ):
            return self._lists.read(text, default, Demand())
        is_open = (len(split_outside(part, r", | or | and ")) > 1 for part in (head, tail[1]))
        if len(tail) > 2 or next(is_open) or (default == "or" and next(is_open)) or "within" in tail[1]:
            raise UnreadError(f'it does not say how far "{tail[0] or tail[1].split()[0]}" reaches')
        is_denied = tail[0].endswith("without")
        is_past = re.search(r"(?i)\b(?:history|prior|previous)\b", head) and not re.search("[<>]", tail[1])
        other = self._clause("ever " * bool(is_past) + tail[1], "or" if is_denied else "and")
        return joined("and", [self._lists.read(head, default, Demand()), other.negated() if is_denied else other])


def _of_people(text: str) -> tuple[list[Bounds], str]:
    """What the first and the last words say of age and sex, and the words between them."""
    said, ages = [], []
    while text:
        if age := _AGE.match(text):
            ages.append(_age(age[0]))
            text = text[age.end() :].lstrip()
            continue
        for pattern, meaning in _PEOPLE.items():
            if found := re.match(rf"(?:, )?(?:{pattern})(?![\w'/-]) ?", text, re.IGNORECASE):
                said += [meaning] * bool(meaning)
                text = text[found.end() :]
                text = text.removeprefix(", ") if _AGE.match(text.removeprefix(", ")) else text
                break
        else:
            break
    last = next((age for age in _AGE.finditer(text) if age.end() == len(text)), None)
    if (
        last
        and re.search(r"(?i)\bage|old", last[0])
        and (found := re.search(r"(?i)(?:,|(?<=patients)|(?<=subjects)) $", text[: last.start()]))
    ):
        ages.append(_age(last[0]))
        text = text[: found.start()]
    if found := re.search(r"(?i) (?:(wom[ae]n|females?)|m[ae]n|males?)(?: patients| subjects)?$", text):
        if not re.search("(?i)pregnan|lactat|breastfeed|nursing|menopaus", text):
            said.append("sex = F" if found[1] else "sex = M")
        text = text[: found.start()]
    if len(ages) > 1 or {"sex = F", "sex = M"} <= set(said) or {"age < 18", "age >= 18"} <= set(said):
        raise UnreadError("it names several groups of people")
    if said == ["either"] and not ages and not text:
        return [Bounds.exactly("sex = F or sex = M", "or")], ""
    is_implied = re.match("(?i)(?:currently )?(?:pregnan|lactat|breastfeed|nursing)", text)
    kept = [
        trait
        for trait in said
        if trait != "either" and not (ages and "age" in trait) and not (is_implied and "sex" in trait)
    ]
    return [*map(Bounds.exactly, kept), *ages], text


def _age(words: str) -> Bounds:
    limits = [Bounds.exactly(f"age {limit}") for limit in re.findall(rf"{SIGN} \d+", words)]
    if span := re.search(r"(\d+) to (\d+)", words):
        limits.append(Bounds.exactly(f"age between {span[1]} and {span[2]}"))
    bounds = {sign: int(years) for sign, years in re.findall(r"([<>])=? (\d+)", words)}
    is_outside = len(bounds) == 2 and bounds["<"] < bounds[">"]
    if " or " in words and not is_outside:
        raise UnreadError("every age would meet it")
    return joined("or" if is_outside else "and", limits)
