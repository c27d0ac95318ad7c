"""How many reviews it takes to find 80% of a label's patients from three known cases, beside ranking by LSA's cosine.

    python -m benchmarks.review --model RUN

The labels of the run's corpus play the reviewer. Each label of at least ten patients is tried with three draws of
cases. Ours ranks again after every 20 reviews, as `caue cohort --seeds` does, with the run's vectors and without them.
"""

import argparse
import json
import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.review import Review
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.recipes.baselines.by_name import fit_baseline
from caue_ehr.search.people import Flags

CASES, DRAWS, ROUND, LEAST_PATIENTS, SHARE = 3, 3, 20, 10, 0.8


def reviews_until_found(read: Ints, truth: Flags) -> int | None:
    enough = np.cumsum(truth[read]) >= math.ceil(SHARE * truth.sum()) - CASES
    return int(enough.argmax()) + 1 if enough.any() else None


def by_cosine(vectors: Floats, cases: Ints, truth: Flags) -> int | None:
    order = np.argsort(-(vectors @ vectors[cases].sum(axis=0)))
    return reviews_until_found(order[~np.isin(order, cases)], truth)


def by_learning(population: Population, cases: Ints, truth: Flags) -> int | None:
    review = Review(population, None, np.zeros(len(truth), bool), dict.fromkeys(cases.tolist(), "yes"))
    while not (count := reviews_until_found(np.array(list(review.verdicts)[CASES:], int), truth)):
        review.verdicts |= {
            row: "yes" if truth[row] else "no" for row in review.waiting(review.scores(), ROUND).tolist()
        }
    return count


def measure(model: Path) -> dict[str, object]:
    population = Population.open(None, model)
    labels = population.corpus.patients["labels"].to_pylist()
    lsa = fit_baseline("lsa", population.corpus, BaselineConfig())
    vectors = np.zeros((len(labels), lsa.vectors.shape[1]), np.float32)
    vectors[population.rows(lsa.patient_ids)] = normalize(lsa.vectors)
    methods: dict[str, Callable[[Ints, Flags], int | None]] = {
        "lsa_cosine": partial(by_cosine, vectors),
        "model_cosine": partial(by_cosine, population.vectors),
        "learning": partial(by_learning, population),
        "learning_without_model": partial(by_learning, Population(population.questions)),
    }
    sizes, random, reviews = Counter(label for own in labels for label in own), np.random.default_rng(0), []
    with threadpool_limits(1):
        for label in sorted(label for label, size in sizes.items() if size >= LEAST_PATIENTS):
            truth = np.array([label in own for own in labels])
            for _ in range(DRAWS):
                cases = random.choice(np.flatnonzero(truth), CASES, replace=False)
                reviews.append([method(cases, truth) for method in methods.values()])
    table = np.array(reviews)
    return {"labels": len(table) // DRAWS} | {
        name: {
            "mean_reviews": own.mean(),
            "share": own.sum() / table[:, 0].sum(),
            "mean_share": (own / table[:, 0]).mean(),
        }
        for name, own in zip(methods, table.T, strict=True)
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, required=True)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
