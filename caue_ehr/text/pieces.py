"""Many texts cut at once into words and marks, as arrays. Everything else in `text` and the tagger starts here."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.errors import CaueError
from caue_ehr.text.dictation import punctuated
from caue_ehr.text.identifiers import DATE_MARK

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

MAX_TEXT_CHARACTERS = 10_000_000
BATCH_CHARACTERS = 4_000_000
FEW_WORDS = 10
"""Comparing every piece with so many is quicker than looking each up."""
SPACE, MARK, LOWER, UPPER, DIGIT = range(5)


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] in "LM":
        return UPPER if character.isupper() else LOWER
    if category[0] == "N":
        return DIGIT
    return SPACE if category[0] == "Z" or (category in ("Cc", "Cf") and character != DATE_MARK) else MARK


_ASCII_KINDS = np.array([_kind(chr(code)) for code in range(128)], np.uint8)


class Pieces:
    """A piece is a run of letters and digits, or one other visible character.

    Positions count characters into `joined`. Work on strings is done once for each distinct piece, a *form*.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.joined = "\n" + "\n".join(map(punctuated, texts)) + "\n\n"
        self.text_starts: Ints = np.cumsum(np.fromiter(chain([0], map(len, texts)), np.int64) + 1)
        self._bytes = self.joined.encode(errors="replace")
        self._byte_at: Ints | None = None
        self.codes: NDArray[np.uint8] | NDArray[np.uint32] = np.frombuffer(self._bytes, np.uint8)
        kinds = _ASCII_KINDS
        if len(self._bytes) != len(self.joined):
            self._byte_at = np.flatnonzero(self.codes & 0xC0 != 0x80)
            self.codes = np.frombuffer(self.joined.encode("utf-32-le", errors="replace"), np.uint32)
            wide = np.unique(self.codes[self.codes > 127])
            kinds = np.resize(kinds, int(wide[-1]) + 1)
            kinds[wide] = [_kind(chr(code)) for code in wide.tolist()]
        self.kinds: NDArray[np.uint8] = kinds.take(self.codes)
        word, visible = self.kinds >= LOWER, self.kinds != SPACE
        edge = ~(word[1:] & word[:-1])
        self.starts: Ints = np.flatnonzero(edge & visible[1:]) + 1
        self.ends: Ints = np.flatnonzero(edge & visible[:-1]) + 1
        encoded = self.slices(self.starts, self.ends).dictionary_encode()
        self.forms: pa.Array = encoded.dictionary
        self.form_ids: Ints = encoded.indices.to_numpy().astype(np.int64)
        self._among: dict[str, Flags] = {}

    def __len__(self) -> int:
        return len(self.starts)

    def slices(self, starts: Ints, ends: Ints) -> pa.Array:
        """The text of spans that are in order and do not overlap."""
        if self._byte_at is not None:
            starts, ends = self._byte_at.take(starts), self._byte_at.take(ends)
        bounds = np.zeros(2 * len(starts) + 1, np.int32)
        bounds[1::2], bounds[2::2] = starts, ends
        buffers = pa.py_buffer(bounds), pa.py_buffer(self._bytes)
        return pa.StringArray.from_buffers(len(bounds) - 1, *buffers).take(np.arange(1, len(bounds), 2))

    @cached_property
    def lowered_forms(self) -> pa.Array:
        """Also with one kind of apostrophe."""
        return pc.replace_substring(pc.utf8_lower(self.forms), "’", "'")

    @cached_property
    def first_pieces(self) -> Ints:
        """Where each text's pieces begin, and then their total."""
        return np.searchsorted(self.starts, self.text_starts)

    @cached_property
    def text_ids(self) -> Ints:
        return np.repeat(np.arange(len(self.text_starts) - 1), np.diff(self.first_pieces))

    @cached_property
    def initial_kinds(self) -> NDArray[np.uint8]:
        return self.kinds[self.starts]

    @cached_property
    def attached(self) -> Flags:
        """Whether a piece follows the one before it with no space between."""
        return np.asarray(self.kinds[self.starts - 1] != SPACE)

    @cached_property
    def line_ends(self) -> Ints:
        """A carriage return ends a line too, unless a line feed follows it."""
        ends = np.flatnonzero((self.codes >= ord("\n")) & (self.codes <= ord("\r")))
        return ends.compress((self.codes[ends] != ord("\r")) | (self.codes.take(ends + 1, mode="clip") != ord("\n")))

    @cached_property
    def breaks_before(self) -> Ints:
        """How many line breaks lie between a piece and the one before it."""
        return np.bincount(np.searchsorted(self.starts, self.line_ends), minlength=len(self) + 1)[:-1]

    @cached_property
    def opens_line(self) -> Flags:
        return self.breaks_before > 0

    @cached_property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    @cached_property
    def starts_with_letter(self) -> Flags:
        return np.asarray((self.initial_kinds == LOWER) | (self.initial_kinds == UPPER))

    def among(self, words: str) -> Flags:
        """Whether each piece, in lower case, is one of these words, which spaces part."""
        if words not in self._among:
            (_, form_numbers, numbers), wanted = self._lowered_numbers, self._numbers_of(words)
            if len(wanted) > FEW_WORDS:
                found = np.isin(form_numbers, wanted).take(self.form_ids)
            else:
                found = np.zeros(len(self), bool)
                for number in wanted:
                    found |= numbers == number
            found.flags.writeable = False
            self._among[words] = found
        return self._among[words]

    def among_at(self, words: str, at: Ints, step: Ints | int = 0) -> Flags:
        """As `among`, for the pieces so many places after these. One outside their own text holds no word."""
        (number_of, _, numbers), there = self._lowered_numbers, at + step
        is_wanted = np.zeros(len(number_of), bool)
        is_wanted[self._numbers_of(words)] = True
        found = is_wanted.take(numbers.take(there, mode="clip")) & (there >= 0) & (there < len(self))
        found[found] = self.text_ids[there[found]] == self.text_ids.take(at[found], mode="clip")
        return np.asarray(found)

    def _numbers_of(self, words: str) -> list[int]:
        number_of = self._lowered_numbers[0]
        return [number_of[word] for word in words.split() if word in number_of]

    @cached_property
    def _lowered_numbers(self) -> tuple[dict[str, int], Ints, Ints]:
        """Each distinct form in lower case with a number, and that number for each form and for each piece."""
        encoded = self.lowered_forms.dictionary_encode()
        distinct = encoded.dictionary.to_pylist()
        numbers = encoded.indices.to_numpy().astype(np.min_scalar_type(len(distinct)))
        return dict(zip(distinct, range(len(distinct)), strict=True)), numbers, numbers.take(self.form_ids)

    def marks(self, characters: str) -> Flags:
        if len(characters) == 1 and characters != "'":
            if characters not in self._among:
                self._among[characters] = self._initial_codes == ord(characters)
                self._among[characters].flags.writeable = False
            return self._among[characters]
        return self.among(" ".join(characters))

    @cached_property
    def _initial_codes(self) -> NDArray[np.unsignedinteger[Any]]:
        return self.codes.take(self.starts)

    def numbered(self, words: pa.Array) -> Ints:
        """For each form, its place in lower case among these words, or else their number."""
        return np.asarray(pc.index_in(self.lowered_forms, words).fill_null(len(words)), np.int64)

    def shouted(self, at: Ints) -> Flags:
        """Whether these pieces start and end with a capital."""
        return np.asarray((self.initial_kinds[at] == UPPER) & (self.kinds[self.ends[at] - 1] == UPPER))


