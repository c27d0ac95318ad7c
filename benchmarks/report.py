"""Whether the report stays usable for a large corpus: the time to write it, its size, and how fast a browser shows it.

    python -m benchmarks.report [--patients 50000] [--labels 276] [--map-patients 10000]

The vectors are those of benchmarks.evaluation. The browser is headless Chromium, without a GPU.
"""

import argparse
import json
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from playwright.sync_api import sync_playwright

from benchmarks.evaluation import Labels, generate
from caue_ehr.config.evaluate import ReportConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.manifest import CorpusManifest, Statistics
from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.comparison import compare, prepare_tasks
from caue_ehr.evaluate.report.page import report_html
from caue_ehr.storage.embeddings import Embeddings

PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def corpus_of(truth: Labels, folder: Path) -> Corpus:
    """Patients alone, since the report reads no note."""
    rows = [
        {
            **dict.fromkeys(["patient_id", "subject_id"], f"{row:09}"),
            "age": 18.0 + row % 73,
            "sex": "FM"[row % 2],
            "labels": list(map(str, np.flatnonzero(own))),
        }
        for row, own in enumerate(truth)
    ]
    (folder / "patients").mkdir()
    pq.write_table(pa.Table.from_pylist(rows, schema.PATIENTS), folder / "patients" / "part.parquet")
    statistics = Statistics(
        **dict.fromkeys(["patients", "subjects", "notes", "tokens"], len(rows)), labels=truth.shape[1]
    )
    CorpusManifest(fingerprint="benchmark", source="notes", synthetic=True, statistics=statistics).write(folder)
    return Corpus(folder)


def in_browser(path: Path) -> dict[str, float]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(600_000)  # A slow page is a figure to report, not an error.

        def seconds(action: Callable[[], object]) -> float:
            start = time.perf_counter()
            action()
            page.evaluate(PAINTED)
            return time.perf_counter() - start

        return {
            "open_seconds": seconds(lambda: page.goto(path.as_uri())),
            "recolour_seconds": seconds(lambda: page.select_option("#map-label", index=1)),
            "filter_seconds": seconds(lambda: page.fill("#label-filter", "1")),
            "points_on_map": page.locator("#map-chart .point").count(),
        }


def measure(patients: int = 50_000, labels: int = 276, map_patients: int = 10_000) -> dict[str, float]:
    vectors, truth = generate(patients, labels)
    config = ReportConfig(map_patients=map_patients)
    with tempfile.TemporaryDirectory() as folder:
        corpus, path = corpus_of(truth, Path(folder)), Path(folder) / "report.html"
        run = Embeddings(corpus.patients["patient_id"].to_pylist(), vectors, "generated")
        start = time.perf_counter()
        evaluation = compare(corpus, prepare_tasks(corpus, [run], None, config), [run])
        scored = time.perf_counter()
        path.write_text(report_html(evaluation, run, {}, config), encoding="utf-8")
        return {
            "scoring_seconds": scored - start,
            "drawing_seconds": time.perf_counter() - scored,
            "peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
            "file_megabytes": path.stat().st_size / 2**20,
            **in_browser(path),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--patients", type=int, default=50_000)
    parser.add_argument("--labels", type=int, default=276)
    parser.add_argument("--map-patients", type=int, default=10_000)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
