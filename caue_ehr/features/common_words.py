"""The words that several people's notes have. A model stores no other, since one person's word may be a name."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from caue_ehr.errors import CaueError
from caue_ehr.features.content import Content, distinct
from caue_ehr.features.ragged import Ints, owners

MIN_PEOPLE = 3
SCHEMA = pa.schema([("word", pa.string()), ("person", pa.int32())])


def witnesses(content: Content, forms: list[str], people: dict[str, int]) -> pa.Table:
    """For each form that a shard's words take, up to MIN_PEOPLE people who have it. `people` is by patient id."""
    words, form = distinct(pa.chunked_array([forms], pa.string()))
    numbers, patient_person = np.unique(np.array([people[own] for own in content.patient_ids]), return_inverse=True)
    token_person = np.repeat(patient_person[content.patient].astype(np.int32), content.sentences.lengths)
    word, person = _first_people(form.take(content.sentences.values), token_person, len(words))
    return pa.table([pa.array(words, pa.string()).take(word), numbers[person]], SCHEMA.names).cast(SCHEMA)


class CommonWords:
    """A person's admissions may lie in several shards, so counts of people cannot be added up. Witnesses can."""

    def __init__(self) -> None:
        self._tables = [SCHEMA.empty_table()]

    def add(self, shard: pa.Table) -> None:
        self._tables.append(shard)
        if sum(map(len, self._tables)) > 2 * len(self._tables[0]):
            self._merge()

    def words(self) -> pa.Array:
        self._merge()
        counted = pc.value_counts(self._tables[0]["word"])
        return counted.field("values").filter(pc.greater_equal(counted.field("counts"), MIN_PEOPLE))

    def _merge(self) -> None:
        table = pa.concat_tables(self._tables)
        words = table["word"].dictionary_encode().combine_chunks()
        word, person = _first_people(words.indices.to_numpy(), table["person"].to_numpy(), len(words.dictionary))
        self._tables = [pa.table([words.dictionary.take(word), person], SCHEMA.names).cast(SCHEMA)]


def no_common_words(corpus: Path) -> CaueError:
    return CaueError(
        f"{corpus}: the training patients' notes hold no words that {MIN_PEOPLE} people share. "
        "A model keeps no others, since they may be names."
    )


def _first_people(word: Ints, person: Ints, words: int) -> tuple[Ints, Ints]:
    """The distinct pairs, at most MIN_PEOPLE for each word."""
    has = sparse.csr_array((np.ones(len(word), bool), (word, person)), (words, person.max(initial=0) + 1))
    rows = owners(np.diff(has.indptr))
    first = np.arange(len(rows)) - has.indptr[rows] < MIN_PEOPLE
    return rows[first], has.indices[first]
