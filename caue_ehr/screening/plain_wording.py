"""One spelling for what protocols write in many ways, so that "and" and "or" are left only where they join."""

import re
import unicodedata

from caue_ehr.concepts.facts.numerals import NUMBER, number

FIGURE = r"(?:\d[\d,]*(?:\.\d+)?|\.\d+)"
SIGN = r"[<>]=?"
_MORE = "greater|more|higher|older|above|over|larger|longer|worse"
_LESS = "less|lower|younger|below|under|fewer|smaller"
_CLASS = r"(?:[0-5]|IV|I{1,3})\b"
_UNIT = r"(?: ?(?!(?:and|or|to)\b)[a-z%][\w%/^]*(?: (?:old|of age))?)?"
_ENTRY = (
    r"(?:the )?(?:(?:time|day|date|start|beginning) of (?:the )?)?(?:(?:study|trial) )?"
    r"(?:entry|enrol+ment|screening|randomi[sz]ation|baseline|inclusion|recruitment|registration|admission"
    r"|day [01]|visit 1"
    r"|(?:signing )?(?:the )?(?:informed )?consent|(?:the )?(?:study|trial)(?: start)?|start|(?:first"
    r"|initial) (?:visit|dose)"
    r"(?: of (?:the )?(?:study|trial) (?:drug|treatment|medication|therapy))?|dosing|(?:study|trial) "
    r"(?:drug|treatment)(?: administration| initiation)?)(?: (?:visit|period))?(?: (?:in|into|to) (?:the"
    r"|this) (?:study|trial))?"
)
_PERIOD = rf"({FIGURE}|an?)?[ -]?(day|week|month|year)s?"
_PAST = r"(?:last|past|previous|preceding|prior)"
_BEFORE = (
    rf"(?:immediately )?(?:(?:prior to|before|preceding|of|from) {_ENTRY}"
    r"|(?:prior to|before) (?:the )?(?:scheduled |planned |index )?(?:procedure|surgery|operation|treatment|survey))"
)
_NYHA = (
    rf"(?:NYHA|New York Heart Association(?: \(NYHA\))?)(?: functional)?(?: class)? (?:{SIGN} )?{_CLASS}"
    rf"(?: to {_CLASS})?"
)
_METHOD = (
    r"(?:the )?(?:(?:2D )?echo(?:cardiogra(?:m|phy))?(?: or MUGA)?|ECG|EKG|electrocardiogram|"
    r"(?:physical|clinical) exam(?:ination)?|"
    r"(?:medical )?history"
    r"|(?:cockcroft.gault|MDRD|CKD-EPI)(?: formula| equation)?|DSM[ -](?:IV|V|5)(?:-TR)?(?: criteria)?)"
)
"""How a thing was found. A record's word for it counts however it was."""
_CHILD_PUGH = {"A": "<= 6", "B OR C": ">= 7", "C": ">= 10"}


def _window(found: re.Match[str]) -> str:
    if not (found[1] or found[3]) and re.search(r"(?i)(?:day|week|month|year)s", found[0]):
        return found[0]
    count, unit = found[1] or found[3] or "1", (found[2] or found[4]).lower()
    return _bracket(found, f"within {'1' if count.isalpha() else count} {unit}{'s' * (count not in ('1', 'a'))}")


def _bracket(found: re.Match[str], words: str = "") -> str:
    """With the bracket that the match took, if that belongs to more than it."""
    opens, closes = "(" in found[0], ")" in found[0]
    return f" {'(' * (opens and not closes)}{words}{')' * (closes and not opens)} "


