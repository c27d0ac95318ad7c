"""A list of things, whose items share words: "history of severe renal or hepatic disease within 6 months"."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from caue_ehr.concepts.roles import Role
from caue_ehr.screening.bounds import Bounds, UnreadError, joined
from caue_ehr.screening.plain_wording import split_outside
from caue_ehr.screening.trial_terms import COMPARISON, Demand, TermWriter

_NOW = "(?:current|active|present|presence|evidence|ongoing|concurrent|concomitant)"
_THEN = "(?:(?:past |prior |previous )?history|past|prior|previous)"
_REACTION = (
    r"(?:allerg(?:y|ies|ic)(?: reactions?)?|hypersensitiv(?:ity|e)(?: reactions?)?|sensitivity|intolerance|"
    r"(?:previous )?adverse (?:drug )?reactions?)"
)
_GRADE = (
    r"(?:(?:clinically|medically|very|highly) )?(?:severe|serious|significant|relevant|important|major"
    r"|moderate|mild|advanced"
    r"|(?:un|poorly |inadequately |well[ -])controlled|untreated|unstable|stable|symptomatic|decompensated|refractory"
    r"|recurrent|relapsed|persistent|chronic|acute|systemic|metastatic|progressive|life[ -]threatening"
    r"|end[ -]stage|recent"
    r"|newly diagnosed|long[ -]term|regular|oral|elective|primary|invasive|heavy|daily|overt|morbid"
    r"|terminal|idiopathic|other|habitual|uncontrollable"
    r"|(?:stage|grade) (?:[1-5]|IV|I{1,3})[AB]?(?: or (?:[1-5]|IV|I{1,3})[AB]?)?|active(?=(?:,| or| and) "
    r"(?:un|sev|ser|chr|rec)))"
)
GRADES = rf"{_GRADE}(?:(?:,? or |[ -]to[ -]|,? |/){_GRADE})*"
_STARTS = {
    "(?:personal|history) or family history of": "own-or-family",
    "(?:positive )?family history (?:of|for)": "family",
    rf"(?:{_NOW}(?: of)? (?:or|and) (?:an? )?{_THEN}|{_THEN}(?: of)? (?:or|and) {_NOW})(?: history)?(?: of)?": "had",
    (
        r"(?:personal |medical |lifetime )?(?:history|hx) of|h/o|PMH of|past|prior|previous(?:ly)?|ever|had"
        r"|undergone|underwent"
    ): "had",
    "received|taken|used|exposure to": "had treatment",
    rf"{_REACTION}(?:(?:,? or |, |/)(?:known )?{_REACTION})* (?:to|for|against)": "allergy",
    (
        "(?:known|confirmed|documented|proven|diagnosis|evidence|history) or (?:suspected|suspicion of)"
        "|suspected or (?:known|confirmed)|suspected|suspicion of"
    ): "suspected",
    "(?:scheduled|planned) (?:for|to undergo)|planned|undergoing": "planned",
    "current(?:ly)?(?: in)?|active(?:ly)?(?! or | and )|ongoing|concurrent|concomitant|co-?existing": "active",
    (
        r"(?:use|usage|intake|administration) of|(?:treatment|therapy|treated) with|taking|receiving|using|on"
        r"|takes?|uses?|requir(?:ing|es?)(?= \w*dialysis| mechanical)"
    ): "treatment",
    r"an?|the|any|either|known|documented|confirmed|established|diagnosed(?: with| as| of)?|"
    r"(?:clinical )?diagnosis of|presence of"
    r"|(?:clinical )?evidence of|pre-?existing|underlying|already|clinically(?= diagnosed)|suffer(?:s"
    r"|ing)? from|has|have|having|to (?:be|have)|diagnoses of|self-reported|pre-?operative|baseline"
    r"|dependence on(?= \w*dialysis)"
    r"|(?:meet(?:s|ing)? )?(?:the )?DSM[ -](?:IV|V|5)(?:-TR)?(?: criteria for)?"
    r"|is|are|been|being|experienced|(?:known to be |tested )?(?:sero)?positive (?:test "
    r"|serology )?for(?= H)|(?:co-?)?infect(?:ion|ed) with|(?:histo|cyto|patho)logically"
    r"(?: or \w+ally)?[ -](?:confirmed|proven|documented)": "",
}
_ENDS = {
    _REACTION: "allergy",
    "(?:(?<=HIV )|(?<=virus )|(?<=[BC] ))positiv(?:e|ity)": "",
    "history|in the past|at any (?:time|point)|in (?:the )?(?:medical )?(?:history|anamnesis)": "had",
    "of any (?:kind|type|cause|etiology|location|stage)|diagnosis|co-?infection|patients?|subjects?"
    "|recipients?|episodes?|confirmed|in any form"
    "|(?:(?<=pregnant )|(?<=ing ))(?:wom[ae]n|females?|mothers?)": "",
}
_WHOLE = re.compile(rf"(?:{'|'.join([*_STARTS, GRADES])})(?= )", re.IGNORECASE)
_PERIOD = r"[\d.]+ (?:day|week|month|year)s?"
_WINDOW = f"within {_PERIOD}"
_EXAMPLES = r",? ?\b(?:such as|including|like|defined as)\b:? ?"
_JOINER = r"(?:,(?!\d) ?(?:or |and )?| or | and |(?<=[a-z]{2}) ?/ ?(?=[a-z]{3})(?![^,]*$(?<=\d)))"
_GENERIC = re.compile(
    r"(?:bleeding|hemorrhage|surgery|infection|failure|cancer|trauma|injury|tumou?r|ulcer|obstruction|pain"
    r"|mass|stenosis|inflammation|malignanc(?:y|ies)|perforation|lesion|edema|abuse|dependence)s?",
    re.IGNORECASE,
)
_BY_A_VALUE = re.compile(
    r"(?i)^(?!.*(?:chronic|end.stage|deficiency)).*(?:function|impairment|insufficiency|renal failure"
    r"|emi[ac]\b|penia\b|obes|weight|hypertension|hypotension|(?<!ventricular )(?:tachy|brady)cardia|fever"
    r"|reserve|control|hematolog|(?:renal|hepatic|liver)$|(?:renal|kidney|liver|hepatic) disease"
    r"|performance status|coagul|uncontrolled diabetes)"
)
"""States that a protocol defines by a value, so that no diagnosis is needed."""
_OF_ONE = re.compile(
    r"(?i)chronic|acute|metastatic|oral|primary|systemic|idiopathic|invasive|end[ -]stage|morbid|other"
)
"""Grades that a list's next item does not share."""
_ODD_SHORT_FORMS = re.compile("T[12]DM?|H[BC]V|SG[OP]T|ALT|AST|HbA1c|CrCl|eGFR|PS|ECG|EKG")
_SEVERITY = re.compile(
    r"(?i)(?:clinically )?(?:severe|significant|serious|advanced|uncontrolled|poorly controlled|moderate "
    r"(?:to|or) severe)"
)
_GLUE = "\ue001"


