"""What the tagger adds to the dictionary's matches: a text's own abbreviations, and words known by their endings."""

from bisect import bisect_left
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagging.dictionary import LOWERED, STEMS, Matches
from caue_ehr.text.abbreviations import definitions
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags, Ints, Pieces, covered

ENDINGS = {
    "ectomy|ectomies": "Excision",
    "[^h]otomy|otomies": "Surgical incision",
    "ostomy|ostomies": "Ostomy",
    "plasty|plasties|opexy|rrhaphy|odesis": "Surgical repair",
    "[^p]itis": "Inflammation",
    "megaly": "Enlargement",
}
"""A word that no name covers is at least of this kind, as "cheilectomy" is an excision."""


def add_by_endings(pieces: Pieces, matches: Matches, concepts: Mapping[str, int]) -> Matches:
    """Add the words that are known by their endings. `concepts` has the row of each ending's concept, or -1."""
    by_form = np.full(len(pieces.forms), -1)
    fitting = np.flatnonzero(_ends_in(pieces.lowered_forms, "|".join(concepts)))
    for endings, concept in concepts.items():
        by_form[fitting[_ends_in(pieces.lowered_forms.take(fitting), endings)]] = concept
    at = np.flatnonzero((by_form >= 0).take(pieces.form_ids) & ~covered(matches.firsts, matches.stops, len(pieces)))
    return matches.replaced_by(Matches(at, at + 1, by_form[pieces.form_ids[at]], np.full(len(at), STEMS)))


def _ends_in(words: pa.Array, endings: str) -> Flags:
    return np.asarray(pc.match_substring_regex(words, f"..(?:{endings})$"))


def drop_repeated_labels(layout: Layout, matches: Matches) -> Matches:
    """Drop a label that its answer repeats.

    In "Smoking: has never smoked" the label is only a heading, and the answer is the mention.
    """
    label = np.append(layout.colons, False)[matches.stops]
    sentences = layout.sentence_ids[matches.firsts]
    label[:-1] &= (np.diff(matches.concepts) == 0) & (np.diff(sentences) == 0)
    label[-1:] = False
    return matches.take(~label)


def follow_definitions(pieces: Pieces, matches: Matches, roles: Ints) -> Matches:
    """Apply each text's own short forms.

    Throughout a text, a short form that it defines means what its long form means, or else nothing.
    """
    starts, ends = pieces.starts[matches.firsts].tolist(), pieces.ends[matches.stops - 1].tolist()
    is_site = (roles[matches.concepts] == Role.SITE).tolist()
    text_starts = pieces.text_starts.tolist()
    meanings: dict[tuple[int, str], int] = {}
    for short, long_start, long_end in definitions(pieces.joined):
        text_id = bisect_left(text_starts, long_end) - 1
        row = bisect_left(ends, long_end)
        named = row < len(ends) and ends[row] == long_end
        if named and starts[row] > (long_start + long_end) / 2:
            # Only the head of the long form is known. That is worth less than a known short form, and a body site is
            # no head: "resection of the prostate (TURP)".
            is_known = row + 1 < len(ends) and pieces.joined[starts[row + 1] : ends[row + 1]] == short
            if is_known or is_site[row]:
                continue
        if long_start >= text_starts[text_id] and (named or row == 0 or ends[row - 1] <= long_start):
            meanings.setdefault((text_id, short.removesuffix("s")), int(matches.concepts[row]) if named else -1)
    uses = _uses(pieces, meanings)
    # A short form inside a longer mention stays part of it.
    rows = np.searchsorted(matches.stops, uses.firsts, side="right")
    firsts, stops = (np.append(column, len(pieces) + 1)[rows] for column in (matches.firsts, matches.stops))
    matches = matches.replaced_by(uses.take((firsts >= uses.stops) | ((firsts >= uses.firsts) & (stops <= uses.stops))))
    return matches.take(matches.concepts >= 0)


def _uses(pieces: Pieces, meanings: dict[tuple[int, str], int]) -> Matches:
    """Where each text has its short forms, or their plurals, as whole words."""
    spans = []
    if meanings:
        shorts = Pieces([short for _, short in meanings])
        openers = shorts.slices(*(side[shorts.first_pieces[:-1]] for side in (shorts.starts, shorts.ends))).to_pylist()
        sizes = dict(zip((short for _, short in meanings), np.diff(shorts.first_pieces).tolist(), strict=True))
        forms = pc.is_in(pieces.forms, pa.array([word + ending for word in openers for ending in ("", "s")]))
        at = np.flatnonzero(forms.to_numpy(zero_copy_only=False)[pieces.form_ids])
        for size in sorted(set(sizes.values()), reverse=True):
            firsts = at[at + size <= pieces.first_pieces[pieces.text_ids[at] + 1]]
            columns = firsts, pieces.text_ids[firsts], pieces.starts[firsts], pieces.ends[firsts + size - 1]
            for first, text_id, start, end in zip(*(column.tolist() for column in columns), strict=True):
                if (key := (text_id, pieces.joined[start:end].removesuffix("s"))) in meanings:
                    spans.append((first, first + size, meanings[key], LOWERED))
    uses = Matches(*np.array(sorted(spans, key=lambda span: span[0]), np.int64).reshape(-1, 4).T)
    return uses.take(uses.firsts >= np.maximum.accumulate(np.concatenate([[0], uses.stops]))[:-1])
