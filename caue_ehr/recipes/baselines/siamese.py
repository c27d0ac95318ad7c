"""siamese2user: a feed-forward network draws a patient's vector towards a GRU's reading of the patient's notes.

The paper leaves the network's input open. A free table of patients learns almost nothing from a small corpus and has
no row for a new patient, so the input is the mean of the patient's word vectors.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from caue_ehr.ingest.splitting import subject_numbers
from caue_ehr.recipes.baselines.documents import BaselineInputs, Ids, Vectors, standardised
from caue_ehr.recipes.baselines.networks import fit_network
from caue_ehr.recipes.paper.gru import SnippetGRU
from caue_ehr.training.steps import Batch
from caue_ehr.training.trainable import Trainable

WINDOW_TOKENS = 128
CONCEPTS_PER_NOTE = 8
BATCH_SIZE = 32
TEMPERATURE = 0.1


def siamese2user(inputs: BaselineInputs) -> Vectors:
    return _train(inputs, with_concepts=False)


def siamese2user_with_concepts(inputs: BaselineInputs) -> Vectors:
    """A second task draws the patient towards its concepts."""
    return _train(inputs, with_concepts=True)


def _train(inputs: BaselineInputs, with_concepts: bool) -> Vectors:
    torch.manual_seed(inputs.config.seed)
    model = _Towers(inputs, with_concepts)
    fit_network("siamese2user", model, _NoteWindows(inputs, with_concepts), inputs.config)
    with torch.no_grad():
        vectors: Vectors = model.patient_tower(model.patients_ND).numpy()
    return vectors


@dataclass(frozen=True)
class _Windows:
    owners: list[int]
    windows: list[Tensor]
    concepts: dict[int, Ids]
    """By the rows whose patient has any."""


class _Towers(Trainable):
    def __init__(self, inputs: BaselineInputs, with_concepts: bool) -> None:
        super().__init__({"note": 1, "concept": 1})
        means, size = [inputs.words.mean(inputs.word_vectors)], inputs.config.dimensions
        if with_concepts:
            means.append(inputs.concepts.mean(inputs.concept_vectors))
        self.patients_ND = torch.from_numpy(
            np.hstack([standardised(m, inputs.train) * m.shape[1] ** 0.5 for m in means])
        )
        self.subjects_N = torch.from_numpy(subject_numbers(inputs.corpus.patients))
        self.patient_tower = nn.Sequential(nn.Linear(self.patients_ND.shape[1], size), nn.Tanh(), nn.Linear(size, size))
        self.note_tower = SnippetGRU(torch.from_numpy(inputs.word_vectors), size, dropout=0.2)
        if with_concepts:
            start = nn.EmbeddingBag.from_pretrained(torch.tensor(inputs.concept_vectors), freeze=False)
            self.concept_tower = nn.Sequential(start, nn.Linear(start.embedding_dim, size))

    def forward(self, batch: _Windows) -> tuple[Tensor, ...]:
        lengths_B = torch.tensor([len(window) for window in batch.windows])
        patient_BD = self.patient_tower(self.patients_ND[batch.owners])
        return patient_BD, self.note_tower(pad_sequence(batch.windows, batch_first=True), lengths_B)

    def losses(self, encoded: tuple[Tensor, ...], batch: _Windows) -> dict[str, Tensor]:
        (patient_BD, note_BD), subjects_B = encoded, self.subjects_N[batch.owners]
        terms = {"note": _distance_loss(patient_BD, note_BD, subjects_B), "concept": torch.zeros(())}
        if rows := list(batch.concepts):
            concept_BD = self.concept_tower(torch.from_numpy(np.stack(list(batch.concepts.values()))))
            terms["concept"] = _distance_loss(patient_BD[rows], concept_BD, subjects_B[rows])
        return terms


class _NoteWindows:
    def __init__(self, inputs: BaselineInputs, with_concepts: bool) -> None:
        self._concepts = inputs.concepts if with_concepts else None
        self._notes = [(int(owner), ids) for owner in np.flatnonzero(inputs.train) for ids in inputs.words.notes[owner]]
        self._rng = np.random.default_rng(inputs.config.seed)
        self._orders = [torch.randperm(len(self._notes)) for _ in range(inputs.config.epochs)]

    def epoch(self, number: int) -> tuple[int, Iterator[Batch]]:
        steps = self._orders[number].split(BATCH_SIZE)
        return len(steps), map(self._batch, steps)

    def _batch(self, rows: Tensor) -> Batch:
        owners, notes = zip(*(self._notes[row] for row in rows.tolist()), strict=True)
        windows = [_window(note, self._rng) for note in notes]
        concepts = {
            row: self._rng.choice(self._concepts.ids(owner), CONCEPTS_PER_NOTE)
            for row, owner in enumerate(owners)
            if self._concepts and self._concepts.notes[owner]
        }
        batch = _Windows(list(owners), windows, concepts)
        return Batch(batch, len(rows), batch, len(rows))


def _window(note: Ids, generator: np.random.Generator) -> Tensor:
    start = generator.integers(max(len(note) - WINDOW_TOKENS, 0) + 1)
    return torch.from_numpy(note[start : start + WINDOW_TOKENS].astype(np.int64))


def _distance_loss(patient_BD: Tensor, item_BD: Tensor, subjects_B: Tensor) -> Tensor:
    """The cross-entropy of each patient's own item against those of the batch's other subjects, by cosine."""
    cosines_BB = F.normalize(patient_BD) @ F.normalize(item_BD).T
    siblings_BB = (subjects_B[:, None] == subjects_B).fill_diagonal_(False)
    return F.cross_entropy(cosines_BB.masked_fill(siblings_BB, -torch.inf) / TEMPERATURE, torch.arange(len(item_BD)))
