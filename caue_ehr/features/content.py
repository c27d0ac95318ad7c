"""Some patients' notes as arrays of sentences: the form in which training and embedding both read them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.features.ragged import Floats, Ints, Ragged, offsets_of, owners, spans
from caue_ehr.features.rules import RULES
from caue_ehr.features.statuses import Status, statuses_of, token_statuses
from caue_ehr.text.remembered import Remembered

Keys = NDArray[np.uint64]


@dataclass(frozen=True)
class Content:
    """Sentences run in the order of patient, note and place."""

    patient_ids: list[str]
    words: list[str]
    sentences: Ragged
    """Each sentence's tokens, as indices into `words`."""
    patient: Ints
    """For each sentence, an index into `patient_ids`."""
    note: Ints
    """For each sentence, its note's row in the table that was read."""
    number: Ints
    """For each sentence, its index within its note."""
    weight: Floats
    """For each sentence, what it counts for."""
    mentions: pa.Table
    mention_sentence: Ints
    mention_status: Ints
    token_status: Ints
    """For each value of `sentences`, the `Status` of the mention that it lies in."""

    @classmethod
    def of(cls, annotated: AnnotatedNotes, apart: Iterable[Status] = Status, rules: int = RULES) -> "Content":
        """The notes must be sorted by patient and time. A status that is not set apart is read as had."""
        notes, mentions = annotated.notes, annotated.mentions
        patient_ids, note_patient = distinct(notes["patient_id"])
        words, tokens = distinct(pc.list_flatten(notes["tokens"]))
        counts = pc.list_value_length(notes["sentence_lengths"]).to_numpy()
        note, first_sentence = owners(counts), offsets_of(counts)

        note_keys = (note_patient.astype(np.int64) << 32) + notes["note_index"].to_numpy()
        mentioned, mention_patient = distinct(mentions["patient_id"])
        mention_patient = look_up(mentioned, {patient: row for row, patient in enumerate(patient_ids)})[mention_patient]
        mention_keys = (mention_patient.astype(np.int64) << 32) + mentions["note_index"].to_numpy()
        sentence = first_sentence[np.searchsorted(note_keys, mention_keys)] + mentions["sentence"].to_numpy()
        sentences = Ragged(tokens, offsets_of(pc.list_flatten(notes["sentence_lengths"]).to_numpy()))
        status = statuses_of(mentions, apart, rules)
        return cls(
            patient_ids,
            words,
            sentences,
            patient=note_patient[note],
            note=note,
            number=np.arange(len(note)) - first_sentence[note],
            weight=np.ones(len(note), np.float32),
            mentions=mentions,
            mention_sentence=sentence,
            mention_status=status,
            token_status=token_statuses(words, sentences, mentions, sentence, status),
        )

    @cached_property
    def keys(self) -> Keys:
        """A hash of each sentence's tokens and their statuses. Spacing, case, numbers and dates do not matter."""
        lengths = self.sentences.lengths
        place = spans(np.zeros_like(lengths), lengths)
        apart = np.flatnonzero(self.token_status)
        place[apart] += self.token_status[apart].astype(np.int64) << 32
        mixed = _scrambled(hashes(self.words).take(self.sentences.values), place)
        return np.add.reduceat(mixed, self.sentences.offsets[:-1]) if len(lengths) else mixed

    @property
    def readings(self) -> Keys:
        """As `keys`, but also of each mention's concept, section and flags. Equal only within one `Content`."""
        read = np.zeros(len(self.mentions), np.int64)
        for name in ("concept_id", "section"):
            values = self.mentions[name].dictionary_encode().combine_chunks()
            read = read * (len(values.dictionary) + 1) + values.indices.fill_null(len(values.dictionary)).to_numpy()
        for flag in FLAGS:
            read = 2 * read + self.mentions[flag].to_numpy()
        keys = self.keys.copy()
        np.add.at(keys, self.mention_sentence, _scrambled(keys[self.mention_sentence], read))
        return keys

    def spread(self, of_sentence: Ints) -> tuple[Ints, Ints]:
        """Each sentence's value, for each token and for each mention."""
        return np.repeat(of_sentence, self.sentences.lengths), of_sentence[self.mention_sentence]

    def reweighted(self, weight: NDArray[Any]) -> "Content":
        """With these weights, and without the sentences whose weight is 0."""
        kept = weight > 0
        if kept.all():
            return replace(self, weight=weight.astype(np.float32))
        rows, kept_mentions = np.flatnonzero(kept), kept[self.mention_sentence]
        return replace(
            self,
            sentences=self.sentences.take(rows),
            patient=self.patient[rows],
            note=self.note[rows],
            number=self.number[rows],
            weight=weight[rows].astype(np.float32),
            mentions=self.mentions.filter(kept_mentions),
            mention_sentence=(np.cumsum(kept) - 1)[self.mention_sentence[kept_mentions]],
            mention_status=self.mention_status[kept_mentions],
            token_status=self.token_status[np.repeat(kept, self.sentences.lengths)],
        )

    def with_mentions(self, kept: NDArray[np.bool_]) -> "Content":
        return replace(
            self,
            mentions=self.mentions.filter(kept),
            mention_sentence=self.mention_sentence[kept],
            mention_status=self.mention_status[kept],
        )


def distinct(column: pa.ChunkedArray) -> tuple[list[str], Ints]:
    """A column's values in the order of first occurrence, and each row's index among them."""
    encoded = column.dictionary_encode().combine_chunks()
    if not pa.types.is_dictionary(column.type):
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    used = encoded.indices.dictionary_encode()
    return encoded.dictionary.take(used.dictionary).to_pylist(), used.indices.to_numpy()


def hashes(texts: Iterable[str]) -> Keys:
    """A 64-bit hash of each text. Saved models hold these values, so the function must never change."""
    return np.frombuffer(b"".join(_digest.each(texts)), "<u8")


@Remembered
def _digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=8).digest()


def _scrambled(keys: Keys, salts: Ints) -> Keys:
    """Saved models hold sums of these values too."""
    mixed = salts.astype(np.uint64)
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed += keys
    mixed ^= mixed >> np.uint64(31)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(29)
    return mixed


def look_up(keys: Iterable[str], rows: dict[str, int]) -> Ints:
    """Each key's row, or -1."""
    return np.fromiter(map(rows.get, keys, repeat(-1)), np.int32)
