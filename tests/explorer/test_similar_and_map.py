"""What is searched for, and what the map shows, in a browser."""

import threading
from contextlib import contextmanager

import httpx
import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate import projection
from caue_ehr.explorer import patient_map
from caue_ehr.explorer.server import Server
from caue_ehr.search.index import Index
from caue_ehr.search.people import People
from caue_ehr.storage.embeddings import read_embeddings
from caue_ehr.storage.run_manifest import RunManifest


@pytest.fixture(scope="module")
def served(explorer, practice, train_here, small_config, tmp_path_factory):
    """With a model."""
    run = train_here(corpus := Corpus(practice), small_config("pooled"))
    fingerprint = read_embeddings(run / "embeddings.parquet").model_fingerprint
    RunManifest(name="caue", corpus=corpus.record, config={}, model_fingerprint=fingerprint).write(run)
    with explorer(run, "--reviews", reviews := tmp_path_factory.mktemp("reviews")) as url:
        yield url, reviews


def search(page, user, text):
    user(page).press("Similar")
    page.get_by_label("A note, or a few words").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator("#query-side .notes")).to_have_text(text)


def test_what_was_typed_last_is_searched_after_a_filter_or_a_tab(any_page, user):
    page, searched = any_page, any_page.locator("#query-side")
    search(page, user, "stroke")
    page.get_by_label("A note, or a few words").fill("migraine")
    page.get_by_text("Narrow it").press("Enter")
    page.locator("#search-filters").get_by_label("Sex").select_option("M")
    expect(searched.locator(".notes")).to_have_text("migraine")
    page.get_by_label("Patient id", exact=True).fill("p07")
    user(page).press("Map")
    user(page).press("Similar")
    expect(searched.locator("h3")).to_contain_text("p07")
    expect(page.locator("#neighbours-status")).to_contain_text("of 19")
    page.get_by_label("A note, or a few words").fill("hypertension")
    user(page).press("Ask")
    page.go_back()
    expect(searched.locator(".notes")).to_have_text("hypertension")


def test_a_download_leaves_the_warning_and_a_pairs_two_figures_add_up(page, user):
    search(page, user, "stroke zzyzx")
    warning = page.locator("#neighbours-status").inner_text()
    assert "zzyzx" in warning and len(user(page).rows()) == 10
    expect(page.locator("#neighbours-status")).to_have_text(warning)
    _, score, _, _, similarity, sign, rest, *_ = page.locator("#pair-title").inner_text().split()
    assert score == page.locator("#matches .number").nth(1).inner_text()
    assert float(score) == pytest.approx(float(similarity) + float(rest) * (1 if sign == "+" else -1))


def test_filters_that_leave_nobody_say_so(page, user):
    search(page, user, "stroke")
    page.get_by_text("Narrow it").click()
    page.locator("#search-filters").get_by_label("Lowest age").fill("99.5")
    page.keyboard.press("Tab")
    expect(page.locator("#neighbours-status")).to_contain_text("The filters leave nobody.")


def test_a_zoom_is_undone_by_its_button_and_by_the_next_search(page, user):
    search(page, user, "stroke")
    for undo in (lambda: user(page).press("Whole map"), lambda: search(page, user, "migraine")):
        page.wait_for_function("() => map?.marks.length")
        page.hover("#map")
        page.mouse.wheel(0, -600)
        expect(page.locator("#whole-map")).to_be_visible()
        assert not page.evaluate("() => byId('map').layout.xaxis.autorange")
        undo()
        expect(page.locator("#whole-map")).to_be_hidden()
        page.wait_for_function("() => byId('map')._fullLayout.xaxis.autorange")


@contextmanager
def many_patients(count):
    """Vectors without notes. Every second patient has the label 98, and every third 49."""
    ids, rng = [f"p{row}" for row in range(count)], np.random.default_rng(0)
    labels = [["98"] * (row % 2 == 0) + ["49"] * (row % 3 == 0) for row in range(count)]
    known = {"patient_id": ids, "subject_id": ids, "labels": labels}
    table = pa.table({own.name: known.get(own.name, pa.nulls(count)) for own in schema.PATIENTS}).cast(schema.PATIENTS)
    server = Server(Index("many", People(ids, table), rng.standard_normal((count, 8), np.float32), None, None), 0)
    (thread := threading.Thread(target=server.run)).start()
    try:
        yield httpx.URL(server.url)
    finally:
        server.uvicorn.should_exit = True
        thread.join()


def test_the_map_gives_no_patient_the_colour_of_just_one_of_their_labels(visit):
    with many_patients(60) as url, visit(url) as page:
        expect(page.locator("#legend li")).to_have_text(
            [
                "98 alone: 20 of its 30 patients",
                "49 alone: 10 of its 20 patients",
                "Several of these labels: 10 patients",
            ]
        )
        assert [trace.locator(".point").count() for trace in page.locator("#map .trace").all()] == [20, 20, 10, 10]
        page.get_by_label("Colour").select_option(label="49: 20 patients")
        expect(page.locator("#map .trace").last.locator(".point")).to_have_count(20)
        expect(page.locator("#map-sample")).to_be_hidden()


def test_a_sampled_map_in_webgl_says_so_and_places_a_patient_beyond_the_sample(visit, monkeypatch):
    monkeypatch.setattr(patient_map, "MAX_POINTS", 3_100)
    monkeypatch.setattr(projection, "LANDMARKS", 100)
    with many_patients(4_000) as url, visit(url) as page:
        expect(page.locator("#map-sample")).to_contain_text("a random 3,100 of the 4,000 patients")
        assert page.evaluate("() => byId('map').data[0].type") == "scattergl"
        beyond = min({f"p{row}" for row in range(4_000)} - set(page.evaluate("() => map.ids")))
        page.get_by_label("Patient id", exact=True).fill(beyond)
        page.keyboard.press("Enter")
        page.wait_for_function("() => map.marks[0]?.x.length === 10")
        expect(page.locator("#map .no-webgl")).to_have_count(0)
        x, y = page.evaluate("""() => {
            const {xaxis, yaxis} = byId("map")._fullLayout, box = byId("map").getBoundingClientRect();
            const last = map.x.indexOf(Math.max(...map.x));
            return [box.x + xaxis._offset + xaxis.l2p(map.x[last]), box.y + yaxis._offset + yaxis.l2p(map.y[last])];
        }""")
        page.mouse.move(x, y)
        expect(page.locator("#map .hovertext")).to_be_visible()
        hovered = page.locator("#map .hovertext text").get_attribute("data-unformatted").partition("<br>")[0]
        page.mouse.click(x, y)
        expect(page.locator("#query-side h3")).to_have_text(hovered)
