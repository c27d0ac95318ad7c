"""Preparing and embedding give the same result whichever `map` runs their shards."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

from caue_ehr.embed.bulk import embed_corpus
from caue_ehr.embed.finishing import write_run
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.recipes.preparation import prepare
from caue_ehr.storage.embeddings import read_embeddings


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("encoder", ["pooled", "gru", "bert"])
def test_other_processes_prepare_and_embed_as_this_one_does(ward_corpus, small_config, pool, tmp_path, encoder):
    config, shards_sent = small_config(encoder, **{"split.test_share": 0.2}), []

    def elsewhere(function, parts):
        parts = list(parts)
        shards_sent.append(len(parts))
        return pool.map(function, parts)

    fingerprints = set()
    for name, own_map in (("here", map), ("elsewhere", elsewhere)):
        prepare(ward_corpus, config, tmp_path / name / "prepared", own_map)
        fingerprints.add(write_run(tmp_path / name / "prepared", {}, ward_corpus, config, tmp_path / name))
    assert len(fingerprints) == 1
    embedded = embed_corpus(SavedModel.load(tmp_path / "here"), ward_corpus, elsewhere)
    np.testing.assert_allclose(
        embedded.vectors, read_embeddings(tmp_path / "here/embeddings.parquet").vectors, atol=1e-5
    )
    assert min(shards_sent) == 2 and len(shards_sent) >= 3
