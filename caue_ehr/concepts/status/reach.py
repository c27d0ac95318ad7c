"""Which of the mentions in its scope a cue reaches: those of its roles that stand near enough."""

from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.status.scopes import Marks
from caue_ehr.text.pieces import Flags, Ints, Pieces, counts_before, covered, expand, latest

REACH = {"next": 0, "item": 3, "list": 5, "clause": 40, "sentence": 150}
"""How many words may stand between a cue and a mention. Other mentions and SMALL_WORDS do not count."""
SMALL_WORDS = "a an the any and or nor of other his her s left right mg"


class Spans(NamedTuple):
    """Mentions as spans of pieces, in order."""

    firsts: Ints
    stops: Ints
    roles: Ints

    def take(self, rows: Ints | Flags) -> "Spans":
        return Spans(*(column[rows] for column in self))


class Pairs(NamedTuple):
    """Rows of cues and of mentions, with the pieces between the two."""

    cues: Ints
    mentions: Ints
    gap_starts: Ints
    gap_stops: Ints

    def take(self, rows: Flags) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


class Reach:
    def __init__(self, pieces: Pieces, mentions: Spans) -> None:
        self._pieces, self._mentions = pieces, mentions
        counted = pieces.starts_with_letter & ~pieces.among(SMALL_WORDS)
        self._words_before = counts_before(counted & ~covered(mentions.firsts, mentions.stops, len(pieces)))
        self._commas, self._joiners = np.flatnonzero(pieces.marks(",")), np.flatnonzero(pieces.among(", and"))

    def forward(self, cues: Marks, stops: Ints, reach: Ints, roles: Ints) -> Pairs:
        """The mentions that each cue reaches after it.

        A name may share words with the end of its cue, as in "does not drink" and "does not consume alcohol".
        """
        mentions = self._mentions
        ends_after = np.searchsorted(np.maximum.accumulate(mentions.stops), cues.stops)
        first = np.maximum(ends_after, np.searchsorted(mentions.firsts, cues.firsts, "right"))
        cue, mention = expand(first, np.maximum(first, np.searchsorted(mentions.firsts, stops)))
        pairs = Pairs(cue, mention, cues.stops[cue], np.maximum(mentions.firsts[mention], cues.stops[cue]))
        pairs = self._near(pairs, reach, roles, pairs.gap_stops)
        # A list goes on only while its items are of the cue's kind: "hold aspirin, rest, walk, ondansetron".
        items = np.searchsorted(self._commas, pairs.gap_stops) - np.searchsorted(self._commas, pairs.gap_starts)
        earlier = np.arange(len(pairs.cues)) - np.searchsorted(pairs.cues, pairs.cues)
        is_last = self._pieces.among("and or nor")[pairs.gap_stops - 1]
        return pairs.take((reach[pairs.cues] != REACH["list"]) | (items <= earlier + is_last))

    def backward(self, cues: Marks, starts: Ints, stops: Ints, reach: Ints, roles: Ints) -> Pairs:
        mentions = self._mentions
        cue, mention = expand(np.searchsorted(mentions.firsts, starts), np.searchsorted(mentions.firsts, stops))
        pairs = Pairs(cue, mention, mentions.stops[mention], cues.firsts[cue])
        pairs = pairs.take(pairs.gap_starts <= pairs.gap_stops)
        return self._near(pairs, reach, roles, pairs.gap_stops - 1)  # A comma may link it: "pneumonia, likely".

    def _near(self, pairs: Pairs, reach: Ints, roles: Ints, item_stops: Ints) -> Pairs:
        reach = reach[pairs.cues]
        words = self._words_before[pairs.gap_stops] - self._words_before[pairs.gap_starts]
        fits = self._mentions.roles[pairs.mentions] & roles[pairs.cues] > 0
        fits &= np.where(reach > 0, words <= reach, pairs.gap_starts == pairs.gap_stops)
        fits &= (reach > REACH["item"]) | (latest(self._joiners, item_stops - 1) < pairs.gap_starts)
        return pairs.take(fits)
