"""The default recipe from start to end, beside gensim's doc2user on the same corpus and cores.

    python -m benchmarks.recipe --corpus FOLDER [--no-baseline] [--one-core] [--epochs 4]

Each side is its `caue` command, so its time includes starting Python and MLflow and, for ours, Ray.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.build import watched
from caue_ehr.recipes.catalog import TrainConfig


def measure(
    corpus: Path,
    baseline: bool = True,
    epochs: int = TrainConfig.epochs,
    one_core: bool = False,
    keep: Path | None = None,
) -> dict[str, Any]:
    caue = Path(sys.executable).with_name("caue")
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        options = ["--corpus", corpus.absolute(), "--json", "--output"]
        train = [caue, "train", "--set", f"epochs={epochs}", *options]
        ours, run = watched(*train, keep.absolute() if keep else Path(scratch, "ours"))
        result: dict[str, Any] = {"ours": ours, "stage_seconds": run["stage_seconds"]}
        if one_core:
            alone, run = watched("taskset", "-c", min(os.sched_getaffinity(0)), *train, Path(scratch, "one"))
            result["one_core"] = alone | {"stage_seconds": run["stage_seconds"]}
            result["gain_from_cores"] = result["one_core"]["seconds"] / ours["seconds"]
        if not baseline:
            return result
        threads = f"threads={len(os.sched_getaffinity(0))}"
        theirs = watched(caue, "baseline", "doc2user", "--set", threads, *options, Path(scratch, "doc2user"))[0]
    return {"speedup": theirs["seconds"] / result["ours"]["seconds"], **result, "doc2user": theirs}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--no-baseline", dest="baseline", action="store_false")
    parser.add_argument("--epochs", type=int, default=TrainConfig.epochs)
    parser.add_argument("--one-core", action="store_true", help="Also train on one core.")
    parser.add_argument("--keep", type=Path, help="Write the run here.")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
