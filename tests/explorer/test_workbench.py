"""Asking, refining, reading, wandering and the map, with a model, in headless Chromium."""

import csv
import io
import re
import zipfile

import httpx
import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect

import caue_ehr

QUESTION = "edema or cough"


def in_three(note):
    """Its six conditions, two to a note and without the words around them."""
    conditions = re.findall(r"\w+ \w+ ([^.]+) \w+\.", note)
    return [f"Has {one}. Also has {other}." for one, other in zip(conditions[::2], conditions[1::2], strict=True)]


@pytest.fixture(scope="module")
def clinic(ward_notes, caue_home, tmp_path_factory):
    """The run and the corpus of patients with three notes. `heart7` is 57, male, and was seen on 8 January."""
    rows = [
        (patient, text, f"2020-01-{1 + n:02} {10 + hour}:00", 50 + n, "FM"[n % 2])
        for patient, [note] in ward_notes.items()
        for hour, text in enumerate(in_three(note))
        for n in [int(patient.lstrip("abcdefghijklmnopqrstuvwxyz"))]
    ]
    rows += [
        (
            "<i>long</i>",
            "😀 <img src=x onerror='window.ran=1'> Takes warfarin. Mother has gout.",
            "2019-01-01 08:00",
            80,
            "F",
        ),
        ("<i>long</i>", "Warfarin was stopped. Denies gout. Has psoriasis.", "2019-06-01 08:00", 80, "F"),
    ]
    folder = tmp_path_factory.mktemp("clinic")
    model = caue_ehr.fit(
        pd.DataFrame(rows, columns=["patient_id", "text", "time", "age", "sex"]), dimensions=16, batch_size=16
    )
    model.save(folder / "run", corpus=folder / "corpus")
    return folder / "run", folder / "corpus"


@pytest.fixture(scope="module")
def served(explorer, clinic, tmp_path_factory):
    with explorer(clinic[0], "--reviews", reviews := tmp_path_factory.mktemp("reviews")) as url:
        yield url, reviews


@pytest.fixture
def url(served):
    return served[0]


def ask(page, where):
    page.get_by_role("combobox", name="Who do you want to find?").fill(where)
    page.keyboard.press("Enter")


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path().read_bytes()


def table_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def current(page):
    return page.locator("#case-evidence h3").inner_text().split()[0]


def press(page, key, reviewed):
    """Gives a verdict, and returns whom it was given to."""
    patient = current(page)
    page.keyboard.press(key)
    expect(page.locator("#judged li")).to_have_count(reviewed)
    return patient


def test_typing_suggests_terms_and_counts_each_step(page, clinic):
    page.keyboard.type("lasi")
    expect(page.get_by_role("option").first).to_contain_text("Furosemide")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("and not edema")
    found = caue_ehr.cohort(clinic[1], "furosemide and not edema")
    before = [65, *(step.left for step in found.steps)]
    cells = [(step.alone, count - step.left, step.left) for count, step in zip(before, found.steps, strict=False)]
    expect(page.locator("#steps tbody td")).to_have_text(["", "", "65", *(str(own) for row in cells for own in row)])
    expect(page.locator("#meanings")).to_contain_text("Furosemide (DRUGBANK:DB00695), current")
    expect(page.locator("#listed mark")).to_have_text(["furosemide"] * len(found.patient_ids))


def test_a_mistake_is_shown_at_its_place_and_nothing_old_can_be_taken_away(page):
    ask(page, "cough")
    expect(page.locator("#start-review")).to_be_visible()
    ask(page, "cough and zzyzx")
    expect(page.locator("#count-status.error")).to_contain_text("at character 11: no concept")
    expect(page.locator("#start-review")).to_be_hidden()
    page.go_back()
    expect(page.locator("#where")).to_have_value("cough")
    expect(page.locator("#start-review")).to_be_visible()


def test_a_list_is_narrowed_lengthened_and_downloaded(page, clinic):
    ask(page, QUESTION)
    expect(page.locator("#listed > li")).to_have_count(10)
    page.locator("#more-listed").click()
    expect(page.locator("#listed > li")).to_have_count(len(caue_ehr.cohort(clinic[1], QUESTION).patient_ids))
    form = page.locator("#criteria-form")
    form.get_by_label("Lowest age").fill("53")
    form.get_by_label("Sex").select_option("M")
    form.get_by_label("Last day").fill("2020-01-10")
    wanted = [
        own
        for own in caue_ehr.cohort(clinic[1], QUESTION).patient_ids
        if own.lstrip("heartlung") in ["3", "5", "7", "9"]
    ]
    expect(page.locator("#steps")).to_contain_text("(edema or cough)[noted, until 2020-01-10]")
    expect(page.locator("#list-title")).to_have_text(f"{len(wanted)} patients")
    assert sorted(row["patient_id"] for row in table_of(downloaded(page, "CSV"))) == wanted
    assert openpyxl.load_workbook(io.BytesIO(downloaded(page, "Excel"))).active.max_row == len(wanted) + 1


