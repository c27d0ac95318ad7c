"""The commands of docs/study-tables.md, as they stand."""

import pytest

import caue_ehr


@pytest.mark.slow
def test_the_page_goes_from_a_pasted_protocol_to_table_one(run_page, tmp_path, rows):
    run_page("study-tables.md")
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
