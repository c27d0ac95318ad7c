"""Where `caue embed` does its work."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

import joblib

from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.jobs.ray.cluster import ray_session, running_cluster
from caue_ehr.recipes.catalog import recipe_for

P = TypeVar("P")
T = TypeVar("T")

PARTS_WORTH_A_START = 8
"""Fewer are done sooner in this process than with the start of a cluster."""


@dataclass(frozen=True)
class EmbeddingMap:
    """On the Ray cluster if one is running. Otherwise on one of its own for much text, and here for little."""

    model: SavedModel

    def __call__(self, function: Callable[[P], T], parts: Iterable[P], /) -> Iterator[T]:
        head = list(islice(rest := iter(parts), PARTS_WORTH_A_START))
        with_torch = recipe_for(self.model.config).embeds_with_torch  # Torch uses every core by itself.
        gains = len(head) == PARTS_WORTH_A_START and joblib.cpu_count() > 1 and not with_torch
        if not gains and running_cluster() is None:
            yield from map(function, chain(head, rest))
            return
        with ray_session() as nodes:
            from caue_ehr.jobs.ray.ray_map import RayMap

            yield from RayMap.over(nodes, with_torch and any(node.gpus for node in nodes))(function, chain(head, rest))
