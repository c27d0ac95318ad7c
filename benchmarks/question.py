"""A question of three terms, beside a bare scan of the mention columns that it needs.

    python -m benchmarks.question --corpus DIR [--where CRITERIA]

Build the corpus from `benchmarks.long_tails --notes 66000`, for 50,000 patients. Each time is the median of five
turns. Ours starts from the folder's name, so it includes opening the vocabulary and resolving the terms. The scan is
Arrow's, on every core, without a filter.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

import pyarrow.dataset as ds

import caue_ehr
from benchmarks.search import seconds
from caue_ehr.cohorts.cohort import Cohort
from caue_ehr.concepts import tagger

WHERE = '"atrial fibrillation" and anticoagulant and not "gastrointestinal bleeding"'
TURNS = 5


def measure(corpus: Path, where: str = WHERE) -> dict[str, float]:
    def ask() -> Cohort:
        tagger._load.cache_clear()
        return caue_ehr.cohort(corpus, where)

    with tempfile.TemporaryDirectory() as scratch:
        work = {
            "scan_seconds": lambda: ds.dataset(corpus / "mentions").to_table(COLUMNS),
            "list_seconds": lambda: ask().patient_ids,
            "file_with_sentences_seconds": lambda: ask().save(Path(scratch, "cohort.csv"), overwrite=True),
        }
        turns = [[seconds(action) for action in work.values()] for _ in range(TURNS)]
    scan, listed, written = times = list(map(median, zip(*turns, strict=True)))
    ratios = {"list_to_scan": listed / scan, "file_to_scan": written / scan}
    return {"patients_listed": len(ask().patient_ids)} | dict(zip(work, times, strict=True)) | ratios


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--where", default=WHERE)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
