"""Embedding raw notes with the default recipe, beside the `sentence` baseline's MiniLM on the same notes.

    python -m benchmarks.embedding --corpus FOLDER

Neither side's time includes loading its model. Ours includes cleaning the notes and finding their concepts.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

import caue_ehr
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.finishing import write_run
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.recipes.baselines.documents import BaselineInputs
from caue_ehr.recipes.baselines.sentence import sentence
from caue_ehr.recipes.catalog import TrainConfig
from caue_ehr.recipes.preparation import prepare
from caue_ehr.recipes.sentence_models import load_sentence_model


def measure(corpus: Path) -> dict[str, float]:
    source, config = Corpus(corpus), TrainConfig(epochs=0)  # Training changes the weights, not their number.
    texts = [text for shard in source.shards() for text in shard.notes["text"].to_pylist()]
    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        prepare(source, config, Path(scratch, "prepared"))
        write_run(Path(scratch, "prepared"), {}, source, config, Path(scratch))
        model = caue_ehr.load(scratch)
        model.embed(texts[:1])
        start = time.perf_counter()
        model.embed(texts)
        ours = time.perf_counter() - start

    inputs = BaselineInputs(source, np.ones(len(source.patients), bool), BaselineConfig())
    load_sentence_model(inputs.config.sentence.model, "sentence.model")  # The first load also imports torch.
    start = time.perf_counter()
    load_sentence_model(inputs.config.sentence.model, "sentence.model")
    loaded = time.perf_counter()
    sentence(inputs)
    baseline = time.perf_counter() - loaded - (loaded - start)
    return {"speedup": baseline / ours, "ours": len(texts) / ours, "baseline": len(texts) / baseline}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, required=True)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
