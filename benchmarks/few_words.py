"""How well a search by a few words finds the patients whom coders gave a diagnosis, and what each part adds.

    python -m benchmarks.few_words --model RUN

The run's corpus must have ICD-10 categories as its labels. Each one of at least five patients is a query, worded as
its title without "other" and "unspecified". The figures are means of nDCG@10.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import simple_icd_10_cm

import caue_ehr
from caue_ehr.search import few_words, nearest

CODING_WORDS = re.compile(r"not elsewhere classified|\b(?:and )?(?:other|(?:un)?specified)\b(?: and)?|[^\w\s'-]")
DISCOUNTS = 1 / np.log2(np.arange(2, 12))
VARIANTS = {
    "default": {},
    "no concepts": {"CONCEPTS_WEIGHT": 0},
    "no names": {"NAMES_WEIGHT": 0},
    "no words": {"WORDS_WEIGHT": 0},
    "cosine alone": dict.fromkeys(["CONCEPTS_WEIGHT", "NAMES_WEIGHT", "WORDS_WEIGHT", "UNWANTED_PENALTY"], 0),
}


def measure(model: Path) -> dict[str, float]:
    index, coded, gains = caue_ehr.load_index(model), defaultdict(list), defaultdict(list)
    for row, labels in enumerate(index.people.table["labels"].to_pylist()):
        for label in labels:
            coded[label.upper()].append(row)
    for code, rows in coded.items():
        if len(rows) >= 5 and simple_icd_10_cm.is_valid_item(code):
            query = index.query(None, CODING_WORDS.sub(" ", simple_icd_10_cm.get_description(code).lower()))
            for name, weights in VARIANTS.items():
                with patch.dict(vars(few_words), weights):
                    scores = index.scores(query, index.vectors @ query.direction)
                found = np.isin(nearest.best(scores, np.ones(len(scores), bool), len(DISCOUNTS)), rows)
                gains[name].append(DISCOUNTS @ found / DISCOUNTS[: len(rows)].sum())
    return {"queries": len(gains["default"])} | {name: float(np.mean(own)) for name, own in gains.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, required=True)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