@dataclass
class _Item:
    words: str
    asked: Demand
    is_bare: bool
    """Whether nothing stood before its name."""
    aside: str = ""
    """Its examples or its definition, with the words that lead into them."""
    comparison: re.Match[str] | None = None
    may_lack_window: bool = False
    is_other: bool = False


class ListReader:
    def __init__(self, terms: TermWriter) -> None:
        self._terms = terms

    def read(self, text: str, default: str, outer: Demand) -> Bounds:
        """`default` joins items between which only commas stand, and says whether "and" may mean "or"."""
        text = _without_short_forms(text)
        if found := re.fullmatch(rf"(.+?),? \(?except ([^()]+?)\)?( {_WINDOW})?", text):
            text, outer = found[1] + (found[3] or ""), replace(outer, exceptions=self._exceptions(found[1], found[2]))
        if (
            (found := re.fullmatch(r"([^:<>,]+)(?::| with) (.*[<>].*)", text))
            and self.is_by_a_value(found[1])
            and not self._terms.is_measure(found[1])
        ):
            text = f"{found[1]} defined as {found[2]}"
        text, *aside = split_outside(text, _EXAMPLES)
        if found := re.match(rf"({_WINDOW}),? ", text):
            text, outer = text[found.end() :], replace(outer, window=found[1])
        glued = _WHOLE.sub(
            lambda found: re.sub("[ ,/]", lambda sign: _GLUE + str(" ,/".index(sign[0])), found[0]), text
        )
        glued = re.sub(r"\d ?[^\s,]*/[^\s,]*", lambda found: found[0].replace("/", _GLUE + "2"), glued)
        parts = [
            re.sub(f"{_GLUE}(.)", lambda sign: " ,/"[int(sign[1])], part) for part in split_outside(glued, _JOINER)
        ]
        if " " in text and len(parts) == 3 and self._terms.is_name(text):
            parts = [text]  # "head and neck cancer"
        items = [self._item(part, outer) for part in parts[::2]]
        if aside:
            if items[-1].aside or len(aside) > 2:
                raise UnreadError("it has a list within a list")
            items[-1].aside = " ".join(aside).lstrip(", ")
        for item in items[1:]:  # "Parkinson's or other neurological disease" is any.
            item.is_other = item.asked.grade.lower().startswith("other")
            item.asked = replace(item.asked, grade=item.asked.grade[len("other ") * item.is_other :])
        self._share(items, is_one_phrase=set(parts[1::2]) != {","})
        read = [self._bounds(item, default) for item in items]
        joiners = {joiner.strip(", ") for joiner in parts[1::2]} - {""}
        return self._joined(read, joiners, default, items)

    def _exceptions(self, things: str, text: str) -> tuple[str, ...]:
        names = [self._terms.names(words) for words in split_outside(text, _JOINER)[::2]]
        if len(split_outside(things, _JOINER)) > 1 or not all(names):
            raise UnreadError("its exception is not understood")
        return tuple(name for listed in names for name, _ in listed)

    def _joined(self, read: list[Bounds], joiners: set[str], default: str, items: list[_Item]) -> Bounds:
        are_values = any(item.comparison for item in items)
        if joiners >= {"and", "or"} and (default == "and" or are_values):
            raise UnreadError('it mixes "and" with "or"')
        if "or" in joiners or (default == "or" and "and" not in joiners):
            return joined("or", read)
        if default == "or" and not are_values:
            # An exclusion's "pregnancy and lactation" is a list. "Diabetes and hypertension" may be one.
            is_list = (
                len(items) > 2 or items[-1].asked.status == "allergy" or items[0].words.lower().startswith("pregnan")
            )
            return joined("or", read) if is_list else Bounds(joined("and", read).sure, joined("or", read).possible)
        if "/" in joiners and not are_values:
            return joined("or", read)
        if "and" not in joiners and len(items) > 1 and not are_values:
            raise UnreadError('it does not say whether its list means "and" or "or"')
        return joined("and", read)

    def is_by_a_value(self, words: str) -> bool:
        return bool(_BY_A_VALUE.search(words)) and not re.search(r", | or |history", words)

    def _item(self, words: str, outer: Demand) -> _Item:
        item = _Item(words, outer, True)
        if found := re.search(r" ?\(((?:[^()]|\([^()]*\))*)\)", words):
            rest = words[found.end() :].strip()
            if rest and not re.fullmatch(_WINDOW, rest):
                raise UnreadError(f'"({found[1]})" is not understood')
            item.words, item.aside = f"{words[: found.start()]} {rest}".strip(), found[1]
        if found := re.search(rf",? ?({_WINDOW})$", item.words):
            item.words, item.asked = item.words[: found.start()], replace(outer, window=found[1])
        if found := re.search(rf" (?:for (?:the (?:last|past) )?|(?=.* ago$))>=? ({_PERIOD})(?: ago)?$", item.words):
            item.words, item.asked = item.words[: found.start()], replace(item.asked, duration=found[1])
        if "=" in item.words.replace("<=", "").replace(">=", ""):
            raise UnreadError('"=" may stand for "at least" or "at most" here')
        if comparison := COMPARISON.fullmatch(item.words):
            item.words, item.comparison = re.sub(r"(?i)^(?:has|have|with|having) ", "", comparison["name"]), comparison
            return item
        while self._peel(item):
            pass
        return item

    def _peel(self, item: _Item) -> bool:
        for table, frame in ((_STARTS, "(?:{}):? (?P<rest>.+)"), (_ENDS, "(?P<rest>.+) (?:{})")):
            for pattern, meaning in table.items():
                if found := re.fullmatch(frame.replace("{}", pattern), item.words, re.IGNORECASE):
                    if meaning == "allergy" and table is _ENDS and not self._terms.roles(found["rest"]) & Role.DRUG:
                        continue
                    item.words, item.asked = found["rest"], _asking(item.asked, meaning.split())
                    item.is_bare &= table is _ENDS or (found[0].lower().startswith(("a ", "an ")) and not meaning)
                    return True
        if (found := re.fullmatch(rf"({GRADES}) (.+)", item.words, re.IGNORECASE)) and not self._terms.is_name(
            item.words
        ):
            last = found[1].rpartition(" ")[2]
            # In "severe chronic kidney disease", one of the two belongs to the name.
            is_named = " " in found[1] and " or " not in found[1] and self._terms.roles(f"{last} {found[2]}")
            grade, item.words = (found[1].rpartition(" ")[0], f"{last} {found[2]}") if is_named else found.groups()
            item.asked = replace(item.asked, grade=f"{item.asked.grade} {grade}".strip() if not item.is_bare else grade)
            return True
        return False

    def _share(self, items: list[_Item], is_one_phrase: bool) -> None:
        for later, item in pairwise(reversed(items)):
            if later.comparison and not item.comparison and later.words and self._terms.is_measure(item.words):
                item.comparison = later.comparison
            elif later.asked.status == "allergy" and later.is_bare and self._terms.roles(item.words) & Role.DRUG:
                item.asked = _asking(item.asked, ["allergy"])
            if not item.comparison and not later.comparison:
                self._lend_end(item, later)
            if later.asked.duration and later.is_bare and not item.asked.window:
                item.asked = replace(item.asked, duration=item.asked.duration or later.asked.duration)
            if later.asked.window and not item.asked.window and bool(item.comparison) == bool(later.comparison):
                item.asked = replace(item.asked, window=later.asked.window)
                item.may_lack_window = later.may_lack_window or not later.is_bare
        for earlier, item in pairwise(items):
            if item.comparison:
                item.words = item.words or earlier.words * bool(earlier.comparison)
                continue
            if not earlier.comparison:
                self._lend_start(earlier, item)
            if item.is_bare and not earlier.comparison:
                own, lent = item.asked, earlier.asked
                is_drug = bool(self._terms.roles(item.words) & (Role.DRUG | Role.PROCEDURE))
                is_lent = not own.status and (lent.status != "allergy" or is_drug) and item.words.lower() != "pregnancy"
                shares_noun = earlier.words.split()[-1:] == item.words.split()[-1:]
                is_graded = shares_noun or bool(
                    is_one_phrase
                    and re.fullmatch(GRADES, lent.grade, re.IGNORECASE)
                    and not _OF_ONE.fullmatch(lent.grade)
                )
                item.asked = replace(
                    lent if is_lent else own,
                    grade=own.grade or lent.grade * (is_graded and item.words.lower() != "pregnancy"),
                    window=own.window,
                    duration=own.duration,
                    is_suspected=own.is_suspected or lent.is_suspected,
                    is_treatment=own.is_treatment or (lent.is_treatment and is_drug),
                )

    def _lend_end(self, item: _Item, later: _Item) -> None:
        """ "Kidney or liver disease"."""
        words = later.words.split()
        roles, is_adjective = self._terms.roles(item.words), re.search(r"(?:ic|al|ary|ive|ar|ous)$", item.words)
        if len(words) < 2 or not later.is_bare or (roles & Role.PROBLEM and not is_adjective):
            return
        longer = (" ".join([item.words, *words[cut:]]) for cut in range(len(words) - 1, 0, -1))
        is_open = " " not in item.words and (roles == Role.SITE or (is_adjective and not roles & Role.PROBLEM))
        item.words = next(filter(self._terms.roles, longer), f"{item.words} {words[-1]}" if is_open else item.words)

    def _lend_start(self, earlier: _Item, item: _Item) -> None:
        """ "Hepatitis B or C", "alcohol abuse or dependence", "chronic kidney or liver disease"."""
        start = earlier.words.split()[:-1]
        if not start or not item.is_bare or item.is_other:
            return
        is_generic = bool(_GENERIC.fullmatch(item.words)) and not earlier.words.lower().endswith("disease")
        if is_generic or (" " not in item.words and not self._terms.roles(item.words)) or len(item.words) < 3:
            if self._terms.roles(name := " ".join([*start, item.words])):
                item.words = name
            elif is_generic:
                item.asked = replace(item.asked, grade=" ".join(start))
        elif (
            re.fullmatch(GRADES, start[0], re.IGNORECASE) and earlier.words.split()[2:] == item.words.split()[1:] != []
        ):
            if self._terms.roles(name := f"{start[0]} {item.words}"):
                item.words = name
            elif not item.asked.grade:
                item.asked = replace(item.asked, grade=start[0])

    def _bounds(self, item: _Item, default: str) -> Bounds:
        if item.comparison:
            if item.aside and not re.fullmatch(
                r"(?i)[<>= ]*[\d.,]+ ?[^\s,]+|.*(?:cockcroft|mdrd|ckd-epi)[\w -]*", item.aside
            ):
                raise UnreadError(f'"{item.aside}" is not understood')
            return self._terms.comparison(item.words, item.comparison, item.asked.window)
        if item.aside:
            return self._with_aside(item, default)
        read = self._terms.term(item.words, item.asked)
        if item.may_lack_window:
            return Bounds(read.sure, self._terms.term(item.words, replace(item.asked, window="")).possible)
        return read

    def _with_aside(self, item: _Item, default: str) -> Bounds:
        lead = re.match(_EXAMPLES, item.aside, re.IGNORECASE)
        aside = re.sub(r"(?i),? etc\.?$", "", item.aside[lead.end() if lead else 0 :])
        head = replace(item, aside="")
        if self._terms.is_measure(item.words) and re.match(r"[<>]", aside):
            return self.read(f"{item.words} {aside}", default, Demand(window=item.asked.window))
        if re.search(r"[<>]|\d to \d|I to I", aside) and (not lead or "defined" in lead[0]):
            values = self.read(aside, default, Demand(window=item.asked.window))
            if _BY_A_VALUE.search(f"{item.asked.grade} {item.words}") and item.asked.status in ("", "active"):
                return values
            graded = replace(item.asked, grade="") if _SEVERITY.fullmatch(item.asked.grade) else item.asked
            return joined("and", [self._bounds(replace(head, asked=graded), default), values])
        is_example = lead and ("including" not in lead[0] or _OF_ONE.fullmatch(item.asked.grade))
        if re.search(" (?:requiring|needing|due to|caused by) ", item.words) or (
            not lead and re.search(r"(?i)\b(?:with|use|on|taking)\b", aside)
        ):
            raise UnreadError(f'"({aside})" is not understood')
        kinds = self.read(
            aside.replace(" and ", " or "), "or", replace(item.asked, grade="") if is_example else item.asked
        )
        if lead and "defined" in lead[0]:
            return joined("and", [self._bounds(head, default), kinds])
        whole = joined("or", [self._bounds(head, default), kinds])
        # A bare list in brackets may give examples, or all that is meant.
        return whole if lead else Bounds(kinds.sure, whole.possible)


def _asking(asked: Demand, meanings: list[str]) -> Demand:
    """In "history of allergy to" and "prior use of", the status that says most holds."""
    order = ["", "active", "had", "planned", "allergy", "family", "own-or-family"]
    return replace(
        asked,
        status=max([asked.status, *(meaning for meaning in meanings if meaning in order)], key=order.index),
        is_suspected=asked.is_suspected or "suspected" in meanings,
        is_treatment=asked.is_treatment or "treatment" in meanings,
    )


def _without_short_forms(text: str) -> str:
    """Without the "(TIA)" after "transient ischemic attack": its letters stand in order in the words before it."""

    def kept(found: re.Match[str]) -> str:
        letters = re.sub(r"[^a-z]", "", found[1].removesuffix("s").lower())
        before = " ".join(text[: found.start()].lower().split()[-len(letters) - 2 :])
        is_short = sum(map(str.isupper, found[1])) > 1 or len(letters) < 4
        is_spelled = re.search(r"\b" + ".*".join(letters), before) or _ODD_SHORT_FORMS.fullmatch(found[1])
        return "" if letters and is_short and is_spelled else found[0]

    return re.sub(r" ?\(([A-Za-z][\w-]{1,7})\)", kept, text)
