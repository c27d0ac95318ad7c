"""Time and peak memory of compiling a generated vocabulary in UMLS format into a tagger.

    python -m benchmarks.vocabulary [--names 3000000]

The compilation runs in a process of its own, whose peak resident size is reported. No real UMLS content is used.
"""

import argparse
import json
import multiprocessing
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate
from pathlib import Path

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.concepts import ConceptsConfig

NAMES_PER_CONCEPT = 2.5
SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvz" for vowel in "aeiou"]


def generate(folder: Path, names: int) -> list[str]:
    """Names of one to eight words of falling frequency, and two parents for each concept. Returns some names."""
    rng = random.Random(0)
    words = ["".join(rng.choices(SYLLABLES, k=rng.randint(3, 5))) for _ in range(max(100, names // 6))]
    weights = list(accumulate(1 / (rank + 20) for rank in range(len(words))))
    concepts, samples = int(names / NAMES_PER_CONCEPT), []
    with (folder / "MRCONSO.RRF").open("w") as file:
        for row in range(names):
            name = " ".join(rng.choices(words, cum_weights=weights, k=rng.randint(1, 8))).capitalize()
            samples += [name] if row % max(1, names // 1000) == 0 else []
            file.write(f"C{row * concepts // names:07}|ENG|P|L0|PF|S0|Y|A{row}||||MSH|MH|D0|{name}|0|N|256|\n")
    with (folder / "MRSTY.RRF").open("w") as types, (folder / "MRREL.RRF").open("w") as links:
        for concept in range(concepts):
            types.write(f"C{concept:07}|T047|B2.2.1.2.1|Disease or Syndrome|AT0|256|\n")
            for parent in {concept // 8, concept // 11} - {concept}:
                links.write(f"C{concept:07}|A0|AUI|PAR|C{parent:07}|A0|AUI||R0||MSH|MSH|||N||\n")
    return samples


def compile_and_tag(folder: Path, samples: list[str]) -> dict[str, float]:
    start = time.process_time()
    Tagger.compile(ConceptsConfig(vocabulary=str(folder))).save(folder / "tagger")
    compiled = time.process_time()
    tagger = Tagger.load(folder / "tagger")
    loaded = time.process_time()
    found = {mention.text for mention in tagger.tag(". ".join(samples))}
    return {
        "names": len(tagger.vocabulary.flat("names")[0]),
        "concepts": len(tagger.vocabulary),
        "compile_cpu_seconds": compiled - start,
        "load_cpu_seconds": loaded - compiled,
        "peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "stored_megabytes": sum(file.stat().st_size for file in (folder / "tagger").iterdir()) / 1e6,
        "share_of_names_found": sum(name in found for name in samples) / len(samples),
    }


def measure(names: int = 3_000_000) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(compile_and_tag, Path(folder), generate(Path(folder), names)).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--names", type=int, default=3_000_000)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
