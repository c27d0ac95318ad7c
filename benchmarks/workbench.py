"""The explorer's answers to a count, a verdict and the next patient, beside its answer to a search.

    python -m benchmarks.workbench --model RUN

Train RUN on a corpus from `benchmarks.long_tails`. Each time is the median of eleven requests over HTTP, once the
mentions are in memory. A search is for ten neighbours with their reasons. Each count names another drug. A verdict's
answer includes saving it, ranking again and the next patient.
"""

import argparse
import json
import tempfile
import threading
from pathlib import Path
from statistics import median
from typing import Any

import httpx

import caue_ehr
from benchmarks.question import WHERE
from benchmarks.search import seconds
from caue_ehr.explorer.server import Server

DRUGS = [
    "anticoagulant",
    "antibiotic",
    "statin",
    "diuretic",
    "opioid",
    "insulin",
    "aspirin",
    "warfarin",
    "heparin",
    "steroid",
    "nsaid",
]
TURNS = len(DRUGS)


def figures(server: Server, patients: list[str]) -> dict[str, float]:
    url, client = httpx.URL(server.url), httpx.Client(trust_env=False, timeout=600)

    def post(route: str, **body: object) -> Any:
        return client.post(url.copy_with(path=f"/api/{route}"), json=body).raise_for_status().json()

    post("suggest", start="af")  # Its answer waits for the mentions.
    study = post("start", asked={"where": WHERE})["study"]
    state = post("study", study=study)

    def judge(turn: int) -> None:
        verdict = "yes" if turn % 3 else "no"
        state.update(post("verdict", study=study, patient=state["patient"]["patient_id"], verdict=verdict))

    work = {
        "search": lambda turn: post("similar", patient=patients[turn]),
        "count": lambda turn: post("count", where=WHERE.replace("anticoagulant", DRUGS[turn])),
        "verdict": judge,
        "next_patient": lambda turn: post("study", study=study),
    }
    turns = [[seconds(action, turn) for action in work.values()] for turn in range(TURNS)]
    times = dict(zip(work, map(median, zip(*turns, strict=True)), strict=True))
    ratios = {f"{name}_to_search": own / times["search"] for name, own in times.items() if name != "search"}
    return {"listed": state["listed"]} | {f"{name}_seconds": own for name, own in times.items()} | ratios


def measure(model: Path) -> dict[str, float]:
    index = caue_ehr.load_index(model)
    with tempfile.TemporaryDirectory() as reviews:
        server = Server(index, 0, Path(reviews))
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            return {"patients": index.people.searchable} | figures(server, list(index.people.rows))
        finally:
            server.uvicorn.should_exit = True
            thread.join()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, required=True)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
