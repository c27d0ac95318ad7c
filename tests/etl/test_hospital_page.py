"""The commands of docs/hospital.md, as they stand."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from caue_ehr.corpus.reader import Corpus

PAGE = Path(__file__).parents[2] / "docs" / "hospital.md"


@pytest.mark.slow
def test_the_page_goes_from_an_export_to_next_months_risks(tmp_path, csv_rows, postgres, monkeypatch):
    postgres.sql("CREATE TABLE clinic_notes AS SELECT '007' AS mrn, 1 AS note_id, 'Has gout.' AS body")
    monkeypatch.setenv("DATABASE", f"jdbc:postgresql://127.0.0.1:{postgres.port}/postgres")
    monkeypatch.setenv("DRIVER", str(postgres.driver))
    monkeypatch.setenv("CAUE_DATABASE_USER", "reader")
    monkeypatch.setenv("CAUE_DATABASE_PASSWORD", postgres.password)
    aurocs = []
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        for command in block.splitlines() if language == "sh" else [block]:
            scores = command.startswith("caue evaluate")
            program = "sh" if language == "sh" else sys.executable
            done = subprocess.run(
                [program, "-c", command + " --json" * scores], cwd=tmp_path, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr[-4000:]
            if scores:
                metric = "same_period_auroc" if "--same-period" in command else "outcome_auroc"
                aurocs.append({name: run[metric]["value"] for name, run in json.loads(done.stdout)["runs"].items()})

    honest, leaking = aurocs
    assert 0.55 < honest["caue"] < 0.8 < leaking["caue"]
    assert honest["lsa"] < 0.8
    assert leaking["lsa"] > 0.97
    risks = {row["patient_id"]: float(row["risk"]) for row in csv_rows(tmp_path / "january-risks.csv")}
    assert risks.keys() == {row["patient_id"] for row in csv_rows(tmp_path / "export/next-month.csv")}
    assert 0 < min(risks.values()) < max(risks.values()) < 1

    def texts(name):
        return Corpus(tmp_path / f"from-{name}").notes_of(["007", "008", "009", "010"]).notes["text"].to_pylist()

    assert (
        texts("table")
        == texts("zip")
        == texts("fhir")
        == ["Has gout.\nNo fever.", "Takes warfarin.", "Asthma.\nNo cough."]
    )
    assert (texts("database"), texts("excel")) == (["Has gout."], ["No gout.", "Asthma.\nNo cough.", "Has psoriasis."])