class KeyIndex:
    """Sorted integers to look many others up in. Most miss, and their low bits tell so without a search."""

    def __init__(self, keys: NDArray[np.integer[Any]]) -> None:
        self._keys, self._bits = keys, (1 << (64 * len(keys)).bit_length()) - 1
        self._may_hold = np.zeros(self._bits + 1, bool)
        self._may_hold[keys & self._bits] = True

    def rows(self, wanted: NDArray[np.integer[Any]]) -> Ints:
        """The place of each among the keys, or -1."""
        rows, likely = np.full(len(wanted), -1), np.flatnonzero(self._may_hold.take(wanted.view(np.int64) & self._bits))
        at = np.searchsorted(self._keys, sought := wanted.take(likely))
        rows[likely] = np.where(self._keys.take(at, mode="clip") == sought, at, -1)
        return rows


def previous(flags: Flags, steps: int = 1) -> Flags:
    """For each piece, the flag of the piece that many places earlier."""
    return np.concatenate([np.zeros(min(steps, len(flags)), bool), flags[:-steps]])


def following(flags: Flags, steps: int = 1) -> Flags:
    """For each piece, the flag of the piece that many places later."""
    return np.concatenate([flags[steps:], np.zeros(min(steps, len(flags)), bool)])


def latest(marks: Ints, positions: Ints) -> Ints:
    """For each position, the last of the sorted marks at or before it, or -1."""
    return np.concatenate([[-1], marks])[np.searchsorted(marks, positions, side="right")]


def earliest(marks: Ints, positions: Ints, otherwise: int) -> Ints:
    """For each position, the first of the sorted marks at or after it."""
    return np.concatenate([marks, [otherwise]])[np.searchsorted(marks, positions)]


def counts_before(flags: Flags) -> Ints:
    """For each position and for the end, how many flags are set before it."""
    counts = np.zeros(len(flags) + 1, np.int64)
    counts[1:] = flags
    return np.cumsum(counts, out=counts)


def expand(firsts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every position in every range, each beside the number of its range."""
    counts = stops - firsts
    ranges = np.repeat(np.arange(len(firsts)), counts)
    return ranges, np.arange(len(ranges)) + (stops - np.cumsum(counts))[ranges]


def covered(firsts: Ints, stops: Ints, size: int) -> Flags:
    """Whether each position lies in any of the ranges."""
    flags = np.zeros(size, bool)
    flags[expand(firsts, stops)[1]] = True
    return flags


def check_length(length: int) -> None:
    if length > MAX_TEXT_CHARACTERS:
        raise CaueError(f"A note has {length:,} characters; the limit is {MAX_TEXT_CHARACTERS:,}. Split it.")


def batches(lengths: Iterable[int]) -> Iterator[slice]:
    """Runs of texts that are cut together. There is always one. A text over the limit is refused."""
    sizes = np.fromiter(lengths, np.int64)
    check_length(int(sizes.max(initial=0)))
    ends, start = np.cumsum(sizes + 1), 0
    while True:
        limit = (ends[start - 1] if start else 0) + BATCH_CHARACTERS + 1
        stop = min(max(start + 1, int(np.searchsorted(ends, limit, "right"))), len(sizes))
        yield slice(start, stop)
        if (start := stop) == len(sizes):
            return
