"""What the words before a measure's name say of its number: whose it is, of which fluid, and whether it is a goal."""

import re

from caue_ehr.text.headings import RELATIVES

REACH = 300  # In characters
_CUES = {
    "urine": "urine urinary urinalysis ua dipstick microscopy",
    "csf": "csf cerebrospinal puncture lp spinal opening",
    "other": "ascitic ascites pleural peritoneal synovial pericardial paracentesis thoracentesis arthrocentesis "
    "aspirate stool sweat marrow drain dialysate lavage bal semen",
    "blood": "serum plasma cbc bmp cmp chemistry chemistries chem electrolytes labs metabolic abg peripheral blood",
    "closed": "negative normal unremarkable clear pending output culture cultures tract retention incontinence "
    "effusion effusions frequency",
    "goal": "goal goals target targets targeting aim aiming keep keeping maintain maintaining titrate titrating if "
    "unless until should reference ideally desired ideal optimal recommended whether",
    "order": "call notify hold transfuse return contact page lift lifting avoid treat give parameters threshold "
    "criteria defined prn needed watch",
    "relative": f"{RELATIVES} wife husband spouse partner friend donor maternal paternal",
    "baby": "baby infant newborn neonate fetus twin liveborn",
    "own": "patient pt own says said states stated reports reported notes noted noticed brought measured checked took "
    "thinks vitals vital vs exam examination",
    "earlier": "baseline prior previous previously",
    "change": "drop fall rise increase decrease change gain loss reduction decline improvement",
    "comma": ", ( )",
    "clause": "; but .",
    "is": "is",
}
_KINDS = {word: kind for kind, words in _CUES.items() for word in words.split()} | {"\n": "line"}
_KINDS |= {f"tube {sign}{number}:": "csf" for sign in ("", "#") for number in "1234"}  # Of a lumbar puncture
_FLUIDS = ("urine", "csf", "other")
_REPORTS = ("urinalysis", "ua", "csf", "cerebrospinal", "puncture", "spinal", "opening")
"""These open a report that runs on over sentences and lines: "Urinalysis: pH 6. Glucose 250."."""
_ONLY_BEFORE = {"spinal": ("fluid", "tap"), "opening": ("pressure",)}
_TOKEN = re.compile(r"(?<![a-z] )tube #?\d:|[a-z]+|[,;()\n]|\.(?=\s)")
_MET = ("at", "above", "below", "to", "on", "near", "met", "meeting", "within", "under")
_BESIDE = {"by", "per", "with", "to", "from"}


class ValueContext:
    """Walks forward through a batch, and never over the same words twice."""

    def __init__(self, text: str) -> None:
        self._text, self._at = text, -1
        self._open_sentence(keeps_fluid=False)

    def _open_sentence(self, keeps_fluid: bool) -> None:
        if not keeps_fluid:
            self.fluid, self._is_report = "", False
        self.owner = ""
        self.goal = self.order = False
        self.beside_fluid = self.earlier = self.change = False
        """These three hold only for a name right after their cue."""

    def move(self, sentence_start: int, text_start: int, to: int) -> None:
        if to == self._at:
            return
        start = max(text_start, to - REACH, sentence_start - (REACH if self.fluid else REACH // 4))
        if self._at < start:
            self._at = start
            self._open_sentence(keeps_fluid=False)
        if self._at < sentence_start:
            before = self._text[self._at : sentence_start]
            if self.fluid or any(word in before for word in _REPORTS):
                self._walk(_TOKEN.findall(before))
            self._open_sentence(self._is_report)
        self._walk(_TOKEN.findall(self._text, max(self._at, sentence_start), to))
        self._at = to

    def close_report(self, fluid: str) -> None:
        """At a measure that this fluid's report never has: "Urinalysis with 2+ bacteria. Sodium 134"."""
        if self.fluid == fluid and self._is_report and not self.beside_fluid:
            self.fluid, self._is_report = "", False

    def _walk(self, words: list[str]) -> None:
        self.beside_fluid = self.earlier = self.change = False
        for at, kind in enumerate(map(_KINDS.get, words)):
            if kind is None:
                continue
            if kind in ("comma", "clause"):
                # After a comma a goal still covers bounds and ranges: "keep K >4, Mg >2".
                self.order = kind == "comma" and (self.order or self.goal)
                self.goal = self.beside_fluid = self.earlier = self.change = False
                self.owner *= kind == "comma" and words[at + 1 : at + 2] not in (["he"], ["she"])
            else:
                self._note(kind, words[at], words[max(0, at - 2) : at], words[at + 1 : at + 5])

    def _note(self, kind: str, word: str, before: list[str], after: list[str]) -> None:
        if word in _ONLY_BEFORE and not (after and after[0] in _ONLY_BEFORE[word]):
            return
        if word == "clear" and self.fluid == "csf":  # That is its look, and its counts follow.
            return
        if kind in _FLUIDS:
            self.fluid, self.beside_fluid, self._is_report = kind, len(after) <= 1, word in _REPORTS
        elif kind in ("closed", "line"):  # "Urinalysis was negative, sodium 140"
            self.fluid *= not (self.fluid in map(_KINDS.get, before) if kind == "closed" else before[-1:] == ["\n"])
        elif kind == "blood" and (word != "blood" or not after or after[0] in ("count", "work", "tests", "gas")):
            self.fluid, self.beside_fluid = "", False
        elif kind == "goal":
            self.goal = not (before and before[-1] in _MET and word in ("goal", "target"))
        elif kind == "is":  # "The patient is to report pain of 3/10"
            self.goal |= after[:1] == ["to"] and before[-1:] in (["patient"], ["pt"], ["he"], ["she"])
        elif kind == "order":
            self.order = True
        elif kind == "baby" or (kind == "relative" and _BESIDE.isdisjoint(before)):
            self.owner = kind
        elif kind == "own":
            self.owner = ""
        elif kind == "earlier":
            self.earlier = len(after) <= 2 and after[:1] != ["to"]
        elif kind == "change":
            self.change = len(after) <= 3 and after[:1] in (["in"], ["of"])
