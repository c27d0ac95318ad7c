"""The whole corpus build, beside one process of pandas and NLTK that finds no concepts.

    python -m benchmarks.build --source FOLDER [--no-baseline] [--keep FOLDER]

The source is MIMIC-III's tables, such as those from `benchmarks.long_tails`.
Each side is a command of its own that reads those files and writes Parquet, and its time includes
starting Python and Spark. Compiling the tagger, which is done once for a home, is not timed.
Memory is the peak of the proportional set sizes of the command's process tree, added up, so it needs Linux.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

SAMPLE_SECONDS = 1


def plain(source: Path, output: Path) -> dict[str, int]:
    """The same cohort, labels and cleaning, as a researcher's script would do them."""
    import pandas as pd
    from nltk.tokenize import NLTKWordTokenizer

    from caue_ehr.etl.ccs import builtin_icd9

    words = NLTKWordTokenizer()  # On whole notes. `word_tokenize` finds sentences first, and is slower.

    def tokens(text: str) -> list[str]:
        text = re.sub(r"\[\*\*.*?\*\*\]", " ", re.sub(r"\[\*\*[\d-]+\*\*\]", " _date_ ", text.lower()))
        text = re.sub(r"([^\w\s])\1+", r"\1", re.sub(r"\b\d+(\.\d+)?\b", "_num_", text))
        return words.tokenize(re.sub(r"\.(?=\s)", " .", text))

    patients = pd.read_csv(source / "ADMISSIONS.csv", parse_dates=["ADMITTIME"]).merge(
        pd.read_csv(source / "PATIENTS.csv", parse_dates=["DOB"]), on="SUBJECT_ID"
    )
    patients["age"] = ((patients["ADMITTIME"] - patients["DOB"]).dt.days / 365.25).clip(upper=90)
    patients = patients[patients["age"] >= 18].set_index("HADM_ID")
    codes = pd.read_csv(source / "DIAGNOSES_ICD.csv", dtype={"ICD9_CODE": str})
    codes["label"] = codes["ICD9_CODE"].map(builtin_icd9().categories)
    patients["labels"] = codes.dropna(subset="label").groupby("HADM_ID")["label"].agg(lambda own: sorted(set(own)))
    patients[["SUBJECT_ID", "age", "GENDER", "labels", "HOSPITAL_EXPIRE_FLAG"]].to_parquet(output / "patients.parquet")

    counts = {"notes": 0, "tokens": 0}
    for part, notes in enumerate(pd.read_csv(source / "NOTEEVENTS.csv.gz", chunksize=20_000)):
        is_summary = (notes["CATEGORY"] == "Discharge summary") & notes["ISERROR"].isna()
        notes = notes[is_summary & notes["HADM_ID"].isin(patients.index)].drop_duplicates(["HADM_ID", "TEXT"])
        notes["tokens"] = notes["TEXT"].map(tokens)
        notes = notes[notes["tokens"].map(len) >= 40]
        notes[["ROW_ID", "HADM_ID", "TEXT", "tokens"]].to_parquet(output / f"notes-{part}.parquet")
        counts = {"notes": counts["notes"] + len(notes), "tokens": counts["tokens"] + sum(map(len, notes["tokens"]))}
    return counts


def watched(*command: object) -> tuple[dict[str, float], Any]:
    """What a command and all its descendants took, and the JSON that it printed."""
    peak, own_peak, cpu = 0, 0, {}
    with tempfile.TemporaryFile() as printed:
        start = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=printed, cwd=Path(__file__).parents[1])
        while process.poll() is None:
            total = 0
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.Error):
                    cpu[member.pid] = sum(member.cpu_times()[:2])
                    total += member.memory_full_info().pss
            with suppress(OSError, TypeError):  # The kernel keeps this peak, so no spike between samples is missed.
                own_peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
            peak = max(peak, total)
            with suppress(psutil.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
        seconds = time.perf_counter() - start
        printed.seek(0)
        if not (document := printed.read()):
            raise RuntimeError(f"{command[0]} failed.")
    memory = {"peak_gigabytes": peak / 2**30, "driver_gigabytes": own_peak / 2**30}
    return {"seconds": seconds, "cpu_seconds": sum(cpu.values()), **memory}, json.loads(document)


def measure(source: Path, baseline: bool = True, keep: Path | str | None = None) -> dict[str, Any]:
    from caue_ehr.concepts.tagger import Tagger

    with tempfile.TemporaryDirectory(prefix="caue-benchmark-") as scratch:
        source, corpus = source.absolute(), Path(keep).absolute() if keep else Path(scratch, "corpus")
        Tagger.compile()

        caue = Path(sys.executable).with_name("caue")
        options = ["--source", "mimic3", "--input", source, "--output", corpus, "--overwrite", "--json"]
        ours, manifest = watched(caue, "build", *options)
        counted = ("patients", "notes", "tokens", "vocabulary", "mentions", "concepts")
        result: dict[str, Any] = {"ours": ours | {name: manifest["statistics"][name] for name in counted}}
        if baseline:
            script = (
                "import json, sys; from benchmarks.build import *; print(json.dumps(plain(*map(Path, sys.argv[1:]))))"
            )
            theirs, counts = watched(sys.executable, "-c", script, source, scratch)
            result = {"speedup": theirs["seconds"] / ours["seconds"], **result, "pandas_and_nltk": theirs | counts}
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--no-baseline", dest="baseline", action="store_false")
    parser.add_argument("--keep", metavar="FOLDER", help="Write the corpus here, replacing an earlier one.")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
