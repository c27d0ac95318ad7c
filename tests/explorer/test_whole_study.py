"""From a pasted protocol to Table 1. conftest.py says who has what."""

import io
import re
import zipfile

from playwright.sync_api import expect

import caue_ehr

PROTOCOL = """Inclusion criteria:
- Type 2 diabetes
- Raised sugars, as <img src=x onerror="window.ran=1"> has them
- Able to give informed consent

Exclusion criteria:
- Serum creatinine > 2 mg/dL
"""
ELIGIBLE = [f"p{n:02}" for n in range(11, 24) if n % 5 not in (0, 4)]
"""With HbA1c > 8 for the second criterion."""


def paste(page, user, text=PROTOCOL):
    user(page).press("Protocol")
    expect(page.locator("#protocol-text")).to_be_focused()
    page.keyboard.insert_text(text)
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#grid tbody tr").first).to_be_visible()


def correct(page, number, where):
    page.get_by_label(f"Criterion {number}: met if").fill(where)
    page.keyboard.press("Enter")


def enter_grid(page, standings):
    expect(page.locator("#standings")).to_have_text(standings)
    expect(page.locator("#grid tbody tr").first).to_be_visible()
    page.locator("#screened-which").focus()
    page.keyboard.press("Tab")
    expect(page.locator("#grid td[aria-selected]")).to_be_focused()


def judge(page, key):
    """Returns whom the verdict went to, once the next patient is shown."""
    patient = page.locator("#cell h3").inner_text().split()[0]
    page.keyboard.press(key)
    expect(page.locator("#cell h3")).not_to_contain_text(patient)
    return patient


