"""The commands of docs/cohorts.md, as they stand."""

import pandas as pd
import pyarrow.dataset as ds
import pytest

from caue_ehr.corpus.reader import Corpus


@pytest.mark.slow
def test_the_page_goes_from_a_question_to_a_reviewed_exported_cohort(run_page, tmp_path, rows):
    run_page("cohorts.md")
    reviewed = rows(tmp_path / "round2.csv")
    members = {row["patient_id"] for row in reviewed if (row["verdict"] or row["meets_criteria"]) == "yes"}
    assert len(members) == len(rows(tmp_path / "cohort.csv")) - 1 > 20
    assert {row["patient_id"] for row in rows(tmp_path / "study" / "matrix.csv")} == members
    assert set(Corpus(tmp_path / "baseline").patients["patient_id"].to_pylist()) == members

    starts = {row["patient_id"]: row["index_time"] for row in rows(tmp_path / "new-users.csv")}
    notes = ds.dataset(tmp_path / "years" / "notes").to_table(["patient_id", "time", "text"]).to_pandas()
    first_notes = notes.groupby("patient_id")["time"].min()
    assert len(starts) > 20
    assert all((pd.Timestamp(start) - first_notes[id]).days >= 364 for id, start in starts.items())
    on_the_day = notes[notes["time"] == pd.to_datetime(notes["patient_id"].map(starts), format="ISO8601")]
    assert set(on_the_day[on_the_day["text"].str.contains("(?i)statin")]["patient_id"]) == set(starts)
    followed = pd.read_csv(tmp_path / "new-users" / "patients.csv", dtype={"patient_id": str})
    assert set(followed["patient_id"]) == set(starts)
    assert (days := followed["days to acute kidney injury"].dropna()).size and days.min() >= 0
