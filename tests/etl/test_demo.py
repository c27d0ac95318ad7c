"""The generator's tables, through the readers of the real ones."""

import gzip
import json
import re
from collections import Counter
from datetime import datetime, timedelta
from statistics import median

import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from caue_ehr.config.build import DemoConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.etl.build_summary import summary_text
from caue_ehr.etl.demo.write import write_demo


def contents(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files]


@pytest.mark.parametrize("form", ["mimic3", "mimic4", "n2c2", "omop"])
def test_a_seed_repeats_the_tables(tmp_path, form):
    for name, seed in {"one": 0, "again": 0, "other": 1}.items():
        write_demo(tmp_path / name, DemoConfig(patients=10, format=form, seed=seed))
    assert contents(tmp_path / "one") == contents(tmp_path / "again") != contents(tmp_path / "other")


@pytest.mark.parametrize(("form", "real"), [("mimic3", "mimic-iii-demo"), ("mimic4", "mimic-iv-demo")])
def test_the_tables_have_the_real_headers(tmp_path, open_data, form, real):
    def header(path):
        return pa.input_stream(path).read(500).decode().splitlines()[0].lower()

    write_demo(tmp_path, DemoConfig(patients=1, format=form))
    names = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.csv*")]
    names = [name for name in names if (open_data / real / name).exists()]
    assert len(names) == 5
    assert [header(tmp_path / name) for name in names] == [header(open_data / real / name) for name in names]


def test_every_row_of_noteevents_is_kept_or_counted(demo_corpus, csv_rows):
    manifest = Corpus(demo_corpus).manifest
    rows, dropped = csv_rows(demo_corpus / "source/NOTEEVENTS.csv.gz"), manifest.dropped
    assert dropped["notes marked as errors"] == 300 // 19
    assert dropped["notes without a patient or visit id"] == 300 // 2
    assert min(dropped[reason] for reason in ("duplicate notes", "notes with too few tokens", "notes of other types"))
    assert manifest.statistics.notes + sum(n for why, n in dropped.items() if "notes" in why) == len(rows)
    assert summary_text(manifest, "out").startswith("Synthetic corpus")


def test_offsets_fit_the_source_and_no_tag_reaches_the_tokens(demo_corpus, csv_rows):
    source = {row["row_id"]: row["text"] for row in csv_rows(demo_corpus / "source/NOTEEVENTS.csv.gz")}
    for shard in Corpus(demo_corpus).shards():
        for note in shard.notes.to_pylist():
            assert note["text"] == re.sub(r"\[\*\*.*?\*\*\]", lambda tag: " " * len(tag[0]), source[note["note_id"]])
            assert not any("*" in token or "namepattern" in token for token in note["tokens"])
        assert len(shard.mentions) > len(shard.notes)
        for mention in shard.mentions.to_pylist():
            assert source[mention["note_id"]][mention["start"] : mention["end"]] == mention["text"]


def test_the_statistics_describe_the_stored_tables(demo_corpus):
    corpus = Corpus(demo_corpus)
    stored = corpus.notes_of(corpus.patients["patient_id"].to_pylist())
    tokens, patients = stored.notes["tokens"].to_pylist(), corpus.patients.to_pylist()
    expected = {
        "tokens": sum(map(len, tokens)),
        "tokens_median": median(map(len, tokens)),
        "vocabulary": len({token for note in tokens for token in note}),
        "subjects": len({patient["subject_id"] for patient in patients}),
        "mean_age": sum(patient["age"] for patient in patients) / len(patients),
        "female_share": sum(patient["sex"] == "F" for patient in patients) / len(patients),
        "labels": len({label for patient in patients for label in patient["labels"]}),
        "mentions": len(stored.mentions),
    }
    assert {name: getattr(corpus.manifest.statistics, name) for name in expected} == pytest.approx(expected, abs=0.006)
    assert set(stored.mentions["concept_id"].to_pylist()) <= set(corpus.concepts["concept_id"].to_pylist())


def test_the_mimic4_demo_gives_a_48_hour_cohort_with_every_code_mapped(build):
    settings = {"demo.format": "mimic4", "demo.patients": 80, "mimic.cohort": "first_48_hours"}
    corpus = build("demo", settings=settings)
    index_times = dict(zip(*corpus.patients.select(["patient_id", "index_time"]).to_pydict().values(), strict=True))
    notes = corpus.notes_of(list(index_times)).notes.to_pylist()
    assert {note["category"] for note in notes} == {"Radiology"}
    assert all(note["time"] <= index_times[note["patient_id"]] for note in notes)
    assert corpus.manifest.dropped["notes after the index time"] > 0
    assert "codes without a CCS category" not in corpus.manifest.dropped
    assert corpus.manifest.statistics.labelled_patients == len(index_times)


def test_early_notes_carry_a_real_but_imperfect_signal_of_death(tmp_path, csv_rows):
    write_demo(tmp_path, DemoConfig(patients=1000, note_tokens=100))
    entered = {row["hadm_id"]: row["intime"] for row in reversed(csv_rows(tmp_path / "ICUSTAYS.csv"))}
    died = {row["hadm_id"]: row["hospital_expire_flag"] for row in csv_rows(tmp_path / "ADMISSIONS.csv")}
    early = dict.fromkeys(died, "")
    for note in csv_rows(tmp_path / "NOTEEVENTS.csv.gz"):
        if note["storetime"]:
            hours = datetime.fromisoformat(note["storetime"]) - datetime.fromisoformat(entered[note["hadm_id"]])
            early[note["hadm_id"]] += note["text"] * (hours <= timedelta(hours=48))
    words = TfidfVectorizer().fit_transform(early.values())
    assert 0.6 < cross_val_score(LogisticRegression(), words, list(died.values()), scoring="roc_auc").mean() < 0.9


def test_the_n2c2_demo_gives_a_patient_for_each_file_and_a_note_for_each_record(build):
    corpus = build("demo", settings={"demo.format": "n2c2", "demo.patients": 12, "demo.note_tokens": 200})
    charts = {path.stem: path.read_text() for path in corpus.folder.rglob("*.xml")}
    assert len(corpus.patients) == 12
    for patient in corpus.patients.to_pylist():
        chart = charts[patient["patient_id"]]
        assert patient["note_count"] == chart.count("Record date:")
        assert set(patient["labels"]) == set(re.findall(r'<(\S+) met="met"', chart)) - {"ENGLISH", "MAKES-DECISIONS"}
        assert 18 <= patient["age"] <= 90
    assert Counter(corpus.patients["sex"].to_pylist()).keys() == {"F", "M"}


@pytest.mark.slow
def test_the_demo_predicts_readmission_from_the_notes_known_at_discharge(caue, tmp_path):
    document = json.loads(caue("demo", "--output", tmp_path, "--json").stdout)
    assert Corpus(tmp_path / "corpus").patients["index_time"].null_count == 0
    assert document["outcomes"] == {"outcome": {"is_prediction": True}}
    assert (
        0.5 < document["runs"]["caue"]["outcome_auroc"]["low"] < document["runs"]["lsa"]["outcome_auroc"]["high"] < 0.9
    )
