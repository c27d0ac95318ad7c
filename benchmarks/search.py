"""One search, beside a bare matrix product with top-k; and the explorer's map in Chromium.

    python -m benchmarks.search [--patients 500000] [--map-patients 50000]

A search goes through `similar`: it finds the patient, leaves out that person's admissions and describes the results.
Reasons are left out, since their cost depends on k and the length of the notes, not on the number of patients.
"""

import argparse
import json
import shutil
import threading
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import pyarrow as pa
from playwright.sync_api import sync_playwright

from caue_ehr.corpus import schema
from caue_ehr.explorer.server import Server
from caue_ehr.search.index import Index
from caue_ehr.search.people import People

K = 10
REPEATS = 21


def generate(patients: int) -> Index:
    """Forty labelled clusters in 300 dimensions, with two admissions a person."""
    generator = np.random.default_rng(0)
    kinds = generator.integers(40, size=patients)
    vectors = generator.standard_normal((patients, 300), dtype=np.float32)
    vectors += generator.standard_normal((40, 300), dtype=np.float32)[kinds]
    ids = [f"{row:09}" for row in range(patients)]
    known = {
        "patient_id": ids,
        "subject_id": [ids[row // 2] for row in range(patients)],
        "age": generator.uniform(18, 90, patients),
        "sex": generator.choice(["F", "M"], patients),
        "labels": [[str(kind)] for kind in kinds],
    }
    table = pa.table({f.name: known.get(f.name, pa.nulls(patients)) for f in schema.PATIENTS}).cast(schema.PATIENTS)
    return Index("benchmark", People(ids, table), vectors, None, None)


def seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def search_figures(index: Index) -> dict[str, float]:
    ids = list(index.people.rows)

    def bare(row: int) -> list[int]:
        scores = index.vectors @ index.vectors[row]
        top = np.argpartition(scores, -K - 1)[-K - 1 :]
        return top[np.argsort(-scores[top])][1:].tolist()

    found = index.similar(patient=ids[0], k=K, same_subject=True, reasons=0).matches
    assert [match.patient_id for match in found] == [ids[row] for row in bare(0)]
    searches = {
        "bare_seconds": bare,
        "search_seconds": lambda row: index.similar(patient=ids[row], k=K, reasons=0),
        "filtered_seconds": lambda row: index.similar(patient=ids[row], k=K, min_age=50, sex="F", reasons=0),
        "twenty_seeds_seconds": lambda row: index.similar(seeds=ids[row : row + 40 : 2], k=K, reasons=0),
    }
    times = [[seconds(search, row) for search in searches.values()] for row in range(REPEATS)]
    figures = dict(zip(searches, map(median, zip(*times, strict=True)), strict=True))
    return figures | {"speedup": figures["bare_seconds"] / figures["search_seconds"]}


def map_figures(index: Index) -> dict[str, object]:
    """Seconds until the browser has drawn the next frame after each step."""
    server = Server(index, 0)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

            def step(action: Callable[[], object], done: str) -> None:
                action()
                page.wait_for_function(f"() => {done}", timeout=600_000)
                page.evaluate("() => new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")

            def pick() -> None:
                page.fill("#patient", next(iter(index.people.rows)))
                page.press("#patient", "Enter")

            def zoom() -> None:
                page.hover("#map")
                page.mouse.wheel(0, -300)

            return {
                "map_first_seconds": seconds(step, lambda: page.goto(server.url), "map"),
                "map_reload_seconds": seconds(step, page.reload, "map"),
                "map_search_seconds": seconds(step, pick, "map.marks.length"),
                "map_colour_seconds": seconds(
                    step, lambda: page.select_option("#label", index=2), "map.legend.length == 1"
                ),
                "map_zoom_seconds": seconds(step, zoom, "!map.element.layout.xaxis.autorange"),
                "map_drawn_with": page.evaluate("() => map.type"),
            }
    finally:
        server.uvicorn.should_exit = True
        thread.join()


def measure(patients: int = 500_000, map_patients: int = 50_000) -> dict[str, object]:
    sizes = {"patients": patients, "map_patients": map_patients}
    return sizes | search_figures(generate(patients)) | map_figures(generate(map_patients))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--patients", type=int, default=500_000)
    parser.add_argument("--map-patients", type=int, default=50_000)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
