"""Every speed ratio in one table. Each benchmark runs in a process of its own, one after another.

    python -m benchmarks --texts FOLDER [PATH...] [--notes 55000] [--patients 50000]

`--texts` is a folder of real notes as .txt files, such as CodiEsp's: synthetic notes have too few distinct words to
time a tagger or an encoder fairly. Work at MIMIC-III's size runs on `--notes` that `long_tails` makes from those, and
from any further folders or tables of notes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tabulate import tabulate


def run(name: str, *options: object) -> Any:
    print(f"Measuring {name}.", file=sys.stderr)
    command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, options)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    print(printed, file=sys.stderr)
    return json.loads(printed)


def measure(texts: list[Path], notes: int, patients: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        real, synthetic = Path(scratch, "real"), Path(scratch, "synthetic")
        build = [Path(sys.executable).with_name("caue"), "build", "--source", "notes", "--input", texts[0]]
        subprocess.run([*build, "--output", real], stdout=subprocess.DEVNULL, check=True)
        training = run("training", "--corpus", real, "--patients", patients)
        run("long_tails", "--texts", *texts, "--notes", notes, "--output", Path(scratch, "source"))
        return {
            "CAUE-GRU, batch 16": training["gru"],
            "CAUE-GRU, batch 128": training["gru_large_batch"],
            "CAUE-GRU, two workers against one": training["two_workers"],
            "CAUE-BERT, small": training["bert"],
            "Cleaning, tokens and concepts": run("tagging", texts[0]),
            f"Corpus build, {notes:,} notes": run("build", "--source", Path(scratch, "source"), "--keep", synthetic),
            f"Default recipe, {notes:,} notes": run("recipe", "--corpus", synthetic),
            "Embedding new notes": run("embedding", "--corpus", real),
            f"Evaluation, {patients:,} patients": run("evaluation", "--patients", patients),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--texts", type=Path, nargs="+", required=True)
    parser.add_argument("--notes", type=int, default=55_000)
    parser.add_argument("--patients", type=int, default=50_000)
    rows = [(work, f"{own['speedup']:.1f}×") for work, own in measure(**vars(parser.parse_args())).items()]
    print(tabulate(rows, ["Work", "Speed against the baseline"], tablefmt="github"))
