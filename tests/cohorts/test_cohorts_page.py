"""The commands of docs/cohorts.md, as they stand."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from caue_ehr.corpus.reader import Corpus

PAGE = Path(__file__).parents[2] / "docs" / "cohorts.md"


@pytest.mark.slow
def test_the_page_goes_from_a_question_to_a_reviewed_exported_cohort(tmp_path, rows):
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        program = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*program, block], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-4000:]

    reviewed = rows(tmp_path / "round2.csv")
    members = {row["patient_id"] for row in reviewed if (row["verdict"] or row["meets_criteria"]) == "yes"}
    assert len(members) == len(rows(tmp_path / "cohort.csv")) - 1 > 20
    assert {row["patient_id"] for row in rows(tmp_path / "study" / "matrix.csv")} == members
    assert set(Corpus(tmp_path / "baseline").patients["patient_id"].to_pylist()) == members
