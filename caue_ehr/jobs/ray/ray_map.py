"""The `map` through which a job runs its stages on the cluster, a part at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError

from caue_ehr.corpus.reader import Shard
from caue_ehr.errors import CaueError
from caue_ehr.jobs.ray.cluster import Node, Workers, last_line, plan_workers
from caue_ehr.recipes.devices import reserve

P = TypeVar("P")
T = TypeVar("T")

PARTS_AHEAD = 2
"""For each worker. The driver holds no more results than that."""

_loaded: dict[str, Callable[[Any], Any]] = {}


@dataclass(frozen=True)
class RayMap:
    """Results come in order, so nothing depends on the workers. Ray runs a lost worker's part again."""

    workers: Workers

    @classmethod
    def over(cls, nodes: Sequence[Node], gpu: bool = False) -> "RayMap":
        """A worker for each GPU, or else for each CPU."""
        return cls(plan_workers(nodes, None if gpu else sum(node.cpus for node in nodes), gpu))

    def warm_up(self, module: str) -> None:
        """Have the workers import a module, without waiting for them."""
        task = self.workers.task(_import, scheduling_strategy="SPREAD")
        for _ in range(self.workers.count):
            task.remote(module)

    def __call__(self, function: Callable[[P], T], parts: Iterable[P], /) -> Iterator[T]:
        task = self.workers.task(_run, scheduling_strategy="SPREAD")
        shared, running = [ray.put(function)], deque[Any]()  # In a list, Ray passes the reference and not the value.
        try:
            for part in parts:
                running.append(task.remote(shared, part.carried() if isinstance(part, Shard) else part))
                if len(running) >= PARTS_AHEAD * self.workers.count:
                    yield _fetched(running.popleft())
            while running:
                yield _fetched(running.popleft())
        except RayError as error:
            if isinstance(error, RayTaskError) and isinstance(error.cause, CaueError):
                raise error.cause from None
            raise CaueError(f"A worker failed: {last_line(error)}") from error
        finally:
            for unfinished in running:
                ray.cancel(unfinished)


def _fetched(result: "ray.ObjectRef[T]") -> T:
    """A copy. Ray's own arrays lie in its store, where any one that is kept would hold the whole result."""
    return deepcopy(ray.get(result))


def _import(module: str) -> None:
    import_module(module)


def _run(shared: "list[ray.ObjectRef[Any]]", part: Any) -> Any:
    """A worker keeps a stage's function, with all that it has cached, from one part to the next."""
    reserve("cuda" if ray.get_gpu_ids() else "cpu")
    if (key := shared[0].hex()) not in _loaded:
        _loaded.clear()
        _loaded[key] = ray.get(shared[0])
    return _loaded[key](part)
