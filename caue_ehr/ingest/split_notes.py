"""One note from its rows, which are either its lines or pieces that a warehouse cut wherever a column was full."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from math import log10

from caue_ehr.text.english import english

NO_SEPARATOR = "none"
USUAL_WIDTHS = {250, 254, 255, 256, 500, 512, 1000, 1024, 1950, 2000, 2048, 3000, 4000, 4096, 8000, 32000, 32767}
WIDE = 200
"""No screen wraps lines at this many characters."""
LONGEST_WORD = 40
FEW_SPACES = 8
SURE = 3.0
"""Odds of a thousand to one. Odds and shares are given as their log10."""
OWN_WORD_SHARE = -5.0

_WORD = re.compile(r"[^\W\d_]+")
_ENDS_A_LINE = re.compile(r"(?:[.:!?>}][\"')\]]?|\\par|\n)\s*\Z")
_MARKUP = re.compile(r"[\s\ufeff]*(?:\{\\rtf|<[a-z!?])", re.IGNORECASE)


def joined_lines(texts: Sequence[str], separator: str | None) -> str:
    """The rows with this separator between them. Without one, lines get a line end and pieces get what they lost."""
    if separator is not None:
        return ("" if separator == NO_SEPARATOR else separator).join(texts)
    filled = [text for text in texts if text]
    if len(filled) < 2:
        return "".join(filled)
    if _are_padded(filled):
        return _from_lines(texts)
    room = _room_left(filled)
    if room and max(room) <= FEW_SPACES and _MARKUP.match(filled[0]):  # In RTF the number of spaces counts.
        return "".join(text + " " * spaces for text, spaces in zip(filled, [*room, 0], strict=True))
    odds = _odds_of_a_cut_word(filled)
    return _from_pieces(filled, odds, room) if _are_pieces(filled, odds, room) else _from_lines(texts)


def _are_padded(texts: Sequence[str]) -> bool:
    """A CHAR column fills each line up with spaces."""
    return len(set(map(len, texts))) == 1 and all(text.endswith("  ") for text in texts)


def _room_left(texts: Sequence[str]) -> list[int]:
    """How far each row but the last is from filling its column. Empty if the rows show no width.

    A width may count characters, UTF-16 units or bytes.
    """
    found = []
    for sizes in (
        [len(text) for text in texts],
        [len(text.encode("utf-16-le", "replace")) // 2 for text in texts],
        [len(text.encode("utf-8", "replace")) for text in texts],
    ):
        longest, leading = max(sizes), sizes[:-1]
        widths = [width for width in USUAL_WIDTHS if 0 <= width - longest <= 2 and leading.count(longest) < 3]
        if widths or leading.count(longest) > 1:
            found.append([min(widths, default=longest) - size for size in leading])
    return min(found, key=sum, default=[])


def _are_pieces(texts: Sequence[str], odds: Sequence[float], room: Sequence[int]) -> bool:
    cut_words, leading = sum(own >= SURE for own in odds), texts[:-1]
    shortest, longest = min(map(len, leading)), max(map(len, texts))
    if 3 * cut_words >= len(odds):
        return True
    if room and max(room) <= FEW_SPACES and (cut_words or shortest >= WIDE):
        return True
    could_be_lines = shortest < WIDE and not any("\n" in text.strip() for text in texts)
    # Paragraphs may be of like length too, but they end where a sentence does.
    ended = sum(bool(_ENDS_A_LINE.search(text[-LONGEST_WORD:])) for text in leading)
    return shortest >= 0.8 * longest and not could_be_lines and 2 * ended <= len(leading)


def _from_lines(texts: Sequence[str]) -> str:
    lines = (one if one.endswith("\n") or other.startswith("\n") else f"{one}\n" for one, other in pairwise(texts))
    return "".join(lines) + texts[-1]


def _from_pieces(texts: Sequence[str], odds: Sequence[float], room: Sequence[int]) -> str:
    """Exports trim a piece's spaces, or cut at a space and leave it out. Such a piece is mostly short of the width."""
    all_are_full = bool(room) and not any(room)
    if any(text[-1] in " \t" for text in texts[:-1]) or (all_are_full and len(room) > 2):
        return "".join(texts)
    keeps_starts = any(text[0] in " \t" for text in texts[1:])
    cuts_words = all_are_full or max(odds) >= SURE

    def lost_a_space(place: int) -> bool:
        if texts[place][-1].isspace() or texts[place + 1][0].isspace():
            return False
        if not room:
            return odds[place] <= 0
        if room[place]:
            return odds[place] < (SURE if keeps_starts or cuts_words else 1)
        return not keeps_starts and odds[place] <= (-SURE - 1 if cuts_words else 0)

    return "".join(text + " " * lost_a_space(place) for place, text in enumerate(texts[:-1])) + texts[-1]


def _odds_of_a_cut_word(texts: Sequence[str]) -> list[float]:
    """For each seam, how much likelier its letters are as one word than as two.

    A word is one of English, or one that the note has away from the seams, as it may a drug's name.
    """
    own = {word for text in texts for word in _WORD.findall(f"x{text}x".lower())[1:-1] if len(word) > 2}
    shares = _english_shares()

    def share(word: str) -> float:
        known = shares.get(word, -5 - 0.9 * len(word))  # The longer, the less likely an unknown word is.
        return max(known, OWN_WORD_SHARE) if word in own else known

    def odds(one: str, other: str) -> float:
        backwards, start = _WORD.match(one[: -LONGEST_WORD - 1 : -1]), _WORD.match(other[:LONGEST_WORD])
        if not (backwards and start):
            return float(bool(re.fullmatch(r"[\d.]\d|[^\s][-/'.,;:)%]|[-/'(][^\s]", one[-1] + other[0])))
        left, right = backwards[0][::-1], start[0]
        if left[-1].islower() and right[0].isupper() and len(left) > 2:
            return -2 * SURE if {left.lower(), right.lower()} <= shares.keys() else -1
        whole = (left + right).lower()
        found = share(whole) - share(left.lower()) - share(right.lower())
        # Any two unknown words are likelier as one, and two abbreviations often spell a word.
        is_sure = (whole in shares or whole in own) and not ((left + right).isupper() and len(whole) < 6)
        return found if is_sure else min(found, 1)

    return [odds(one, other) for one, other in pairwise(texts)]


@cache
def _english_shares() -> Mapping[str, float]:
    words = english().word_frequency
    return {word: log10(count / words.total_words) for word, count in words.items()}
