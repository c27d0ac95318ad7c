"""`caue_ehr.fit` on a table of notes, beside the time that MiniLM takes only to encode the same notes.

    python -m benchmarks.fit --notes NOTES.csv

Ours runs from raw text to every patient's vector, and includes importing torch and opening the compiled tagger.
MiniLM reads each note whole, in chunks, and its loading is not timed.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd

import caue_ehr
from caue_ehr.recipes.baselines.baseline_settings import SentenceConfig
from caue_ehr.recipes.sentence_models import add_chunks, load_sentence_model


def measure(notes: Path) -> dict[str, float]:
    table = pd.read_csv(notes, dtype=str, keep_default_na=False)
    start = time.perf_counter()
    caue_ehr.fit(table)
    ours = time.perf_counter() - start

    model = load_sentence_model(SentenceConfig.model, "sentence.model")
    sums, lengths = (np.zeros((len(table), size), np.float32) for size in (len(model.encode("note")), 1))
    start = time.perf_counter()
    add_chunks(model, enumerate(table["text"]), sums, lengths)
    baseline = time.perf_counter() - start
    return {"speedup": baseline / ours, "ours": ours, "baseline": baseline}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--notes", type=Path, required=True, help="With the columns patient_id and text.")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
