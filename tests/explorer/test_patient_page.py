"""A patient's plots and statuses, and correcting one. conftest.py says who has what."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from caue_ehr.concepts.status.teaching import read_lessons
from caue_ehr.errors import CaueError
from caue_ehr.explorer.mention_corrections import MentionCorrections

UNCOVERED = """node => {
    node.scrollIntoView({block: "center"});
    const {x, y, width, height} = node.getClientRects()[0];
    return node.contains(document.elementFromPoint(x + width - 2, y + height / 2));
}"""


def read(page, user, where):
    user(page).ask(where)
    expect(page.locator("#listed > li")).to_have_count(1)
    user(page).press("Read")
    expect(page.locator("#patient-record .notes")).to_be_focused()
    return page.locator("#patient-record")


def test_values_and_doses_are_plotted_with_the_threshold_and_the_index_time(any_page, user):
    where = "age = 41 and HbA1c > 6 and metformin >= 2000 mg daily and creatinine < 1.5 mg/dL and not stroke at first"
    record = read(any_page, user, where)

    def points(title):
        return record.locator("figure", has_text=title).locator(".point title")

    expect(points("A1c")).to_have_text(["2023-01-10: 6.1 %", "2023-05-10: 6.2 %"])
    expect(points("Metformin dose")).to_have_text(
        ["2023-01-10: 1,000 mg/d", "2023-05-10: 2,000 mg/d", "2023-09-10: stopped"]
    )
    expect(points("Creatinine")).to_have_text(["2023-03-01: 1 mg/dL (labs)"])
    expect(points("Stroke")).to_have_text(["2023-09-10: present"])
    plot = record.locator("figure", has_text="A1c")
    expect(plot.locator("text.threshold")).to_have_text("6")
    assert plot.locator("line.index").get_attribute("x1") == plot.locator("circle").last.get_attribute("cx")
    expect(record.locator(".later h4")).to_have_text("2023-09-10 09:00 · after the index time")
    expect(record.locator(".later mark.asked")).to_have_text(["stroke", "Metformin"])
    plot.locator("circle").last.click()
    expect(record.locator(".notes > div").nth(1).locator("mark.current")).to_contain_text("HbA1c")


def test_a_denied_or_a_relatives_condition_says_so_at_any_width(any_page, user):
    record = read(any_page, user, "asthma[any]")
    for name, statuses in {"Gout": "family", "Chest pain": "negated", "Asthma": "present, negated"}.items():
        said = record.locator("tr", has_text=name).locator(".statuses")
        expect(said).to_have_text(statuses)
        assert said.evaluate(UNCOVERED)
    expect(record.locator("tr", has_text="Asthma").locator("button")).to_have_text(["●", "✕"])
    assert record.locator("tr", has_text="Gout").locator("button").evaluate(UNCOVERED)


def test_one_key_corrects_a_status_and_the_table_teaches_the_reader(any_page, user, reviews):
    page, path = any_page, reviews / "corrections" / "statuses.csv"
    record = read(page, user, "gout[family] and age = 43")
    expect(record.locator("mark.current")).to_have_text("gout")
    for key in ("4", "1", "ArrowRight", "6", "ArrowRight", "0", "Backspace"):
        page.keyboard.press(key)
    expect(record.locator(".correcting")).to_contain_text("Taken back. The table has 2 sentences.")
    expected = [["Mother has gout.", "gout", "present"], ["Has asthma.", "asthma", "denied"]]
    assert pd.read_csv(path)[["sentence", "mention", "status"]].to_numpy().tolist() == expected
    with pytest.raises(CaueError, match="has 2 different sentences"):  # The last of its checks
        read_lessons(path, "utf-8")
    page.reload()
    corrected = read(page, user, "asthma[any]").locator("mark.corrected")
    assert corrected.evaluate_all("marks => marks.map(mark => mark.dataset.why)") == [
        "family, corrected to present",
        "present, corrected to negated",
    ]


def test_a_correction_in_a_review_gives_no_verdict(page, user, reviews):
    user(page).ask("stroke")
    user(page).press("Review them")
    expect(page.locator("#case-evidence mark")).to_be_visible()
    for key in ("6", "o", "5"):  # The first has no mention to go to.
        page.keyboard.press(key)
    expect(page.locator("#case-record mark.corrected")).to_have_attribute(
        "data-why", "present, corrected to hypothetical"
    )
    assert pd.read_csv(reviews / "corrections" / "statuses.csv")["status"].tolist() == ["planned"]
    expect(page.locator("#judged li")).to_have_count(0)
    expect(page.locator("#studies summary")).to_have_text("All reviews (1)")


def test_the_table_keeps_a_users_columns_and_takes_nothing_that_the_reader_would_refuse(tmp_path):
    corrections = MentionCorrections(path := tmp_path / "statuses.csv")
    path.write_text("sentence;mention;status;checked by\nNo fever.;fever;denied;me\n")

    def correct(text, start, end):
        return corrections.correct({"text": text, "sentence_starts": [0], "note_id": "7"}, start, end, "family")

    with pytest.raises(CaueError, match="stand in their sentence once"):
        correct("Gout, as gout goes.", 0, 4)
    for number in range(9):
        correct(f"- Gout,\nin {number} toes.", 2, 6)
    assert [len(lesson.marks) for lesson in read_lessons(path, "utf-8")] == [1] * 10
    assert pd.read_csv(path)["checked by"].tolist()[0] == "me"
    path.write_text("something else\n1\n")
    with pytest.raises(CaueError, match="sentence"):
        correct("Gout.", 0, 4)
    assert (corrections.known(), path.read_text()) == ({}, "something else\n1\n")
