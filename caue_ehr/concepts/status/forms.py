"""The cues of forms and check lists, which count only where they stand as an answer or a sign."""

import numpy as np

from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags, Ints, Pieces, earliest, following, latest, previous
from caue_ehr.text.sentences import in_next_column

LINKING_VERBS = "is are was were remains seems"
EMPTY_BOXES, TICKED_BOXES = "☐□", "☒☑"


def is_answer(layout: Layout, labels: Ints, firsts: Ints, stops: Ints) -> Flags:
    """Whether each phrase stands as the answer to a label.

    The "no" of "Edema: no" answers its label. That of "Extremities: no edema" opens a statement of its own.
    """
    pieces = layout.pieces
    dash = pieces.marks("-–—") & ~pieces.opens_line
    closes = np.append(pieces.marks(".,;)|(") | (dash & ~pieces.attached) | pieces.opens_line, True)
    closes[layout.sentences] = closes[labels] = True
    asked = previous(pieces.marks(":?=|") | dash)[firsts] | pieces.among(LINKING_VERBS)[firsts]
    asked |= in_next_column(pieces, firsts)
    asked |= (
        earliest(np.flatnonzero(_boxes(pieces)[0] | pieces.among("x")), firsts, len(pieces)) < stops
    )  # "☐ Yes ☒ No"
    return np.asarray(asked & ~np.isin(firsts, pieces.first_pieces) & closes[stops])


def is_sign(layout: Layout, firsts: Ints, stops: Ints) -> Flags:
    """Whether each phrase stands as a sign or a check box.

    A bare minus is mostly a bullet or a hyphen. It is a sign in "+cough -fever" and in "-fever, -chills".
    """
    pieces = layout.pieces
    prefix = ~pieces.attached & following(pieces.attached & pieces.starts_with_letter) & ~pieces.opens_line
    telling = prefix & (pieces.marks("+") | (pieces.marks("-") & previous(pieces.marks(","))))
    signed = np.isin(layout.sentence_ids[firsts], layout.sentence_ids[telling])
    return np.asarray((stops - firsts > 1) | ~pieces.marks("+-")[firsts] | (prefix[firsts] & signed))


def follows_its_term(layout: Layout, signs: Ints, mention_stops: Ints) -> Flags:
    """Whether each sign belongs to the term before it.

    A sentence's first sign decides for all: "fever (-) cough (+)", but "(-) fever (+) cough".
    """
    first = signs[np.searchsorted(signs, layout.sentence_around(signs)[0])]
    term_end = first - previous(layout.colons)[first]
    return np.asarray(
        (latest(np.sort(mention_stops), term_end) == term_end) & (layout.sentence_around(first)[0] < term_end)
    )


def unticked_choices(layout: Layout, firsts: Ints) -> tuple[Flags, Ints, Ints]:
    """Which mentions stand in a sentence that an empty box opens and that has no other box, and that box's span.

    All of "☐ Patient has had gout" is one choice, whatever its words say.
    """
    is_box, is_empty = _boxes(layout.pieces)
    start, end = layout.sentence_around(firsts)
    box = earliest(np.flatnonzero(is_box), start, len(is_box) - 1)
    words = np.flatnonzero(layout.pieces.starts_with_letter)
    is_only = earliest(np.flatnonzero(is_box), box + 1, len(is_box)) >= end
    own = is_empty[box] & (box < earliest(words, start, len(is_box))) & is_only
    return own, box[own], box[own] + 1 + layout.pieces.marks("[")[box[own]]


def _boxes(pieces: Pieces) -> tuple[Flags, Flags]:
    """The pieces at which a check box starts, and an empty one."""
    opens, closes = pieces.marks("["), pieces.marks("]")
    is_empty = pieces.marks(EMPTY_BOXES) | (opens & following(closes))
    return is_empty | pieces.marks(TICKED_BOXES) | (
        opens & following(pieces.among("x ✓")) & following(closes, 2)
    ), is_empty
