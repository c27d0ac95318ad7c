"""What the tagger does to the dictionary's matches: it joins neighbours, and follows the text's own abbreviations."""

from bisect import bisect_left

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.dictionary import LOWERED, REORDERED, Dictionary, Matches
from caue_ehr.concepts.keys import Words, expand, name_keys
from caue_ehr.concepts.vocabulary import Vocabulary
from caue_ehr.text.abbreviations import definitions
from caue_ehr.text.pieces import Ints, Pieces

BETWEEN = "a left right bilateral both involving affecting located upper lower"
MAX_BETWEEN = 2


def join_neighbours(
    words: Words, sentences: Ints, matches: Matches, dictionary: Dictionary, vocabulary: Vocabulary
) -> Matches:
    """Two mentions become one if their names together are a name: "carcinoma of the left breast", "HTN retinopathy"."""
    firsts, stops = np.searchsorted(words.positions, matches.firsts), np.searchsorted(words.positions, matches.stops)
    blockers = np.concatenate([[0], np.cumsum(~words.pieces.among(BETWEEN)[words.positions])])
    sentence_ids = np.searchsorted(sentences, matches.firsts, side="right")
    near = (firsts[1:] - stops[:-1] <= MAX_BETWEEN) & (blockers[firsts[1:]] == blockers[stops[:-1]])
    left = np.flatnonzero(near & (np.diff(sentence_ids) == 0))
    if not len(left):
        return matches
    both = np.concatenate([left, left + 1])
    concepts, concept_ids = np.unique(matches.concepts[both], return_inverse=True)
    named = name_keys(vocabulary.preferred_names.take(concepts).to_pylist())[0]["stems"][concept_ids].reshape(2, -1)
    written = words.keys(firsts[both], stops[both])["stems"].reshape(2, -1)
    joint = np.full(len(left), -1)
    for one, other in ((named, named), (named, written), (written, named), (written, written)):
        found = dictionary.concept_of(one[0] + other[1])
        joint = np.where(found >= 0, found, joint)
    left, joint = left[joint >= 0], joint[joint >= 0]
    free = np.diff(left, prepend=-2) > 1
    left, joint = left[free], joint[free]
    joined = Matches(matches.firsts[left], matches.stops[left + 1], joint, np.full(len(left), REORDERED))
    return _replace(matches, joined)


def follow_definitions(pieces: Pieces, matches: Matches) -> Matches:
    """Throughout a text, a short form that it defines means what its long form means, or else nothing."""
    starts, ends = pieces.starts[matches.firsts].tolist(), pieces.ends[matches.stops - 1].tolist()
    text_starts = pieces.text_starts.tolist()
    meanings: dict[tuple[int, str], int] = {}
    for short, long_start, long_end in definitions(pieces.joined):
        text_id = bisect_left(text_starts, long_end) - 1
        row = bisect_left(ends, long_end)
        # The mention must end the long form and make up most of it.
        named = row < len(ends) and ends[row] == long_end and starts[row] - long_start <= (long_end - long_start) / 2
        if long_start >= text_starts[text_id] and (named or row == 0 or ends[row - 1] <= long_start):
            meanings.setdefault((text_id, short.removesuffix("s")), int(matches.concepts[row]) if named else -1)
    uses = _uses(pieces, meanings)
    # A short form inside a longer mention stays part of it.
    rows = np.searchsorted(matches.stops, uses.firsts, side="right")
    firsts, stops = (np.append(column, len(pieces) + 1)[rows] for column in (matches.firsts, matches.stops))
    matches = _replace(matches, uses.take((firsts >= uses.stops) | ((firsts >= uses.firsts) & (stops <= uses.stops))))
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


def _replace(matches: Matches, new: Matches) -> Matches:
    """The new spans, and the old ones that they do not touch, in order."""
    kept = np.ones(len(matches.firsts), bool)
    kept[expand(np.searchsorted(matches.stops, new.firsts, "right"), np.searchsorted(matches.firsts, new.stops))[1]] = (
        False
    )
    merged = Matches(*(np.concatenate(columns) for columns in zip(matches.take(kept), new, strict=True)))
    return merged.take(np.argsort(merged.firsts))
