"""From the shards to each training patient's entries on disk, reading the notes once.

Which features are kept is not known until every shard is tallied. So a shard is first encoded with features of its
own, and waits in a file until those can be renumbered.
"""

import pickle
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from caue_ehr.features.common_words import CommonWords, witnesses
from caue_ehr.features.content import Content, distinct, look_up
from caue_ehr.features.ragged import Ints, Ragged, offsets_of, owners
from caue_ehr.features.training_set import TrainingSet
from caue_ehr.features.word_stems import content_stems
from caue_ehr.recipes.pooled.entries import ENTRY, PARTS
from caue_ehr.recipes.pooled.feature_choice import ChosenFeatures, choose_features
from caue_ehr.recipes.pooled.feature_counts import Features, Hierarchy
from caue_ehr.recipes.pooled.pooled_settings import PooledSettings
from caue_ehr.recipes.pooled.tallies import Tallies, shard_tally
from caue_ehr.storage.stage_times import stage


class _Encoded(NamedTuple):
    patient_ids: list[str]
    stems: pa.Array
    concepts: pa.Array
    entries: Ragged


def encode_patients(
    training: TrainingSet, hierarchy: Hierarchy, type_weights: dict[str, float], config: PooledSettings, path: Path
) -> tuple[ChosenFeatures, Ints]:
    """Write the entries. Returns the features, and each training patient's row in the file."""
    tallies, common, stored = Tallies(), CommonWords(), []
    with tempfile.TemporaryFile(dir=path.parent) as waiting:
        read = partial(_read, hierarchy, type_weights, config.concepts.limit > 0, training.people)
        for tally, seen_in, encoded in training.each_shard("tallying", read):
            tallies.add(tally)
            common.add(seen_in)
            pickle.dump(encoded, waiting, protocol=5)
            stored.append(look_up(encoded.patient_ids, training.rows))
        with stage("encoding"):
            chosen = choose_features(training, tallies, common.words(), type_weights, config)
            lexicon = chosen.lexicon
            del tallies, common
            pa.default_memory_pool().release_unused()  # Otherwise numpy, which needs it next, cannot have it.
            renumber = partial(_renumbered, *(pa.array(own, pa.string()) for own in (lexicon.words, lexicon.concepts)))
            waiting.seek(0)
            for entries in training.map(renumber, (pickle.load(waiting) for _ in stored)):
                entries.append_to(path, ENTRY)
    return chosen, np.argsort(np.concatenate(stored))


def _read(
    hierarchy: Hierarchy, type_weights: dict[str, float], with_concepts: bool, people: dict[str, int], content: Content
) -> tuple[pa.Table, pa.Table, _Encoded]:
    if not with_concepts:
        content = content.with_mentions(np.zeros(len(content.mentions), bool))
    forms = content_stems(content.words)
    stems = list(filter(None, dict.fromkeys(forms)))
    concepts = sorted({c for own in hierarchy.lineages(distinct(content.mentions["concept_id"])[0]) for c in own})
    features = Features(stems, concepts, hierarchy)
    entries = _entries(features, content)
    encoded = _Encoded(content.patient_ids, pa.array(stems, pa.string()), pa.array(concepts, pa.string()), entries)
    return shard_tally(features, type_weights, content), witnesses(content, forms, people), encoded


def _entries(features: Features, content: Content) -> Ragged:
    """A row of ENTRY for each patient. What a feature means is learned from it in any status."""
    patients = len(content.patient_ids)
    sentences = np.bincount(content.patient, minlength=patients)
    place = np.arange(len(content.patient)) - offsets_of(sentences)[content.patient]
    part = place * PARTS // sentences[content.patient]
    by_part = features.counts(content, *content.spread(content.patient * PARTS + part), patients * PARTS).tocsc()

    cells, shape = (by_part.indices // PARTS, by_part.indptr), (patients, features.size)
    totals, bits = (
        sparse.csc_array((values, *cells), shape).tocsr() for values in (by_part.data, 1 << by_part.indices % PARTS)
    )
    totals.sum_duplicates()
    bits.sum_duplicates()
    entries = np.empty(totals.nnz, ENTRY)
    entries["feature"], entries["parts"] = totals.indices, bits.data
    entries["count"] = np.minimum(totals.data, np.finfo(np.float16).max)
    return Ragged(entries, totals.indptr)


def _renumbered(stems: pa.Array, concepts: pa.Array, shard: _Encoded) -> Ragged:
    """With the features that are kept alone, in their order."""
    places = [pc.index_in(shard.stems, stems), pc.add(pc.index_in(shard.concepts, concepts), len(stems))]
    features = np.concatenate([own.fill_null(-1) for own in places]).take(shard.entries.values["feature"])
    kept = np.flatnonzero(features >= 0)
    patient = owners(shard.entries.lengths).take(kept)
    kept = kept.take(np.argsort(patient << 32 | features.take(kept)))
    entries = shard.entries.values.take(kept)
    entries["feature"] = features.take(kept)
    return Ragged(entries, offsets_of(np.bincount(patient, minlength=len(shard.entries))))