def test_a_study_goes_from_the_protocol_to_table_one_by_keyboard(any_page, user, practice, reviews):
    page = any_page
    paste(page, user)
    expect(page.locator("#standings")).to_have_text("18 eligible, 6 possible, 16 ruled out")
    correct(page, 2, "HbA1c > 8 and zzyzx")
    expect(page.locator("#lines li").nth(1).locator(".error")).to_contain_text("at character 15: no concept")
    expect(page.locator("#screened")).to_be_hidden()
    correct(page, 2, "HbA1c > 8")
    page.locator("#protocol-form").get_by_label("Judged at").select_option("first")
    enter_grid(page, "9 eligible, 7 possible, 24 ruled out")
    expect(page.locator("#lines .costs").last).to_have_text("Rules out 8, and 3 alone. Unknown for 8.")

    for key, sentence in {"": "Type 2 diabetes.", "ArrowRight": "HbA1c 8.2%."}.items():
        key and page.keyboard.press(key)
        expect(page.locator("#cell blockquote")).to_contain_text(sentence)
        expect(page.locator("#cell blockquote")).to_be_in_viewport()
    page.keyboard.press("o")
    expect(page.locator("#patient-heading h3")).to_contain_text("p11 age 51 on 2023-09-10, M, index time 2023-05-10")
    page.go_back()
    expect(page.locator("#grid td[aria-selected]")).to_be_focused()
    assert [judge(page, key) for key in "nyu"] == ELIGIBLE[:3]
    page.keyboard.press("z")
    expect(page.locator("#cell h3")).to_contain_text(ELIGIBLE[2])
    page.locator("#screened-which").select_option(label="those unknown for criterion 4")
    expect(page.locator("#grid tbody tr")).to_have_count(8)
    enter_grid(page, "9 eligible, 7 possible, 24 ruled out")
    assert judge(page, "y") == "p14"
    expect(page.locator("#protocol-cohort")).to_contain_text(
        "has 9 patients: 9 listed, less 1 rejected or unsure, plus 1"
    )

    user(page).press("Table 1")
    expect(page.locator("#table-title")).to_have_text("Table 1: 9 patients")
    page.get_by_label("Characteristics").fill("age\nHbA1c[last]\n")
    page.get_by_label("Compare by").fill("sex")
    page.keyboard.press("Enter")
    cohort = sorted([*ELIGIBLE[1:], "p14"])
    ages = [40 + int(patient[1:]) for patient in cohort]
    expect(page.locator("#table-one tbody tr").first.locator("td")).to_have_text(["9", "5", "4", "", ""])
    expect(page.locator("#table-one tbody tr").nth(1)).to_contain_text(f"{sum(ages) / 9:.1f} (")
    assert page.locator("#attrition img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 500
    assert user(page).rows()[0]["sex: F"] == "5"
    assert re.search(rb"Excluded \(n = 10\).*Added \(n = 1\).*After review", user(page).download("Diagram"))
    assert b"HbA1c 8.4%" in zipfile.ZipFile(io.BytesIO(user(page).download("All files"))).read("patients.csv")
    assert (page.locator("main img").count(), page.evaluate("() => window.ran")) == (1, None)

    [review], [kept] = reviews.glob("*.csv"), reviews.glob("*.protocol.txt")
    assert caue_ehr.cohort(practice, seeds=review).patient_ids == cohort
    assert caue_ehr.screen(practice, kept, at="first").patient_ids == ELIGIBLE
    page.reload()
    user(page).press("Protocol")
    page.locator("#protocols button").press("Enter")
    expect(page.get_by_label("Criterion 2: met if")).to_have_value("HbA1c > 8")
    expect(page.locator("#grid tbody b").first).to_have_text("no")


def test_a_corrected_protocol_borrows_no_verdict_unasked(page, user):
    paste(page, user)
    enter_grid(page, "18 eligible, 6 possible, 16 ruled out")
    patient = judge(page, "n")
    page.get_by_label("Criterion 3: met if").fill("not chest")
    expect(page.locator("#protocol-actions")).to_be_hidden()
    correct(page, 3, "not chest pain")
    verdict = page.locator("#grid tbody tr", has_text=patient).locator("b")
    expect(page.locator("#protocol-carry")).to_be_visible()
    expect(verdict).to_have_text("")
    user(page).press("Keep those verdicts")
    expect(verdict).to_have_text("no")
    user(page).press("Review the eligible")
    expect(page.locator("#progress-text")).to_contain_text("1 of 18 reviewed. The cohort has 17 patients")


def test_a_possible_patient_is_accepted_though_nobody_is_eligible(page, user):
    paste(page, user, "- Type 2 diabetes\n- Hemoglobin > 10 g/dL")
    enter_grid(page, "0 eligible, 30 possible, 10 ruled out")
    judge(page, "y")
    expect(page.locator("#protocol-cohort")).to_contain_text("The cohort has 1 patient")
    names = zipfile.ZipFile(io.BytesIO(user(page).download("Workbook"))).namelist()
    assert sorted(names) == ["answers.csv", "criteria.txt", "screening.xlsx"]
    user(page).press("Table 1")
    expect(page.locator("#table-title")).to_have_text("Table 1: 1 patient")


def test_a_pasted_path_is_text_and_opens_no_file(page, user, tmp_path):
    (path := tmp_path / "own.txt").write_text("Type 2 diabetes")
    paste(page, user, str(path))
    expect(page.locator("#lines li")).to_contain_text("own.txt")
    expect(page.locator("#protocol-table")).to_be_disabled()


def test_a_question_has_its_outcomes_and_a_mistaken_column_shows_no_old_table(page, user):
    user(page).ask("diabetes at first")
    user(page).press("Table 1")
    expect(page.locator("#table-one")).to_contain_text("metformin")
    page.get_by_label("Outcomes").fill("stroke")
    user(page).press("Make the table")
    expect(page.locator("#table-one tr", has_text="stroke after index")).to_contain_text("8 (26.7)")
    page.get_by_label("Characteristics").fill("zzyzx")
    user(page).press("Make the table")
    expect(page.locator("#tables-status.error")).to_contain_text('The column "zzyzx"')
    expect(page.locator("#table-actions")).to_be_hidden()
