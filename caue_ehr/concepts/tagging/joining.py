"""Names that a text gives in parts: "cancer of the left breast", "creatinine was high", "fibrillation, atrial"."""

import numpy as np

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.tagging.best_matches import qualifies_next_word
from caue_ehr.concepts.tagging.dictionary import REORDERED, Dictionary, Matches
from caue_ehr.concepts.tagging.keys import KeyedWords, Keys
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import MARK, Flags, Ints, counts_before, covered, following

MAX_BETWEEN = 4
MAX_TURNED = 2


class Joiner:
    def __init__(self, dictionary: Dictionary, roles: Ints, between: str) -> None:
        self._dictionary, self._between = dictionary, between
        self._roles = roles
        self._preferred = np.append(dictionary.preferred_stems(len(roles)), np.uint64(0))

    def join(self, layout: Layout, words: KeyedWords, matches: Matches) -> Matches:
        return self._turned(layout, words, self._neighbours(layout, words, matches))

    def _neighbours(self, layout: Layout, words: KeyedWords, matches: Matches) -> Matches:
        """A mention and the next mention or word become one if their names together are a name."""
        pieces = layout.pieces
        is_other = ~pieces.among(self._between).take(words.positions)
        others, others_before = np.append(np.flatnonzero(is_other), -1), counts_before(is_other)
        first, stop = words.before[matches.firsts], words.before[matches.stops]
        beside = others[np.concatenate([others_before[first] - 1, others_before[stop]])]
        free = np.zeros(len(pieces), bool)
        free[words.positions[beside[(beside >= 0) & pieces.starts_with_letter[words.positions[beside]]]]] = True
        parts = _with_words(matches, free & ~covered(matches.firsts, matches.stops, len(pieces)))
        firsts, stops = words.before[parts.firsts], words.before[parts.stops]
        near = (firsts[1:] - stops[:-1] <= MAX_BETWEEN) & (others_before[firsts[1:]] <= others_before[stops[:-1]])
        near &= (np.diff(layout.sentence_ids[parts.firsts]) == 0) & (
            np.maximum(parts.concepts[1:], parts.concepts[:-1]) >= 0
        )
        left = np.flatnonzero(near & ~qualifies_next_word(pieces, parts.stops[1:]))
        both = np.concatenate([left, left + 1])
        written = words.stem_sums(firsts[both], stops[both]).reshape(2, -1)
        named = self._named(parts.concepts[both].reshape(2, -1), written)
        joint = self._first_found([one[0] + other[1] for one in (written, named) for other in (written, named)])
        # The whole is of the kind of its head. Were any word to make a procedure, "muscles were separated" would.
        one, other = np.append(self._roles, 0)[parts.concepts[both]].reshape(2, -1)
        kinds = ((one | other) & ~Role.SITE) | (one & other)
        kinds[kinds & Role.PROCEDURE == 0] |= Role.PROBLEM | Role.NORMAL
        known = (joint >= 0) & (self._roles[joint] & kinds > 0)
        left, joint = left[known], joint[known]
        free = np.diff(left, prepend=-2) > 1
        left, joint = left[free], joint[free]
        return matches.replaced_by(Matches(parts.firsts[left], parts.stops[left + 1], joint, 0 * left + REORDERED))

    def _turned(self, layout: Layout, words: KeyedWords, matches: Matches) -> Matches:
        """A head, a comma and a qualifier that ends the item. "Hypertension, renal disease" stays two problems."""
        pieces = layout.pieces
        closes = np.append(pieces.initial_kinds == MARK, True)
        closes[layout.sentences] = True
        last_of_other = np.zeros(len(pieces) + 1, bool)
        last_of_other[matches.stops[self._roles[matches.concepts] != Role.SITE]] = True
        before_comma = following(pieces.marks(",")) & (following(closes, 3) | following(closes, 4))[:-1]
        free = before_comma & ~covered(matches.firsts, matches.stops, len(pieces)) & (pieces.initial_kinds != MARK)
        heads = _with_words(matches.take(self._roles[matches.concepts] & Role.PROBLEM > 0), free)
        heads = heads.take(before_comma[heads.stops - 1])
        first, comma = words.before[heads.firsts], words.before[heads.stops]
        written = words.stem_sums(first, comma)
        limits = layout.sentence_around(heads.firsts)[1]
        joint, stops = np.full(len(first), -1), heads.stops.copy()
        for size in range(1, MAX_TURNED + 1):
            stop = np.minimum(heads.stops + 1 + size, len(pieces))
            own = np.flatnonzero((heads.stops + 1 + size <= limits) & closes[stop] & ~last_of_other[stop])
            own = own[words.before[stop[own]] - comma[own] == size + 1]
            tail = words.stem_sums(comma[own] + 1, comma[own] + 1 + size)
            found = self._first_found([written[own] + tail, self._named(heads.concepts[own], written[own]) + tail])
            named = (found >= 0) & (self._roles[found] & Role.PROBLEM > 0)
            joint[own[named]], stops[own[named]] = found[named], stop[own[named]]
        return matches.replaced_by(Matches(heads.firsts, stops, joint, 0 * stops + REORDERED).take(joint >= 0))

    def _named(self, concepts: Ints, written: Keys) -> Keys:
        return np.where(self._preferred[concepts] > 0, self._preferred[concepts], written)

    def _first_found(self, keys: list[Keys]) -> Ints:
        found = self._dictionary.concept_of(np.concatenate(keys)).reshape(len(keys), -1)
        return np.asarray(found[(found >= 0).argmax(axis=0), np.arange(found.shape[1])])


def _with_words(matches: Matches, words: Flags) -> Matches:
    """Also these single pieces, without a concept."""
    at = np.flatnonzero(words)
    return matches.replaced_by(Matches(at, at + 1, np.full(len(at), -1), np.full(len(at), REORDERED)))
