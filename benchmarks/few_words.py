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

import numpy as np
import simple_icd_10_cm

import caue_ehr
from caue_ehr.search import nearest
from caue_ehr.search.few_words import WEIGHTS

CODING_WORDS = re.compile(r"not elsewhere classified|\b(?:and )?(?:other|(?:un)?specified)\b(?: and)?|[^\w\s'-]")
DISCOUNTS = 1 / np.log2(np.arange(2, 12))
VARIANTS = {"default": WEIGHTS} | {f"no {name}": WEIGHTS | {name: 0} for name in WEIGHTS}


def measure(model: Path) -> dict[str, float]:
    index, coded, gains = caue_ehr.load_index(model), defaultdict(list), defaultdict(list)
    for row, labels in enumerate(index.people.table["labels"].to_pylist()):
        for label in labels:
            coded[label.upper()].append(row)
    for code, rows in coded.items():
        if len(rows) >= 5 and simple_icd_10_cm.is_valid_item(code):
            title = CODING_WORDS.sub(" ", simple_icd_10_cm.get_description(code).lower())
            query = index.query(None, " ".join(title.split()))
            met = index.fulfilment(query, [])
            scores = {
                name: index.few_words.scores(query.wishes, query.direction, own) for name, own in VARIANTS.items()
            }
            ranked = {name: own + (met.bonus if met else 0) for name, own in scores.items()}
            ranked |= {"no parts": scores["default"], "cosine alone": index.vectors @ query.direction}
            for name, own in ranked.items():
                found = np.isin(nearest.best(own, np.ones(len(own), bool), len(DISCOUNTS)), rows)
                gains[name].append(DISCOUNTS @ found / DISCOUNTS[: len(rows)].sum())
    return {"queries": len(gains["default"])} | {name: float(np.mean(own)) for name, own in gains.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, required=True)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
