"""The two algorithms that are written by hand, each beside its library's.

    python -m benchmarks.hand_written --corpus CORPUS

The GRU: forward and backward on a batch of the paper's sizes, against `nn.GRU` at its fastest on a CPU: padded,
and with denormal numbers flushed. Packed, as its results would have to be to equal ours, it is several times slower.
The starting vectors: the corpus's own features, against scikit-learn's `randomized_svd` with as many iterations and
directions, which needs the product of patients and roots as one matrix. `variance` is the share of that matrix's
squares that the directions hold. Memory is the peak that NumPy allocates, in a run of its own.
"""

import argparse
import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from caue_ehr.corpus.reader import Corpus
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.paper.gru import SnippetGRU
from caue_ehr.recipes.pooled import pooled_preparation
from caue_ehr.recipes.pooled.starting_vectors import EXTRA_DIRECTIONS, POWER_ITERATIONS, starting_vectors
from caue_ehr.recipes.pooled.word_roots import with_roots
from caue_ehr.recipes.preparation import prepare

ROUNDS = 3


def side_by_side(ours: Callable[[], object], library: Callable[[], object]) -> dict[str, float]:
    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    own, theirs = map(median, zip(*((seconds(ours), seconds(library)) for _ in range(ROUNDS)), strict=True))
    return {"speedup": theirs / own, "seconds": own, "library_seconds": theirs}


def gru(batch: int) -> dict[str, float]:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    encoder = SnippetGRU(torch.randn(15_000, 200), 300)
    ranks = torch.arange(1, 15_001)
    tokens = torch.multinomial(1 / ranks, batch * 512, replacement=True).view(batch, 512)  # Zipf's law
    lengths = torch.randint(200, 513, (batch,))

    def library() -> None:
        encoder.gru(encoder.words(tokens))[1].square().sum().backward()

    return side_by_side(lambda: encoder(tokens, lengths).square().sum().backward(), library)


def svd(corpus: Corpus) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch,
        patch.object(pooled_preparation, "starting_vectors", wraps=starting_vectors) as watched,
    ):
        prepare(corpus, TrainConfig(), Path(scratch))
    patients, stems, dimensions, seed = watched.call_args.args[:4]

    def ours() -> Any:
        return starting_vectors(patients, stems, dimensions, seed)

    def library() -> Any:
        spread = with_roots(patients, stems)
        options = {"n_oversamples": EXTRA_DIRECTIONS, "n_iter": POWER_ITERATIONS, "random_state": seed}
        return spread @ randomized_svd(normalize(patients @ spread), dimensions, **options)[2].T

    result: dict[str, Any] = side_by_side(ours, library)
    lengths = sparse.linalg.norm(patients @ with_roots(patients, stems), axis=1)[:, None].clip(1e-12)
    for name, work in (("ours", ours), ("library", library)):
        tracemalloc.start()
        vectors = work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        result[name] = {
            "megabytes": peak / 1e6,
            "variance": float(np.square(patients @ vectors / lengths).sum(1).mean()),
        }
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Corpus, required=True)
    print(json.dumps({"gru_16": gru(16), "gru_128": gru(128), "svd": svd(parser.parse_args().corpus)}, indent=2))
