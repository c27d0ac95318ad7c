"""`caue explore`, as a process, through HTTP and in headless Chromium."""

import html
import re

import httpx
import pytest
from playwright.sync_api import expect

from caue_ehr import CaueError
from caue_ehr.explorer.app import MAX_REQUEST_BYTES
from caue_ehr.explorer.server import Server


@pytest.fixture(scope="module")
def url(explorer, run):
    with explorer(run) as url:
        yield url


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def page(visit, url):
    """One page for all tests, on the screen for similar patients."""
    with visit(url) as page:
        page.get_by_role("button", name="Similar", exact=True).click()
        expect(page.locator("#neighbours-status")).to_contain_text("Paste a note")
        yield page


def paste(page, text):
    page.get_by_label("A note, or a few words").fill(text)
    page.keyboard.press("Enter")


def test_no_route_answers_without_the_token(url, http, index):
    with (server := Server(index, 0)).socket:
        paths = [route.path.replace("{name}", "page.js") for route in server.app.routes]
    assert {"/", "/api/compare", "/api/verdict"} < set(paths)
    for path in [*paths, "/docs"]:
        for query in (None, b"token=", b"token=wrong", b"token=%C3%A9", url.query[:-1]):
            for method in ("GET", "POST"):
                answer = http.request(method, url.copy_with(path=path, query=query), json={"patient": "heart1"})
                assert (answer.status_code, answer.text[:16]) == (403, "Open the address")


def test_another_host_name_is_refused_even_with_the_token(url, http):
    assert http.get(url, headers={"Host": "other.invalid"}).status_code == 400
    assert http.get(url, headers={"Host": "localhost:9000"}).headers["cache-control"] == "no-store"


def test_a_request_is_refused_past_the_limit_or_without_a_length(url, http):
    def status(content):
        headers = {"Content-Type": "application/json"}
        return http.post(url.copy_with(path="/api/similar"), content=content, headers=headers).status_code

    full = b'{"text": "asthma"}'.ljust(MAX_REQUEST_BYTES)
    assert [status(full), status(full + b" "), status(iter([b"{}"])), status(b"{")] == [200, 413, 411, 422]


def test_a_port_in_use_is_named(url, index):
    with pytest.raises(CaueError, match=f"Port {url.port}: .*--port"):
        Server(index, url.port)


def test_a_pasted_note_leads_to_a_neighbour_with_its_highlights(page, notes):
    paste(page, "Asthma without pneumonia or wheezing.")
    page.locator("#matches button", has_text="denies").click()
    expect(page.locator("#match-side h3")).to_have_text("denies")
    expect(page.locator("#match-side .notes")).to_have_text(notes["denies"][0])
    assert page.locator("#match-side mark", has_text="asthma").get_attribute("class") == ""
    assert page.locator("#match-side mark", has_text="pneumonia").get_attribute("class") == "negated"
    page.locator("#reasons button", has_text="pneumonia").first.click()
    expect(page.locator("#query-side mark.current")).to_have_text("pneumonia")


def test_markup_in_notes_ids_and_labels_stays_text(page, notes):
    [note] = notes["<i>markup</i>"]
    paste(page, f"<p>{html.escape(note)}</p>")  # Converted to text, this is the note with its tags.
    expect(page.locator("#match-side h3")).to_have_text("<i>markup</i>")
    assert page.locator(".notes").all_text_contents() == [note, note]
    assert "Vertigo" in page.locator("#match-side mark").all_text_contents()
    page.get_by_label("Colour").select_option(label="<b>rare</b>: 1 patient")
    expect(page.locator("#legend")).to_have_text("<b>rare</b>: 1 patient")
    page.evaluate("() => Plotly.Fx.hover('map', [{curveNumber: 1, pointNumber: 0}])")
    expect(page.locator("#map .hovertext")).to_have_text("<i>markup</i><b>rare</b>")
    assert page.locator("main img, main script, main i").count() == 0
    assert page.evaluate("() => window.ran") is None


def test_a_result_says_what_it_lacks_of_a_few_words(page):
    paste(page, "asthma on digoxin")
    expect(page.locator("#neighbours-status")).to_contain_text("Nobody meets the whole query.")
    expect(page.locator("#matches strong").first).to_have_text(re.compile("^Lacks: (asthma|on digoxin). $"))


def test_the_keyboard_alone_finds_and_opens_neighbours(page, index):
    nearest = [match.patient_id for match in index.similar(patient="kidney3", reasons=0).matches]
    page.get_by_label("Patient id", exact=True).fill("kidney3")
    page.keyboard.press("Enter")
    expect(page.locator("#match-side h3")).to_contain_text(nearest[0])
    expect(page.locator("#colours")).to_be_visible()
    for key in ("Tab", "Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#match-side h3")).to_contain_text(nearest[2])
    expect(page.locator("#matches [aria-current=true]")).to_be_focused()


@pytest.mark.parametrize(
    ("text", "message"),
    [("zzyzx", "knows no word"), ("", "is empty"), ("é" * (MAX_REQUEST_BYTES // 2), "over the limit")],
    ids=["unknown", "empty", "long"],
)
def test_a_failed_search_says_why_and_shows_no_old_results(page, text, message):
    page.evaluate(
        "text => { byId('text').value = text; byId('by-text').requestSubmit(); byId('text').value = ''; }", text
    )
    expect(page.locator("#neighbours-status.error")).to_contain_text(message)
    assert page.locator("#matches li").count() == 0
    expect(page.locator("#sides")).to_be_hidden()


def test_a_click_on_the_map_searches_from_that_patient(page):
    page.get_by_label("Colour").select_option(label="<b>rare</b>: 1 patient")
    point = page.locator("#map .trace").nth(1).locator(".point").bounding_box()
    x, y = point["x"] + point["width"] / 2, point["y"] + point["height"] / 2
    page.mouse.move(x, y)
    expect(page.locator("#map .hovertext")).to_contain_text("markup")
    page.mouse.click(x, y)
    expect(page.locator("#query-side h3")).to_have_text("<i>markup</i>")


def test_a_wait_and_a_lost_server_are_shown(page):
    held = []
    page.route("**/api/similar?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/api/similar?*"):
        paste(page, "asthma")
    expect(page.locator("#neighbours-status.loading")).to_have_text("Searching…")
    held[0].abort()
    expect(page.locator("#neighbours-status.error")).to_contain_text("does not answer")
