"""Batches of snippets. Negatives come from the batch, so that each snippet is encoded once."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from caue_ehr.features.lexicon import Lexicon
from caue_ehr.features.ragged import Ints, Ragged, owners
from caue_ehr.recipes.paper.coding import Alphabet, hide_words
from caue_ehr.recipes.paper.paper_model import Examples
from caue_ehr.recipes.paper.paper_settings import PaperSettings
from caue_ehr.recipes.paper.snippets import concept_examples, corrupt, cut_notes, other_subjects
from caue_ehr.training.steps import Batch, Share, deal


class SnippetBatches:
    """The batches of CAUE-GRU and CAUE-BERT.

    A batch's sequences are its own snippets, then corrupted copies of some, then (for BERT) concept names.
    """

    def __init__(self, prepared: Path, config: PaperSettings, share: Share) -> None:
        self.config, self.share = config, share
        self.concept_count = len(Lexicon.load(prepared / "model").concepts)
        self.alphabet = Alphabet.load(prepared / "model")
        self.vocabulary = self.alphabet.ordinary()
        self.tokens = Ragged.open(prepared / "tokens")
        self.concepts = Ragged.open(prepared / "concepts")
        self.names = Ragged.open(prepared / "names") if self.alphabet.mask is not None else None
        with np.load(prepared / "index.npz") as index:
            self.note_rows, self.note_patient = index["note_rows"], index["note_patient"]
            self.patient_rows, self.subjects = index["patient_rows"], index["subjects"]

    def snippets(self, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
        """A new cut of every note: each snippet's patient, and its start and end among all tokens."""
        sizes = self.alphabet.snippet_range(self.config.snippets.min_tokens, self.config.snippets.max_tokens)
        note, start, length = cut_notes(self.tokens.lengths[self.note_rows], *sizes, rng)
        start = start + self.tokens.offsets[self.note_rows[note]]
        return self.note_patient[note], start, start + length

    def epoch(self, number: int) -> tuple[int, Iterator[Batch]]:
        rng = np.random.default_rng([self.config.seed, number])
        patient, start, end = self.snippets(rng)
        steps = deal(rng.permutation(len(patient)), self.config.batch_size, self.share)
        return len(steps), (self._batch(patient[rows], start[rows], end[rows], rng) for rows in steps)

    def _batch(self, patient_B: Ints, start_B: Ints, end_B: Ints, rng: np.random.Generator) -> Batch:
        size, settings = len(patient_B), self.config.snippets
        negatives_BK, copied = self._document_negatives(patient_B, rng)
        source = np.concatenate([np.arange(size), copied])
        kept = rng.random((len(source), self.config.dimensions)) >= settings.dropout
        owners_C, concepts_CK = self._concept_examples(patient_B, rng)
        named = np.empty(0, np.int64)
        if self.names is not None:
            named = np.unique(concepts_CK[concepts_CK >= 0])
            concepts_CK = np.where(concepts_CK >= 0, len(source) + np.searchsorted(named, concepts_CK), -1)

        seeds = rng.integers(2**63, size=len(source))
        rows, answers = [], []
        for row in range(len(source) + len(named))[self.share.rows]:
            if self.names is not None and row >= len(source):
                tokens = self.names[named[row - len(source)]]
                answer = np.full(len(tokens), -1)
            else:
                tokens = self.tokens.values[start_B[source[row]] : end_B[source[row]]]
                tokens, answer = self._noised(tokens, row >= size, np.random.default_rng(seeds[row]))
            rows.append(tokens)
            answers.append(answer)

        dropout = (kept / (1 - settings.dropout)).astype(np.float32)
        examples = Examples(*map(torch.from_numpy, (patient_B, negatives_BK, dropout, owners_C, concepts_CK)))
        return Batch(self.alphabet.sequences(rows, answers), len(source) + len(named), examples, snippets=size)

    def _document_negatives(self, patient_B: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Each snippet's negatives, and the snippets that get a corrupted copy."""
        settings, subjects_B = self.config.snippets, self.subjects[patient_B]
        if not self.config.counterfactuals:
            # With no negative at all, the loss would fall to 0 by making every vector the same.
            return other_subjects(subjects_B, 1, rng), np.empty(0, np.int64)
        copied_B = rng.random(len(patient_B)) < settings.corrupted_share
        copy_B = np.where(copied_B, len(patient_B) + np.cumsum(copied_B) - 1, -1)
        return np.column_stack([other_subjects(subjects_B, settings.negatives, rng), copy_B]), np.flatnonzero(copied_B)

    def _concept_examples(self, patient_B: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        settings = self.config.concepts
        positives = settings.per_snippet if self.config.concept_weight else 0
        draws = rng.spawn(1)[0]  # Its own stream, so that λ = 0 leaves the snippets and their negatives as they are.
        examples = [
            concept_examples(self.concepts[row], self.concept_count, positives, settings.negatives, draws)
            for row in self.patient_rows[patient_B]
        ]
        return owners(np.array([len(rows) for rows in examples])), np.concatenate(examples).astype(np.int64)

    def _noised(self, tokens: Ints, is_copy: bool, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """A snippet's tokens as the encoder sees them, and the masked words' answers.

        A copy is masked like any snippet, or the mask would give it away, but it has no answers to learn.
        """
        tokens = corrupt(tokens, self.vocabulary, rng) if is_copy else tokens
        no_answers = np.full(len(tokens), -1)
        if self.alphabet.mask is None:
            return tokens, no_answers
        tokens, answers = hide_words(tokens, self.alphabet.mask, self.vocabulary, rng)
        return tokens, no_answers if is_copy else answers
