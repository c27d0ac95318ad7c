"""Looks every span of a batch of text up among a vocabulary's names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from caue_ehr.concepts.keys import KEYS, Keys, Words, expand, name_keys
from caue_ehr.concepts.wordlists import word_list
from caue_ehr.text.pieces import DIGIT, LOWER, Flags, Ints, following

MAX_WORDS = 12

# How closely a span equals a name, best first, and so how loose a match each name allows.
CASED, LOWERED, LEMMAS, STEMS, REORDERED = range(5)
NEVER = -1

ENTRIES = np.dtype([*KEYS.descr, ("concept", np.int32), ("weight", np.float32), ("loosest", np.int8)])

MEASURE_WORDS = "level levels concentration mg mcg units poisoning toxicity supplement supplements tablet tablets"
SIGNS = "temp pulse"  # Everyday words that a number after them supports.
_FIXED_ORDER = re.compile(r"\b(?:[ai]|no|not|non|without)\b", re.IGNORECASE)  # "a hepatitis", "hepatitis A"


class Matches(NamedTuple):
    """Spans of pieces. A span with several senses that are equally good has one row for each."""

    firsts: Ints
    stops: Ints
    concepts: Ints
    closeness: Ints

    def take(self, rows: Ints | Flags) -> "Matches":
        return Matches(*(column[rows] for column in self))


def make_entries(names: Sequence[str], concepts: Ints, weights: NDArray[np.float32]) -> NDArray[np.void]:
    """One entry for each name that can be found in text. Among equally close names the greater weight wins."""
    keys, sizes = name_keys(names)
    entries = np.zeros(len(names), ENTRIES)
    for field in KEYS.names or ():
        entries[field] = keys[field]
    entries["concept"], entries["weight"] = concepts, weights
    entries["loosest"] = [_loosest(name, size) for name, size in zip(names, sizes.tolist(), strict=True)]
    return entries.compress((sizes > 0) & (sizes <= MAX_WORDS) & (entries["loosest"] != NEVER))


def _loosest(name: str, size: int) -> int:
    if len(name) <= 6:
        if len(name) < 2 or not any(map(str.isalpha, name)):
            return NEVER
        if len(name) == 2 or sum(map(str.isupper, name)) > 1:
            return CASED
        if size > 1:
            return LOWERED
    if size == 1:  # On its own, a stem says too little: "depressible" is no depression.
        return LEMMAS
    return STEMS if _FIXED_ORDER.search(name) else REORDERED


class Dictionary:
    def __init__(self, entries: NDArray[np.void]) -> None:
        self.entries = entries[np.argsort(entries["stems"], kind="stable")]
        self._stems = np.ascontiguousarray(self.entries["stems"])
        # Nearly all spans are no name. One bit of this filter says so, where a binary search would miss the cache.
        bits = max(16, (32 * len(entries)).bit_length())
        self._shift = np.uint64(64 - bits)
        present = np.zeros(2**bits, bool)
        present[self._stems >> self._shift] = True
        self._filter = np.packbits(present, bitorder="little")

    def find(self, words: Words, sentences: Ints) -> Matches:
        """The best senses of the longest spans, in order. No span crosses a mark or a sentence's end."""
        firsts, stops = self._known_spans(words, sentences)
        keys = words.keys(firsts, stops)
        spans, rows = expand(*(np.searchsorted(self._stems, keys["stems"], side) for side in ("left", "right")))
        entries, keys = self.entries[rows], keys[spans]
        same = {field: entries[field] == keys[field] for field in KEYS.names or ()}
        tests = [same["cased"], same["lowered"], same["lemmas"], same["order"]]
        closeness = np.select([test & same["order"] for test in tests], [CASED, LOWERED, LEMMAS, STEMS], REORDERED)
        matches = Matches(
            words.positions[firsts[spans]],
            words.positions[stops[spans] - 1] + 1,
            entries["concept"].astype(np.int64),
            np.maximum(closeness, LOWERED),
        )
        allowed = (closeness <= entries["loosest"]) & ~_everyday(words, sentences, matches, closeness)
        return _longest(_best_senses(matches.take(allowed), entries["weight"][allowed]))

    def concept_of(self, stems: Keys) -> Ints:
        """The concept that has a name of these stems in any order, or -1."""
        entries = self.entries[np.searchsorted(self._stems, stems).clip(max=len(self._stems) - 1)]
        return np.where((entries["stems"] == stems) & (entries["loosest"] == REORDERED), entries["concept"], -1)

    def _known_spans(self, words: Words, sentences: Ints) -> tuple[Ints, Ints]:
        blocked = np.append(words.is_mark, True)
        blocked[np.searchsorted(words.positions, sentences)] = True
        firsts = np.flatnonzero(~words.is_mark)
        sums = words.stems[firsts]
        found = []
        for size in range(1, MAX_WORDS + 1):
            slots = (sums >> self._shift).view(np.int64)
            hits = firsts[(self._filter.take(slots >> 3) >> (slots & 7).astype(np.uint8)) & 1 > 0]
            found.append(np.stack([hits, hits + size]))
            grows = ~blocked[firsts + size]
            firsts = firsts[grows]
            sums = sums[grows] + words.stems[firsts + size]
        starts, stops = np.concatenate(found, axis=1)
        return starts, stops


