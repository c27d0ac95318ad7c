"""The build and one epoch of the default recipe at ten times the notes, beside the same at MIMIC-III's size.

    python -m benchmarks.scale --texts PATH... [--notes 12000] [--factor 10]

Both sizes are synthetic notes, and patients grow with the notes. Time and memory are taken as in benchmarks.build.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import build, recipe
from benchmarks.long_tails import add_options, write_mimic


def at_size(texts: list[Path], notes: int) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        source, corpus = Path(scratch, "source"), Path(scratch, "corpus")
        write_mimic(texts, notes, source)
        figures = {"build": build.measure(source, baseline=False, keep=corpus)["ours"]}
        figures["build"]["disk_gigabytes"] = sum(file.stat().st_size for file in corpus.rglob("*.parquet")) / 2**30
        print(figures, file=sys.stderr)
        return figures | {"epoch": recipe.measure(corpus, baseline=False, epochs=1)["ours"]}


def measure(texts: list[Path], notes: int, factor: int = 10) -> dict[str, Any]:
    small, large = at_size(texts, notes), at_size(texts, factor * notes)
    times = {f"{work}_times_as_long": large[work]["seconds"] / small[work]["seconds"] for work in small}
    more_bytes = 2**30 * (large["epoch"]["driver_gigabytes"] - small["epoch"]["driver_gigabytes"])
    growth = {"driver_bytes_a_patient": more_bytes / (large["build"]["patients"] - small["build"]["patients"])}
    return times | growth | {"small": small, "large": large}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_options(parser, notes=12_000)
    parser.add_argument("--factor", type=int, default=10)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
