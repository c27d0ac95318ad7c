"""Looks every span of a batch of text up among a vocabulary's names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagging.keys import KEYS, KeyedWords, Keys, name_keys
from caue_ehr.text.pieces import Flags, Ints, covered, expand

MAX_WORDS = 12

# How closely a span equals a name, best first, and so how loose a match each name allows.
CASED, LOWERED, LEMMAS, STEMS, REORDERED = range(5)
NEVER = -1

ENTRIES = np.dtype([*KEYS.descr, ("concept", np.int32), ("weight", np.float32), ("loosest", np.int8)])

# "a hepatitis" is no "hepatitis A", and "left-to-right" no "right-to-left".
_FIXED_ORDER = r"(?:^|[^\pL\pN_])(?:[ai]|no|not|non|other|without|left.to.right|right.to.left)(?:$|[^\pL\pN_])"
_STATUS = r"\bhistory of\b"  # That is a flag, on the concept that follows.


class Matches(NamedTuple):
    """Spans of pieces. A span with several senses that are equally good has one row for each."""

    firsts: Ints
    stops: Ints
    concepts: Ints
    closeness: Ints

    def take(self, rows: Ints | Flags) -> "Matches":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Matches(*(column.take(rows) for column in self))

    def replaced_by(self, new: "Matches") -> "Matches":
        """The new spans, and the old ones that they do not touch, in order."""
        touched = np.searchsorted(self.stops, new.firsts, "right"), np.searchsorted(self.firsts, new.stops)
        return self.take(~covered(*touched, len(self.firsts))).beside(new)

    def beside(self, new: "Matches") -> "Matches":
        """All spans in order. Of two that start together, the old one is first."""
        merged = Matches(*(np.concatenate(columns) for columns in zip(self, new, strict=True)))
        return merged.take(np.argsort(merged.firsts, kind="stable"))


class Candidates(NamedTuple):
    matches: Matches
    weights: NDArray[np.float32]
    written: Keys
    """The key of each span's own words, in lower case."""
    named: Keys
    """The same of the name that it matched."""


def make_entries(names: Sequence[str], concepts: Ints, weights: NDArray[np.float32], roles: Ints) -> NDArray[np.void]:
    """One entry for each name that can be found in text. Among equally close names the greater weight wins."""
    keys, sizes = name_keys(names)
    entries = np.zeros(len(names), ENTRIES)
    for field in KEYS.names or ():
        entries[field] = keys[field]
    entries["concept"], entries["weight"] = concepts, weights
    entries["loosest"] = _loosest(pa.array(names, pa.string()), sizes)
    # The name of a drug or a site has no other endings or order: "cleared of all" is no All Clear.
    entries["loosest"][np.isin(roles, (Role.DRUG, Role.SITE)) & (entries["loosest"] > LEMMAS)] = LEMMAS
    return entries.compress((sizes > 0) & (sizes <= MAX_WORDS) & (entries["loosest"] != NEVER))


def can_be_found(name: str) -> bool:
    return len(make_entries([name], np.zeros(1, np.int64), np.zeros(1, np.float32), np.zeros(1, np.int64))) > 0


