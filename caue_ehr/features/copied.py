"""Copied text: sentences carried forward within a patient, and a site's templates."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from caue_ehr.config.train import CopiedConfig
from caue_ehr.features.content import Content, Keys, hashes
from caue_ehr.features.ragged import Ints

# A frequent sentence is no template on its own: "Hypertension." stands in many people's notes. A template is a
# group of sentences that nearly always occur together and are, between them, too long to be typed alike by chance.
TOGETHER = 0.8
TEMPLATE_TOKENS = 30
MAX_CANDIDATES = 20_000
BLOCK = 1_000


def discount_copies(content: Content, boilerplate: Keys, config: CopiedConfig, readings: Keys) -> Content:
    """Of a patient's sentences with equal `readings`, the first counts."""
    weight = content.weight.copy()
    if len(boilerplate):
        place = np.searchsorted(boilerplate, content.keys).clip(max=len(boilerplate) - 1)
        weight[boilerplate[place] == content.keys] = config.boilerplate_weight
    if config.once_per_patient:
        order = np.lexsort((readings, content.patient))
        keys, patient = readings[order], content.patient[order]
        weight[order[1:][(keys[1:] == keys[:-1]) & (patient[1:] == patient[:-1])]] = 0
    return content.reweighted(weight)


class Sentences(NamedTuple):
    """What the search for templates needs of a shard. The arrays have an entry for each sentence."""

    patient_ids: list[str]
    keys: Keys
    lengths: Ints
    note: Ints
    patient: Ints

    @classmethod
    def of(cls, content: Content) -> "Sentences":
        return cls(content.patient_ids, content.keys, content.sentences.lengths, content.note, content.patient)


def find_boilerplate(shards: Iterable[Sentences], subject_of: dict[str, str], min_subjects: int) -> Keys:
    """The sorted keys of the sentences that belong to templates."""
    columns, note_count = [], 0
    for shard in shards:
        subjects = hashes(subject_of[patient] for patient in shard.patient_ids)
        columns.append((shard.keys, shard.lengths, shard.note + note_count, subjects[shard.patient]))
        note_count += int(shard.note.max(initial=0)) + 1
    keys, lengths, note, subject = (np.concatenate(column) for column in zip(*columns, strict=True))
    if not len(keys):
        return np.empty(0, np.uint64)
    encoded = pa.array(keys).dictionary_encode()
    distinct_keys, sentence = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
    lengths_S = np.zeros(len(distinct_keys), lengths.dtype)
    lengths_S[sentence] = lengths

    people = _incidence(pa.array(subject).dictionary_encode().indices.to_numpy(), sentence).sum(axis=0)
    common = np.flatnonzero(people >= min_subjects)
    candidates = common[np.lexsort((distinct_keys[common], -people[common]))[:MAX_CANDIDATES]]
    if not len(candidates):
        return np.empty(0, np.uint64)
    in_template = _template_sentences(_incidence(note, sentence)[:, candidates], lengths_S[candidates])
    return np.sort(distinct_keys[candidates[in_template]])


def _incidence(rows: Ints, columns: Ints) -> sparse.csc_array:
    return sparse.csc_array((np.ones(len(rows), bool), (rows, columns))).astype(np.int32)


def _template_sentences(holds_NS: sparse.csc_array, lengths_S: Ints) -> Ints:
    """Given which of N notes hold which of S sentences."""
    notes_S = holds_NS.sum(axis=0)
    blocks = []
    for start in range(0, len(notes_S), BLOCK):
        both = (holds_NS[:, start : start + BLOCK].T @ holds_NS).tocoo()
        both.data = both.data >= TOGETHER * notes_S[start + both.row]
        both.eliminate_zeros()
        blocks.append(both)
    implies_SS = sparse.vstack(blocks, format="csr").astype(np.int32)
    core = np.flatnonzero(implies_SS.multiply(implies_SS.T) @ lengths_S >= TEMPLATE_TOKENS)
    # A line that several templates share implies none of them, but each of them implies it.
    explained_S = ((holds_NS[:, core] @ implies_SS[core]) > 0).multiply(holds_NS).sum(axis=0)
    return np.flatnonzero(explained_S >= TOGETHER * notes_S)
