"""The cues of forms and check lists, which count only where they stand as an answer or a sign."""

import numpy as np

from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags, Ints, following, latest, previous

LINKING_VERBS = "is are was were remains seems"


def is_answer(layout: Layout, labels: Ints, firsts: Ints, stops: Ints) -> Flags:
    """Whether each phrase stands as the answer to a label.

    The "no" of "Edema: no" answers its label. That of "Extremities: no edema" opens a statement of its own.
    """
    pieces = layout.pieces
    dash = pieces.marks("-–—") & ~pieces.opens_line
    closes = np.append(pieces.marks(".,;)|(") | (dash & ~pieces.attached) | pieces.opens_line, True)
    closes[layout.sentences] = closes[labels] = True
    asked = previous(pieces.marks(":?=|") | dash)[firsts] | pieces.among(LINKING_VERBS)[firsts]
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
        (latest(np.sort(mention_stops), term_end) == term_end) & (layout.sentence_around(first)[0] < first)
    )
