"""A sparse matrix times a dense one, with torch's kernel for bags. It is several times as quick as scipy's."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.training.transfer import send

BLOCK_ROWS, BLOCK_ENTRIES = 2048, 40_000


class Sums(NamedTuple):
    """A sparse matrix by rows."""

    columns: Tensor
    weights: Tensor
    starts: Tensor

    def times(self, table: Tensor) -> Tensor:
        columns, weights, starts = (send(part, table.device) for part in self)
        return F.embedding_bag(columns, table, starts, mode="sum", per_sample_weights=weights)


def in_blocks(columns: Ints, weights: Floats, offsets: Ints) -> list[Sums]:
    """Torch gives each thread as many rows, so a block should hold rows of about one length."""
    by_entries = np.searchsorted(offsets, np.arange(0, offsets[-1], BLOCK_ENTRIES))
    edges = np.unique([*range(0, len(offsets) - 1, BLOCK_ROWS), *by_entries, len(offsets) - 1])
    return [
        Sums(*map(torch.from_numpy, (columns[own[0] : own[-1]], weights[own[0] : own[-1]], own[:-1] - own[0])))
        for own in (offsets[first : last + 1].astype(np.int32) for first, last in pairwise(edges))
    ]


def product(blocks: list[Sums], table: Tensor) -> Tensor:
    return torch.cat([block.times(table) for block in blocks])
