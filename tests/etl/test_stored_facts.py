"""The corpus's table of facts."""

from datetime import date, datetime
from functools import cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from caue_ehr import CaueError
from caue_ehr.concepts.annotate import annotate
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.manifest import FactCounts
from caue_ehr.corpus.reader import Corpus
from caue_ehr.embed.note_files import select_notes
from caue_ehr.etl.addition import ShardAdder
from caue_ehr.etl.build_summary import summary_text
from caue_ehr.etl.description import describe, write_concepts
from caue_ehr.etl.extension import link_files
from caue_ehr.etl.local_build import build_here
from caue_ehr.etl.shard import ShardBuilder
from caue_ehr.etl.statistics import sums_of, totals
from caue_ehr.ingest.memory_notes import memory_rows
from caue_ehr.ingest.source_rows import CODED_ROWS, NOTE_ROWS, WINDOW_ROWS

NOTES = [
    ("a", "2020-01-01 10:00", None, "A 60-year-old woman had a stroke in 2009. No asthma."),
    ("a", "2022-01-01 10:00", None, "Creatinine 1.4 mg/dL. Takes metformin 500 mg twice daily."),
    ("b", "2020-01-01 10:00", 45, "A 44-year-old man."),
    ("c", None, None, "A 6-month-old boy."),
    ("c", None, None, "Sex: F"),
]


