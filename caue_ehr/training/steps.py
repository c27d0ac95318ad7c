"""What the loop asks of a recipe's data.

Every worker plans the same batch from the seed, the epoch and the step, and reads only its share of it. So the
update does not depend on the number of workers, and a resumed run repeats an undisturbed one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from caue_ehr.errors import CaueError
from caue_ehr.features.ragged import Ints


@dataclass(frozen=True)
class Share:
    """Worker `rank` of `workers` takes every `workers`-th row."""

    rank: int = 0
    workers: int = 1

    @property
    def rows(self) -> slice:
        return slice(self.rank, None, self.workers)


@dataclass(frozen=True)
class Batch:
    inputs: Any
    """What the model encodes of this worker's share."""
    rows: int
    """How many rows all workers encode together."""
    targets: Any
    """What the model's losses need beside all encoded rows."""
    snippets: int


class Batches(Protocol):
    def epoch(self, number: int) -> tuple[int, Iterator[Batch]]:
        """The count of steps, and their batches."""


def deal(order: Ints, batch_size: int, share: Share) -> list[Ints]:
    """Batches of at least `batch_size`, where there are as many. The remainder is spread, so no batch is tiny."""
    if min(len(order), batch_size) < share.workers:
        raise CaueError(
            f"A batch of {min(len(order), batch_size)} snippets cannot be shared by {share.workers} workers. "
            "Lower cluster.workers."
        )
    return list(np.array_split(order, max(1, len(order) // batch_size)))
