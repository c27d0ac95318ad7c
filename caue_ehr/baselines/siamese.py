"""siamese2user: a feed-forward network draws a patient's vector towards a GRU's reading of the patient's notes.

The paper leaves the network's input open. A free table of patients learns almost nothing from a small corpus and has
no row for a new patient, so the input is the mean of the patient's word vectors.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from caue_ehr.baselines.documents import Ids, Inputs, Vectors, standardised
from caue_ehr.corpus.split import subject_numbers
from caue_ehr.model.gru import SnippetGRU

WINDOW_TOKENS = 128
CONCEPTS_PER_NOTE = 8
BATCH_SIZE = 32
LEARNING_RATE = 1e-3
TEMPERATURE = 0.1


def siamese2user(inputs: Inputs) -> Vectors:
    return _train(inputs, with_concepts=False)


def siamese2user_with_concepts(inputs: Inputs) -> Vectors:
    """A second task draws the patient towards its concepts."""
    return _train(inputs, with_concepts=True)


def _train(inputs: Inputs, with_concepts: bool) -> Vectors:
    config, words = inputs.config, inputs.words
    means = [words.mean(inputs.word_vectors)]
    if with_concepts:
        means.append(inputs.concepts.mean(inputs.concept_vectors))
    patients_ND = torch.from_numpy(np.hstack([standardised(m, inputs.train) * m.shape[1] ** 0.5 for m in means]))
    subjects_N = torch.from_numpy(subject_numbers(inputs.corpus.patients))

    torch.manual_seed(config.seed)
    generator = np.random.default_rng(config.seed)
    size = config.dimensions
    patient_tower = nn.Sequential(nn.Linear(patients_ND.shape[1], size), nn.Tanh(), nn.Linear(size, size))
    note_tower = SnippetGRU(torch.from_numpy(inputs.word_vectors), size, dropout=0.2)
    towers = nn.ModuleList([patient_tower, note_tower])
    if with_concepts:
        start = nn.EmbeddingBag.from_pretrained(torch.tensor(inputs.concept_vectors), freeze=False)
        concept_tower = nn.Sequential(start, nn.Linear(start.embedding_dim, size))
        towers.append(concept_tower)
    optimizer = torch.optim.Adam(towers.parameters(), lr=LEARNING_RATE, fused=True)

    notes = [(int(patient), ids) for patient in np.flatnonzero(inputs.train) for ids in words.notes[patient]]
    batches = [batch for _ in range(config.epochs) for batch in torch.randperm(len(notes)).split(BATCH_SIZE)]
    for batch in tqdm(batches, desc="siamese2user", unit="step", leave=False, disable=None):
        owners = [notes[note][0] for note in batch.tolist()]
        windows = [_window(notes[note][1], generator) for note in batch.tolist()]
        patient_BD = patient_tower(patients_ND[owners])
        note_BD = note_tower(pad_sequence(windows, batch_first=True), torch.tensor([len(w) for w in windows]))
        loss = _distance_loss(patient_BD, note_BD, subjects_N[owners])
        if with_concepts and (rows := [row for row, owner in enumerate(owners) if inputs.concepts.notes[owner]]):
            drawn = np.stack([generator.choice(inputs.concepts.ids(owners[row]), CONCEPTS_PER_NOTE) for row in rows])
            concept_BD = concept_tower(torch.from_numpy(drawn))
            loss = loss + _distance_loss(patient_BD[rows], concept_BD, subjects_N[owners][rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        vectors: Vectors = patient_tower(patients_ND).numpy()
    return vectors


def _window(note: Ids, generator: np.random.Generator) -> Tensor:
    start = generator.integers(max(len(note) - WINDOW_TOKENS, 0) + 1)
    return torch.from_numpy(note[start : start + WINDOW_TOKENS].astype(np.int64))


def _distance_loss(patient_BD: Tensor, item_BD: Tensor, subjects_B: Tensor) -> Tensor:
    """By cosine, a patient must be nearer to its own item than to those of the batch's other subjects."""
    cosines_BB = F.normalize(patient_BD) @ F.normalize(item_BD).T
    siblings_BB = (subjects_B[:, None] == subjects_B).fill_diagonal_(False)
    return F.cross_entropy(cosines_BB.masked_fill(siblings_BB, -torch.inf) / TEMPERATURE, torch.arange(len(item_BD)))
