"""What each part of the default recipe adds on a labelled corpus, and what a patient loses by being new.

    python -m benchmarks.quality --corpus FOLDER [--seeds 3] [--keep FOLDER]

Figures are those of `caue evaluate`, as means over seeds. Differences are paired over the same resamples of subjects.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.fitting import trained
from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.config.load import with_values
from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.alignment import vectors_of
from caue_ehr.evaluate.bootstrap import Estimate, average
from caue_ehr.evaluate.scored_patients import ScoredPatients
from caue_ehr.evaluate.similarity import Similarity
from caue_ehr.evaluate.tasks import Tasks
from caue_ehr.ingest.splitting import assign_split
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.recipes.baselines.by_name import fit_baseline
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.pooled import pooled_preparation, prior_knowledge, turning, weighting
from caue_ehr.recipes.preparation import prepare
from caue_ehr.storage.embeddings import Embeddings, write_embeddings

METRICS = ("map", "jaccard_at_10")
HELD_OUT_SHARE = 0.2
# The variants of a group share their features and their starting vectors.
GROUPS: list[dict[str, dict[str, Any]]] = [
    {
        "default": {},
        "untrained": {"epochs": 0},
        "document task alone": {"concept_weight": 0},
        "concept task alone": {"concept_weight": 1},
        "denials and relatives count as had": {"concepts.keep_negated": True, "concepts.keep_family": True},
    },
    {"no ancestors": {"pooling.ancestors": False}},
    {"no concepts": {"concepts.limit": 0}},
]
# Parts that have no setting, and how to take each out.
CONSTANTS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "denials turned fully": lambda: patch.dict(turning.ASKED_ABOUT, clear=True),
    "openings count as the rest": lambda: patch.dict(vars(weighting.COUNTING), opening_bonus=0, opening_snippets=0),
    "no meanings": lambda: patch.multiple(prior_knowledge, SHORT_LENGTH=0, LONG_LENGTH=0),
    "one pace": lambda: patch.multiple(pooled_preparation, BROAD_PACE=1, FINE_PACE=1),
    "no gain for sites and procedures": lambda: patch.object(pooled_preparation, "BROAD_SETTING_GAIN", 1),
}


def shown(estimate: Estimate) -> list[float]:
    """The figure, then its interval."""
    return [round(value, 4) for value in (estimate.value, *(estimate.interval or ()))]


def variants(corpus: Corpus, seed: int, scratch: Path) -> dict[str, Embeddings]:
    found = {"lsa": fit_baseline("lsa", corpus, BaselineConfig(seed=seed))}
    for group in GROUPS:
        configs = {name: with_values(TrainConfig(seed=seed), changes) for name, changes in group.items()}
        prepare(corpus, next(iter(configs.values())), scratch)
        found |= {name: trained(scratch, corpus, config) for name, config in configs.items()}
    for name, taken_out in CONSTANTS.items():
        with taken_out():
            prepare(corpus, TrainConfig(seed=seed), scratch)
            found[name] = trained(scratch, corpus, TrainConfig(seed=seed))
    return found


def held_out(corpus: Corpus, seed: int, whole: Embeddings, scratch: Path) -> list[Estimate]:
    """The same patients' Jaccard@10, from the model that was trained on them and from one that was not."""
    config = with_values(TrainConfig(seed=seed), {"split.test_share": HELD_OUT_SHARE, "split.seed": seed})
    prepare(corpus, config, scratch)
    task = Similarity(ScoredPatients(corpus.patients, EvaluateConfig(), assign_split(corpus.patients, config.split)))
    runs = (whole, trained(scratch, corpus, config))
    return [task.score(vectors_of(run, corpus.patients)).metrics["jaccard_at_10"] for run in runs]


def means(seeds: Sequence[dict[str, Estimate]]) -> dict[str, Estimate]:
    return {metric: average([seed[metric] for seed in seeds]) for metric in METRICS}


def measure(corpus: Path, seeds: int = 3, keep: Path | None = None) -> dict[str, Any]:
    source = Corpus(corpus)
    tasks = Tasks(ScoredPatients(source.patients, EvaluateConfig()))
    scores, pairs = defaultdict(list), []
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        for seed in range(seeds):
            runs = variants(source, seed, Path(scratch, "prepared"))
            for name, embeddings in runs.items():
                scores[name].append(tasks.score(vectors_of(embeddings, source.patients)).metrics)
                if keep:
                    write_embeddings(embeddings, keep / f"{name.replace(' ', '-')}-{seed}.parquet")
            pairs.append(held_out(source, seed, runs["default"], Path(scratch, "prepared")))

    figures = {name: means(own) for name, own in scores.items()} | {"random": means([tasks.floor().metrics])}
    seen, unseen = map(average, zip(*pairs, strict=True))
    return {
        "figures": {name: {metric: shown(own[metric]) for metric in METRICS} for name, own in figures.items()},
        "less_the_default": {
            name: {metric: shown(own[metric] - figures["default"][metric]) for metric in METRICS}
            for name, own in figures.items()
            if name != "default"
        },
        "held_out": {
            "trained_on": shown(seen),
            "new": shown(unseen),
            "kept": shown(Estimate(unseen.samples / seen.samples)),
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Write every variant's embeddings here.")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
