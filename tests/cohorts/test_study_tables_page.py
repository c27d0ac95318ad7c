"""The commands of docs/study-tables.md, as they stand."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import caue_ehr

PAGE = Path(__file__).parents[2] / "docs" / "study-tables.md"


@pytest.mark.slow
def test_the_page_goes_from_a_pasted_protocol_to_table_one(tmp_path, rows):
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        program = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*program, block], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-4000:]

    by_hand = "age >= 18 and hypertension and not heart failure and not warfarin"
    eligible = caue_ehr.cohort(tmp_path / "corpus", by_hand, at="first").patient_ids
    patients, table, attrition = (
        rows(tmp_path / "study" / f"{name}.csv") for name in ("patients", "table1", "attrition")
    )
    assert [row["patient_id"] for row in patients] == eligible
    assert table[0]["Overall"] == attrition[-1]["left"] == str(len(eligible))
    assert [row["step"].partition(":")[0] for row in attrition] == [
        "All patients",
        "inclusion 1",
        "inclusion 2",
        "not exclusion 4",
        "not exclusion 5",
    ]
    for column in ("beta blocker", "acute kidney injury after index"):
        having = [row for row in patients if row[column] == "yes"]
        [shown] = [row["Overall"] for row in table if row["Characteristic"].startswith(column)]
        assert int(shown.split()[0]) == sum(bool(row[f"{column}: evidence"]) for row in having) == len(having) > 0
    assert (tmp_path / "diabetes" / "attrition.svg").exists()
