import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from caue_ehr.config.evaluate import ReportConfig
from caue_ehr.corpus.manifest import CorpusManifest, Statistics
from caue_ehr.errors import CaueError
from caue_ehr.evaluate import projection
from caue_ehr.evaluate.report.funnel import funnels
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.jobs.report_job import run_report
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.tracking.store import open_store

CONFIG = ReportConfig(resamples=100, folds=2)
MARKUP = '</script><img src=x onerror="window.ran=1"><b>bold</b> &amp; {{ 7 * 7 }}'
DROPPED = {Dropped.DUPLICATE: 5, Dropped.SHORT: 25, Dropped.UNDER_AGE: 3, Dropped.UNMATCHED_LABEL: 2}


def artifacts(run_id):
    with open_store() as store:
        return {artifact.path for artifact in store.client.list_artifacts(run_id)}


def chart_data(path):
    return json.loads(re.search(r'id="charts" type="application/json">(.*?)</script>', path.read_text())[1])


@pytest.fixture(scope="module")
def inputs(corpus_of, admissions, vectors_file, tmp_path_factory):
    """A corpus and two runs. A label, and the run that has a history, are named with markup."""
    corpus = corpus_of(admissions, label_names={"gout": MARKUP}, dropped=DROPPED)
    trained, lsa = vectors_file(corpus, MARKUP).parent, tmp_path_factory.mktemp("runs") / "lsa"
    history = [{"loss": 3, "loss_concept": 2}, {"loss": 1, "loss_concept": 0.5}]
    RunManifest(name=MARKUP, corpus=corpus.record, config={}, model_fingerprint=None, history=history).write(trained)
    run_id = run_baseline("lsa", corpus.folder, lsa, BaselineConfig()).mlflow_run_id
    return [trained, lsa], corpus.folder, run_id


@pytest.fixture(scope="module")
def report(inputs, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    return path, run_report(*inputs[:2], path, CONFIG)


def test_the_report_is_logged_and_holds_no_note_text_or_id(report, inputs):
    assert not re.search("zebrawood|adm-0|person-0", report[0].read_text(), re.IGNORECASE)
    assert "report.html" in artifacts(inputs[2])


def test_ids_appear_when_asked_for_and_that_report_is_not_logged(inputs, tmp_path):
    config = replace(CONFIG, resamples=0, show_patient_ids=True, map_patients=20)
    run_report(*inputs[:2], tmp_path / "named.html", config)
    ids = chart_data(tmp_path / "named.html")["map"]["ids"]
    assert len(set(ids)) == 20
    assert all(id.startswith("adm-") for id in ids)
    assert "named.html" not in artifacts(inputs[2])


def test_an_existing_file_is_kept(report, inputs):
    with pytest.raises(CaueError, match="--overwrite"):
        run_report(*inputs[:2], report[0], CONFIG)


def test_in_a_browser_every_part_is_drawn_offline_and_names_stay_text(report, admissions):
    path, evaluation = report
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(executable).exists():
            pytest.skip("Chromium is not installed")
        page = playwright.chromium.launch(executable_path=executable).new_page(viewport={"width": 400, "height": 800})
        page.set_default_timeout(180_000)
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        titles = ["Results", "Map of patients", "By label", "By sex and age", "Training", "Cohort"]
        assert page.locator("h2").all_text_contents() == titles
        assert page.locator(".results tbody th").first.text_content() == MARKUP
        shown = page.locator(".results tbody b").first.text_content()
        assert float(shown) == pytest.approx(evaluation.runs[MARKUP].metrics["map"].value, abs=5e-4)
        assert page.locator("[data-losses] .legendtext").all_text_contents() == ["total", "concept"]
        assert page.locator("[data-calibration] .legendtext").first.text_content() == MARKUP
        assert page.locator("#map-chart .point").count() == 120

        page.select_option("#map-label", label=f"gout: {MARKUP}")
        with_gout = sum("gout" in row["labels"] for row in admissions)
        assert page.locator("#map-chart .trace").last.locator(".point").count() == with_gout
        page.fill("#label-filter", "ASTH")
        assert page.locator("#label-rows tr:visible th").all_text_contents() == ["asthma"]

        assert page.evaluate("document.documentElement.scrollWidth") == 400
        assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)
        assert (errors, requests) == ([], [path.as_uri()])


def test_the_funnel_adds_what_was_dropped_to_what_was_kept():
    counts = {"dropped": DROPPED, "statistics": Statistics(notes=70, patients=40)}
    (notes, patients), rest = funnels(CorpusManifest(fingerprint="", source="notes", synthetic=True, **counts))
    assert (notes.read, patients.read, rest) == (100, 43, {Dropped.UNMATCHED_LABEL: 2})


def test_patients_beyond_the_landmarks_are_placed_in_their_own_cluster(monkeypatch):
    monkeypatch.setattr(projection, "LANDMARKS", 45)
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=600)
    points = projection.project((np.eye(10)[kinds] + 0.1 * rng.standard_normal((600, 10))).astype(np.float32))
    centres = np.array([points[kinds == kind].mean(axis=0) for kind in range(3)])
    assert (np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1) == kinds).all()
