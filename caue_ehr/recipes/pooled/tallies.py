"""How many patients have each stem and concept, added up over the shards."""

import re
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.features.content import Content, distinct
from caue_ehr.features.word_stems import content_stems
from caue_ehr.recipes.pooled.feature_counts import Features

KEYS = ["is_concept", "term"]
COUNTS = ["patients", "uses", "uses_in_mentions"]
SCHEMA = pa.schema([("is_concept", pa.bool_()), ("term", pa.string()), *((name, pa.float64()) for name in COUNTS)])
WORD = re.compile(r"\w+")


def shard_tally(features: Features, type_weights: dict[str, float], content: Content) -> pa.Table:
    """Rows of SCHEMA for all of the features, and then for each word of each mention."""
    counts = features.patient_counts(content, content.weight).astype(np.float64)
    is_concept = np.arange(features.size) >= len(features.stem_columns)
    terms = [*features.stem_columns, *features.concept_columns]
    found = [is_concept, terms, counts.minimum(1).sum(axis=0), counts.sum(axis=0), np.zeros(features.size)]

    ids, mention_id = distinct(content.mentions["concept_id"])
    texts, mention_text = distinct(content.mentions["text"])
    weights = np.array([type_weights.get(c, 1.0) for c in ids])[mention_id] * content.weight[content.mention_sentence]
    words = [WORD.findall(text.lower()) for text in texts]
    uses = np.repeat(np.bincount(mention_text, weights), np.fromiter(map(len, words), int))
    nothing = np.zeros(len(uses))
    mentioned = [nothing > 0, content_stems(list(chain.from_iterable(words))), nothing, nothing, uses]
    return _summed([pa.table(columns, schema=SCHEMA) for columns in (found, mentioned)])


class Tallies:
    """In Arrow, since the rare words of a large corpus would fill the driver as Python's strings."""

    def __init__(self) -> None:
        self._tables = [SCHEMA.empty_table()]

    def add(self, shard: pa.Table) -> None:
        self._tables.append(shard)
        if sum(map(len, self._tables)) > 2 * len(self._tables[0]):
            self._tables = [_summed(self._tables)]

    def most_frequent(self, stems: int, concepts: int, common: pa.Array) -> list[pa.Table]:
        """So many of each, from the most patients down. Ties go by spelling, whatever the order of the shards."""
        is_storable = pc.field("is_concept") | pc.field("term").isin(common)
        found = _summed(self._tables).filter((pc.field("patients") > 0) & is_storable)
        found = found.append_column("rounded", pc.round(found["patients"], 3))
        order = [("rounded", "descending"), ("term", "ascending")]
        return [
            found.filter(pc.field("is_concept") == is_concept).sort_by(order)[:limit]
            for is_concept, limit in ((False, stems), (True, concepts))
        ]


def _summed(tables: list[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(tables).group_by(KEYS, use_threads=False).aggregate([(name, "sum") for name in COUNTS])
    return sums.rename_columns(SCHEMA.names)
