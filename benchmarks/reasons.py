"""Neighbours with their reasons, beside a bare scan of the mentions.

    python -m benchmarks.reasons --model RUN [--corpus DIR --embeddings FILE]

Train RUN on a corpus from `benchmarks.long_tails`. The index is open, and has answered one search; no note is kept in
memory. Each turn searches for another patient, and each time is the median of the turns. The scan is Arrow's, of the
columns that give a mention's concept, place and status, on every core and without a filter. CPU time is that of all
threads.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.dataset as ds

import caue_ehr
from caue_ehr.criteria.sightings import COLUMNS

TURNS = 7


def clocks(action: Callable[[str], object], patient: str) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    action(patient)
    return time.perf_counter() - wall, time.process_time() - cpu


def measure(model: Path, corpus: Path | None = None, embeddings: Path | None = None) -> dict[str, float]:
    index = caue_ehr.load_index(model, corpus, embeddings)
    if index.unexplained or index.corpus is None:
        raise SystemExit(index.unexplained)
    mentions = index.corpus.folder / "mentions"
    first, *others = np.random.default_rng(0).permutation(list(index.people.rows)[: index.people.searchable]).tolist()
    index.similar(patient=first)
    work = {
        "scan": lambda patient: ds.dataset(mentions).to_table(COLUMNS),
        "ten": lambda patient: index.similar(patient=patient, k=10),
        "thousand": lambda patient: index.similar(patient=patient, k=1000),
    }
    times = np.median([[clocks(action, patient) for action in work.values()] for patient in others[:TURNS]], axis=0)
    figures = {"patients": index.people.searchable}
    for name, (wall, cpu), (wall_ratio, cpu_ratio) in zip(
        work, times.tolist(), (times / times[0]).tolist(), strict=True
    ):
        figures |= {f"{name}_seconds": wall, f"{name}_cpu_seconds": cpu}
        figures |= {f"{name}_to_scan": wall_ratio, f"{name}_to_scan_in_cpu": cpu_ratio} if name != "scan" else {}
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--embeddings", type=Path)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
