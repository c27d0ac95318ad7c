"""How a batch of notes is laid out: sentences, sections, labels, lists and brackets."""

from functools import cached_property

import numpy as np

from caue_ehr.text.pieces import (
    DIGIT,
    LOWER,
    MARK,
    UPPER,
    Flags,
    Ints,
    Pieces,
    covered,
    earliest,
    following,
    previous,
)
from caue_ehr.text.sections import Sections, find_sections
from caue_ehr.text.sentences import opens_heading, opens_item

LABEL_WORDS = 3
LEADS_IN = "following follows include includes included including for of to as are is were with if denies denied any"
TITLES = "dr drs mr mrs ms miss prof"
STATES = "ar ca ct mi ms pa vt"
"""Those of the United States whose letters are also a clinical short form."""


class Layout:
    def __init__(self, pieces: Pieces, sentences: Ints) -> None:
        self.pieces = pieces
        self.sentences = sentences
        """The first piece of each."""
        self._bounds = np.append(sentences, len(pieces))

    @cached_property
    def sentence_ids(self) -> Ints:
        """For each piece, the number of its sentence in the batch."""
        return np.repeat(np.arange(len(self.sentences)), np.diff(self._bounds))

    def sentence_around(self, positions: Ints) -> tuple[Ints, Ints]:
        numbers = self.sentence_ids[positions]
        return self._bounds[numbers], self._bounds[numbers + 1]

    @cached_property
    def sections(self) -> Sections:
        return find_sections(self.pieces, self.sentences)

    @cached_property
    def colons(self) -> Flags:
        """Not those of times and ratios."""
        digit = self.pieces.initial_kinds == DIGIT
        return np.asarray(self.pieces.marks(":") & ~(previous(digit) & following(digit & self.pieces.attached)))

    @cached_property
    def labels(self) -> Ints:
        """Where headings and labels start, such as the "Neck" of "HEENT: no icterus Neck: goiter"."""
        pieces = self.pieces
        colons = np.flatnonzero(self.colons & ~previous(pieces.among(LEADS_IN)))
        start = self.sentence_around(colons)[0]
        firsts, in_words = np.full(len(colons), -1), np.ones(len(colons), bool)
        for back in range(1, LABEL_WORDS + 1):
            at = (colons - back).clip(0)
            in_words &= (colons - back >= start) & (pieces.initial_kinds[at] != MARK)
            firsts = np.where(in_words & (firsts < 0) & (pieces.initial_kinds[at] == UPPER), at, firsts)
        # In a form that is all in lower case, a second colon still has a label before it.
        again = np.insert(colons[:-1], 0, -1)[: len(colons)] >= start
        firsts = np.where((firsts < 0) & again, colons - 1, firsts)
        return np.union1d(firsts[firsts >= 0], self.sections.firsts)

    @cached_property
    def statement_ends(self) -> Ints:
        """For each sentence, its own end, or that of the list that it leads into or that "These include" opens."""
        pieces, starts, ends = self.pieces, self.sentences, self._bounds[1:].copy()
        new_text = np.isin(starts, self.sections.firsts)
        breaks, item = pieces.breaks_before[starts], opens_item(pieces)[starts]
        follows = np.append(~new_text[1:], False)[: len(starts)]
        last = ends - 1
        leads = np.flatnonzero(follows & (self.colons[last] | pieces.among(LEADS_IN)[last]))
        after_bullets = starts[new_text | (~item & (breaks > 0))]
        after_lines = starts[new_text | (breaks != 1) | opens_heading(pieces, starts)]
        first = starts[leads + 1]
        ends[leads] = np.where(
            item[leads + 1], earliest(after_bullets, first, len(pieces)), earliest(after_lines, first + 1, len(pieces))
        )
        ends[leads] = np.where(opens_heading(pieces, first), first, ends[leads])
        goes_on = pieces.among("these they those this") & (
            following(pieces.among("include includes included")) | following(pieces.among("include included"), 2)
        )
        continued = np.flatnonzero(goes_on[starts] & ~new_text)
        ends[continued - 1] = ends[continued]
        return ends

    @cached_property
    def _brackets(self) -> tuple[Ints, Ints]:
        """The pairs that lie in one sentence and hold no others."""
        marks = np.flatnonzero(self.pieces.marks("([)]"))
        opens = self.pieces.marks("([")[marks]
        pairs = np.flatnonzero(opens[:-1] & ~opens[1:] & (np.diff(self.sentence_ids[marks]) == 0))
        return np.append(marks[pairs], 0), np.append(marks[pairs + 1], len(self.pieces))

    @cached_property
    def bracketed(self) -> Flags:
        """Whether each piece stands between brackets."""
        openers, closers = self._brackets
        return covered(openers[:-1] + 1, closers[:-1], len(self.pieces))

    def bracket_around(self, positions: Ints) -> tuple[Ints, Ints]:
        """The brackets that hold each piece, or else the ends of the batch."""
        openers, closers = self._brackets
        pairs = np.where(self.bracketed[positions], np.searchsorted(closers, positions), -1)
        return openers[pairs], closers[pairs]

    @cached_property
    def proper_names(self) -> Flags:
        """A title and the word after it, or a town's state.

        "MS." is a title only where it opens a sentence: "She has MS. Then".
        """
        pieces = self.pieces
        at = np.flatnonzero(pieces.among(TITLES))
        name = at + 1 + following(pieces.marks("."))[at]
        at, name = at[name < len(pieces)], name[name < len(pieces)]
        as_written = (pieces.initial_kinds[at] == UPPER) & (pieces.kinds[pieces.ends[at] - 1] == LOWER)
        opening = (self.sentence_around(at)[0] == at) & (name - at == 2)
        titled = (as_written | opening) & (pieces.initial_kinds[name] == UPPER) & (pieces.breaks_before[name] == 0)
        flags = np.zeros(len(pieces), bool)
        flags[at[titled]] = flags[name[titled]] = True
        flags[_states(pieces)] = True
        return flags


def _states(pieces: Pieces) -> Ints:
    """The "MS" of "in Jackson, MS"."""
    at = np.flatnonzero(pieces.among(STATES))
    at = at[pieces.among_at(",", at, -1) & pieces.among_at("in to from near", at, -3)]
    is_town = (pieces.initial_kinds[at - 2] == UPPER) & (pieces.kinds[pieces.ends[at - 2] - 1] == LOWER)
    return np.asarray(at[is_town & (pieces.kinds[pieces.ends[at] - 1] == UPPER)])
