"""Adding 5% more notes to a corpus, beside a fresh build of them all.

    python -m benchmarks.addition --texts PATH... [--notes 55000]

The notes are those of `benchmarks.long_tails`, and the latest twenty-first of them is added. `--corrected` of the
earlier ones are sent again with it, changed. Both run in one Spark session that has already built a small corpus, so
that its start is not timed.
"""

import argparse
import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.long_tails import add_options, notes_table
from benchmarks.search import seconds
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.etl.build_job import build_corpus
from caue_ehr.etl.session import spark_session


def measure(texts: list[Path], notes: int, corrected: int, keep: Path | None) -> dict[str, float]:
    table = notes_table(texts, notes).sort_values("time", kind="stable")
    old, new = table[: len(table) * 20 // 21], table[len(table) * 20 // 21 :]
    resent = old.sample(corrected, random_state=0).assign(text=lambda own: own["text"] + " Corrected.")
    files = {
        "warm": old[:200],
        "old": old,
        "new": pd.concat([resent, new]),
        "all": pd.concat([old.drop(resent.index), resent, new]),
    }
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch, spark_session():

        def build(name: str, output: str, add: bool = False) -> float:
            files[name].to_csv(path := Path(scratch, f"{name}.csv"), index=False)
            return seconds(partial(build_corpus, "notes", path, Path(scratch, output), BuildConfig(), add=add))

        build("warm", "warm")
        build("old", "grown")
        added, fresh = build("new", "grown", add=True), build("all", "fresh")
        assert Corpus(Path(scratch, "grown")).fingerprint == Corpus(Path(scratch, "fresh")).fingerprint
        if keep:
            shutil.move(Path(scratch, "fresh"), keep)
    return {"notes": len(table), "addition_seconds": added, "fresh_seconds": fresh, "share": added / fresh}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_options(parser)
    parser.add_argument("--corrected", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="Keep the corpus here.")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
