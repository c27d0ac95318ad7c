"""A question with a value and a window, beside a bare scan of the columns of facts that it needs.

    python -m benchmarks.question --corpus DIR [--where CRITERIA]

Build the corpus from `benchmarks.long_tails`. Each time is the median of five turns. Ours starts from the folder's
name, so it includes opening the vocabulary and resolving the terms. The scan is Arrow's, on every core, without a
filter.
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
from caue_ehr.criteria.events import AMOUNTS, PLAIN

WHERE = '"atrial fibrillation" and anticoagulant and not "gastrointestinal bleeding"'
TIMED = "creatinine > 1.5 mg/dL within 1 year and anticoagulant and not GI bleeding within 30 days after warfarin"
TURNS = 5


def measure(corpus: Path, where: str = TIMED) -> dict[str, float]:
    def ask(at: str = "last") -> Cohort:
        tagger._load.cache_clear()
        return caue_ehr.cohort(corpus, where, at=at)

    with tempfile.TemporaryDirectory() as scratch:
        work = {
            "scan_seconds": lambda: ds.dataset(corpus / "facts").to_table(PLAIN + AMOUNTS),
            "list_seconds": lambda: ask().patient_ids,
            "first_seconds": lambda: ask("first").patient_ids,
            "file_with_sentences_seconds": lambda: ask().save(Path(scratch, "cohort.csv"), overwrite=True),
        }
        turns = [[seconds(action) for action in work.values()] for _ in range(TURNS)]
    scan, listed, first, written = times = list(map(median, zip(*turns, strict=True)))
    ratios = {"list_to_scan": listed / scan, "first_to_scan": first / scan, "file_to_scan": written / scan}
    return {"patients_listed": len(ask().patient_ids)} | dict(zip(work, times, strict=True)) | ratios


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--where", default=TIMED)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
