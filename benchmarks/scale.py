"""The build and one epoch of the default recipe at ten times the notes, beside the same at MIMIC-III's size.

    python -m benchmarks.scale [--notes 55000] [--factor 10]

Both sizes are synthetic notes, and patients grow with the notes. Time and memory are taken as in benchmarks.build.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import build, recipe


def at_size(notes: int) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        corpus = Path(scratch, "corpus")
        figures = {"build": build.measure(notes, baseline=False, keep=corpus)["ours"]}
        figures["build"]["disk_gigabytes"] = sum(file.stat().st_size for file in corpus.rglob("*.parquet")) / 2**30
        print(figures, file=sys.stderr)
        return figures | {"epoch": recipe.measure(corpus, baseline=False, epochs=1)["ours"]}


def measure(notes: int = 55_000, factor: int = 10) -> dict[str, Any]:
    small, large = at_size(notes), at_size(factor * notes)
    times = {f"{work}_times_as_long": large[work]["seconds"] / small[work]["seconds"] for work in small}
    return times | {"small": small, "large": large}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--notes", type=int, default=55_000)
    parser.add_argument("--factor", type=int, default=10)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
