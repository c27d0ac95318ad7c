"""Whole training steps of CAUE-GRU and CAUE-BERT beside the plain way, and two workers beside one.

    python -m benchmarks.training --corpus FOLDER [--patients 50000] [--seconds 15] [--bert NAME]

Rates count own snippets. The table of patients is filled up to `--patients` rows on both sides. A GPU is used if there
is one, except by the workers, which are CPU processes of one thread each. One worker and two take turns, and
the median of each is compared.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import chain, count
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from benchmarks.plain_training import plain_step
from caue_ehr.config.load import load_config, with_values
from caue_ehr.corpus.reader import Corpus
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import prepare
from caue_ehr.recipes.trainers import new_trainer

SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
LARGE_BATCH = 128
WORKER_STEPS = 20
WORKER_ROUNDS = 3
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def prepare_with_rows(corpus: Corpus, config: TrainConfig, patients: int, folder: Path) -> None:
    prepare(corpus, config, folder)
    arrays = dict(np.load(folder / "start.npz"))
    table = arrays["patients.vectors"]
    arrays["patients.vectors"] = np.resize(table, (max(patients, len(table)), table.shape[1]))
    np.savez(folder / "start.npz", **arrays)


def our_step(prepared: Path, config: TrainConfig, device: torch.device) -> Callable[[], int]:
    trainer = new_trainer(prepared, config, device)
    trainer.model.train()
    batches = chain.from_iterable(trainer.batches.epoch(number)[1] for number in count())

    def step() -> int:
        batch = next(batches)
        trainer.losses(batch)["loss"].backward()
        trainer.optimizers.step()
        return batch.snippets

    return step


def rate(step: Callable[[], int], seconds: float) -> float:
    def now() -> float:
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    step()
    snippets, start = 0, now()
    while time.perf_counter() - start < seconds:
        snippets += step()
    return snippets / (now() - start)


def worker_rate(prepared: Path, config: TrainConfig, rank: int, workers: int) -> float:
    torch.set_num_threads(1)
    if workers > 1:
        dist.init_process_group("gloo", init_method=(prepared / "group").as_uri(), rank=rank, world_size=workers)
    step = our_step(prepared, config, torch.device("cpu"))
    step()
    start = time.perf_counter()
    return sum(step() for _ in range(WORKER_STEPS)) / (time.perf_counter() - start)


def cluster_rate(prepared: Path, config: TrainConfig, workers: int) -> float:
    (prepared / "group").unlink(missing_ok=True)
    with ProcessPoolExecutor(workers, mp_context=get_context("spawn")) as pool:
        running = [pool.submit(worker_rate, prepared, config, rank, workers) for rank in range(workers)]
        return min(worker.result() for worker in running)


def compared(ours: float, baseline: float) -> dict[str, float]:
    return {"speedup": ours / baseline, "ours": ours, "baseline": baseline}


def measure(corpus: Path, patients: int = 50_000, seconds: float = 15, bert: str = SMALL_BERT) -> dict[str, Any]:
    recipes = {
        "gru": load_config(TrainConfig, "paper-gru"),
        "bert": with_values(load_config(TrainConfig, "paper-bert"), {"bert.model": bert}),
    }
    result: dict[str, Any] = {"device": DEVICE.type}
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        for name, config in recipes.items():
            folder = Path(scratch, name)
            prepare_with_rows(Corpus(corpus), config, patients, folder)
            plain = rate(plain_step(folder, config, patients, DEVICE), seconds)
            result[name] = compared(rate(our_step(folder, config, DEVICE), seconds), plain)
        folder, large = Path(scratch, "gru"), replace(recipes["gru"], batch_size=LARGE_BATCH)
        result["gru_large_batch"] = compared(rate(our_step(folder, large, DEVICE), seconds), result["gru"]["baseline"])
        rounds = [[cluster_rate(folder, large, workers) for workers in (2, 1)] for _ in range(WORKER_ROUNDS)]
        result["two_workers"] = compared(*map(median, zip(*rounds, strict=True))) | {"rounds": rounds}
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--patients", type=int, default=50_000)
    parser.add_argument("--seconds", type=float, default=15, help="How long each side runs.")
    parser.add_argument("--bert", default=SMALL_BERT)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
