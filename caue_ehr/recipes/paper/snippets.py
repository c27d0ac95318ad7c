"""Random snippets and their counterfactuals (sections 3.1 to 3.3 of the paper)."""

import numpy as np
from numpy.random import Generator

from caue_ehr.features.ragged import Ints, owners, spans

REPLACED_SHARE = (0.2, 1 / 3)


def cut_notes(lengths: Ints, shortest: int, longest: int, rng: Generator) -> tuple[Ints, Ints, Ints]:
    """Each snippet's note, start and length. A note that is too long is cut at random, and no token is lost."""
    notes, starts, sizes = [], [], []
    note, start = np.flatnonzero(lengths), np.zeros(np.count_nonzero(lengths), np.int64)
    while len(note):
        left = lengths[note] - start
        size = rng.integers(shortest, (left - shortest).clip(shortest, longest), endpoint=True)
        size = np.where(left > longest, size, left)
        notes.append(note)
        starts.append(start)
        sizes.append(size)
        note, start = note[size < left], (start + size)[size < left]
    return np.concatenate(notes), np.concatenate(starts), np.concatenate(sizes)


def corrupt(tokens: Ints, vocabulary: Ints, rng: Generator) -> Ints:
    """A copy with a fifth to a third of its tokens replaced by random ones."""
    places = rng.choice(len(tokens), max(1, round(rng.uniform(*REPLACED_SHARE) * len(tokens))), replace=False)
    copy = tokens.copy()
    copy[places] = rng.choice(vocabulary, len(places))
    return copy


def other_subjects(subjects_B: Ints, count: int, rng: Generator) -> Ints:
    """Shape (B, count): for each row of a batch, different rows of other people, or -1 when there are too few."""
    other_BB = subjects_B[:, None] != subjects_B
    chosen_BK = np.argsort(rng.random(other_BB.shape) - other_BB, axis=1)[:, :count]
    return np.where(np.take_along_axis(other_BB, chosen_BK, axis=1), chosen_BK, -1)


def concept_examples(own: Ints, total: int, positives: int, negatives: int, rng: Generator) -> Ints:
    """Rows of one concept from `own`, which is sorted, then concepts that are not in it (-1 if there are none)."""
    chosen = own[rng.permutation(len(own))[:positives]]
    others = np.full((len(chosen), negatives), -1, np.int64)
    if len(own) < total:
        rank = rng.integers(total - len(own), size=others.shape)
        others = rank + np.searchsorted(own - np.arange(len(own)), rank, side="right")
    return np.column_stack([chosen, others])


def padded(sequences: list[Ints], filler: int) -> Ints:
    lengths = np.array([len(sequence) for sequence in sequences])
    table = np.full((len(sequences), lengths.max()), filler, np.int64)
    table[owners(lengths), spans(np.zeros_like(lengths), lengths)] = np.concatenate(sequences)
    return table