@pytest.fixture(scope="module")
def corpus(caue_home, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("facts"), BuildConfig()
    rows = memory_rows(pd.DataFrame(NOTES, columns=["patient_id", "time", "age", "text"]), config)
    build_here(rows, "notes", config, folder)
    return Corpus(folder)


def built(notes, windows=None):
    rows = {"notes": pa.Table.from_pylist([{"key": "a"} | note for note in notes], NOTE_ROWS)}
    rows |= {"windows": pa.Table.from_pylist(windows, WINDOW_ROWS)} if windows else {}
    return ShardBuilder(BuildConfig(), "notes", 0, Tagger.compile).build(0, rows)


def test_each_fact_has_its_status_amount_days_and_words(corpus):
    texts = corpus.notes_of(["a"]).notes["text"].to_pylist()
    facts = {texts[own["note_index"]][own["start"] : own["end"]]: own for own in corpus.facts_of(["a"]).to_pylist()}
    stroke, creatinine, metformin = facts["stroke"], facts["Creatinine"], facts["metformin"]
    assert (stroke["first_day"], stroke["last_day"]) == (date(2009, 1, 1), date(2009, 12, 31))
    assert (facts["asthma"]["status"], facts["asthma"]["source"]) == ("denied", "note")
    assert (creatinine["low"], creatinine["unit"], creatinine["known"]) == (1.4, "mg/dL", datetime(2022, 1, 1, 10))
    assert (metformin["kind"], metformin["low"], metformin["per_day"]) == ("dose", 500, 2)


def test_facts_are_counted_and_their_concepts_named(corpus):
    facts = corpus.facts_of()
    assert corpus.manifest.facts == FactCounts(len(facts), values=4, doses=1, dated=1)  # Three values are ages.
    assert set(facts["concept_id"].to_pylist()) <= set(corpus.concepts["concept_id"].to_pylist())
    assert "Facts with a dose" in summary_text(corpus.manifest, "corpus")


def test_the_text_gives_the_age_and_sex_that_the_table_lacks(corpus):
    assert corpus.patients["age"].to_pylist() == pytest.approx([62, 45, 0.5], abs=0.01)
    assert corpus.patients["sex"].to_pylist() == ["F", "M", None]


def test_only_notes_in_the_window_give_age_sex_and_facts():
    notes = [
        {"time": datetime(2019, 1, 1), "text": "Has gout."},
        {"time": datetime(2020, 1, 1), "text": "A 60-year-old man."},
    ]
    ends = {"before": datetime(2019, 6, 1), "after": datetime(2023, 1, 1)}
    shard = built(notes, [{"key": "a", "patient_id": own, "source_id": "a", "index_time": ends[own]} for own in ends])
    after, before = shard.patients.to_pylist()
    assert (round(after["age"]), after["sex"], before["age"], before["sex"]) == (63, "M", None, None)
    assert shard.facts["patient_id"].to_pylist() == ["after"] * 3 + ["before"]


def test_dates_count_from_the_notes_day_and_the_persons_birth():
    text = "Stroke at age 35. Pneumonia yesterday."
    facts = built([{"time": datetime(2020, 3, 2, 9), "birth": datetime(1950, 5, 6), "text": text}]).facts
    assert pc.drop_null(facts["first_day"]).to_pylist() == [date(1985, 5, 6), date(2020, 3, 1)]


@pytest.mark.parametrize(("born", "is_abnormal"), [(1950, True), (2019, False)])
def test_a_birth_date_decides_what_is_abnormal_in_a_build_and_in_new_notes_alike(born, is_abnormal):
    note = {"key": "a", "time": datetime(2020, 3, 2), "birth": datetime(born, 5, 6), "text": "Creatinine 2.4 mg/dL."}
    new, mentions = (
        select_notes(pa.Table.from_pylist([note], NOTE_ROWS), "notes", BuildConfig()),
        built([note]).mentions,
    )
    assert annotate(new.notes, BuildConfig().text, Tagger.compile()).mentions == mentions
    assert len(mentions) == 1 + is_abnormal


def stored(folder, notes, coded, earlier=None, removed=()):
    """One shard's corpus, as Spark would build it or add to it."""
    tagger, config = cache(Tagger.compile), BuildConfig()
    builder = ShardBuilder(config, "notes", 0, tagger, True, frozenset(removed))
    if earlier:
        link_files(earlier.folder, folder)
        builder = ShardAdder(**vars(builder), corpus=earlier.folder, addition=int(folder.name))
    rows = {"notes": pa.Table.from_pylist(notes, NOTE_ROWS), "coded": pa.Table.from_pylist(coded, CODED_ROWS)}
    (shard := builder.build(0, rows)).write(folder)
    sums = sums_of(totals([shard.counts]))
    describe(sums, write_concepts(sums, tagger(), folder), config, tagger(), "notes").write(folder)
    return Corpus(folder)


def test_additions_of_equal_texts_and_of_coded_rows_equal_a_fresh_build(tmp_path):
    def note(key, note_id, day, born, text="[**2101-3-4**] Stroke at age 35. Gout yesterday. A 70-year-old woman."):
        times = {"time": datetime(2020, 1, day), "birth": born and datetime(born, 1, 1)}
        return {"key": key, "note_id": note_id, "text": text} | times

    def result(key, row_id, value, **more):
        row = {"key": key, "source": "labs", "row_id": row_id, "kind": "result", "name": "Creatinine", "value": value}
        return row | {"unit": "mg/dL", "time": datetime(2020, 1, 1)} | more

    notes = [note("a", "1", 1, 1950), note("a", "2", 5, 1950), note("gone", "1", 1, None)]
    coded = [result("a", "1", "1.0"), result("a", "2", "2.0"), result("a", None, "3.0"), result("b", "1", "4.0")]
    corpus = stored(tmp_path / "0", notes, [*coded, result("gone", "1", "5.0")])
    later = [note("b", "1", 1, 1940), note("c", "1", 9, None)]
    unknown = result("a", None, "7.0", name="Zebrawood")
    corpus = stored(tmp_path / "1", later, [result("a", "1", "1.1"), unknown], corpus)
    withdrawn = result("a", "2", None, dropped="void")
    corpus = stored(tmp_path / "2", [note("a", "1", 1, 1950, "Well.")], [withdrawn], corpus, ["gone"])

    notes = [note("a", "1", 1, 1950, "Well."), notes[1], *later]
    fresh = stored(tmp_path / "fresh", notes, [result("a", "1", "1.1"), *coded[2:], unknown])
    assert sorted(fresh.facts_of(rows=pc.field("source") == "labs")["low"].to_pylist()) == [1.1, 3, 4, 7]
    assert (corpus.facts_of(), corpus.patients, corpus.concepts) == (fresh.facts_of(), fresh.patients, fresh.concepts)
    assert (corpus.fingerprint, corpus.manifest.facts.coded) == (fresh.fingerprint, 4)
    assert corpus.notes_of(["a", "b", "c"]) == fresh.notes_of(["a", "b", "c"])
    assert "Creatinine" in fresh.concepts["name"].to_pylist()
    other = stored(tmp_path / "other", notes, [result("a", "1", "1.2"), *coded[2:], unknown])
    assert other.fingerprint != fresh.fingerprint and other.notes_of(["a"]) == fresh.notes_of(["a"])


def test_a_corpus_without_facts_names_the_command():
    with pytest.raises(CaueError, match=r"Run `caue upgrade --corpus .*v2/corpus` first"):
        Corpus(Path(__file__).parents[1] / "formats" / "v2" / "corpus").facts_of()
