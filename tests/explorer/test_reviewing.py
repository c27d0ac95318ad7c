"""A review at each width, and when its file cannot be written or is changed. conftest.py says who has what."""

import pandas as pd
from playwright.sync_api import expect


def start(page, user, where="diabetes"):
    user(page).ask(where)
    user(page).press("Review them")
    expect(page.locator("#study-criteria")).to_have_text(where)
    return current(page)


def current(page):
    return page.locator("#case-evidence h3").inner_text().split()[0]


def test_the_next_patient_starts_in_view(any_page, user):
    page = any_page
    first = start(page, user)
    page.keyboard.press("o")
    expect(page.locator("#case-record figure").first).to_be_visible()
    page.locator("#case-record .correcting").scroll_into_view_if_needed()
    page.keyboard.press("y")
    expect(page.locator("#judged li")).to_have_text([f"{first}yes"])
    assert current(page) != first
    for part in ("#case-evidence h3", "#case-evidence dd", "#verdicts"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    heading, keys = (page.locator(part).bounding_box() for part in ("#case-evidence h3", "#verdicts"))
    assert heading["y"] >= keys["y"] + keys["height"]


def test_a_key_judges_nobody_who_is_scrolled_away(visit, served, reviews, user):
    with visit(served[0], 380) as page:
        patient = start(page, user)
        page.set_viewport_size({"width": 380, "height": 200})
        page.locator("#study-file").evaluate("node => node.scrollIntoView()")
        expect(page.locator("#case-evidence")).not_to_be_in_viewport()
        page.keyboard.press("y")
        expect(page.locator("#case-evidence h3")).to_be_in_viewport()
        page.keyboard.press("n")
        expect(page.locator("#judged li")).to_have_text([f"{patient}no"])


def test_a_verdict_that_cannot_be_saved_says_so_and_stays_on_its_patient(page, user, reviews):
    patient = start(page, user)
    (obstacle := reviews / "diabetes.csv.partial").write_text("")  # Where the new file is staged
    page.keyboard.press("y")
    expect(page.locator("#review-status.error")).to_be_in_viewport()
    assert (current(page), page.locator("#judged li").count()) == (patient, 0)
    assert pd.read_csv(reviews / "diabetes.csv")["verdict"].count() == 0
    obstacle.unlink()
    page.keyboard.press("y")
    expect(page.locator("#judged li")).to_have_text([f"{patient}yes"])


def test_a_review_that_is_edited_in_a_spreadsheet_while_open_loses_nothing(page, user, reviews):
    patient, path = start(page, user), reviews / "diabetes.csv"
    table = pd.read_csv(path, dtype=str).set_index("patient_id")
    other = table.index[-1]
    table.loc[[patient, other], ["verdict", "comment"]] = "No", "by phone"
    table.to_csv(path, sep=";")
    page.keyboard.press("y")
    expect(page.locator("#review-status")).to_contain_text("Not saved: this verdict became no")
    expect(page.locator("#judged li")).to_have_count(2)
    page.keyboard.press("y")
    expect(page.locator("#judged li")).to_have_text([f"{patient}yes", f"{other}no"])
    assert pd.read_csv(path)["comment"].count() == 2


def test_refinements_of_long_criteria_are_told_apart(any_page, user, reviews):
    page, stem = (
        any_page,
        "type 2 diabetes and metformin[had] and not chest pain and not gout and not psoriasis and age ",
    )
    for ending in ("> 50", "> 60"):
        user(page).press("Ask")
        start(page, user, stem + ending)
    page.get_by_text("All reviews (2)").press("Enter")
    expect(page.locator("#studies button")).to_have_text([f"{stem}> 60", f"{stem}> 50"])
    assert sorted(path.stem[-6:] for path in reviews.glob("*.csv")) == ["age 50", "age 60"]
    user(page).press(f"{stem}> 50")
    expect(page.locator("#study-criteria")).to_have_text(f"{stem}> 50")
