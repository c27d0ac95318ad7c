"""How far a cue reaches: to the end of its clause, list or brackets, as the layout and the boundaries decide."""

from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.status.cues import STATUSES
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags, Ints, earliest, latest, previous

LINKS = ",:-–—(=?"
"""One of them may stand between a term and a cue that follows it: "pneumonia, resolved", "warfarin (held)"."""


class Marks(NamedTuple):
    """Places in the text, each with the status that it sets or ends."""

    firsts: Ints
    stops: Ints
    statuses: Ints

    def take(self, rows: Ints | Flags) -> "Marks":
        return Marks(*(column[rows] for column in self))


class Walls:
    """Marks that are looked up by status. Those in brackets count only for cues in brackets."""

    def __init__(self, layout: Layout, marks: Marks) -> None:
        self._keys = np.sort(lanes(layout, marks) + marks.firsts)

    def after(self, lane: Ints, positions: Ints, limits: Ints) -> Ints:
        return np.asarray(np.minimum(earliest(self._keys, lane + positions, np.iinfo(np.int64).max) - lane, limits))

    def before(self, lane: Ints, positions: Ints, limits: Ints) -> Ints:
        """The piece after the last wall that starts before each position."""
        return np.maximum(latest(self._keys, lane + positions - 1) - lane + 1, limits)


def lanes(layout: Layout, marks: Marks) -> Ints:
    """Offsets that keep the positions of each status apart, so that one sorted array serves all statuses."""
    return np.asarray((marks.statuses + len(STATUSES) * layout.bracketed[marks.firsts]) * (len(layout.pieces) + 1))


class Scopes:
    """The scopes of cues in one direction. There is one set of walls for each kind of boundary."""

    def __init__(self, layout: Layout, labels: Ints, stop: Marks, verb: Marks, item: Marks, aside: Marks) -> None:
        self._layout, self._labels = layout, labels
        self._stop, self._verb, self._item, self._aside = (Walls(layout, own) for own in (stop, verb, item, aside))
        pieces = layout.pieces
        self._commas = np.flatnonzero(pieces.marks(","))
        self._ands = np.flatnonzero(pieces.among("and"))
        self._ors = np.flatnonzero(pieces.among("or nor"))
        self._item_starts = np.flatnonzero(pieces.among(", : and or nor include includes included including such"))

    def forward(self, cues: Marks) -> Ints:
        """Where each scope stops."""
        layout, lane = self._layout, lanes(self._layout, cues)
        limit = layout.statement_ends[layout.sentence_ids[cues.firsts]]
        limit = np.minimum(limit, layout.bracket_around(cues.firsts)[1])
        limit = np.minimum(limit, earliest(self._labels, cues.stops + 1, len(layout.pieces)))
        limit = self._stop.after(lane, cues.stops, limit)
        # A verb has a subject, which the scope must leave out too: "no fever, lungs are clear".
        verb = self._verb.after(lane, cues.stops, limit)
        joiner = self._joiner_before(verb)
        new_clause = (verb < limit) & (joiner >= cues.stops) & (latest(self._ors, verb) < joiner)
        limit = np.where(new_clause, joiner, verb)
        # A list that "or" closes is denied as a whole, whatever its items say: "no fever, severe pain or rash".
        return self._item.after(lane, np.maximum(cues.stops, latest(self._ors, limit - 1)), limit)

    def backward(self, cues: Marks) -> tuple[Ints, Ints]:
        """Where each scope starts and stops."""
        layout, pieces = self._layout, self._layout.pieces
        linked = previous(pieces.marks(LINKS))[cues.firsts] & ~np.isin(cues.firsts, pieces.first_pieces)
        stop = cues.firsts - linked
        lane = lanes(layout, Marks(stop, cues.stops, cues.statuses))
        limit = np.maximum(layout.sentence_around(stop)[0], layout.bracket_around(stop)[0])
        limit = np.maximum(limit, latest(np.flatnonzero(layout.colons), stop - 1))
        limit = np.maximum(limit, latest(self._labels, stop))
        limit = self._item.before(lane, stop, self._stop.before(lane, stop, limit))
        # What follows a verb is its object, up to the last "and": "she has a cough and fever has resolved".
        verb = self._verb.before(lane, stop, limit)
        limit = np.where(verb > limit, np.maximum(verb, self._joiner_before(stop)), limit)
        # Commas part clauses, unless "and" or "or" closes their list: "nausea, vomiting and fever resolved".
        comma = latest(self._commas, stop - 1)
        listed = np.maximum(latest(self._ands, stop - 1), latest(self._ors, stop - 1)) > comma
        return np.where(listed, limit, np.maximum(limit, comma)), stop

    def in_aside(self, lane: Ints, scope_starts: Ints, positions: Ints) -> Flags:
        """Whether a preposition within the scope and within the same item precedes: "no bleeding on apixaban"."""
        item_start = np.maximum(latest(self._item_starts, positions - 1), scope_starts)
        item_start = np.maximum(item_start, self._layout.sentence_around(positions)[0])
        return np.asarray(self._aside.before(lane, positions, item_start) > item_start)

    def _joiner_before(self, positions: Ints) -> Ints:
        return np.maximum(latest(self._commas, positions - 1), latest(self._ands, positions - 1))
