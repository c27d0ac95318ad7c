"""A batch's sentences and mentions as the numbers that the network reads, in training and afterwards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.cue_reader import Cued
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.concepts.status.status_labels import LABELS
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Ints, Pieces, expand
from caue_ehr.text.remembered import Remembered
from caue_ehr.text.sections import SECTIONS
from caue_ehr.text.slips import Slips

UNKNOWN = {"<word>": "", "<ed>": "ed$", "<ing>": "ing$", "<ly>": "ly$", "<number>": r"^\d"}
"""What stands for a word that the network lacks. The last pattern that fits decides."""
WINDOW = 96
"""A longer sentence is read in parts of so many pieces."""
SHORTEST_MISSPELT = 5
ROLES = len(Role) + 1
TAG_PARTS = (ROLES, len(FLAGS) + 3, 2, 2)
"""Of a piece: the role of its mention, what a cue there sets, whether that looks back, and whether it opens a line."""
TRAIT_PARTS = (ROLES, len(SECTIONS) + 1, 2 * len(LABELS) + 1)
"""Of a mention: its role, its section, and the rules' label with whether its cue lies outside the window."""
_ROLE_NUMBERS = np.array([(roles & -roles).bit_length() for roles in range(1 << len(Role))])


class Inputs(NamedTuple):
    words: Ints
    tags: Ints
    """These two are for each piece of the batch. A tag numbers a combination of TAG_PARTS."""
    starts: Ints
    stops: Ints
    """These two are for each window that has a mention."""
    windows: Ints
    firsts: Ints
    lasts: Ints
    """For each mention, its window, and its first and last piece there."""
    traits: Ints
    """For each mention, a number for each of TRAIT_PARTS."""


class KnownWords:
    def __init__(self, words: Sequence[str], cue_words: int) -> None:
        self._words = pa.array(words, pa.string())
        self._cues = {word: at for at, word in enumerate(words[:cue_words]) if _may_be_misspelt(word)}
        self._slips, self._meant = Slips(self._cues), Remembered(self._cue_meant)
        self._unknown = [words.index(name) for name in UNKNOWN]

    def numbers(self, pieces: Pieces) -> Ints:
        """For each form, its word. An unknown form that is one slip away from a cue word is that word."""
        numbers = pieces.numbered(self._words).copy()
        unknown = np.flatnonzero(numbers == len(self._words))
        forms = pieces.lowered_forms.take(unknown)
        for pattern, number in zip(UNKNOWN.values(), self._unknown, strict=True):
            numbers[unknown[np.asarray(pc.match_substring_regex(forms, pattern))]] = number
        is_long = np.asarray(pc.match_substring_regex(forms, f"^[a-z]{{{SHORTEST_MISSPELT},14}}$"))
        meant = np.fromiter(self._meant.each(forms.filter(is_long).to_pylist()), np.int64)
        numbers[unknown[is_long][meant >= 0]] = meant[meant >= 0]
        return numbers

    def _cue_meant(self, word: str) -> int:
        return min(map(self._cues.__getitem__, self._slips.near(word)), default=-1)


def _may_be_misspelt(word: str) -> bool:
    return len(word) >= SHORTEST_MISSPELT and word.isalpha()


def network_inputs(layout: Layout, mentions: Spans, rows: Ints, cued: Cued, ruled: Ints, lexicon: KnownWords) -> Inputs:
    """For these rows of the mentions. `cued` and the labels in `ruled` are the rules' reading of all of them."""
    pieces, roles = layout.pieces, _ROLE_NUMBERS[mentions.roles]
    tags = pieces.opens_line.astype(np.int64)
    tags[layout.sentences] = 0
    owners, at = expand(cued.cues.firsts, cued.cues.stops)
    marks = np.zeros(len(pieces), np.int64)
    marks[at] = cued.cues.phrases[owners]
    tags += marks * TAG_PARTS[-1]
    owners, at = expand(mentions.firsts, mentions.stops)
    tags[at] += roles[owners] * int(np.prod(TAG_PARTS[1:]))

    firsts = mentions.firsts[rows]
    start, end = layout.sentence_around(firsts)
    start = firsts - (firsts - start) % WINDOW
    end = np.minimum(end, start + WINDOW)
    starts, one, windows = np.unique(start, return_index=True, return_inverse=True)
    cues_MF = cued.firsts[rows]
    is_far = ((cues_MF >= 0) & ((cues_MF < start[:, None]) | (cues_MF >= end[:, None]))).any(axis=1)
    traits = np.stack([roles[rows], layout.sections.around(firsts).kinds + 1, 1 + 2 * ruled[rows] + is_far], axis=1)
    lasts = (mentions.stops[rows] - 1).clip(firsts, end - 1)
    return Inputs(lexicon.numbers(pieces)[pieces.form_ids], tags, starts, end[one], windows, firsts, lasts, traits)
