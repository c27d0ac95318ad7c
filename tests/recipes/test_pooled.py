import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.embed.finishing import corpus_embeddings
from caue_ehr.features.content import Content
from caue_ehr.recipes.pooled.feature_counts import Features, Hierarchy
from caue_ehr.recipes.pooled.starting_vectors import starting_vectors
from caue_ehr.recipes.pooled.weighting import COUNTING
from caue_ehr.recipes.preparation import prepare
from caue_ehr.recipes.trainers import new_trainer


def test_a_mention_counts_for_its_concept_and_those_above_it(write_corpus):
    tagger = Tagger.compile()
    concepts = [tagger.tag(name)[0].concept_id for name in ("atrial fibrillation", "arrhythmia", "asthma")]
    (shard,) = write_corpus({"a": ["Walking with atrial fibrillation. Walked 3 times, with an arrhythmia."]}).shards()
    counts = [
        Features(["walk", "sleep"], concepts, Hierarchy(vocabulary), replace(COUNTING, opening_bonus=0))
        .patient_counts(Content.of(shard))
        .toarray()
        .tolist()
        for vocabulary in (tagger.vocabulary, None)
    ]
    assert counts == [[[2, 0, 1, 2, 0]], [[2, 0, 1, 1, 0]]]


def test_the_start_is_the_singular_value_decomposition():
    values = np.random.default_rng(0).random((20, 30), np.float32)
    values[:, 0] = 0  # The one stem, so that all else is concepts, which are not spread to roots.
    directions = np.linalg.svd(values / np.linalg.norm(values, axis=1, keepdims=True))[2][:5]
    start = starting_vectors(sparse.csr_array(values), ["stem"], 5, seed=0)
    np.testing.assert_allclose(np.abs(directions @ start), np.eye(5), atol=2e-3)


def test_words_with_one_root_start_together_though_no_patient_has_both():
    stems = ["nephrectomi", "nephrostomi", "cough", "walk"]
    start = starting_vectors(sparse.csr_array(np.eye(4, dtype=np.float32)), stems, 4, seed=0)
    start /= np.linalg.norm(start, axis=1, keepdims=True)
    assert start[0] @ start[1] > 0.3
    assert start[0] @ start[2] == pytest.approx(0, abs=1e-4)


def test_training_pools_a_patient_as_embedding_does(write_corpus, ward_notes, small_config, tmp_path):
    without_cues = {id: [re.sub("(?i)family|plan", "ward", own[0])] for id, own in ward_notes.items()}
    ward_corpus = write_corpus(without_cues, tagger=Tagger.compile().with_reader(None))  # Only cues give a status.
    config = small_config("pooled", batch_size=64)
    prepare(ward_corpus, config, tmp_path)
    trainer = new_trainer(tmp_path, config, torch.device("cpu"))
    batch = next(trainer.batches.epoch(0)[1])
    snippet, rest, words, concepts = trainer.model(batch.inputs)

    embedded = corpus_embeddings(tmp_path, trainer.model.weights(), ward_corpus, config).vectors[batch.targets]
    np.testing.assert_allclose(
        torch.nn.functional.normalize(words + concepts).detach(), embedded, atol=2e-4
    )  # Counts are stored in 16 bits.
    assert not torch.isclose(snippet, rest).all(1).any()
