"""Corpora with dates, ages and several notes, built in this process."""

import csv
import re
import subprocess
import sys
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

DOCS = Path(__file__).parents[2] / "docs"

CLINIC = [
    ("1", "2020-01-05 09:00", "Assessment: Paroxysmal atrial fibrillation.", 70, "F"),
    ("1", "2020-03-01 10:30", "Medications: Eliquis 5 mg.\nReview of systems: No melena.", 70, "F"),
    ("1", "2021-06-01", "Doing well. Has AFib.", 70, "F"),
    ("2", "2020-02-01 08:00", "History of atrial fibrillation. Takes Coumadin.", 81, "M"),
    ("2", "2020-04-01 08:00", "Coumadin was stopped.", 81, "M"),
    ("3", "2020-02-02 08:00", "Atrial fibrillation, on warfarin. The GI bleed has resolved.", 64.9, "M"),
    ("4", "2020-02-03 08:00", "Mother has atrial fibrillation. Takes warfarin.", None, None),
    ("5", "2020-02-04 08:00", "Atrial fibrillation. Will consider warfarin.", 55, "F"),
    ("6", "2020-02-05 08:00", "Atrial fibrillation.\nAllergies: warfarin.", 66, "F"),
    ("7", "2020-02-06 08:00", "Possible atrial fibrillation. Heparin was given. No Watchman device.", 90, "M"),
    ("8", "2020-02-07 08:00", "Atrial fibrillation. Warfarin was held. Has a watchman\ndevice.", 72, "M"),
    ("8", "2020-05-07 08:00", "No history of GI bleeding. Restarted warfarin.", 72, "M"),
    ("9", "2020-02-08 08:00", "Atrial fibrillation. She refuses anticoagulation.", 77, "F"),
]


@pytest.fixture
def run_page(tmp_path):
    """Runs each block of a page of the docs in the test's folder."""

    def run(name):
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", (DOCS / name).read_text(), re.DOTALL):
            program = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
            done = subprocess.run([*program, block], cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr[-4000:]

    return run


@pytest.fixture(scope="session")
def clinic_notes():
    notes = pd.DataFrame(CLINIC, columns=["patient_id", "time", "text", "age", "sex"])
    return notes.assign(note_id=range(100, 100 + len(notes)))


@pytest.fixture(scope="session")
def clinic(build, clinic_notes):
    return build(clinic_notes)


@pytest.fixture(scope="session")
def rows():
    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def fill(rows, tmp_path):
    """Saves a copy of a CSV file with these verdicts, and with further columns for the same rows."""
    numbers = count()

    def fill(path, verdicts, separator=",", **further):
        filled = [
            row | ({"verdict": verdicts[row["patient_id"]]} | further if row["patient_id"] in verdicts else {})
            for row in rows(path)
        ]
        copy = tmp_path / f"filled-{next(numbers)}.csv"
        pd.DataFrame(filled).to_csv(copy, sep=separator, index=False)
        return copy

    return fill
