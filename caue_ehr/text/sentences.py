"""Sentence boundaries by rule, for prose, hard-wrapped notes and lists."""

import re

import numpy as np

from caue_ehr.text.pieces import DIGIT, LOWER, MARK, UPPER, Flags, Ints, Pieces, earliest, following, previous

CLOSERS = ")]}>\"'»”’"
NEVER_FINAL = "dr drs mr mrs prof st vs approx fig figs cf"
SELDOM_FINAL = (
    "etc al sp spp pt pts no inc mg ml mcg min hr hrs wk yr tab tabs cap po ca ms hx dx inj vit poss prob susp incl"
)
CONNECTIVES = (
    "a an and any as at by for from in no nor not of on or the to with without was were is are has had have his her "
    "denies denied including but , / ( &"
)
BULLETS = "-*#•·–●○▪◦+[☐□☑☒✓✔"
SHORT_LINE = 40  # Text is wrapped at 60 to 80 characters, so a shorter line was ended on purpose.
FULL_LINE = 60
HEADING_PIECES = 6
COLUMN_GAP = 3
QUOTED_REACH = 120  # Characters on either side. A table of results can be one sentence of pages.


def sentence_starts(pieces: Pieces) -> Ints:
    """The first piece of every sentence."""
    starts = previous(_final_marks(pieces)) & ~pieces.attached
    answers = np.flatnonzero(pieces.among("no n denies denied"))
    answers = answers[in_next_column(pieces, answers) | pieces.among_at(": ? |", answers, -1)]
    starts[answers[pieces.among_at(".", answers, -1) & pieces.among_at(".", answers, -2)]] = False
    starts |= _new_lines(pieces, answers)
    starts[_after_unspaced_stops(pieces)] = True
    starts[pieces.first_pieces[pieces.first_pieces < len(pieces)]] = True
    return np.flatnonzero(starts)


def opens_heading(pieces: Pieces, firsts: Ints) -> Flags:
    """Whether a few words and a colon start at these pieces, as in "Chief Complaint:"."""
    colons = earliest(np.flatnonzero(pieces.marks(":")), firsts, len(pieces) + HEADING_PIECES)
    next_lines = earliest(np.flatnonzero(pieces.opens_line), firsts + 1, len(pieces))
    return np.asarray(
        (pieces.initial_kinds[firsts] == UPPER) & (colons < np.minimum(firsts + HEADING_PIECES, next_lines))
    )


def opens_item(pieces: Pieces) -> Flags:
    """Whether each piece is the bullet, box or number that starts a line of a list."""
    sign = pieces.marks("(") & following(pieces.marks("+-")) & following(pieces.marks(")"), 2)
    return np.asarray(_list_numbers(pieces) | ((pieces.marks(BULLETS) | sign) & pieces.opens_line))


def in_next_column(pieces: Pieces, at: Ints) -> Flags:
    """Whether these pieces open with a capital after a tab, a wide gap or a row of dots: "Fever ..... No"."""
    gap = pieces.starts[at] - pieces.ends[at - 1]
    is_apart = (gap >= COLUMN_GAP) | (pieces.codes[pieces.starts[at] - 1] == ord("\t"))
    is_apart |= np.all([pieces.among_at(".", at, -step) for step in range(1, COLUMN_GAP + 2)], axis=0)
    return np.asarray(is_apart & (pieces.initial_kinds[at] == UPPER) & ~pieces.opens_line[at])


def _after_unspaced_stops(pieces: Pieces) -> Ints:
    """The "Reports" of "No rash.Reports headache", but not the "Coli" of "E.Coli"."""
    at = np.flatnonzero(previous(pieces.marks(".") & pieces.attached) & pieces.attached)
    capitalized = (pieces.initial_kinds[at] == UPPER) & (pieces.kinds[pieces.starts[at] + 1] == LOWER)
    word = (pieces.ends[at - 2] - pieces.starts[at - 2] > 2) & ~pieces.among(NEVER_FINAL)[at - 2]
    return at.compress(capitalized & word)


def _list_numbers(pieces: Pieces) -> Flags:
    number = (pieces.initial_kinds == DIGIT) & (pieces.lengths <= 2) & pieces.opens_line
    return np.asarray(number & following(pieces.marks(".)")) & ~following(pieces.attached, 2))


def _final_marks(pieces: Pieces) -> Flags:
    period = pieces.marks(".")
    letter = (pieces.lengths == 1) & pieces.starts_with_letter
    shortened = previous(letter | pieces.among(SELDOM_FINAL)) & ~following(pieces.initial_kinds == UPPER)
    latin = previous(pieces.among("g e")) & previous(period, 2) & previous(pieces.among("e i"), 3)  # e.g. and i.e.
    inner = shortened | latin | previous(pieces.among(NEVER_FINAL) | _list_numbers(pieces))
    asks = pieces.marks("?!") & pieces.attached  # A lone "?" means "possibly".
    final = (period & ~inner) | asks
    return np.asarray(final | (previous(final) & pieces.marks(CLOSERS) & pieces.attached))


def _new_lines(pieces: Pieces, answers: Ints) -> Flags:
    firsts = np.flatnonzero(pieces.opens_line)
    width = pieces.ends[firsts - 1] - pieces.starts[np.roll(firsts, 1)]
    kinds = pieces.initial_kinds[firsts]
    runs_on = previous(pieces.among(CONNECTIVES))[firsts] & ~np.isin(firsts - 1, answers)
    item = opens_item(pieces)[firsts] | opens_heading(pieces, firsts)
    # In text that is all capitals, a capital says nothing.
    all_capitals = (width >= FULL_LINE) & pieces.shouted(firsts) & pieces.shouted(firsts - 1)
    ended = ((width < SHORT_LINE) & (kinds != MARK)) | ((kinds == UPPER) & ~all_capitals)
    starts = np.zeros(len(pieces), bool)
    starts[firsts] = (pieces.breaks_before[firsts] > 1) | item | (ended & ~runs_on)
    return starts


def quoted_around(before: str, term: str, after: str) -> tuple[str, str, str]:
    """A sentence's three parts on one line, cut to whole words near the term."""
    if len(before) > QUOTED_REACH:
        before = re.sub(r"^\S*\s*", "… ", before[-QUOTED_REACH:])
    if len(after) > QUOTED_REACH:
        after = " ".join(f"|{after[:QUOTED_REACH]}|".split()[:-1])[1:] + " …"
    return " ".join(f"{before}|".split())[:-1], " ".join(term.split()), " ".join(f"|{after}".split())[1:]