_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"\\(?=[<>\[\]^*_~&.-])|[®™]|\*+(?!\s?10)|\(s\)", ""),
        (r"≥|≧|⩾|=>|> ?(?:/|or)? ?=", ">="),
        (r"≤|≦|⩽|=<|< ?(?:/|or)? ?=", "<="),
        (r"[–—\u2010−~]", "-"),
        (r"\band ?/ ?or\b|\bor ?/ ?and\b|\bnor\b", "or"),
        (r" & |\bas well as\b", " and "),
        (r"\b(?:e\. ?g\b\.?|eg\b\.?|for example|for instance)[,:]?", "such as"),
        (r"\b(?:i\. ?e\b\.?|ie\b|(?:as )?(?:defined|evidenced|indicated|demonstrated) (?:as|by))[,:]?", "defined as"),
        (r"\binclud(?:ing|es?),? \(?but (?:is |are )?not (?:limited|restricted) to\)?[,:]?", "including"),
        (r",? \(?(?:both )?inclusive(?:ly)?\)?", ""),
        (r"(?<=\d) ?(?:-? ?(?:years?|yrs?)[ -](?:old|of age)|y/?o\b|y\.o\.)", " years old"),
        (r"(?<=\d) ?(?:yrs?|y|years?)\b", " years"),
        (r"\bbreast[ -]feed", "breastfeed"),
        (r"\b(?:with the exception of|except for|other than|excluding|apart from)\b", "except"),
        (r"(?<=\d) kilograms?\b", " kg"),
        (r"\b(age)(?=\d)", r"\1 "),
        (r"(?<=[a-z]) ?/ ?(?=[a-z])", "/"),
        (r",(?=[a-z])", ", "),
        (r" \((?:male or female|(?:of )?(?:both|either) (?:sex|gender)e?s?)\)|,? with or without [\w -]+$", ""),
        (r"\banother\b", "other"),
        (r"(?<=months) \(\d+ days\)", ""),
        (r"% (?:of )?predicted(?: value)?\b", "%"),
        (r"\btotal serum\b", "total"),
        (r"([<>]) ?or equal(?: to)?", r"\1="),
        (r"\b(hepatitis) \(([BC] or [BC])\)", r"\1 \2"),
        (
            r",? \(?(?:as )?(?:assessed|measured|determined|calculated|estimated|confirmed|diagnosed)? ?"
            rf"(?:by|on|using|according to|based on|per) {_METHOD}\b\)?(?= ?(?:$|[;.)<>]|, (?:or|and)\b))",
            _bracket,
        ),
        (rf"\b(?:(?:{_MORE})(?: than)? or equal(?: to)?|equal(?: to)? or (?:{_MORE})(?: than)?) (?=\d)", ">= "),
        (rf"\b(?:(?:{_LESS})(?: than)? or equal(?: to)?|equal(?: to)? or (?:{_LESS})(?: than)?) (?=\d)", "<= "),
        (rf"\b(?:at least|not? (?:{_LESS}) than|(?:a )?minimum(?: of)?) (?=\d)", ">= "),
        (rf"\b(?:at most|up to|not? (?:{_MORE}) than|not exceeding|(?:a )?maximum(?: of)?) (?=\d)", "<= "),
        (rf"\b(?:(?:{_MORE})(?: than)?|exceeding) (?:the )?(age )(?:of )?(?=\d)", r"\1> "),
        (rf"\b(?:{_LESS})(?: than)? (?:the )?(age )(?:of )?(?=\d)", r"\1< "),
        (rf"\b(?:(?:{_MORE})(?: than)?|exceeding|in excess of) (?=\d)", "> "),
        (rf"\b(?:{_LESS})(?: than)? (?=\d)", "< "),
        (r"\b(?:between (?:the )?ages? (?:of )?|ages of (?=\d+ and))", "age between "),
        (
            r"\bchild[ -]pugh(?: (?:class|score|grade|stage))?(?: of)? (A|B or C|C)\b(?! or| ?/| and)",
            lambda found: f"Child-Pugh {_CHILD_PUGH[found[1].upper()]}",
        ),
        (r"(?<![\d.])(\d\d)(?: years(?: old)?)?,? (?:or|and) older\b(?! than)", r">= \1 years old"),
        (r"(?<![\d.])(\d\d?)(?: years(?: old)?)?,? (?:or|and) younger\b(?! than)", r"<= \1 years old"),
        (rf"(?<![\d.])({FIGURE}{_UNIT}|\b{_CLASS})(?: (?:or|and) (?:{_MORE}|up)\b(?! than)|\+)", r">= \1"),
        (rf"(?<![\d.])({FIGURE}{_UNIT}) (?:or|and) (?:{_LESS})\b(?! than)", r"<= \1"),
        (rf"\bbetween ({FIGURE}){_UNIT} ?(?:and|to|-) ?(?=\d)", r"\1 to "),
        (rf"(?:\b(?:ranging )?from )?(?<![\w.])({FIGURE})(?: years(?: old)?|%)? ?(?:-|to|through) ?(?=\d)", r"\1 to "),
        (r"\b(?:0, ?1,? or 2)\b", "0 to 2"),
        (r"\b(?:II, ?III,? or IV|II ?(?:-|to) ?IV)\b", "II to IV"),
        (r"\bIII ?(?:or|and|-|/|to) ?(?:class )?IV\b", "III to IV"),
        (r"\bII ?(?:or|and|-|/|to) ?III\b", "II to III"),
        (
            r"(?<![\d.])\b(?:0 or 1|(?<!type )1 or 2|2 or 3|3 or 4)\b(?!\.\d)",
            lambda found: found[0].replace("or", "to"),
        ),
        (
            r"(?:the )?(?:(?:institutional|laboratory) )?upper (?:limits? of (?:the )?normal(?: range)?"
            r"|normal limit)(?: \(ULN\))?|\bUNL\b",
            "ULN",
        ),
        (rf"({FIGURE}) ?(?:x|×|\*|times|-?fold)? ?(?:of )?(?:the )?(?:institutional )?ULN", r"\1 ULN"),
        (rf"[x×] ?({FIGURE}) ULN", r"\1 ULN"),
        (rf"({SIGN}) ?ULN", r"\1 1 ULN"),
        (r"(?<=\w) ?/ ?(?=(?:d?l|ml|[uμ]l|mm3|min|m2|1\.73)\b)", "/"),
        (r" ?[x×*] ?10 ?\^?(\d)\b", r" x10^\1"),
        (r"\b(?:cells )?per (?=mm3|[uμ]l)|\bcells(?=/)", lambda found: "/" * found[0].endswith(" ")),
        (r"(?<=/)(?:microl(?:iter)?|mcl)\b", "uL"),
        (r"\bm\^2", "m2"),
        (r"(?<=ml) per min(?:ute)?\b", "/min"),
        (rf" ?({SIGN}) ?", r" \1 "),
        (
            rf"\(?\b(?:(?:within|in|during|over)(?: the)? {_PAST}|within(?: the)?) {_PERIOD}(?: {_BEFORE}\b"
            r"| prior\b(?! to))?\)?"
            rf"|(?:\b(?:in|during) the |<=? )?{_PERIOD} (?:prior to|before|preceding) {_ENTRY}\b",
            _window,
        ),
        (
            rf",? \(?\b(?:at|on|during|prior to|before) {_ENTRY}\b(?: or {_ENTRY})?\)?(?= ?(?:$|[,;.(]|or\b"
            rf"|and\b|{SIGN}))",
            _bracket,
        ),
        (r" +", " "),
        (r"\b(?:liver enzymes|(?:liver |hepatic |serum )?(?:transaminases|aminotransferases))(?= ?[<>])", "AST/ALT"),
        (rf"(?<=heart failure),? (?:with |of |in )?({_NYHA})", r" (\1)"),
        (rf"\b({_NYHA}) ((?:congestive |chronic )?heart failure)", r"\2 (\1)"),
        (
            rf"\b((?:NYHA|ECOG)(?: (?:functional|class|performance|status|score|of))*) ({_CLASS})(?! to|[-.])",
            r"\1 \2 to \2",
        ),
        (r" (?=[,;)])|(?<=\() ", ""),
    )
]
_IN_WORDS = re.compile(
    rf"\b(?=[a-z]){NUMBER}(?: \(\d+\))?(?=[ -](?:day|week|month|year|times|of the\b|or more))", re.IGNORECASE
)


def plainly(text: str) -> str:
    text = re.sub(r"<U\+([0-9A-C][0-9A-F]{3}|F[0-9A-F]{3})>", lambda found: chr(int(found[1], 16)), text)
    text = (
        unicodedata.normalize("NFKC", text).replace("’", "'").replace("\u2044", "/").replace("[", "(").replace("]", ")")
    )
    text = _IN_WORDS.sub(lambda found: f"{number(found[0].partition(' (')[0].lower()):g}", " ".join(text.split()))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip(" .;,")


def split_outside(text: str, separator: str) -> list[str]:
    """The parts, with the separators between them, where no bracket is open."""
    parts, start = [], 0
    for found in re.finditer(separator, text, re.IGNORECASE):
        if text.count("(", 0, found.start()) == text.count(")", 0, found.start()):
            parts += [text[start : found.start()].strip(), found[0].strip().lower()]
            start = found.end()
    return [*parts, text[start:].strip()]
