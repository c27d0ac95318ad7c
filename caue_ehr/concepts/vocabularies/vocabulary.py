"""Concepts with their names, semantic types and parents, whatever they were read from."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caue_ehr.concepts.roles import roles_of
from caue_ehr.errors import CaueError
from caue_ehr.storage.damage import stored_file
from caue_ehr.text.pieces import Ints

_STRINGS = pa.list_(pa.string())
SCHEMA = pa.schema(
    [
        ("concept_id", pa.string()),
        ("names", _STRINGS),
        ("types", _STRINGS),
        ("parents", _STRINGS),
        ("other_ids", _STRINGS),
        ("treats", _STRINGS),
        ("kind_of", _STRINGS),
    ]
)


@dataclass(slots=True)
class Concept:
    concept_id: str
    names: list[str]
    """The first is the preferred one."""
    types: list[str] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)
    other_ids: list[str] = field(default_factory=list)
    treats: list[str] = field(default_factory=list)
    """For a drug, a procedure or a test, the problems that it is used for."""
    kind_of: list[str] | None = None
    """What whoever has it has too, if that is not just its parents. A parent may only be where it is filed."""


class Vocabulary:
    """One Arrow row for each concept. Parents are concepts of the vocabulary and form no cycle."""

    def __init__(self, concepts: pa.Table, versions: Mapping[str, str]) -> None:
        self.concepts = concepts.combine_chunks()
        self.versions = dict(versions)

    @classmethod
    def of(cls, concepts: Iterable[Concept], versions: Mapping[str, str]) -> "Vocabulary":
        """Drops repeated values, links to unknown concepts, and links that close a cycle."""
        by_id = {concept.concept_id: concept for concept in concepts}
        parents = _without_cycles({key: concept.parents for key, concept in by_id.items()})
        columns = {
            "concept_id": list(by_id),
            "parents": [parents[key] for key in by_id],
            "kind_of": [
                parents[key] if own.kind_of is None else [above for above in own.kind_of if above in by_id]
                for key, own in by_id.items()
            ],
            "treats": [[key for key in dict.fromkeys(concept.treats) if key in by_id] for concept in by_id.values()],
        }
        for name in ("names", "types", "other_ids"):
            lists = (own if len(own) < 2 else list(dict.fromkeys(own)) for own in map(attrgetter(name), by_id.values()))
            columns[name] = pa.array(lists, _STRINGS, size=len(by_id))
        return cls(pa.table(columns, schema=SCHEMA), versions)

    @classmethod
    def read(cls, path: Path, versions: Mapping[str, str]) -> "Vocabulary":
        with stored_file(path):
            concepts = pq.ParquetFile(path).read(use_threads=False)
            if "kind_of" not in concepts.column_names:  # Version 1
                concepts = concepts.append_column("kind_of", concepts["parents"])
            return cls(concepts.cast(SCHEMA), versions)

    def of_types(self, types: Sequence[str]) -> "Vocabulary":
        """The concepts that have one of these types. No types keep all."""
        if not types:
            return self
        known = set(pc.unique(self.flat("types")[1]).to_pylist())
        if unknown := [kind for kind in types if kind not in known]:
            raise CaueError(f'The vocabulary has no type "{unknown[0]}"; it has {", ".join(sorted(known)) or "none"}.')
        return self.of((concept for concept in self if not set(types).isdisjoint(concept.types)), self.versions)

    def __iter__(self) -> Iterator[Concept]:
        return (Concept(**row) for batch in self.concepts.to_batches(10_000) for row in batch.to_pylist())

    def write(self, path: Path) -> None:
        pq.write_table(self.concepts, path, compression="zstd")

    def __len__(self) -> int:
        return int(self.concepts.num_rows)

    def column(self, name: str) -> pa.Array:
        return self.concepts[name].chunk(0) if len(self) else pa.array([], SCHEMA.field(name).type)

    @cached_property
    def preferred_names(self) -> pa.Array:
        return pc.list_element(self.column("names"), 0)

    def flat(self, name: str) -> tuple[Ints, pa.Array]:
        """The values of a list column, each beside its concept's row."""
        return pc.list_parent_indices(self.column(name)).to_numpy(), self.column(name).flatten()

    def rows(self, concept_ids: Iterable[str] | pa.Array) -> Ints:
        """The row of each id, or -1."""
        wanted = concept_ids if isinstance(concept_ids, pa.Array | pa.ChunkedArray) else list(concept_ids)
        wanted, ids = pa.array(wanted, pa.string()), self.column("concept_id")
        # Finding a few ids among all is far quicker than making a hash table of all.
        rows = np.flatnonzero(pc.is_in(ids, wanted)) if 10 * len(wanted) < len(ids) else np.arange(len(ids))
        return np.asarray(np.append(rows, -1)[np.asarray(pc.index_in(wanted, ids.take(rows)).fill_null(-1))])

    def rows_by_name(self, names: Sequence[str]) -> Ints:
        """The row of each preferred name, in any case, or -1."""
        found = pc.index_in(pa.array([name.lower() for name in names], pa.string()), self._lowered_names)
        return np.asarray(found.fill_null(-1), np.int64)

    def rows_called(self, text: str) -> Ints:
        """The concepts with this id, or else this other id, preferred name or other name. Case does not matter."""
        lowered = text.lower()
        for rows, values, sizes in self._names_and_ids:
            alike = np.flatnonzero(sizes == len(lowered.encode(errors="replace")))
            if len(found := np.unique(rows[alike[np.asarray(pc.equal(values.take(alike), lowered))]])):
                break
        return found

    @cached_property
    def _names_and_ids(self) -> list[tuple[Ints, pa.Array, Ints]]:
        every = np.arange(len(self))
        columns = (
            (every, self.column("concept_id")),
            self.flat("other_ids"),
            (every, self.preferred_names),
            self.flat("names"),
        )
        lowered = [(rows, pc.utf8_lower(values)) for rows, values in columns]
        return [(rows, values, np.asarray(pc.binary_length(values))) for rows, values in lowered]

    @cached_property
    def _lowered_names(self) -> pa.Array:
        return pc.utf8_lower(self.preferred_names)

    @cached_property
    def roles(self) -> Ints:
        return roles_of(self.column("types"))

    def links(self, name: str) -> tuple[Ints, Ints]:
        """The `parents`, `kind_of` or `treats` column as pairs of rows."""
        rows, targets = self.flat(name)
        return rows, self.rows(targets)

    @cached_property
    def _parent_links(self) -> tuple[Ints, Ints]:
        return self.links("parents")

    def with_ancestors(self, rows: Ints) -> Ints:
        return self._reached(rows, *self._parent_links)

    def with_broader(self, rows: Ints) -> Ints:
        """As `with_ancestors`, by `kind_of`."""
        return self._reached(rows, *self.links("kind_of"))

    def with_descendants(self, rows: Ints) -> Ints:
        return self._reached(rows, *self._parent_links[::-1])

    def _reached(self, rows: Ints, sources: Ints, targets: Ints) -> Ints:
        reached = np.zeros(len(self), bool)
        while len(rows):
            reached[rows] = True
            rows = targets[reached[sources] & ~reached[targets]]
        return np.flatnonzero(reached)

    def table(self, concept_ids: Iterable[str]) -> pa.Table:
        """`concept_id`, `name`, `types` and `parents` of these concepts and all their ancestors, in order of id."""
        rows = self.rows(concept_ids)
        table = self.concepts.select(["concept_id", "types", "parents"]).add_column(1, "name", self.preferred_names)
        return table.take(self.with_ancestors(rows[rows >= 0])).sort_by("concept_id")

    def digest(self) -> str:
        """Depends alone on the content that taggers and models read."""
        digest = hashlib.sha256()
        for name in SCHEMA.names[:-1]:
            column = self.column(name)
            for start in range(0, len(self), 100_000):
                part = column.slice(start, 100_000)
                digest.update(
                    "\n".join((part if name == "concept_id" else pc.binary_join(part, "\t")).to_pylist()).encode()
                )
        return digest.hexdigest()


def _without_cycles(parents: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """A depth-first walk that leaves out each link back into its own path."""
    kept: dict[str, list[str]] = {}
    for root in parents:
        if root in kept:
            continue
        kept[root] = []
        path, on_path = [(root, iter(dict.fromkeys(parents[root])))], {root}
        while path:
            child, remaining = path[-1]
            parent = next(remaining, None)
            if parent is None:
                on_path.remove(path.pop()[0])
            elif parent in parents and parent not in on_path:
                kept[child].append(parent)
                if parent not in kept:
                    kept[parent] = []
                    on_path.add(parent)
                    path.append((parent, iter(dict.fromkeys(parents[parent]))))
    return kept
