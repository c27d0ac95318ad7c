"""Exports carry the facts: statuses as criteria take them, values, doses and dates."""

import json
from datetime import datetime
from pathlib import Path

import meds
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import caue_ehr
from caue_ehr.cohorts.exports.export import write_export
from caue_ehr.cohorts.population import Population
from caue_ehr.config.cohort_settings import ExportConfig
from caue_ehr.corpus.reader import Corpus

NOTES = [
    ("a", "7", "2020-01-01", "Smokes daily. Takes metoprolol 25 mg twice daily. Cr 1.4 mg/dL. EF 55-60%.", "F"),
    ("a", "7", "2020-06-01", "She quit smoking. Stroke in 2009. Colonoscopy on 2020-05-04.", "F"),
    ("b", "5", "2020-01-01", "She is 38 weeks pregnant. Takes atenolol.", "F"),
    ("b", "5", "2020-01-20", "Her pregnancy was uneventful. Postpartum day 2. Atenolol was stopped.", "F"),
    ("c", "9", "2020-01-01", "She is pregnant. Current smoker. Allergic to propranolol. Mother may have gout.", "F"),
    ("d", "3", "2020-01-01", "He smoked two packs a day and quit in 1990. Takes a beta blocker.", "M"),
    ("e", "4", None, "Has asthma.", None),
    *((f"f{number}", "7", f"2019-0{9 - number}-01", f"Has gout. {'Stable. ' * 40}", "F") for number in range(6)),
]


def export(corpus, folder):
    write_export(Population.open(corpus), None, None, None, folder, ExportConfig())
    return folder


def valid_events(folder):
    """Also by the two rules that the package's source states and does not check."""
    files = [pq.read_table(path) for path in sorted((folder / meds.data_subdirectory).iterdir())]
    for table in files:
        meds.DataSchema.validate(table)
        keys = [(row["subject_id"], row["time"] or datetime.min) for row in table.to_pylist()]
        assert keys == sorted(keys)
    events, codes = pa.concat_tables(files), pq.read_table(folder / meds.code_metadata_filepath)
    assert sum(len(table["subject_id"].unique()) for table in files) == len(events["subject_id"].unique())
    meds.CodeMetadataSchema.validate(codes)
    assert sorted(codes["code"].to_pylist()) == sorted(events["code"].unique().to_pylist())
    meds.DatasetMetadataSchema.validate(json.loads((folder / meds.dataset_metadata_filepath).read_text()))
    assert {path.name for path in folder.iterdir()} == {"data", "metadata"}
    return events.to_pandas().merge(codes.to_pandas(), on="code", how="left")


@pytest.fixture(scope="module")
def corpus(build):
    notes = pd.DataFrame(NOTES, columns=["patient_id", "subject_id", "time", "text", "sex"])
    return build(notes.assign(note_id=range(len(notes))))


@pytest.fixture(scope="module")
def folder(corpus, tmp_path_factory):
    return export(corpus, tmp_path_factory.mktemp("export") / "out")


@pytest.mark.parametrize(
    ("title", "criteria", "expected"),
    [
        ("Beta blocker", "beta blocker", {"a": "present", "b": "historical", "c": "allergy", "d": "present"}),
        ("Tobacco use", "current smoker", {"a": "historical", "c": "present", "d": "historical"}),
        ("Pregnancy", "pregnant", {"b": "historical", "c": "present"}),
    ],
)
def test_the_matrix_includes_members_and_agrees_with_criteria(corpus, folder, rows, title, criteria, expected):
    matrix = rows(folder / "matrix.csv")
    [header] = [name for name in matrix[0] if name.startswith(f"{title} [")]
    assert {row["patient_id"]: row[header] for row in matrix if row[header]} == expected
    assert caue_ehr.cohort(corpus, criteria).patient_ids == [key for key, own in expected.items() if own == "present"]


def test_note_nlp_has_the_facts_statuses_values_and_dates(folder, rows):
    found = {
        (row["note_id"], row["lexical_variant"]): row | dict(own.split("=") for own in row["term_modifiers"].split(";"))
        for row in rows(folder / "NOTE_NLP.csv")
    }
    expected = {
        ("0", "metoprolol"): {"dose": "25", "unit": "mg", "per_day": "2", "status": "present"},
        ("0", "Cr"): {"value": "1.4", "unit": "mg/dL"},
        ("0", "EF"): {"value_low": "55", "value_high": "60", "unit": "%"},
        ("1", "Stroke"): {"date_low": "2009-01-01", "date_high": "2009-12-31"},
        ("1", "Colonoscopy"): {"date": "2020-05-04"},
        ("3", "pregnancy"): {"status": "resolved", "term_temporal": "past", "term_exists": "Y"},
        ("4", "gout"): {"subject": "family", "uncertain": "true", "term_exists": "N"},
        ("5", "smoked"): {"status": "stopped", "term_temporal": "past", "negation": "false"},
    }
    assert {key: {name: found[key].get(name) for name in own} for key, own in expected.items()} == expected


def test_meds_validates_with_each_person_in_one_file_and_each_fact_at_its_notes_time(corpus, folder):
    events = valid_events(folder / "meds")
    assert len(Corpus(corpus).shards_of(["a", *(f"f{number}" for number in range(6))])) > 4
    assert len(list((folder / "meds" / "data").iterdir())) > 1
    own = events[events["subject_id"] == 7].set_index("description")
    assert (own["code"].iloc[0], (own["code"] == "SEX//F").sum(), len(own.loc["Gout"])) == ("SEX//F", 1, 6)
    assert own.loc["Metoprolol", ["code", "numeric_value", "per_day", "note_id"]].tolist() == [
        "DRUGBANK:DB00264//present//dose//mg",
        25,
        2,
        "0",
    ]
    assert (str(own.loc["Stroke", "time"].date()), own.loc["Stroke", "first_day"].year) == ("2020-06-01", 2009)
    assert pd.isna(own.loc["Ejection fraction", "numeric_value"])
    assert own.loc["Ejection fraction", ["low", "high"]].tolist() == [55, 60]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_corpus_without_facts_exports_its_mentions_and_has_a_table_one(version, rows, tmp_path):
    corpus = Path(__file__).parents[1] / "formats" / version / "corpus"
    folder = export(corpus, tmp_path / "out")
    mentions = sum(len(shard.mentions) for shard in Corpus(corpus).shards())
    assert len(rows(folder / "NOTE_NLP.csv")) == valid_events(folder / "meds")["note_id"].count() == mentions > 0
    assert sum(int(row["mentions"]) for row in rows(folder / "patient_concepts.csv")) == mentions
    assert caue_ehr.table(corpus).table_one.loc["n", "Overall"] == str(len(rows(folder / "matrix.csv")))


def test_notes_without_a_concept_export_too(build, rows, tmp_path):
    folder = export(build({"patient_id": ["1"], "text": ["Nothing to add here."]}), tmp_path / "out")
    assert (rows(folder / "matrix.csv"), len(valid_events(folder / "meds"))) == ([{"patient_id": "1"}], 0)
