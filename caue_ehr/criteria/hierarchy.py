"""A corpus's concepts as numbered rows, with all that each is a kind of."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.concepts.roles import Role, roles_of
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.concepts.wordlists import table_rows
from caue_ehr.features.ragged import Ints
from caue_ehr.text.pieces import Flags

ALWAYS, OF_A_DRUG, OF_A_FINDING = 1_000_000, 548, 90
"""Lifetimes in days, as tables/durations.txt explains them."""

T = TypeVar("T", bound=np.generic)


class KindTree:
    def __init__(self, vocabulary: Vocabulary, present: Sequence[str]) -> None:
        known = vocabulary.rows(present)
        rows = vocabulary.with_broader(known[known >= 0])
        concepts = vocabulary.concepts.select(["concept_id", "types", "kind_of"]).take(rows)
        self.ids: pa.Array = concepts["concept_id"].combine_chunks()
        self.names: list[str] = vocabulary.preferred_names.take(rows).to_pylist()
        self.roles = roles_of(concepts["types"].combine_chunks())
        self.is_drug: Flags = self.roles & Role.DRUG > 0
        self.is_clinical: Flags = (self.roles & (Role.PROBLEM | Role.PROCEDURE) > 0) | (self.roles == Role.DRUG)
        """A problem, a procedure or a drug. No body site, and nothing that is mostly measured, such as potassium."""
        self.is_measured: Flags = self.roles & Role.TEST > 0
        children = pc.list_parent_indices(concepts["kind_of"]).to_numpy()
        parents = self.rows(pc.list_flatten(concepts["kind_of"]))
        links = np.ones(len(parents), bool), (children, parents)
        step = sparse.csr_array(links, (len(self), len(self))) + sparse.eye_array(len(self), dtype=bool, format="csr")
        self.ancestry = step
        """True where a column is the row's concept, or one above it."""
        while (farther := self.ancestry @ step).nnz > self.ancestry.nnz:
            self.ancestry = farther
        self._descent = self.ancestry.T.tocsr()
        self.lifetimes = self._lifetimes(np.asarray(pc.equal(pc.binary_join(concepts["types"], " "), "finding")))

    def _lifetimes(self, is_finding: Flags) -> NDArray[np.int64]:
        lifetimes = np.select(
            [self.roles & (Role.DRUG | Role.PROCEDURE) > 0, is_finding], [OF_A_DRUG, OF_A_FINDING], ALWAYS
        )
        row_of = {name.lower(): row for row, name in enumerate(self.names)}
        for days, titles in table_rows("durations"):
            rows = [row_of.get(title, -1) for title in titles.lower().split("|")]
            lifetimes[self.at_or_below(rows)] = ALWAYS if days == "always" else int(days)
        return lifetimes

    def of_events(self, values_C: NDArray[T], concepts: Ints, otherwise: int) -> NDArray[T]:
        """Each event's value. Those that are of no concept, such as a phrase's, have a negative row."""
        return np.append(values_C, np.array(otherwise, values_C.dtype))[np.maximum(concepts, -1)]

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, concept_ids: pa.Array | pa.ChunkedArray | Sequence[str]) -> Ints:
        """-1 for a concept that the corpus lacks."""
        ids = pa.array(concept_ids, pa.string()) if isinstance(concept_ids, Sequence) else concept_ids
        return np.asarray(pc.index_in(ids, self.ids).fill_null(-1))

    def ids_of(self, chosen: Flags) -> list[str]:
        return list(self.ids.filter(chosen).to_pylist())

    def at_or_below(self, rows: Ints | Sequence[int]) -> Flags:
        return self._reached(self._descent, np.asarray(rows, int))

    def at_or_above(self, rows: Ints | Sequence[int]) -> Flags:
        return self._reached(self.ancestry, np.asarray(rows, int))

    def _reached(self, links: sparse.csr_array, rows: Ints) -> Flags:
        reached = np.zeros(len(self), bool)
        for row in rows[rows >= 0].tolist():
            reached[links.indices[links.indptr[row] : links.indptr[row + 1]]] = True
        return reached
