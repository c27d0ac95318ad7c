"""Cleaning, tokens and concepts with negation on one core, beside NLTK's word tokenizer alone.

    python -m benchmarks.tagging FOLDER_OF_NOTES [--megabytes 16]

The notes are repeated to the size of one Spark task. Each round starts with empty caches of words and senses; "once" is
the same on the notes without repeats. NLTK gets the sentences already split, and that time is not counted against it.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from nltk.tokenize import NLTKWordTokenizer

from caue_ehr.concepts.annotate import annotate
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.concepts.tagging import keys
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.text import tokens
from caue_ehr.text.pieces import Pieces
from caue_ehr.text.sentences import sentence_starts

ROUNDS = 3


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def ours(texts: list[str]) -> float:
    rows = [{"patient_id": str(row), "note_index": 0, "text": text} for row, text in enumerate(texts)]
    compiled = Tagger.compile()
    tagger = Tagger(compiled.vocabulary, compiled._dictionary, compiled.fingerprint)
    keys._hashes.clear()
    tokens._clean.clear()
    return cpu_seconds(annotate, pa.Table.from_pylist(rows, schema.RAW_NOTES), TextConfig(), tagger)


def nltk(texts: list[str]) -> float:
    pieces = Pieces(texts)
    firsts = sentence_starts(pieces)
    sentences = pieces.slices(pieces.starts[firsts], pieces.ends[np.roll(firsts, -1) - 1]).to_pylist()
    return cpu_seconds(NLTKWordTokenizer().tokenize_sents, sentences)


def measure(notes: Path | None = None, megabytes: float = 16) -> dict[str, float]:
    folder = notes or Path(os.environ["CAUE_TEST_DATA"]) / "codiesp" / "notes"
    texts = [path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.txt"))]
    size = sum(len(text.encode()) for text in texts) / 1e6
    repeats = max(1, round(megabytes / size))
    baseline = size / min(nltk(texts) for _ in range(ROUNDS))  # It keeps no cache, so repeats would change nothing.
    once = size / min(ours(texts) for _ in range(ROUNDS))
    task = size * repeats / min(ours(texts * repeats) for _ in range(ROUNDS))
    return {
        "speedup": task / baseline,
        "speedup_once": once / baseline,
        "megabytes": size * repeats,
        "megabytes_per_second": task,
        "megabytes_per_second_once": once,
        "nltk_megabytes_per_second": baseline,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("notes", type=Path, nargs="?", help="default: codiesp/notes under CAUE_TEST_DATA")
    parser.add_argument("--megabytes", type=float, default=16)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
