"""The routes of the new screens, on corpora of earlier releases and on notes without dates."""

from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from caue_ehr.cohorts.population import Population
from caue_ehr.explorer.app import create_app
from caue_ehr.explorer.workbench import Workbench

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.mark.parametrize("version", ["v1", "v2", "undated"])
def test_a_protocol_a_record_and_a_table_agree_with_the_count(version, ward_corpus, tmp_path):
    population = Population.open(ward_corpus.folder if version == "undated" else FORMATS / version / "corpus")
    client = TestClient(create_app("t", None, Workbench(population, tmp_path, None)), "http://localhost")

    def post(route, **body):
        return client.post(f"/api/{route}?token=t", json=body).raise_for_status().json()

    asked, lines = {"where": "asthma"}, post("protocol-lines", text="- Asthma")
    left = post("count", **asked)["steps"][0]["left"]
    eligible = post("protocol-patients", lines=lines, standing="eligible")
    assert left == eligible["total"] == post("table", asked=asked, columns="asthma")["patients"] > 0
    patient = eligible["patients"][0]["patient_id"]
    [note, *_] = post("patient", patient=patient, asked=asked)["notes"]
    plots = post("plots", patient=patient, asked=asked)["plots"]
    assert [plot["title"] for plot in plots] == ["Asthma"] * bool(note["time"])
    assert post("protocol-verdict", lines=lines, patient=patient, verdict="no")["judged"] == [[patient, "no"]]
