"""A practice whose patients each have three dated notes and a coded result, and the explorer on it without a model.

Patient n is `p00` to `p39`, is 40 + n years old, and is a woman if n is even.

| Who | Has |
| --- | --- |
| n < 30 | Type 2 diabetes, from January. Metformin 500 mg twice daily, and from May 1,000 mg |
| n < 24 | An HbA1c of 6 + n / 10 in January, and of 6 + n / 5 in May |
| n % 5 != 4 | A coded creatinine in March: 2.5 mg/dL if n % 5 == 0, and else 88.4 umol/L, which is 1 mg/dL |
| n % 4 == 1 | A stroke in September, when metformin is stopped |
| All | A mother with gout. `p03` has asthma in a note that also denies it |
"""

import csv
import io
import os
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.etl.description import describe, write_concepts
from caue_ehr.etl.shard import ShardBuilder
from caue_ehr.etl.statistics import sums_of, totals
from caue_ehr.ingest.memory_notes import memory_rows
from caue_ehr.ingest.source_rows import CODED_ROWS

FILLER = "She and the nurse went through the week's meals and walks together.\n" * 12


def notes_of(n):
    def diabetic(dose, result):
        treated = f"Type 2 diabetes. Takes metformin {dose} mg twice daily. "
        return treated * (n < 30) + f"HbA1c {result:.1f}%. " * (n < 24)

    september = "Admitted with a stroke. Metformin was stopped." if n % 4 == 1 else "Denies chest pain."
    return {
        "2023-01-10 09:00": diabetic(500, 6 + n / 10) + "Mother has gout." + " Has asthma. Denies asthma." * (n == 3),
        "2023-05-10 09:00": diabetic(1000, 6 + n / 5) + f"Has {('hypertension', 'migraine')[n % 2]}.\n{FILLER}",
        "2023-09-10 09:00": f"{september} Seen in room {n}.",
    }


@pytest.fixture(scope="session")
def practice(caue_home, tmp_path_factory):
    """The corpus's folder."""
    notes = [
        {"patient_id": f"p{n:02}", "text": text, "time": time, "age": 40 + n, "sex": "FM"[n % 2]}
        for n in range(40)
        for time, text in notes_of(n).items()
    ]
    results = [
        {"key": f"p{n:02}", "source": "labs", "line": n, "kind": "result", "name": "Creatinine"}
        | {"time": datetime(2023, 3, 1, 8), "value": "88.4" if n % 5 else "2.5", "unit": "umol/L" if n % 5 else "mg/dL"}
        for n in range(40)
        if n % 5 != 4
    ]
    folder, config = tmp_path_factory.mktemp("practice") / "corpus", BuildConfig()
    folder.mkdir()
    rows = {"notes": memory_rows(pd.DataFrame(notes), config), "coded": pa.Table.from_pylist(results, CODED_ROWS)}
    tagger = Tagger.compile()
    (shard := ShardBuilder(config, "notes", 0, lambda: tagger).build(0, rows)).write(folder)
    tagger.save(folder / "tagger")
    sums = sums_of(totals([shard.counts]))
    describe(sums, write_concepts(sums, tagger, folder), config, tagger, "notes").write(folder)
    return folder


@pytest.fixture(scope="session")
def served(explorer, practice, tmp_path_factory):
    """The address and the folder of reviews. Its home has no model."""
    home = tmp_path_factory.mktemp("home")
    options = "--corpus", practice, "--reviews", home / "reviews"
    with explorer(None, *options, env=os.environ | {"CAUE_HOME": str(home)}) as url:
        yield url, home / "reviews"


@pytest.fixture
def reviews(served):
    """Each test starts without any."""
    for path in served[1].rglob("*.*"):
        path.unlink()
    return served[1]


@pytest.fixture
def page(visit, served, reviews):
    with visit(served[0], 1280) as page:
        yield page


@pytest.fixture(params=[380, *(pytest.param(width, marks=pytest.mark.slow) for width in (780, 1280))])
def any_page(visit, served, reviews, request):
    """At each width, none of which the screen that the test ends on may exceed."""
    with visit(served[0], request.param) as page:
        yield page
        assert page.evaluate("() => document.documentElement.scrollWidth") == request.param


class User:
    """What a clinician does in any test."""

    def __init__(self, page):
        self.page = page

    def ask(self, where):
        self.page.get_by_role("combobox", name="Who do you want to find?").fill(where)
        self.page.keyboard.press("Enter")
        self.page.wait_for_function(
            "where => byId('where').value === where && !byId('ask-screen').matches('.stale')", arg=where
        )

    def press(self, name):
        """A button, by the keyboard."""
        self.page.get_by_role("button", name=name, exact=True).locator("visible=true").first.press("Enter")

    def download(self, name):
        with self.page.expect_download() as download:
            self.press(name)
        return download.value.path().read_bytes()

    def rows(self, name="CSV"):
        return list(csv.DictReader(io.StringIO(self.download(name).decode("utf-8-sig"))))


@pytest.fixture(scope="session")
def user():
    return User
