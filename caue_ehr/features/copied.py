"""Copied text: sentences carried forward within a patient, and a site's templates."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from caue_ehr.config.train import CopiedConfig
from caue_ehr.features.content import Content, Keys, hashes
from caue_ehr.features.ragged import Ints, offsets_of

# A frequent sentence is no template on its own: "Hypertension." stands in many people's notes. A template is a
# group of sentences that nearly always occur together and are, between them, too long to be typed alike by chance.
TOGETHER = 0.8
TEMPLATE_TOKENS = 30
MAX_CANDIDATES = 20_000
BLOCK = 200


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
    """What the search for templates needs of a shard, kept small because the driver holds it for the whole sample."""

    keys: Keys
    lengths: Ints
    """For each sentence, its tokens up to TEMPLATE_TOKENS."""
    note_lengths: Ints
    """For each note, its sentences."""
    note_patients: list[str]

    @classmethod
    def of(cls, content: Content) -> "Sentences":
        _, firsts, counts = np.unique(content.note, return_index=True, return_counts=True)
        lengths = content.sentences.lengths.clip(max=TEMPLATE_TOKENS).astype(np.uint8)
        return cls(content.keys, lengths, counts, [content.patient_ids[own] for own in content.patient[firsts]])


def find_boilerplate(shards: Iterable[Sentences], subject_of: dict[str, str], min_subjects: int) -> Keys:
    """The sorted keys of the sentences that belong to templates."""
    columns = [
        (own.keys, own.lengths, own.note_lengths, hashes(map(subject_of.__getitem__, own.note_patients)))
        for own in shards
    ]
    keys, lengths, note_lengths, subjects = (np.concatenate(column) for column in zip(*columns, strict=True))
    del columns
    repeated = _repeated(keys, min_subjects)
    if not len(repeated):
        return repeated
    found = pc.index_in(keys, pa.array(repeated))
    rows, sentence = np.flatnonzero(found.is_valid()), found.drop_null().to_numpy()
    note = (np.searchsorted(offsets_of(note_lengths), rows, "right") - 1).astype(np.int32)
    lengths_S = np.zeros(len(repeated), np.int32)
    lengths_S[sentence] = lengths[rows]
    del keys, found, rows

    people = _incidence(np.unique(subjects, return_inverse=True)[1].astype(np.int32)[note], sentence).sum(axis=0)
    candidates = np.argsort(-people, kind="stable")[: min(MAX_CANDIDATES, int((people >= min_subjects).sum()))]
    if not len(candidates):
        return np.empty(0, np.uint64)
    in_template = _template_sentences(_incidence(note, sentence)[:, candidates], lengths_S[candidates])
    return np.sort(repeated[candidates[in_template]])


def _repeated(keys: Keys, times: int) -> Keys:
    """Those that occur at least so often, sorted."""
    ordered = np.sort(keys)
    later = ordered[times - 1 :]
    return np.unique(later[later == ordered[: len(later)]])


def _incidence(rows: Ints, columns: Ints) -> sparse.csc_array:
    return sparse.csc_array((np.ones(len(rows), bool), (rows, columns))).astype(np.int32)


def _template_sentences(holds_NS: sparse.csc_array, lengths_S: Ints) -> Ints:
    """Given which of N notes hold which of S sentences."""
    notes_S = holds_NS.sum(axis=0)
    blocks, rows_NS = [], holds_NS.tocsr()
    for start in range(0, len(notes_S), BLOCK):
        both = (holds_NS[:, start : start + BLOCK].T @ rows_NS).tocoo()
        both.data = both.data >= TOGETHER * notes_S[start + both.row]
        both.eliminate_zeros()
        blocks.append(both)
    implies_SS = sparse.vstack(blocks, format="csr").astype(np.int32)
    core = np.flatnonzero(implies_SS.multiply(implies_SS.T) @ lengths_S >= TEMPLATE_TOKENS)
    # A line that several templates share implies none of them, but each of them implies it.
    explained_S = ((holds_NS[:, core] @ implies_SS[core]) > 0).multiply(holds_NS).sum(axis=0)
    return np.flatnonzero(explained_S >= TOGETHER * notes_S)
