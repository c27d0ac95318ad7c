"""For each word and concept, by status, the patients who have it: what a search by a few words looks up."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.corpus.reader import CHECKED_PARQUET
from caue_ehr.features.content import Content, distinct, look_up
from caue_ehr.features.ragged import Floats, Ints, offsets_of
from caue_ehr.features.statuses import Status
from caue_ehr.features.word_stems import content_stems
from caue_ehr.storage.damage import stored_file
from caue_ehr.storage.manifests import check_version

POSTINGS = "postings.parquet"
FORMAT_VERSION = 1
SCHEMA = pa.schema(
    [("term", pa.string()), ("patients", pa.list_(pa.int32())), ("counts", pa.list_(pa.float32()))],
    metadata={"format_version": str(FORMAT_VERSION)},
)
"""A row for each term of each shard. A patient is its row in the embeddings file."""
ALL_WORDS = ""
TERMS_IN_A_GROUP = 2_000

ShardPostings = tuple[pa.Array, list[str], sparse.csr_array]


def word_term(stem: str, status: Status) -> str:
    return f"word {status.name.lower()} {stem}"


def concept_term(concept_id: str, status: Status) -> str:
    return f"concept {status.name.lower()} {concept_id}"


def name_in(term: str) -> str:
    """The stem or the concept's id."""
    return term.split(" ", 2)[2]


def shard_postings(content: Content) -> ShardPostings:
    """A shard's terms in order, its patients, and each term's count in each. Denials are never looked up."""
    stems, stem_of_word = distinct(pa.chunked_array([["", *content_stems(content.words)]]))
    concepts, mention_concept = distinct(content.mentions["concept_id"])
    key = np.concatenate([stem_of_word[1:][content.sentences.values], len(stems) + mention_concept])
    status = np.concatenate([content.token_status, content.mention_status])
    sentence = np.concatenate(content.spread(np.arange(len(content.sentences))))
    kept = (key > 0) & (status != Status.NEGATED)
    key, status, sentence = key[kept], status[kept], sentence[kept]
    counts = sparse.csr_array(
        (content.weight[sentence], (key * len(Status) + status, content.patient[sentence])),
        ((len(stems) + len(concepts)) * len(Status), len(content.patient_ids)),
    )
    used = np.flatnonzero(np.diff(counts.indptr))
    kinds = pa.array([term("", status) for term in (word_term, concept_term) for status in Status])
    number, own = np.divmod(used, len(Status))
    names = pa.array([*stems, *concepts], pa.string()).take(number)
    terms = pc.binary_join_element_wise(kinds.take(own + len(Status) * (number >= len(stems))), names, "")
    terms = pa.concat_arrays([pa.array([ALL_WORDS]), terms])
    totals = sparse.csr_array(counts[: len(stems) * len(Status)].sum(axis=0)[None])
    order = pc.sort_indices(terms).to_numpy()
    return terms.take(order), content.patient_ids, sparse.vstack([totals, counts[used]], format="csr")[order]


def postings_table(terms: pa.Array, patient_ids: list[str], counts: sparse.csr_array, rows: dict[str, int]) -> pa.Table:
    """What `shard_postings` gave, for the patients that have a row."""
    return _table(terms, counts, look_up(patient_ids, rows))


def _table(terms: pa.Array, counts: sparse.csr_array, row_of: Ints) -> pa.Table:
    if row_of.min(initial=0) < 0:
        counts, row_of = counts[:, row_of >= 0], row_of[row_of >= 0]
    lists = (pa.ListArray.from_arrays(counts.indptr, own) for own in (row_of.take(counts.indices), counts.data))
    return pa.table([terms, *lists], SCHEMA.names).cast(SCHEMA)


@contextmanager
def postings_writer(path: Path, has_vector: NDArray[np.bool_]) -> Iterator[Callable[[pa.Table], None]]:
    """Yield what writes a shard's table, in small groups of sorted terms so that a search reads only its own.

    The tables number all patients. Those that `has_vector` leaves out when the block ends are then taken out.
    """
    with _writer(path) as writer:
        yield partial(writer.write_table, row_group_size=TERMS_IN_A_GROUP)
    if has_vector.all():
        return
    row_of, written = np.where(has_vector, np.cumsum(has_vector) - 1, -1), pq.ParquetFile(path)
    path.unlink()  # What is open stays readable.
    with written, _writer(path) as writer:
        for group in map(written.read_row_group, range(written.num_row_groups)):
            terms, patients, counts = (column.combine_chunks() for column in group.columns)
            by_term = sparse.csr_array((counts.values, patients.values, patients.offsets), (len(terms), len(row_of)))
            writer.write_table(_table(terms, by_term, row_of))


def _writer(path: Path) -> pq.ParquetWriter:
    return pq.ParquetWriter(path, SCHEMA, compression="zstd", write_page_checksum=True)


class Postings:
    def __init__(self, dataset: ds.Dataset, kept: NDArray[np.bool_]) -> None:
        """`kept` says of each patient in the dataset whether it is searched."""
        self._dataset, self._kept = dataset, kept

    @classmethod
    def of(cls, tables: Iterable[pa.Table], patients: int) -> "Postings":
        return cls(ds.dataset(pa.concat_tables(tables)), np.ones(patients, bool))

    @classmethod
    def open(cls, path: Path, kept: NDArray[np.bool_]) -> "Postings":
        with stored_file(path):
            check_version(path, "postings", int(pq.read_schema(path).metadata[b"format_version"]), FORMAT_VERSION)
            return cls(ds.dataset(path, format=CHECKED_PARQUET), kept)

    def concept_ids(self) -> list[str]:
        terms = self._dataset.to_table(["term"], filter=pc.starts_with(pc.field("term"), "concept "))["term"]
        return sorted(set(map(name_in, pc.unique(terms).to_pylist())))

    def counts(self, groups: list[list[str]]) -> Floats:
        """For each group of terms, their summed count in each patient."""
        terms, offsets = list(chain(*groups)), offsets_of(np.array(list(map(len, groups))))
        members = np.ones(len(terms), np.float32), np.arange(len(terms)), offsets
        return np.asarray((sparse.csr_array(members, (len(groups), len(terms))) @ self.by_term(terms)).toarray())

    def by_term(self, terms: list[str]) -> sparse.csr_array:
        """For each of these terms, its count in each patient."""
        wanted, term = pa.array(sorted(set(terms)) or [ALL_WORDS]), pc.field("term")
        # The range is what lets Arrow pass over groups of rows.
        found = self._dataset.to_table(filter=(term >= wanted[0]) & (term <= wanted[-1]) & term.isin(wanted))
        patients, counts = (pc.list_flatten(found[name]).to_numpy() for name in ("patients", "counts"))
        rows = np.repeat(pc.index_in(found["term"], wanted), pc.list_value_length(found["patients"]))
        by_term = sparse.csr_array((counts, (rows, patients)), (len(wanted), len(self._kept)))
        by_term = by_term[np.asarray(pc.index_in(pa.array(terms, pa.string()), wanted))]
        return by_term if self._kept.all() else by_term[:, self._kept]