def _loosest(names: pa.Array, sizes: Ints) -> Ints:
    def has(pattern: str, ignore_case: bool = True) -> Flags:
        return np.asarray(pc.match_substring_regex(names, pattern, ignore_case=ignore_case))

    length = pc.utf8_length(names).to_numpy()
    short = length <= 6
    rules = [
        (short & ((length < 2) | ~has(r"\pL", False)), NEVER),
        (short & ((length == 2) | has(r"\p{Lu}.*\p{Lu}", False)), CASED),
        (short & (sizes > 1), LOWERED),
        (has(_STATUS), NEVER),
        (sizes == 1, LEMMAS),  # On its own, a stem says too little: "depressible" is no depression.
        (has(_FIXED_ORDER), STEMS),
    ]
    return np.select([holds for holds, _ in rules], [loosest for _, loosest in rules], REORDERED)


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

    def find(self, words: KeyedWords, sentences: Ints) -> Candidates:
        """Every sense of every span, with a span's senses together. No span crosses a mark or a sentence's end."""
        firsts, stops, stems = self._likely_spans(words, sentences)
        first_rows, stop_rows = self._rows_of(stems)
        named = np.flatnonzero(stop_rows > first_rows)
        keys = words.keys(firsts := firsts.take(named), stops := stops.take(named))
        spans, rows = expand(first_rows.take(named), stop_rows.take(named))
        entries, keys = self.entries.take(rows), keys.take(spans)
        same = {field: entries[field] == keys[field] for field in KEYS.names or ()}
        tests = [same["cased"], same["lowered"], same["lemmas"], same["order"]]
        closeness = np.select([test & same["order"] for test in tests], [CASED, LOWERED, LEMMAS, STEMS], REORDERED)
        allowed = closeness <= entries["loosest"]
        spans = spans[allowed]
        matches = Matches(
            words.positions[firsts[spans]],
            words.positions[stops[spans] - 1] + 1,
            entries["concept"][allowed].astype(np.int64),
            closeness[allowed],
        )
        return Candidates(matches, entries["weight"][allowed], keys["lowered"][allowed], entries["lowered"][allowed])

    def _rows_of(self, stems: Keys) -> tuple[Ints, Ints]:
        """Look keys up. Most spans are repeats, and sorted keys are found without missing the cache."""
        distinct, places = np.unique(stems, return_inverse=True)
        return np.searchsorted(self._stems, distinct)[places], np.searchsorted(self._stems, distinct, "right")[places]

    def preferred_stems(self, concepts: int) -> Keys:
        """For each concept, the key of its preferred name, or 0."""
        stems, preferred = np.zeros(concepts, np.uint64), self.entries["weight"] > 0
        stems[self.entries["concept"][preferred]] = self._stems[preferred]
        return stems

    def concept_of(self, stems: Keys) -> Ints:
        """The concept that has a name of these stems in any order, or -1."""
        possible = np.flatnonzero(self._may_hold(stems))
        spans, rows = expand(*self._rows_of(stems[possible]))
        entries = self.entries.take(rows)
        order = np.argsort(entries["weight"], kind="stable")
        order = order[entries["loosest"][order] == REORDERED]
        concepts = np.full(len(stems), -1)
        concepts[possible[spans[order]]] = entries["concept"][order]
        return concepts

    def _may_hold(self, stems: Keys) -> Flags:
        slots = (stems >> self._shift).view(np.int64)
        bits = slots.astype(np.uint8) & 7
        slots >>= 3
        return np.asarray((self._filter.take(slots) >> bits) & 1 > 0)

    def _likely_spans(self, words: KeyedWords, sentences: Ints) -> tuple[Ints, Ints, Keys]:
        """Those that pass the filter, with their `stems` keys."""
        blocked = np.append(words.is_mark, True)
        blocked[words.before[sentences]] = True
        is_open, firsts = ~blocked, np.flatnonzero(~words.is_mark)
        sums = words.stems[firsts]
        found = []
        for size in range(1, MAX_WORDS + 1):
            hits = np.flatnonzero(self._may_hold(sums))
            found.append((firsts.take(hits), firsts.take(hits) + size, sums.take(hits)))
            grows = is_open[size:].take(firsts)
            firsts = firsts.compress(grows)
            sums = sums.compress(grows) + words.stems[size:].take(firsts)
        starts, stops, stems = map(np.concatenate, zip(*found, strict=True))
        return starts, stops, stems


def span_leaders(matches: Matches) -> Ints:
    """For each row, the first row of the same span."""
    opens = (np.diff(matches.firsts, prepend=-1) != 0) | (np.diff(matches.stops, prepend=-1) != 0)
    return np.asarray(np.flatnonzero(opens)[np.cumsum(opens) - 1])