@pytest.mark.slow
def test_a_review_by_keyboard_outlives_a_restart_as_a_file_of_seeds(explorer, visit, clinic, ward_notes):
    run, corpus = clinic
    listed, verdicts = caue_ehr.cohort(corpus, QUESTION).patient_ids, {}

    def judge(page):
        key = "y" if current(page).startswith("heart") else "n"
        verdicts[press(page, key, len(verdicts) + 1)] = {"y": "yes", "n": "no"}[key]

    with explorer(run) as url, visit(url) as page:
        ask(page, QUESTION)
        page.locator("#start-review").click()
        expect(page.locator("#case-evidence mark").first).to_be_visible()
        expect(page.locator("#case-record")).to_be_hidden()
        page.keyboard.press("o")
        expect(page.locator("#case-record .notes p")).to_have_text(in_three(*ward_notes[current(page)]))
        doubted = press(page, "u", 1)
        page.keyboard.press("z")
        expect(page.locator("#judged li")).to_have_count(0)
        expect(page.locator("#case-evidence h3")).to_contain_text(doubted)
        page.wait_for_load_state("networkidle")
        while "yes" not in verdicts.values() or len(verdicts) < 3:
            judge(page)
        first, *_, last = verdicts
        page.locator("#judged").get_by_role("button", name=first, exact=True).click()
        expect(page.locator("#case-evidence h3")).to_contain_text(re.compile(f"^{first} "))
        page.keyboard.press("u")
        expect(page.locator("#judged li").first).to_have_text(f"{first}unsure")

    with explorer(run) as url, visit(url) as page:
        page.get_by_role("button", name="Review", exact=True).click()
        expect(page.locator("#progress-text")).to_contain_text(f"{len(verdicts)} of {len(listed)} reviewed")
        page.keyboard.press("z")
        expect(page.locator("#judged li").first).to_have_text(f"{first}{verdicts[first]}")
        page.keyboard.press("z")
        del verdicts[last]
        expect(page.locator("#judged li")).to_have_count(len(verdicts))
        assert current(page) == last
        while len(verdicts) < len(listed):
            judge(page)
        ranked = [verdict for place, verdict in enumerate(verdicts.values()) if place >= 10 and place % 3]
        assert ranked == sorted(ranked, reverse=True) and set(ranked) == {"yes", "no"}
        expect(page.locator("#case-evidence .notice")).to_contain_text("does not meet the criteria")
        assert current(page).startswith("heart")
        judge(page)
        expect(page.locator("#precision")).to_contain_text("95% interval")
        saved = corpus.with_name("corpus-reviews") / "edema or cough.csv"
        assert downloaded(page, "CSV") == saved.read_bytes()
        exported = zipfile.ZipFile(io.BytesIO(downloaded(page, "Matrix and OMOP")))

    accepted = sorted(patient for patient, verdict in verdicts.items() if verdict == "yes")
    assert caue_ehr.cohort(corpus, seeds=saved).patient_ids == accepted
    assert [row["patient_id"] for row in table_of(exported.read("matrix.csv"))] == accepted


def review_all(page, where, keys):
    """Starts a review and gives these verdicts. Returns whom they went to."""
    ask(page, where)
    page.get_by_role("button", name="Review them").press("Enter")
    return [press(page, key, number) for number, key in enumerate(keys, 1)]


def show(page, screen):
    page.get_by_role("button", name=screen, exact=True).press("Enter")


def post(url, route, **body):
    return httpx.post(url.copy_with(path=f"/api/{route}"), json=body, trust_env=False, timeout=60).json()


def test_another_question_starts_without_verdicts(any_page):
    page = any_page
    review_all(page, "asthma", "yy")
    page.get_by_role("button", name="Change").press("Enter")
    ask(page, "asthma or wheezing")
    expect(page.locator("#carry")).to_contain_text("Do those on asthma hold here too?")
    ask(page, "tremor")
    expect(page.locator("#meanings")).to_contain_text("Tremor")
    page.get_by_role("button", name="Review them").press("Enter")
    expect(page.locator("#study-criteria")).to_have_text("tremor")
    expect(page.locator("#judged li")).to_have_count(0)
    show(page, "Ask")
    expect(page.locator("#list-review")).to_be_visible()
    expect(page.locator("#carry")).to_be_hidden()


