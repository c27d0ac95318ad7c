"""What it costs the default recipe, and LSA, when every note of a labelled corpus is wrapped in a template.

    python -m benchmarks.templates --corpus FOLDER [--templates 5] [--seeds 3]

Each template is as long as the median note, and each patient gets one at random. Templates are sentences drawn from
the corpus, so they are as full of diseases and drugs as the notes that they bury, and only repetition gives them away.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.fitting import trained
from benchmarks.quality import shown
from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.alignment import vectors_of
from caue_ehr.evaluate.bootstrap import Estimate, average
from caue_ehr.evaluate.scored_patients import ScoredPatients
from caue_ehr.evaluate.similarity import Similarity
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.recipes.baselines.by_name import fit_baseline
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import prepare


def wrapped(notes: pa.Table, count: int) -> pa.Table:
    rng = np.random.default_rng(0)
    texts, patients = notes["text"].to_pylist(), notes["patient_id"].to_pylist()
    sentences = [sentence for text in texts for sentence in re.split(r"(?<=\.)\s+", text.strip())]
    typical = np.median([len(text) for text in texts])
    templates = []
    for _ in range(count):
        drawn = [sentences[row] for row in rng.permutation(len(sentences))]
        own = drawn[: np.searchsorted(np.cumsum([len(sentence) + 1 for sentence in drawn]), typical) + 1]
        templates.append((" ".join(own[: len(own) // 2]), " ".join(own[len(own) // 2 :])))
    template_of = {patient: templates[rng.integers(count)] for patient in sorted(set(patients))}
    texts = [f"\n\n{text}\n\n".join(template_of[patient]) for patient, text in zip(patients, texts, strict=True)]
    return pa.table({"patient_id": patients, "text": texts})


def jaccards(corpus: Corpus, task: Similarity, seeds: int, scratch: Path) -> dict[str, Estimate]:
    runs: dict[str, list[Any]] = {"caue": [], "lsa": []}
    for seed in range(seeds):
        prepare(corpus, TrainConfig(seed=seed), scratch)
        runs["caue"].append(trained(scratch, corpus, TrainConfig(seed=seed)))
        runs["lsa"].append(fit_baseline("lsa", corpus, BaselineConfig(seed=seed)))
    return {
        name: average([task.score(vectors_of(run, corpus.patients)).metrics["jaccard_at_10"] for run in own])
        for name, own in runs.items()
    }


def measure(corpus: Path, templates: int = 5, seeds: int = 3) -> dict[str, Any]:
    clean = Corpus(corpus)
    task = Similarity(ScoredPatients(clean.patients, EvaluateConfig()))
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        notes, built = Path(scratch, "notes.parquet"), Path(scratch, "corpus")
        pq.write_table(wrapped(pa.concat_tables(shard.notes for shard in clean.shards()), templates), notes)
        build = [Path(sys.executable).with_name("caue"), "build", "--source", "notes", "--input", notes]
        subprocess.run([*build, "--output", built], stdout=subprocess.DEVNULL, check=True)
        before, after = (jaccards(own, task, seeds, Path(scratch, "prepared")) for own in (clean, Corpus(built)))
    return {
        name: {
            "clean": shown(before[name]),
            "wrapped": shown(after[name]),
            "lost": shown(Estimate(1 - after[name].samples / before[name].samples)),
        }
        for name in before
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--templates", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=3)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
