import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from caue_ehr.config.evaluate import ReportConfig
from caue_ehr.corpus.manifest import CorpusManifest, Statistics
from caue_ehr.errors import CaueError
from caue_ehr.evaluate import projection
from caue_ehr.evaluate.report.funnel import funnels
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.jobs.baseline_job import run_baseline
from caue_ehr.jobs.evaluate_job import run_evaluation
from caue_ehr.jobs.report_job import run_report
from caue_ehr.recipes.baselines.baseline_settings import BaselineConfig
from caue_ehr.storage.run_manifest import RunManifest
from caue_ehr.tracking.store import open_store

CONFIG = ReportConfig(resamples=100, folds=2)
MARKUP = '</script><img src=x onerror="window.ran=1"><b>bold</b> &amp; {{ 7 * 7 }}'
OVERFLOWING = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth + 1).length"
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


def test_a_run_holds_a_report_only_while_it_shows_its_scores(corpus, vectors_file, tmp_path):
    run_id = run_baseline("lsa", corpus.folder, tmp_path / "lsa", BaselineConfig()).mlflow_run_id
    standard = ReportConfig(map_patients=0)

    def logged(config):
        run_report([tmp_path / "lsa"], None, tmp_path / "report.html", config, overwrite=True)
        with open_store() as store:
            return (Path(store.client.get_run(run_id).info.artifact_uri) / "report.html").read_text()

    assert logged(standard) == logged(replace(CONFIG, map_patients=0)) != (tmp_path / "report.html").read_text()
    fewer = vectors_file(corpus, rows=slice(1, None), skipped=["adm-000"])
    run_evaluation([tmp_path / "lsa", fewer], None, standard)
    assert "report.html" not in artifacts(run_id)


def test_an_existing_file_is_kept(report, inputs):
    with pytest.raises(CaueError, match="--overwrite"):
        run_report(*inputs[:2], report[0], CONFIG)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(executable).exists():
            pytest.skip("Chromium is not installed")
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(browser, report):
    """At a phone's width. It must load nothing but the file, and have no script error."""
    with browser.new_page(viewport={"width": 360, "height": 800}) as page:
        page.set_default_timeout(180_000)
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report[0].as_uri())
        yield page
        assert (errors, requests) == ([], [report[0].as_uri()])


def test_in_a_browser_every_part_is_drawn_offline_and_names_stay_text(page, report, admissions):
    titles = ["Results", "Map of patients", "By label", "By sex and age", "Training", "Cohort"]
    assert page.locator("h2").all_text_contents() == titles
    assert page.locator(".results tbody th").first.text_content() == MARKUP
    shown = page.locator(".results tbody b").first.text_content()
    assert float(shown) == pytest.approx(report[1].runs[MARKUP].metrics["map"].value, abs=5e-4)
    assert page.locator("[data-losses] .legendtext").all_text_contents() == ["total", "concept"]
    assert page.locator("[data-calibration] .legendtext").first.text_content() == MARKUP
    assert page.locator("#map-chart .point").count() == 120

    page.select_option("#map-label", label=f"{MARKUP} (code gout)")
    with_gout = sum("gout" in row["labels"] for row in admissions)
    assert page.locator("#map-chart .trace").last.locator(".point").count() == with_gout
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def test_the_map_gives_no_patient_the_colour_of_just_one_of_their_labels(page, admissions):
    assert page.input_value("#map-label") == "0"
    page.select_option("#map-label", "")
    legend = page.locator("#map-legend li").all_text_contents()
    with_asthma = [row["labels"] for row in admissions if "asthma" in row["labels"]]
    several = sum(len(row["labels"]) > 1 for row in admissions)
    assert f"asthma alone: {with_asthma.count(['asthma'])} of its {len(with_asthma)}" in legend
    assert f"several of these labels: {several}" in legend
    assert page.locator("#map-chart .trace").last.locator(".point").count() == several


def test_each_group_has_its_size(page, admissions):
    young = sum(row["age"] < 45 for row in admissions)
    for table in page.locator("table.groups").all():
        assert {"female n = 60", f"18 to 44 n = {young}"} <= set(table.locator("thead th").all_text_contents())


def test_on_a_phone_a_long_name_leaves_the_figures_in_view(page):
    names = page.locator(".groups tbody th, #label-headings th:nth-child(3) button")
    names.evaluate_all("names => names.forEach(name => { name.textContent = 'a_long_name'.repeat(8); })")
    for figure in (".groups td", "#label-rows .heat"):
        box = page.locator(figure).first.bounding_box()
        assert box["x"] + box["width"] <= 360