def test_after_narrowing_ask_review_and_the_file_agree(any_page, clinic):
    page = any_page
    wide, narrow = (caue_ehr.cohort(clinic[1], own).patient_ids for own in ("dialysis", "dialysis and not uremia"))
    verdicts = dict(zip(review_all(page, "dialysis", "yyyyyn"), "yyyyyn", strict=True))
    again = [own for own, key in verdicts.items() if key == "y" and own not in narrow]
    cohort = sorted(own for own in narrow if verdicts.get(own) != "n")
    assert again and set(narrow) < set(wide)
    page.get_by_role("button", name="Change").press("Enter")
    ask(page, "dialysis and not uremia")
    expect(page.locator("#meanings")).to_contain_text("uremia")
    page.get_by_role("button", name="Review with those verdicts").press("Enter")
    expect(page.locator("#progress-text")).to_contain_text(f"The cohort has {len(cohort)} patient")
    expect(page.locator("#progress-text")).to_contain_text(f"Left out until read again: {len(again)}.")
    expect(page.locator("#case-evidence .notice")).to_contain_text("Read it again")
    cohort.append(accepted := press(page, "y", len(verdicts) - len(again) + 1))
    assert accepted in again
    expect(page.locator("#progress-text")).to_contain_text(f"The cohort has {len(cohort)} patient")
    reviewed = downloaded(page, "CSV")
    assert sorted(row["patient_id"] for row in table_of(reviewed) if row["in_cohort"] == "yes") == sorted(cohort)
    show(page, "Ask")
    expect(page.locator("#list-review")).to_contain_text(f"The cohort has {len(cohort)} patient")
    assert downloaded(page, "CSV") == reviewed


def test_a_question_or_a_selection_has_one_review(any_page, url):
    page = any_page
    review_all(page, "migraine", "y")
    page.get_by_role("button", name="Change").press("Enter")
    ask(page, "migraine or aura")
    expect(page.locator("#meanings")).to_contain_text("aura")
    page.get_by_role("button", name="Review with those verdicts").press("Enter")
    expect(page.locator("#study-criteria")).to_have_text("migraine or aura")
    press(page, "n", 2)
    names = post(url, "studies")
    for retyped in (False, True):
        page.go_back()
        if retyped:
            ask(page, "Migraine  OR aura")
            expect(page.locator("#meanings dt").first).to_have_text("Migraine")
        page.get_by_role("button", name="Go on with the review").press("Enter")
        expect(page.locator("#study-criteria")).to_be_visible()
        expect(page.locator("#judged li")).to_have_count(2)
    show(page, "Map")
    page.locator("#regions button").first.press("Enter")
    page.get_by_role("button", name="Make it a cohort").dblclick()
    expect(page.locator("#study-criteria")).to_have_text("A selection of patients")
    assert len(post(url, "studies")) == len(names) + 1
    assert (
        post(url, "selection-review", subgroup=1)["study"]
        == page.locator("#studies [aria-current=true]").text_content()
    )


def test_a_second_window_overwrites_no_verdict_unawares(any_page, visit, url):
    page = any_page
    review_all(page, "vertigo", "")
    patient = current(page)
    with visit(url) as other:
        show(other, "Review")
        assert press(other, "n", 1) == patient
        page.keyboard.press("y")
        expect(page.locator("#review-status")).to_contain_text("Not saved: this verdict became no in another window")
        expect(page.locator("#judged li")).to_have_text([f"{patient}no"])
        assert current(page) == patient
        page.keyboard.press("y")
        expect(page.locator("#judged li")).to_have_text([f"{patient}yes"])
        expect(page.locator("#case-evidence h3")).not_to_contain_text(re.compile(f"^{patient} "))
        press(page, "y", 2)
        other.keyboard.press("z")
        expect(other.locator("#review-status")).to_contain_text("Nothing was undone")
        expect(other.locator("#judged li")).to_have_count(2)


