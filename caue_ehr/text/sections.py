"""The sections of a clinical note, from its headings."""

from functools import cache
from typing import NamedTuple

import numpy as np

from caue_ehr.text.headings import ALSO_A_PROBLEM, FILLERS, HEADINGS, PROBLEM_LISTS, RELATIVES
from caue_ehr.text.phrases import Phrases, spelled_out
from caue_ehr.text.pieces import DIGIT, LOWER, MARK, UPPER, Flags, Ints, Pieces, covered, earliest, latest
from caue_ehr.text.sentences import opens_heading, opens_item

SECTIONS = list(HEADINGS)
NO_SECTION = -1
WITH_STATUS = ("past_history", "family_history", "allergies", "instructions")
"""They give their mentions a status, so they must end where their text does, even if no known heading follows."""
SHORT_LABEL = 3  # In pieces. "Seasonal Allergies:" is one label, and no heading within a line.


class Sections(NamedTuple):
    """Each runs to the next one's first piece, and its heading to `bodies`. Where there is none, the two are equal."""

    firsts: Ints
    bodies: Ints
    kinds: Ints
    """An index into SECTIONS, or NO_SECTION."""

    def around(self, positions: Ints) -> "Sections":
        return self.take(np.searchsorted(self.firsts, positions, side="right") - 1)

    def take(self, rows: Ints | Flags) -> "Sections":
        return Sections(*(column[rows] for column in self))

    def among(self, names: tuple[str, ...]) -> Flags:
        return np.isin(self.kinds, [SECTIONS.index(name) for name in names])


def find_sections(pieces: Pieces, sentences: Ints) -> Sections:
    texts = _unnamed(pieces.first_pieces)
    headings = _headings(pieces, sentences)
    earlier = _merged(texts, headings).around((headings.firsts - 1).clip(0))
    in_list = earlier.among(PROBLEM_LISTS) & (latest(pieces.first_pieces, headings.firsts) < headings.firsts)
    in_list |= latest(sentences, headings.firsts) == latest(np.flatnonzero(opens_item(pieces)), headings.firsts)
    sections = _merged(texts, headings.take(~(in_list & pieces.among(ALSO_A_PROBLEM)[headings.firsts])))
    return _merged(_unnamed(_unmarked_ends(pieces, sentences, sections)), sections)


@cache
def _phrases() -> tuple[Phrases, Ints]:
    listed = [(phrase, kind) for kind, pattern in enumerate(HEADINGS.values()) for phrase in spelled_out(pattern)]
    return Phrases([phrase for phrase, _ in listed]), np.array([kind for _, kind in listed])


def _headings(pieces: Pieces, sentences: Ints) -> Sections:
    """A heading is a run of known phrases and fillers that a colon, its own line or its capitals set apart."""
    phrases, kinds = _phrases()
    found = phrases.find(pieces, sentences).outermost()
    inside = covered(found.firsts, found.stops, len(pieces)) | pieces.among(FILLERS)
    inside &= pieces.attached | ~pieces.marks("-")
    line_start = np.append(pieces.opens_line, True)
    parted = line_start.copy()
    parted[1:] |= ~inside
    parted[:-1] |= ~inside
    parted[sentences] = True
    runs = np.flatnonzero(parted & (np.append(inside, False) | np.insert(inside, 0, False)))
    firsts, stops = latest(runs, found.firsts), earliest(runs, found.firsts + 1, len(pieces))

    start = latest(sentences, firsts)
    marker = (pieces.initial_kinds[start] == MARK) | (pieces.initial_kinds[start] == DIGIT)  # "## Plan", "2. Plan"
    opens = (firsts == start) | (marker & (firsts - start <= 2) & (pieces.initial_kinds[firsts - 1] == MARK))
    after = stops.clip(max=len(pieces) - 1)
    colon = pieces.marks(":")[after] & ~line_start[stops]
    own_line = line_start[start] & line_start[stops] & ((firsts == start) | pieces.marks("#")[start])
    dash = pieces.marks("-–—")[after] & ~line_start[stops]
    capitalized = (pieces.initial_kinds[after] == UPPER) & (pieces.kinds[pieces.ends[after] - 1] == LOWER)
    set_apart = (firsts == start) & (dash | (pieces.shouted(firsts) & capitalized & line_start[start]))
    second_label = latest(np.flatnonzero(pieces.marks(":")), firsts) >= start
    within_line = np.where(
        pieces.initial_kinds[found.firsts] == UPPER,
        second_label | (firsts - start > SHORT_LABEL),
        second_label & (firsts == found.firsts),
    )
    is_heading = (opens & (colon | own_line | set_apart)) | (colon & within_line)
    headings = Sections(firsts, stops + (colon | dash), kinds[found.phrases]).take(is_heading)

    # The first phrase names the section. But "Family/social history" must not give the patient's habits to relatives.
    joiners = np.flatnonzero(pieces.among("and & / ,"))
    joint = earliest(joiners, headings.firsts, len(pieces)) < headings.bodies
    headings = headings.take(np.lexsort((joint & headings.among(WITH_STATUS), headings.firsts)))
    return headings.take(np.diff(headings.firsts, prepend=-1) > 0)


def _unmarked_ends(pieces: Pieces, sentences: Ints, sections: Sections) -> Ints:
    """Where a section with a status ends: at a new paragraph, or at a label that is set like its own heading."""
    lines = sentences[pieces.breaks_before[sentences] > 0]
    own = sections.around(lines)
    kept = own.among(WITH_STATUS) & (lines > own.bodies)
    kept &= ~(opens_item(pieces) | pieces.among(f"{RELATIVES} maternal paternal"))[lines]
    kept &= ~pieces.among(f"{RELATIVES} maternal paternal").take(lines + 1, mode="clip")
    lines, bodies = lines[kept], own.bodies[kept]
    paragraph, gap = pieces.breaks_before[lines] > 1, pieces.breaks_before[bodies]
    ends = np.where(opens_heading(pieces, lines), paragraph | (gap == 0), paragraph & (gap <= 1))
    return lines[ends]


def _unnamed(firsts: Ints) -> Sections:
    return Sections(firsts, firsts, np.full(len(firsts), NO_SECTION))


def _merged(one: Sections, other: Sections) -> Sections:
    """Where both start a section, the other's counts."""
    both = Sections(*(np.concatenate(columns) for columns in zip(one, other, strict=True)))
    return both.take(np.argsort(both.firsts, kind="stable"))
