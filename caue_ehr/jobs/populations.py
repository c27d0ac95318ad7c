"""The patients that a question is asked of, and where it is answered."""

import shutil
import weakref
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from caue_ehr.cohorts.population import Population
from caue_ehr.config.build import BuildConfig
from caue_ehr.criteria.questions import in_threads
from caue_ehr.errors import CaueError
from caue_ehr.jobs.ray.cluster import ray_session, running_cluster
from caue_ehr.storage.scratch import new_scratch

P = TypeVar("P")
T = TypeVar("T")


def population_of(corpus: Any, model: Path | None = None) -> Population:
    """Of a corpus's folder, or of a DataFrame of notes, whose corpus lasts as long as the result."""
    if corpus is None or isinstance(corpus, str | PathLike):
        return Population.open(None if corpus is None else Path(corpus), model, on_the_cluster)
    if not hasattr(corpus, "columns"):
        raise CaueError(f"Expected a corpus's folder or a DataFrame of notes; got {type(corpus).__name__}.")
    if model:
        raise CaueError("A model has the vectors of a corpus's patients. Give it with that corpus's folder.")
    from caue_ehr.etl.local_build import build_in_memory

    folder = new_scratch()
    try:
        build_in_memory(corpus, BuildConfig(), folder)
        population = Population.open(folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(population, shutil.rmtree, folder, ignore_errors=True).atexit = False
    return population


def on_the_cluster(function: Callable[[P], T], parts: Iterable[P], /) -> Iterator[T]:
    """If one is running, and there are several shards. Starting one would take longer than asking here."""
    if len(shards := list(parts)) < 2 or running_cluster() is None:
        yield from in_threads(function, shards)
        return
    with ray_session() as nodes:
        from caue_ehr.jobs.ray.ray_map import RayMap

        yield from RayMap.over(nodes)(function, shards)