def test_what_a_spreadsheet_wrote_meanwhile_is_kept_and_no_write_passes_without_the_token(url):
    def send(route, query=url.query, **body):
        return httpx.post(url.copy_with(path=f"/api/{route}", query=query), json=body, trust_env=False, timeout=60)

    study = send("start", asked={"where": "epilepsy"}).json()["study"]
    path = send("study", study=study).json()["file"]
    table = pd.read_csv(path, dtype=str)
    table.loc[0, ["verdict", "comment"]] = "No", "by phone"
    table.to_csv(path, index=False, sep=";")
    verdict = {"study": study, "patient": table["patient_id"][1], "verdict": "yes"}
    assert send("verdict", b"token=wrong", **verdict).status_code == send("start", None).status_code == 403
    assert pd.read_csv(path, sep=";")["verdict"].count() == 1
    assert send("verdict", **verdict | {"study": f"../{study}"}).status_code == 422
    assert send("verdict", **verdict).status_code == 200
    saved = pd.read_csv(path, dtype=str).set_index("patient_id").loc[table["patient_id"][:2]].fillna("")
    assert saved[["verdict", "comment"]].to_numpy().tolist() == [["no", "by phone"], ["yes", ""]]


def test_a_record_has_a_timeline_and_each_mentions_status_and_cue(page):
    ask(page, "psoriasis")
    page.get_by_role("button", name="Read").click()
    record = page.locator("#patient-record")
    expect(record.locator("thead button")).to_have_text(["2019-01-01", "2019-06-01"])
    statuses = "cells => cells.map(cell => cell.dataset.status)"
    assert record.locator("tr", has_text="Warfarin").locator("button").evaluate_all(statuses) == [
        "present",
        "historical",
    ]
    assert record.locator("mark[data-why]").evaluate_all("marks => marks.map(mark => mark.dataset.why)") == [
        "family: “Mother”",
        "historical: “was stopped”",
        "negated: “Denies”",
    ]
    record.locator("tr", has_text="Gout").locator("button").last.click()
    expect(record.locator("mark.current")).to_have_attribute("data-status", "negated")
    expect(record.locator(".notes")).to_contain_text("😀 <img src=x")
    assert (page.locator("main img, main i").count(), page.evaluate("() => window.ran")) == (0, None)


def test_wandering_goes_back_with_the_browsers_button_and_leaves_no_trace(page, url):
    page.get_by_role("button", name="Similar", exact=True).click()
    page.get_by_label("Patient id", exact=True).fill("kidney3")
    page.keyboard.press("Enter")
    third = page.locator("#matches b").nth(2)
    third.click()
    neighbour = third.inner_text()
    expect(page.locator("#match-side h3")).to_contain_text(neighbour)
    page.get_by_role("button", name="Search from here").click()
    expect(page.locator("#query-side h3")).to_contain_text(neighbour)
    page.go_back()
    expect(page.locator("#query-side h3")).to_contain_text("kidney3")
    expect(page.locator("#match-side h3")).to_contain_text(neighbour)
    assert page.url == str(url)
    assert page.evaluate("() => [localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
    assert "kidney" not in str(page.evaluate("() => [history.state, document.title]"))


def test_neighbours_are_narrowed_lengthened_and_downloaded(page):
    page.get_by_role("button", name="Similar", exact=True).click()
    page.get_by_label("Patient id", exact=True).fill("kidney3")
    page.keyboard.press("Enter")
    page.get_by_text("Narrow it").click()
    page.locator("#search-filters").get_by_label("Sex").select_option("F")
    expect(page.locator("#neighbours-status")).to_contain_text("of 33")
    page.locator("#more").click()
    expect(page.locator("#matches li")).to_have_count(20)
    assert [row["sex"] for row in table_of(downloaded(page, "CSV"))] == ["F"] * 20


def test_regions_are_named_and_a_selection_becomes_a_cohort(page):
    page.get_by_role("button", name="Map", exact=True).click()
    expect(page.locator("#regions li")).to_have_count(4)
    expect(page.locator("#map .annotation")).to_have_count(4)
    lungs = page.evaluate("() => map.regions.findIndex(region => region.typical[0].startsWith('lung'))")
    boxes = [point.bounding_box() for point in page.locator("#map .trace").nth(lungs).locator(".point").all()]
    (left, right), (top, bottom) = ((min(box[k] for box in boxes) - 4, max(box[k] for box in boxes) + 10) for k in "xy")
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in ((right, top), (right, bottom), (left, bottom)):
        page.mouse.move(*corner, steps=5)
    page.mouse.up()
    expect(page.locator("#selection-status")).to_have_text(f"{len(boxes)} patients selected.")
    expect(page.locator("#telling")).to_contain_text("Asthma")
    page.get_by_role("button", name="Make it a cohort").click()
    expect(page.locator("#progress-text")).to_contain_text(f"0 of {len(boxes)} reviewed")
    expect(page.locator("#case-record .notes")).to_be_visible()
    page.get_by_role("button", name="Subgroups").click()
    expect(page.locator("#study-status")).to_contain_text("patients")
