"""Every figure of docs/performance.md, as JSON. Each benchmark runs in a process of its own, one after another.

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


def run(name: str, *options: object) -> Any:
    print(f"Measuring {name}.", file=sys.stderr)
    command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, options)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    print(printed, file=sys.stderr)
    return json.loads(printed)


def measure(texts: list[Path], notes: int, patients: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        real, source, tenth, corpus, model = (
            Path(scratch, name) for name in ("real", "source", "tenth", "corpus", "model")
        )
        build = [Path(sys.executable).with_name("caue"), "build", "--source", "notes", "--input", texts[0]]
        subprocess.run([*build, "--output", real], stdout=subprocess.DEVNULL, check=True)
        run("long_tails", "--texts", *texts, "--notes", notes, "--output", source)
        run("long_tails", "--texts", *texts, "--notes", notes // 10, "--output", tenth)
        return {
            "build": run("build", "--source", source, "--keep", corpus),
            "build_of_a_tenth": run("build", "--source", tenth, "--no-baseline"),
            "recipe": run("recipe", "--corpus", corpus, "--keep", model),
            "embedding": run("embedding", "--corpus", real),
            "tagging": run("tagging", texts[0]),
            "training": run("training", "--corpus", real, "--patients", patients),
            "evaluation": run("evaluation", "--patients", patients),
            "hand_written": run("hand_written", "--corpus", real),
            "question": run("question", "--corpus", corpus),
            "screen": run("screen", "--corpus", corpus),
            "reasons": run("reasons", "--model", model),
            "workbench": run("workbench", "--model", model),
            "search": run("search", "--patients", 10 * patients, "--map-patients", patients),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--texts", type=Path, nargs="+", required=True)
    parser.add_argument("--notes", type=int, default=55_000)
    parser.add_argument("--patients", type=int, default=50_000)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
