"""A corpus as the baselines read it: each patient's words and concepts, in the training patients' vocabulary."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.concepts.annotate import annotate
from caue_ehr.corpus.reader import Corpus
from caue_ehr.corpus.schema import RAW_NOTES
from caue_ehr.errors import CaueError
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig

MAX_CONCEPTS = 15_000
GENSIM_MAX_TERMS = 10_000
"""gensim silently ignores what a text holds beyond this."""

Vectors = NDArray[np.float32]
Ids = NDArray[np.int32]


@dataclass(frozen=True)
class Documents:
    terms: NDArray[np.object_]
    notes: list[list[Ids]]
    """For each patient, its notes as indexes into `terms`. None is empty."""

    @cached_property
    def counts(self) -> sparse.csr_matrix:
        """[patients, terms]"""
        rows = [np.unique(self.ids(patient), return_counts=True) for patient in range(len(self.notes))]
        starts = np.cumsum([0, *(len(ids) for ids, _ in rows)])
        ids, counts = (np.concatenate(part) for part in zip(*rows, strict=True))
        return sparse.csr_matrix((counts.astype(np.float32), ids, starts), shape=(len(rows), len(self.terms)))

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.array([bool(notes) for notes in self.notes])

    def ids(self, patient: int) -> Ids:
        return np.concatenate([np.empty(0, np.int32), *self.notes[patient]])

    def pieces(self, patient: int) -> list[list[str]]:
        """All of a patient's terms in order, in texts that gensim reads whole."""
        ids = self.ids(patient)
        return [self.terms[ids[at : at + GENSIM_MAX_TERMS]].tolist() for at in range(0, len(ids), GENSIM_MAX_TERMS)]

    def mean(self, term_vectors: Vectors) -> Vectors:
        """Over each patient's terms. Zero for a patient who has none."""
        totals = np.asarray(self.counts.sum(axis=1))
        return np.asarray(self.counts @ term_vectors / np.maximum(totals, 1), dtype=np.float32)


@dataclass(frozen=True)
class Texts:
    """What gensim iterates once for each epoch."""

    documents: Documents
    patients: NDArray[np.bool_]

    def __iter__(self) -> Iterator[list[str]]:
        return chain.from_iterable(map(self.documents.pieces, np.flatnonzero(self.patients).tolist()))


@dataclass(frozen=True)
class BaselineInputs:
    """What baselines are made from, each part computed when it is first needed. Only `train` patients shape any."""

    corpus: Corpus
    train: NDArray[np.bool_]
    config: BaselineConfig

    @cached_property
    def patient_rows(self) -> dict[str, int]:
        return {id: row for row, id in enumerate(self.corpus.patients["patient_id"].to_pylist())}

    @cached_property
    def words(self) -> Documents:
        notes = (shard.notes.select(["patient_id", "tokens"]) for shard in self.corpus.shards(with_text=False))
        return self._encode(notes, self.config.words.limit, "words")

    @cached_property
    def concepts(self) -> Documents:
        mentions = (
            shard.mentions.group_by("patient_id", use_threads=False)
            .aggregate([("concept_id", "list")])
            .select(["patient_id", "concept_id_list"])
            for shard in self.corpus.shards(with_text=False)
        )
        return self._encode(mentions, MAX_CONCEPTS, "concepts")

    @cached_property
    def word_vectors(self) -> Vectors:
        from caue_ehr.features.word_vectors import word_vectors

        texts = Texts(self.words, self.train)
        return word_vectors(texts, self.words.terms.tolist(), self.config.words, self.config.seed)

    @cached_property
    def concept_vectors(self) -> Vectors:
        """The mean of the words in each concept's name. A name of unknown words gets a random vector of that scale."""
        rows = {word: row for row, word in enumerate(self.words.terms)}
        shape = (len(self.concepts.terms), self.word_vectors.shape[1])
        vectors = np.random.default_rng(self.config.seed).normal(0, self.word_vectors.std(), shape).astype(np.float32)
        for row, name in enumerate(self._concept_names()):
            if known := [rows[word] for word in name if word in rows]:
                vectors[row] = self.word_vectors[known].mean(axis=0)
        return vectors

    def _concept_names(self) -> list[list[str]]:
        """Tokenized as the notes were, and all at once, because each call of the tokenizer costs milliseconds."""
        table = self.corpus.concepts
        names = dict(zip(table["concept_id"].to_pylist(), table["name"].to_pylist(), strict=True))
        notes = pa.Table.from_pylist([{"text": names.get(id)} for id in self.concepts.terms], RAW_NOTES)
        text = self.corpus.manifest.settings.text
        return list(annotate(notes, text, None).notes["tokens"].to_pylist())

    def _encode(self, tables: Iterable[pa.Table], limit: int, kind: str) -> Documents:
        """Each table has a patient's id and a list of terms in each row."""
        numbers: dict[str, int] = {}
        notes: list[list[Ids]] = [[] for _ in self.patient_rows]
        for table in filter(len, tables):
            encoded = pc.list_flatten(table[1]).combine_chunks().dictionary_encode()
            own = np.array([numbers.setdefault(t, len(numbers)) for t in encoded.dictionary.to_pylist()], np.int32)
            ends = np.cumsum(pc.list_value_length(table[1]).to_numpy())
            for id, ids in zip(table[0].to_pylist(), np.split(own[encoded.indices.to_numpy()], ends[:-1]), strict=True):
                notes[self.patient_rows[id]].append(ids)

        frequency = np.zeros(len(numbers), dtype=np.int64)
        for patient in np.flatnonzero(self.train):
            for ids in notes[patient]:
                np.add.at(frequency, ids, 1)
        # Ties go by spelling, so that neither the shards nor the test patients decide the order.
        kept = sorted((term for term, n in numbers.items() if frequency[n]), key=lambda t: (-frequency[numbers[t]], t))
        del kept[limit:]
        if not kept:
            raise CaueError(f"{self.corpus.folder}: the training patients have no {kind}, which this baseline needs.")

        renumber = np.full(len(numbers), -1, dtype=np.int32)
        renumber[[numbers[term] for term in kept]] = np.arange(len(kept))
        for own_notes in notes:
            known = (ids[ids >= 0] for ids in map(renumber.take, own_notes))
            own_notes[:] = [ids for ids in known if ids.size]
        return Documents(np.array(kept, dtype=object), notes)


def standardised(vectors: Vectors, train: NDArray[np.bool_]) -> Vectors:
    """Centred on the training patients, whose mean squared length becomes 1."""
    return with_unit_spread(vectors - vectors[train].mean(axis=0, dtype=np.float64), train)


def with_unit_spread(vectors: NDArray[np.floating], train: NDArray[np.bool_]) -> Vectors:
    """Scale vectors so that the training patients' total variance is 1.

    So that of two views of a patient, side by side, neither drowns the other.
    """
    spread = max(float(np.sqrt(vectors[train].var(axis=0, dtype=np.float64).sum())), 1e-12)
    return np.asarray(vectors / spread, dtype=np.float32)
