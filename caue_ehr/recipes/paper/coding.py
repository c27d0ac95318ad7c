"""Notes as the ids that an encoder reads: words for the GRU, word pieces for BERT."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from caue_ehr.features.content import Content, distinct, look_up
from caue_ehr.features.ragged import Ints, Ragged, offsets_of
from caue_ehr.recipes.paper.paper_model import Sequences
from caue_ehr.recipes.paper.snippets import padded
from caue_ehr.storage.damage import stored_file

ALPHABET = "alphabet.json"
MASKED_SHARE = 0.15
NAME_PIECES = 32

Pieces = Callable[[list[str]], Ragged]
"""The ids of each of some words."""


@dataclass(frozen=True)
class Alphabet:
    """An encoder's ids. BERT also has ids that open, close and mask a sequence, and a limit on its length."""

    size: int
    special: list[int]
    unknown: int = 0
    pad: int = 0
    first: int | None = None
    last: int | None = None
    mask: int | None = None
    limit: int | None = None

    @classmethod
    def of_bert(cls, tokenizer: Any, positions: int) -> "Alphabet":
        return cls(
            len(tokenizer),
            sorted(tokenizer.all_special_ids),
            tokenizer.unk_token_id,
            tokenizer.pad_token_id,
            tokenizer.cls_token_id,
            tokenizer.sep_token_id,
            tokenizer.mask_token_id,
            limit=min(positions, tokenizer.model_max_length) - 2,
        )

    def save(self, folder: Path) -> None:
        (folder / ALPHABET).write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Alphabet":
        with stored_file(folder / ALPHABET) as path:
            return cls(**json.loads(path.read_bytes()))

    def ordinary(self) -> Ints:
        return np.setdiff1d(np.arange(self.size), self.special)

    def snippet_range(self, shortest: int, longest: int) -> tuple[int, int]:
        longest = min(longest, self.limit or longest)
        return min(shortest, longest // 2), longest

    def sequences(self, rows: list[Ints], answers: list[Ints] | None = None) -> Sequences:
        if self.first is not None and self.last is not None:
            rows = [np.concatenate([[self.first], row, [self.last]]).astype(np.int64) for row in rows]
            answers = answers and [np.pad(row, 1, constant_values=-1) for row in answers]
        return Sequences(
            torch.from_numpy(padded(rows, self.pad)),
            torch.tensor([len(row) for row in rows]),
            torch.from_numpy(padded(answers, -1)) if answers else None,
        )


def hide_words(tokens: Ints, mask: int, vocabulary: Ints, rng: Generator) -> tuple[Ints, Ints]:
    """BERT's masking: of 15% of places, 80% get the mask and 10% a random token. Also the answers, -1 elsewhere."""
    chosen, way = rng.random(len(tokens)) < MASKED_SHARE, rng.random(len(tokens))
    hidden = np.where(way < 0.8, mask, np.where(way < 0.9, rng.choice(vocabulary, len(tokens)), tokens))
    return np.where(chosen, hidden, tokens), np.where(chosen, tokens, -1)


class WholeWords:
    """Gives each word the GRU's id. Id 0 stands for every unknown word."""

    def __init__(self, known: list[str]) -> None:
        self._rows = {word: row for row, word in enumerate(known)}

    def __call__(self, words: list[str]) -> Ragged:
        return Ragged(look_up(words, self._rows) + 1, np.arange(len(words) + 1))


@dataclass(frozen=True)
class WordPieces:
    """Gives each word BERT's ids.

    Each distinct word is split once. The space tells byte-level tokenizers that a word starts.
    """

    tokenizer: Any

    def __call__(self, words: list[str]) -> Ragged:
        options = {"add_special_tokens": False, "split_special_tokens": True}
        return Ragged.of(self.tokenizer([f" {word}" for word in words], **options)["input_ids"] if words else [])


def name_pieces(names: list[str], pieces: Pieces, alphabet: Alphabet) -> Ragged:
    """For BERT, which reads a concept's name as a short sentence."""
    coded = pieces([name.lower() for name in names])
    return Ragged.of(
        [coded[row][: min(NAME_PIECES, alphabet.limit or NAME_PIECES)].tolist() for row in range(len(coded))]
    )


def own_sentences(content: Content) -> Content:
    """Without boilerplate, except for patients who have nothing else."""
    own = content.weight == 1
    return content.reweighted(own | ~np.isin(content.patient, content.patient[own]))


def note_tokens(content: Content, pieces: Pieces) -> tuple[Ragged, Ints]:
    """Each note's ids, and its patient."""
    first_sentences = np.flatnonzero(np.diff(content.note, prepend=-1))
    coded = pieces(content.words).take(content.sentences.values)
    bounds = np.append(content.sentences.offsets[first_sentences], len(content.sentences.values))
    return Ragged(coded.values, coded.offsets[bounds]), content.patient[first_sentences]


def patient_concepts(content: Content, rows: dict[str, int]) -> Ragged:
    """Each patient's known concepts, sorted."""
    ids, mention_id = distinct(content.mentions["concept_id"])
    concept = look_up(ids, rows)[mention_id]
    patient = content.patient[content.mention_sentence].astype(np.int64)
    pairs = np.unique(((patient << 32) + concept)[concept >= 0])
    return Ragged(pairs & 0xFFFFFFFF, offsets_of(np.bincount(pairs >> 32, minlength=len(content.patient_ids))))
