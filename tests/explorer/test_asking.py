"""Ask, on a corpus without a model. conftest.py says who has what."""

import pytest
from playwright.sync_api import expect

from caue_ehr.cohorts.population import Population
from caue_ehr.criteria.moments import MET
from caue_ehr.explorer.histograms import histograms


def test_a_corpus_alone_has_all_but_the_search_and_the_map(page):
    expect(page.locator("nav button")).to_have_text(["Ask", "Protocol", "Review", "Tables"])
    expect(page.locator("header .hint")).to_have_text("40 patients · corpus")


def test_a_model_that_is_named_but_missing_is_not_passed_over(caue, practice, tmp_path):
    assert "absent" in caue("explore", "--corpus", practice, "--model", tmp_path / "absent", status=1).stderr


def test_each_step_says_whom_it_removed_and_each_threshold_has_a_histogram(any_page, user):
    page = any_page
    user(page).ask("diabetes and HbA1c[last] > 8 and age < 60")
    cells = page.locator("#steps tbody tr").nth(2).locator("td")
    expect(cells).to_have_text(["13", "176 unknown", "13"])
    expect(page.locator("#histograms figcaption .hint")).to_have_text(
        [
            "Of those who reach this step, it holds for 13 and not for 11; 6 have no amount that decides.",
            "Of those who reach this step, it holds for 9 and not for 4.",
        ]
    )
    expect(page.locator("#histograms text.threshold")).to_have_text(["8", "60"])
    user(page).press("17")
    expect(page.locator("#list-title")).to_have_text("17 patients removed")
    expect(page.locator("#list-actions")).to_be_hidden()
    user(page).press("Show more")
    expect(page.locator("#listed h3")).to_contain_text([f"p{n:02}" for n in (*range(11), *range(24, 30))])
    expect(page.locator("#listed .fails")).to_have_count(11)
    expect(page.locator("#listed .unknown")).to_have_count(6)
    user(page).press("Show those who are left")
    expect(page.locator("#list-title")).to_have_text("9 patients")


@pytest.mark.parametrize("comparison", ["> 8", ">= 8", "< 8", "<= 8", "between 7 and 9", "> 100"])
def test_a_histogram_has_each_value_on_its_side_of_the_threshold(practice, comparison):
    answer = Population.open(practice).questions.answer(f"HbA1c[last] {comparison}")
    [own] = histograms(answer)
    assert (sum(own["met"]), sum(own["failed"])) == (met := (answer.step_SP == MET).sum(), 24 - met)
    assert not any(met and failed for met, failed in zip(own["met"], own["failed"], strict=True))
    assert own["thresholds"][0] in own["edges"]


def test_a_value_from_before_the_window_is_in_no_histogram(practice):
    assert histograms(Population.open(practice).questions.answer("HbA1c > 8 within 30 days")) == []


def test_the_time_of_judgement_decides_and_comes_back_with_a_review(page, user):
    user(page).ask("metformin")
    expect(page.locator("#list-title")).to_have_text("22 patients")
    form = page.locator("#criteria-form")
    form.get_by_label("Judged at").select_option("day")
    expect(page.locator("#count-status")).to_have_text("Choose the day.")
    expect(page.locator("#list-actions")).to_be_hidden()
    form.get_by_label("The day of judgement").fill("2023-06-30")
    expect(page.locator("#list-title")).to_have_text("30 patients")
    expect(page.locator("#listed h3").first).to_contain_text("index time 2023-06-30")
    form.get_by_label("Judged at").select_option("first")
    expect(page.locator("#listed h3").first).to_contain_text("index time 2023-01-10")
    user(page).press("Review them")
    expect(page.locator("#study-criteria")).to_have_text("metformin at first")
    user(page).press("Change")
    expect(page.locator("#where")).to_have_value("metformin")
    expect(form.get_by_label("Judged at")).to_have_value("first")
    expect(page.locator("#start-review")).to_have_text("Go on with the review")


def test_every_example_of_the_help_is_understood(page, practice):
    examples, questions = page.locator("#help dt").all_text_contents(), Population.open(practice).questions
    assert len([questions.answer(example) for example in examples]) == 10


def test_the_unmet_side_of_a_met_or_is_no_failure(page, user):
    user(page).ask("(asthma or stroke) and not (gout and diabetes) and age = 43")
    expect(page.locator("#listed dt")).to_have_text(["✓ asthma", "– stroke", "✓ not gout", "– not diabetes"])


def test_an_age_may_have_a_fraction_and_one_out_of_range_is_named(page, user):
    user(page).ask("diabetes")
    page.locator("#criteria-form").get_by_label("Lowest age").fill("64.5")
    expect(page.locator("#list-title")).to_have_text("5 patients")
    page.locator("#criteria-form").get_by_label("Lowest age").fill("200")
    expect(page.locator("#count-status.error")).to_have_text("Min age: Input should be less than or equal to 150.")


def test_an_error_is_seen_at_the_end_of_a_scrolled_list(any_page, user):
    page = any_page
    user(page).ask("diabetes and metformin[had] and HbA1c > 6 and not gout")
    expect(page.locator("#listed > li")).to_have_count(10)
    page.route("**/api/listed?*", lambda route: route.abort(), times=1)
    page.locator("#more-listed").click()
    expect(page.locator("#list-status.error")).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#list-title")).not_to_be_in_viewport()
