"""The ten exact levels of Table S1. Level 11 is a ranker."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from caue_ehr.concepts.tagging.keys import unaccented
from caue_ehr.concepts.wordlists import table_rows
from caue_ehr.text.pieces import Ints
from caue_ehr.text.remembered import Remembered
from caue_ehr.text.stems import lemma

Phrase = tuple[str, ...]

_STOP_WORDS = "an the of in on at to by for with his her their its your my this these that some any nos"
_MEDICATION_WORDS = (
    "mg mcg g ml meq unit units iu tab tabs tablet tablets cap caps capsule capsules pill pills oral po iv intravenous "
    "im sq sc subcutaneous sublingual topical injection infusion drip gtt solution suspension syrup elixir cream "
    "ointment patch inhaler mdi neb nebs nebulizer spray drops er xr xl sr ec hcl hydrochloride daily bid tid qid qd "
    "qhs prn"
)
STOP_WORDS, MEDICATION_WORDS = frozenset(_STOP_WORDS.split()), frozenset(_MEDICATION_WORDS.split())
RANKED = 11

_WORD = re.compile(r"[^\W_]+")
_POSSESSIVE = re.compile(r"['’]s\b")
_STRENGTH = re.compile(r"\d+(?:mg|mcg|g|ml|meq)?")
_lemma = Remembered(lemma)


def lower_case(text: str) -> Phrase:
    return tuple(_WORD.findall(_POSSESSIVE.sub("", unaccented(text.lower()))))


def without_stop_words(words: Phrase) -> Phrase:
    """Drop the stop words. A last "a" is a name's own: "hemophilia A"."""
    return tuple(word for word in words[words[:1] == ("a",) :] if word not in STOP_WORDS) or words


def lemmas(words: Phrase) -> Phrase:
    return tuple(_lemma.each(words))


def without_dose_and_form(words: Phrase) -> Phrase:
    """Drop a trailing dose, form or route.

    Only what follows the name is dropped: "oral cancer" and "neurofibromatosis 2" are no medications.
    """
    end = len(words)
    while end > 1 and (words[end - 1] in MEDICATION_WORDS or _STRENGTH.fullmatch(words[end - 1])):
        end -= 1
    tail = words[end:]
    return words if all(map(str.isdigit, tail)) or tail in (("iv",), ("g",)) else words[:end]


@cache
def _long_forms() -> dict[str, Phrase]:
    return {short: tuple(long) for row in table_rows("short_forms") for short, *long in map(str.split, row)}


def spelled_out(words: Phrase) -> Phrase:
    long_forms = _long_forms()
    return tuple(part for word in words for part in long_forms.get(word, (word,)))


class Level(NamedTuple):
    number: int
    modify: Callable[[Phrase], Phrase]
    dictionary: Literal["train", "full"]
    """`train` is the training mentions and all names of their concepts. `full` is the rest of the vocabulary."""


LEVELS = (
    Level(1, tuple, "train"),
    Level(2, without_stop_words, "train"),
    Level(3, lemmas, "train"),
    Level(4, without_dose_and_form, "train"),
    Level(5, spelled_out, "train"),
    Level(6, tuple, "full"),
    Level(7, without_stop_words, "full"),
    Level(8, lemmas, "full"),
    Level(9, without_dose_and_form, "full"),
    Level(10, spelled_out, "full"),
)


class ExactIndex:
    """Names by each modification of their words. Sorted hashes take less memory than dicts, and are never stored."""

    def __init__(self, names: Sequence[str]) -> None:
        modifications = list(dict.fromkeys(level.modify for level in LEVELS))
        keys = np.zeros((len(names), len(modifications)), np.int64)
        for row, words in enumerate(map(lower_case, names)):
            keys[row] = [hash(modify(words)) for modify in modifications]
        orders = np.argsort(keys.T, kind="stable")
        self._sorted = {modify: (keys[orders[at], at], orders[at]) for at, modify in enumerate(modifications)}

    def matches(self, mention: str) -> Iterator[tuple[Level, Ints]]:
        """At each level in turn, the names of either dictionary that equal the mention."""
        if words := lower_case(mention):
            for level in LEVELS:
                keys, rows = self._sorted[level.modify]
                key = hash(level.modify(words))
                yield level, rows[np.searchsorted(keys, key) : np.searchsorted(keys, key, "right")]