def _everyday(words: Words, sentences: Ints, matches: Matches, closeness: Ints) -> Flags:
    """Matches of an everyday word that its context does not support, as "ALL" among lower case or "lead level" do."""
    pieces = words.pieces
    suspect = pieces.among(word_list("everyday"))[matches.firsts] & (matches.stops - matches.firsts == 1)
    at = matches.firsts[suspect]
    lower_before = np.concatenate([[0], np.cumsum(pieces.initial_kinds == LOWER)])
    bounds = np.append(sentences, len(pieces))
    sentence = np.searchsorted(sentences, at, side="right")
    shouted = lower_before[bounds[sentence]] == lower_before[bounds[sentence - 1]]
    capitals = (pieces.kinds[pieces.ends[at] - 1] != LOWER) & ~shouted & (closeness[suspect] == CASED)
    measure = pieces.among(MEASURE_WORDS)
    number = pieces.initial_kinds == DIGIT
    measured = following(measure) | (following(number) & following(measure, 2))
    measured |= pieces.among(SIGNS) & (following(number) | following(number, 2))
    suspect[suspect] = ~(capitals | (measured[at] & (closeness[suspect] <= LOWERED)))
    return np.asarray(suspect)


def _best_senses(matches: Matches, weights: NDArray[np.float32]) -> Matches:
    """Sorts spans by start, longest first, and keeps each one's closest and then heaviest senses."""
    order = np.lexsort((matches.concepts, -weights, matches.closeness, -matches.stops, matches.firsts))
    matches, weights = matches.take(order), weights[order]
    best = span_leaders(matches)
    kept = (matches.closeness == matches.closeness[best]) & (weights == weights[best])
    kept[1:] &= (best[1:] != best[:-1]) | (matches.concepts[1:] != matches.concepts[:-1])
    return matches.take(kept)


def span_leaders(matches: Matches) -> Ints:
    """For each row, the first row of the same span."""
    opens = (np.diff(matches.firsts, prepend=-1) != 0) | (np.diff(matches.stops, prepend=-1) != 0)
    return np.asarray(np.flatnonzero(opens)[np.cumsum(opens) - 1])


def _longest(matches: Matches) -> Matches:
    """Of overlapping spans the longer wins, then one in the name's own order, then the later, which holds the head."""
    leaders = span_leaders(matches)
    rows = np.flatnonzero(leaders == np.arange(len(leaders)))
    rows = rows[np.diff(np.maximum.accumulate(matches.stops[rows]), prepend=0) > 0]  # Not inside another
    firsts, stops = matches.firsts[rows], matches.stops[rows]
    overlaps = np.append(stops[:-1] > firsts[1:], False)[: len(rows)]
    contested = overlaps | np.roll(overlaps, 1)
    kept = np.zeros(len(leaders), bool)
    kept[rows[~contested]] = True
    taken: set[int] = set()
    order = np.lexsort((-firsts, firsts - stops, matches.closeness[rows] == REORDERED))
    for row in order[contested[order]].tolist():
        span = range(firsts[row], stops[row])
        if taken.isdisjoint(span):
            taken.update(span)
            kept[rows[row]] = True
    # A loser may have held a shorter name that is still free.
    lost = np.zeros(int(matches.stops.max(initial=0)) + 1, bool)
    lost[expand(firsts[~kept[rows]], stops[~kept[rows]])[1]] = True
    for row in np.flatnonzero(lost[matches.firsts] & (leaders == np.arange(len(leaders)))).tolist():
        span = range(matches.firsts[row], matches.stops[row])
        if taken.isdisjoint(span):
            taken.update(span)
            kept[row] = True
    return matches.take(kept[leaders])
