"""Where questions are answered."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from caue_ehr.criteria.questions import in_threads
from caue_ehr.jobs.ray.cluster import ray_session, running_cluster

P = TypeVar("P")
T = TypeVar("T")


def question_map(function: Callable[[P], T], parts: Iterable[P], /) -> Iterator[T]:
    """On the Ray cluster, if one is running and there are several shards. Starting one would take longer than asking."""
    if len(shards := list(parts)) < 2 or running_cluster() is None:
        yield from in_threads(function, shards)
        return
    with ray_session() as nodes:
        from caue_ehr.jobs.ray.ray_map import RayMap

        yield from RayMap.over(nodes)(function, shards)
