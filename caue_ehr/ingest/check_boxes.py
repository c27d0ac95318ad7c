"""What a filled form says: the answers that were ticked, without the choices that were not."""

import re
from collections.abc import Iterator

from caue_ehr.ingest.traced_text import Edit, Traced

EMPTY, TICKED = "☐", "☒"
BOXES = EMPTY + TICKED
_NO_ANSWER = r"unknown|unsure|not sure|don['’]t know|n/a"
ANSWER = rf"(?i:{_NO_ANSWER}|yes|no|y|n|denies|denied|never|none|positive|negative|present|absent)\b"

_SYMBOL_FONTS = {
    "wingdings": ("opqr\xa8m\xa1", "x\xfd\xfe\xfc\xa4"),
    "wingdings 2": ("\xa3", "PQRST"),
    "webdings": ("c", "a"),
}
"""The characters that each font draws as an empty box or button, and as a ticked one."""
_DRAWN = {
    font: {
        ord(character) + shift: box
        for box, characters in zip(BOXES, kinds, strict=True)
        for character in characters
        for shift in (0, 0xF000)  # Word also writes a symbol font's characters in the private use area.
    }
    for font, kinds in _SYMBOL_FONTS.items()
}
_OTHER_BOXES = str.maketrans("□❏❐❑❒◻☑", EMPTY * 6 + TICKED)

_BOX = re.compile(f"[{BOXES}]")
_GAP = r"[\s|,;/]{0,40}+"
_BOX_FIRST, _BOX_LAST = rf"[{BOXES}][ \t|]{{0,9}}+{ANSWER}", rf"\b{ANSWER}[ \t|:]{{0,9}}+[{BOXES}]"
_ANSWERS = re.compile(
    rf"{_BOX_FIRST}(?:{_GAP}{_BOX_FIRST}){{1,5}}|{_BOX_LAST}(?:{_GAP}{_BOX_LAST}){{1,5}}"
    rf"|[{TICKED}][ \t]{{0,9}}+{ANSWER}(?=$| \|)",
    re.MULTILINE,
)
_MORE_WORDS = re.compile(r"[ \t]++\w")
_LONE_BOX = re.compile(rf"^([{BOXES}])\n+(?![{BOXES}])", re.MULTILINE)
_LINE_WITH_EMPTY_BOX = re.compile(rf"^[^\n{EMPTY}]*+{EMPTY}.*+", re.MULTILINE)
_LIST_MARKER = re.compile(r"[\W\d]*")
_SENTENCE_END = r"(?<=[a-z]{3}\.) +(?=[A-Z])"
_LABEL_AFTER = re.compile(rf"{EMPTY}(?:[ \t]*\|[^{BOXES}]*|(?:[^{BOXES}|]*?{_SENTENCE_END}|[^{BOXES}|]*\|?) *)")
_BEFORE_LABEL = re.compile(rf".*(?:{_SENTENCE_END}|: *+(?=[^|]))")


def drawn(text: str, font: str) -> str:
    """With the boxes of a symbol font as boxes. The length stays."""
    return text.translate(_DRAWN[font]) if font in _DRAWN else text


def one_kind_of_box(text: str) -> str:
    return text if text.isascii() else text.translate(_OTHER_BOXES)


def filled_in(form: Traced) -> Traced:
    """An unticked choice is left out rather than denied, since nobody may have asked."""
    if not _BOX.search(form.text):
        return form
    form = form.substituted(_LONE_BOX, lambda box: f"{box[1]} ")
    form = form.edited(_answers(form.text))
    return form.edited(edit for line in _LINE_WITH_EMPTY_BOX.finditer(form.text) for edit in _unticked(line))


def _answers(text: str) -> Iterator[Edit]:
    """The words "Gout ☐ Yes ☒ No" become "Gout: No". Without an answer they become "Gout: ☐"."""
    done = 0
    for group in _ANSWERS.finditer(text):
        words, boxes = re.findall(ANSWER, group[0]), _BOX.findall(group[0])
        chosen = [word for word, box in zip(words, boxes, strict=True) if box == TICKED]
        answer = chosen[0] if len(chosen) == 1 and not re.fullmatch(_NO_ANSWER, chosen[0].lower()) else EMPTY
        ends_line = text[group.end() : group.end() + 1] in "\n"
        question = text[done : group.start()].rstrip(" \t|\n" if ends_line else " \t|")
        if question[-1:] in "\n":  # The question follows.
            yield *group.span(), answer
        else:
            colon, stop = ":" * (question[-1] not in ":?"), ";" * bool(_MORE_WORDS.match(text, group.end()))
            yield done + len(question), group.end(), f"{colon} {answer}{stop}"
        done = group.end()


def _unticked(line: re.Match[str]) -> list[Edit]:
    text, start = line[0], line.start()
    boxes = [box.start() for box in _BOX.finditer(text)]
    stem = text[: boxes[0]].rstrip()
    opens_with_box = bool(_LIST_MARKER.fullmatch(stem))
    if not opens_with_box and boxes[-1] == len(text) - 1:
        before = _BEFORE_LABEL.match(text, 0, boxes[0])
        firsts = [before.end() if before else 0, *(box + 1 for box in boxes)]
        spans = [(first, box + 1) for first, box in zip(firsts, boxes, strict=False) if text[box] == EMPTY]
    elif opens_with_box or stem[-1] in ":?|" or len(boxes) > 1:
        spans = [label.span() for label in _LABEL_AFTER.finditer(text)]
    else:  # In "Smoker ☐ Has gout" the tagger tells whose box it is.
        return []
    left = len(text) - sum(end - first for first, end in spans)
    if left == 0 or (opens_with_box and left == boxes[0]):
        return [(start, min(line.end() + 1, len(line.string)), "")]
    if spans[0][0] == boxes[0] and TICKED not in text and not opens_with_box:
        # "Diabetes: ☐ Type 1 ☐ Type 2" keeps one box, or it would read as a diagnosis.
        kept = (start + len(stem.rstrip(" |:?")), start + spans[0][1], f": {EMPTY} ")
        return [kept, *((start + first, start + end, "") for first, end in spans[1:])]
    return [(start + first, start + end, "") for first, end in spans]
