"""Names and spans of text as 64-bit keys, so that a dictionary lookup is arithmetic on arrays.

A span's key is the sum of its words' hashes. The sum ignores order, which makes "cyst of the kidney" meet "renal cyst".
"""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from caue_ehr.concepts.wordlists import equivalents
from caue_ehr.storage.fingerprints import fingerprint
from caue_ehr.text.pieces import MARK, Flags, Ints, Pieces, batches, counts_before, expand, following, previous
from caue_ehr.text.remembered import Remembered
from caue_ehr.text.stems import IRREGULAR_PLURALS, lemma, stem_words

Keys = NDArray[np.uint64]

KEY_RULES = 3
"""Raise it with any change to how code makes a key, so that saved dictionaries are keyed anew."""

STOP_WORDS = "of the in on at to by for an his her their its due nos"
CASED, LOWERED, LEMMA, STEM = range(4)
KEYS = np.dtype([(name, np.uint64) for name in ("stems", "order", "lemmas", "lowered", "cased")])
_BRITISH = re.compile(r"(leuc)(?=[oe])|(?<=...i)s(?=ation|ed$)")  # Besides those that `lemma` knows
_ONE_WORD = re.compile(r"[^\W\d_][^\W_]*+(?:['’]s?)?(?:,? NOS)?")


@cache
def key_rules() -> str:
    """A fingerprint of how keys are made. Keys that were made under another value no longer meet the keys of text."""
    return fingerprint([KEY_RULES, STOP_WORDS, IRREGULAR_PLURALS, equivalents(), version("pystemmer")])


def unaccented(word: str) -> str:
    if word.isascii():
        return word
    return "".join(part for part in unicodedata.normalize("NFKD", word) if not unicodedata.combining(part))


def stem(word: str) -> str:
    """Snowball's, except where it would join strangers: prostate and prostatitis, family and familial."""
    root = stem_words([word])[0]
    return word if len(root) <= 4 or word.endswith(("itis", "ism", "family", "dissected")) else root


def plain_word(lowered: str) -> str:
    """The lemma, or the word that stands for all of its meaning."""
    singular = lemma(lowered)
    return equivalents().get(singular, singular)


def _hash(word: str) -> bytes:
    return hashlib.blake2s(word.encode(), digest_size=8).digest()


@Remembered
def _hashes(form: str) -> bytes:
    cased = form[:-1] if form[-1] == "s" and len(form) > 2 and form[:-1].isupper() else form  # UTIs
    lowered = unaccented(cased.lower())
    singular = plain_word(_BRITISH.sub(lambda found: "leuk" if found[1] else "z", lowered))
    root = stem(singular)
    plain = _hash(lowered)
    return b"".join([plain if word == lowered else _hash(word) for word in (cased, lowered, singular, root)])


class KeyedWords:
    """The pieces that count in a name: all but stop words, possessives and the marks that join words."""

    def __init__(self, pieces: Pieces, *, marks: bool) -> None:
        """In running text other marks stay, because no name reaches across them. In a name they are dropped."""
        apostrophe = pieces.marks("'’") & pieces.attached
        skipped = pieces.among(STOP_WORDS) | apostrophe | (previous(apostrophe) & pieces.among("s") & pieces.attached)
        skipped &= ~(previous(pieces.among("secondary")) & pieces.among("to"))  # It is no "secondary hypertension".
        # The sign in "D&C" counts as a word, or that would be the "D/C" of a discharge.
        self._is_mark = (pieces.initial_kinds == MARK) & ~(
            pieces.marks("&") & pieces.attached & following(pieces.attached)
        )
        if marks:
            skipped |= pieces.marks("-\u2010\u2011–/") & pieces.attached & following(pieces.attached)
            skipped |= pieces.marks(",") & following(pieces.among("type stage grade"))
        else:
            skipped |= self._is_mark
        self.pieces = pieces
        self.positions: Ints = np.flatnonzero(~skipped)
        self._kept = ~skipped
        self._form_ids = pieces.form_ids[self.positions]
        self._hashes = np.frombuffer(b"".join(_hashes.each(pieces.forms.to_pylist())), "<u8").reshape(-1, 4).T

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def before(self) -> Ints:
        """For each piece and for the end, how many words precede it."""
        return counts_before(self._kept)

    @cached_property
    def stems(self) -> Keys:
        return np.asarray(self._hashes[STEM].take(self._form_ids))

    @cached_property
    def is_mark(self) -> Flags:
        return np.asarray(self._is_mark[self.positions])

    def stem_sums(self, firsts: Ints, stops: Ints) -> Keys:
        """The `stems` key of spans of words."""
        spans, words = expand(firsts, stops)
        sums = np.zeros(len(firsts), np.uint64)
        np.add.at(sums, spans, self.stems[words])
        return sums

    def keys(self, firsts: Ints, stops: Ints) -> NDArray[np.void]:
        """The KEYS of spans of words. `order` also depends on where each stem stands."""
        spans, words = expand(firsts, stops)
        bounds = np.concatenate([[0], np.cumsum(stops - firsts)])
        hashes = self._hashes[:, self._form_ids[words]]
        placed = hashes[STEM] * (2 * (words - firsts[spans]) + 1).astype(np.uint64)
        keys = np.zeros(len(firsts), KEYS)
        for name, values in zip(KEYS.names or (), (hashes[STEM], placed, *hashes[LEMMA::-1]), strict=True):
            keys[name] = np.diff(np.cumsum(np.insert(values, 0, 0))[bounds])
        return keys


def name_keys(names: Sequence[str]) -> tuple[NDArray[np.void], Ints]:
    """The KEYS of whole names, and how many words each has.

    A name that its stop words and marks shrink to one word counts as having none: "AT III" must not match any "III".
    """
    keys, sizes = [], []
    for batch in batches(map(len, names)):
        words = KeyedWords(Pieces(names[batch]), marks=False)
        bounds = words.before[words.pieces.first_pieces]
        keys.append(words.keys(bounds[:-1], bounds[1:]))
        sizes.append(np.diff(bounds))
    counts = np.concatenate(sizes)
    counts[[row for row in np.flatnonzero(counts == 1).tolist() if not _ONE_WORD.fullmatch(names[row])]] = 0
    return np.concatenate(keys), counts
