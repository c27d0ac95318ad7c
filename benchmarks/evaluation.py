"""Scoring one run, beside scikit-learn one label at a time with a full sort for neighbours.

    python -m benchmarks.evaluation [--patients 50000] [--labels 276]

Both sides compute MAP, macro AP, macro AUROC and Jaccard@10 on the same folds. Ours also chooses its penalty in inner
folds and computes relatedness, and is timed once more with 1,000 bootstrap resamples.
"""

import argparse
import json
import resource
import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, label_ranking_average_precision_score, roc_auc_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.corpus import schema
from caue_ehr.evaluate.folds import subject_folds
from caue_ehr.evaluate.scored_patients import ScoredPatients
from caue_ehr.evaluate.tasks import Tasks

Vectors = NDArray[np.float32]
Labels = NDArray[np.bool_]
Figures = dict[str, float]


def generate(patients: int, labels: int) -> tuple[Vectors, Labels]:
    """About twelve labels a patient, of falling frequency, and noisy vectors with a falling spectrum like LSA's."""
    generator = np.random.default_rng(0)
    rates = 1 / (np.arange(labels) + 8)
    truth = generator.random((patients, labels)) < np.maximum(12 * rates / rates.sum(), 30 / patients)
    truth[~truth.any(axis=1), 0] = True
    signal = truth.astype(np.float32) @ generator.standard_normal((labels, 300), dtype=np.float32)
    noise = 6 * generator.standard_normal((patients, 300), dtype=np.float32)
    return (signal + noise) / np.sqrt(np.arange(10, 310, dtype=np.float32)), truth


def ours(vectors: Vectors, truth: Labels, resamples: int) -> Figures:
    ids = [f"{row:09}" for row in range(len(truth))]
    rows = [
        {"patient_id": id, "subject_id": id, "labels": list(map(str, np.flatnonzero(own)))}
        for id, own in zip(ids, truth, strict=True)
    ]
    tasks = Tasks(ScoredPatients(pa.Table.from_pylist(rows, schema.PATIENTS), EvaluateConfig(resamples=resamples)))
    return {name: estimate.value for name, estimate in tasks.score(vectors).metrics.items()}


def plain(vectors: Vectors, truth: Labels) -> Figures:
    unit = normalize(vectors)
    logits = np.zeros(truth.shape, dtype=np.float32)
    for fold in subject_folds(np.arange(len(truth)), 5, seed=0):
        seen, unseen = unit[fold.train], unit[fold.test]
        with threadpool_limits(1):  # These fits take twice as long on two threads as on one.
            for label, targets in enumerate(truth[fold.train].T):
                logits[fold.test, label] = LogisticRegression(C=10).fit(seen, targets).decision_function(unseen)

    jaccard = []
    for rows in np.array_split(np.arange(len(truth)), len(truth) // 500 + 1):
        cosines = unit[rows] @ unit.T
        cosines[np.arange(len(rows)), rows] = -np.inf
        own, found = truth[rows, None], truth[np.argsort(cosines, axis=1)[:, -10:]]
        jaccard.append(((own & found).sum(axis=2) / (own | found).sum(axis=2)).mean(axis=1))
    return {
        "map": float(label_ranking_average_precision_score(truth, logits)),
        "macro_ap": float(average_precision_score(truth, logits)),
        "macro_auroc": float(roc_auc_score(truth, logits)),
        "jaccard_at_10": float(np.concatenate(jaccard).mean()),
    }


def timed(score: Callable[[], Figures]) -> Figures:
    wall, cpu = time.perf_counter(), time.process_time()
    figures = score()
    return {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu, **figures}


def measure(patients: int = 50_000, labels: int = 276) -> dict[str, float | Figures]:
    vectors, truth = generate(patients, labels)
    bare = timed(lambda: ours(vectors, truth, resamples=0))
    with_intervals = timed(lambda: ours(vectors, truth, resamples=1000))
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Before the baseline adds to it.
    baseline = timed(lambda: plain(vectors, truth))
    return {
        "speedup": baseline["seconds"] / bare["seconds"],
        "speedup_with_intervals": baseline["seconds"] / with_intervals["seconds"],
        "peak_gigabytes": peak_gigabytes,
        "ours": bare,
        "ours_with_intervals": with_intervals,
        "scikit_learn": baseline,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--patients", type=int, default=50_000)
    parser.add_argument("--labels", type=int, default=276)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