def test_a_finger_on_a_chart_scrolls_the_page(browser, report):
    with browser.new_page(viewport={"width": 360, "height": 600}, has_touch=True, is_mobile=True) as page:
        page.goto(report[0].as_uri())
        screen = page.context.new_cdp_session(page)
        for chart in ("#map-chart", "[data-calibration]", "[data-losses]"):
            before = page.locator(chart).evaluate("chart => (chart.scrollIntoView({block: 'center'}), scrollY)")
            page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
            for kind, y in (("Start", 300), ("Move", 330), ("Move", 360), ("Move", 390), ("Move", 390), ("Cancel", 0)):
                points = [{"x": 180, "y": y}] if y else []
                screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
            page.wait_for_function("before => scrollY < before", arg=before)


def test_links_work_in_a_frame_like_mlflows(browser, report):
    show = """html => {
        const frame = Object.assign(document.createElement("iframe"), {sandbox: "allow-scripts", height: 500});
        frame.src = URL.createObjectURL(new Blob([html], {type: "text/html"}));
        return new Promise(loaded => { document.body.appendChild(frame).onload = () => loaded(); });
    }"""
    with browser.new_page() as page:
        page.evaluate(show, report[0].read_text())
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="Sex and age").click()
        expect(frame.locator("#groups h2")).to_be_in_viewport()


def test_on_a_phone_no_figure_leaves_its_cell(page):
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".results td").evaluate_all(OVERFLOWING) == 0


def test_labels_are_sorted_and_found_and_no_match_says_so(page):
    def column(number):
        return page.locator(f"#label-rows tr:visible > :nth-child({number})").all_text_contents()

    page.get_by_role("button", name="Weakest first").click()
    assert list(map(float, column(3))) == sorted(map(float, column(3)))
    page.get_by_role("button", name="Label", exact=True).click()
    page.get_by_role("button", name="Label").click()
    assert column(1) == sorted(column(1), reverse=True)
    page.fill("#label-filter", "ASTH")
    assert (column(1), page.locator("#no-label").is_visible()) == (["asthma"], False)
    page.fill("#label-filter", "zzz")
    assert (column(1), page.locator("#no-label").is_visible()) == ([], True)


def test_every_row_and_column_is_printed(page):
    page.set_viewport_size({"width": 700, "height": 800})
    page.evaluate("() => { for (let n = 0; n < 60; n++) labelRows.append(labelRows.rows[0].cloneNode(true)); }")
    page.fill("#label-filter", "ASTH")
    page.emulate_media(media="print")
    assert page.locator("#label-rows tr:visible").count() == page.locator("#label-rows tr").count()
    headings = "headings => headings.map(heading => getComputedStyle(heading, '::after').content)"
    assert page.locator("#label-headings th").evaluate_all(headings)[:2] == ['"Label"', '"Patients"']
    cut = "boxes => boxes.filter(box => box.scrollHeight > box.clientHeight + 1).length"
    assert (page.locator(".scroll").evaluate_all(cut), page.locator(".scroll, td").evaluate_all(OVERFLOWING)) == (0, 0)


def test_the_best_run_and_its_equals_are_marked_and_a_lack_of_groups_is_explained(
    browser, corpus_of, admissions, vectors_file, tmp_path
):
    corpus = corpus_of([row | {"age": None, "sex": None} for row in admissions])
    noises = {"good": (0.5, 0), "twin": (0.5, 2), "lsa": (5, 1)}
    runs = [vectors_file(corpus, name, noise, seed) for name, (noise, seed) in noises.items()]
    evaluation = run_report(runs, corpus.folder, tmp_path / "report.html", replace(CONFIG, map_patients=0))
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        cells = page.locator(".results").first.locator("tbody td:nth-child(4)").all()
        marks = dict(zip(evaluation.runs, (cell.get_attribute("class") for cell in cells), strict=False))
        assert ({marks["good"], marks["twin"]}, marks["lsa"]) == ({"best", "level"}, "")
        assert marks[max(evaluation.runs, key=lambda run: evaluation.runs[run].metrics["macro_auroc"].value)] == "best"
        assert "neither sex nor age" in page.locator("#groups").inner_text()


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
