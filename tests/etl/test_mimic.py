"""The open demo tables of MIMIC-III and MIMIC-IV with generated notes, against computations without Spark."""

import csv
import gzip
import shutil
from collections import Counter, defaultdict
from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from caue_ehr.config.build import NotesConfig
from caue_ehr.errors import CaueError
from caue_ehr.etl.sources import mimic

SUMMARY = "Seen at [**Hospital1 18**] on [**2151-7-16**]. " + "She has pneumonia and a cough. " * 8
NOTE_COLUMNS = ["row_id", "hadm_id", "chartdate", "charttime", "storetime", "category", "iserror", "text"]
at = datetime.fromisoformat


def hours(count):
    return timedelta(hours=count)


def write_rows(path, columns, rows):
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)


def by_id(corpus):
    return {patient["patient_id"]: patient for patient in corpus.patients.to_pylist()}


def stay_notes(entered):
    """Each note's first word says what it is."""
    end = entered + hours(48)
    timed = {"before": -1, "early": 1, "last": 47.99, "atindex": 48, "later": 48.01}
    yield from ({"text": name, "charttime": entered + hours(after)} for name, after in timed.items())
    yield {"text": "storedlater", "charttime": entered + hours(2), "storetime": end + hours(1)}
    yield {"text": "firstday", "chartdate": entered.date()}
    yield {"text": "lastday", "chartdate": end.date()}
    yield {"text": "lastmidnight", "charttime": f"{end.date()} 00:00:00"}
    yield {"text": "storedlastday", "charttime": entered + hours(2), "storetime": f"{end.date()} 00:00:00"}
    yield {"text": "summary", "chartdate": entered.date(), "category": "Discharge summary ", "iserror": 0}


@pytest.fixture
def mimic3(open_data, tmp_path):
    for name in ("ADMISSIONS", "PATIENTS", "ICUSTAYS", "DIAGNOSES_ICD", "PROCEDURES_ICD"):
        shutil.copyfile(open_data / f"mimic-iii-demo/{name}.csv", tmp_path / f"{name}.csv")
    return tmp_path


def test_mimic3_gives_its_adult_admissions_with_ahrqs_labels(build, mimic3, csv_rows, ahrq):
    notes = [
        {"row_id": row["row_id"], "hadm_id": row["hadm_id"], "category": "Discharge summary", "text": SUMMARY}
        for row in csv_rows(mimic3 / "ADMISSIONS.csv")
    ]
    write_rows(mimic3 / "NOTEEVENTS.csv", NOTE_COLUMNS, [*notes, notes[0] | {"hadm_id": "1"}])
    corpus = build("mimic3", mimic3)
    patients = by_id(corpus)
    assert len(patients) == 128
    assert sum(patient["age"] == 90 for patient in patients.values()) == 9
    assert sum(patient["died"] for patient in patients.values()) == corpus.manifest.statistics.deaths == 40
    assert corpus.manifest.dropped["notes that match no patient"] == 1
    assert not corpus.synthetic

    expected, categories = defaultdict(set), ahrq("$dxref 2015.csv")
    for row in csv_rows(mimic3 / "DIAGNOSES_ICD.csv"):
        expected[row["hadm_id"]].add(categories[row["icd9_code"]])
    assert {key: set(patient["labels"]) for key, patient in patients.items()} == {
        key: expected[key] for key in patients
    }
    (note,) = corpus.notes_of(["142345"]).notes.to_pylist()
    assert note["tokens"][:5] == ["seen", "at", "on", "[DATE]", "."]
    assert note["text"].index("She") == SUMMARY.index("She")


def test_the_48_hour_cohort_is_the_benchmarks_and_sees_no_later_note(build, mimic3, csv_rows, open_data, ahrq):
    stays = csv_rows(mimic3 / "ICUSTAYS.csv")
    admissions = {row["hadm_id"]: row for row in csv_rows(mimic3 / "ADMISSIONS.csv")}
    people = {row["subject_id"]: row for row in csv_rows(mimic3 / "PATIENTS.csv")}
    unmoved = [s for s in stays if (s["first_wardid"], s["first_careunit"]) == (s["last_wardid"], s["last_careunit"])]
    counts, expected, notes = Counter(stay["hadm_id"] for stay in unmoved), {}, []
    for stay in unmoved:
        admission, person = admissions[stay["hadm_id"]], people[stay["subject_id"]]
        is_adult = (at(stay["intime"]) - at(person["dob"])).days >= 18 * 365
        if counts[stay["hadm_id"]] == 1 and is_adult and float(stay["los"]) >= 2:
            deaths = (person["dod"], admission["deathtime"])
            died = any(admission["admittime"] <= death <= admission["dischtime"] for death in deaths)
            expected[stay["hadm_id"]] = (at(stay["intime"]) + hours(48), died)
        notes += [{"hadm_id": stay["hadm_id"], "category": "Nursing"} | note for note in stay_notes(at(stay["intime"]))]
    write_rows(mimic3 / "NOTEEVENTS.csv", NOTE_COLUMNS, [note | {"row_id": n} for n, note in enumerate(notes)])

    procedures = str(open_data / "ccs/$prref 2015.csv")
    settings = {"mimic.cohort": "first_48_hours", "notes.min_tokens": 0, "labels.ccs_icd9_procedures": procedures}
    corpus = build("mimic3", mimic3, settings)
    patients = by_id(corpus)
    assert len(expected) > 50
    assert {key: (patient["index_time"], patient["died"]) for key, patient in patients.items()} == expected
    kept = Counter(text for shard in corpus.shards() for text in shard.notes["text"].to_pylist())
    assert kept == dict.fromkeys(["early", "firstday", "last"], len(expected))
    assert not corpus.manifest.has_discharge_summaries

    categories = ahrq("$prref 2015.csv")
    rows = [row for row in csv_rows(mimic3 / "PROCEDURES_ICD.csv") if row["hadm_id"] in patients]
    found = {(key, label) for key, patient in patients.items() for label in patient["labels"] if label[0] == "P"}
    assert found == {(row["hadm_id"], "P" + categories[row["icd9_code"]]) for row in rows}


def test_every_mimic4_diagnosis_gets_a_label_or_is_counted(build, open_data, tmp_path, csv_rows, ahrq):
    for path in (open_data / "mimic-iv-demo/hosp").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    admissions = csv_rows(tmp_path / "admissions.csv.gz")
    notes = [{"note_id": n, "hadm_id": row["hadm_id"], "text": SUMMARY} for n, row in enumerate(admissions)]
    write_rows(tmp_path / "note/discharge.csv", ["note_id", "hadm_id", "charttime", "storetime", "text"], notes)
    with gzip.open(tmp_path / "diagnoses_icd.csv.gz", "at") as diagnoses:
        for code in ("U071", "U99"):  # COVID-19 is newer than AHRQ's table, and the other is no code.
            diagnoses.write(f"{admissions[0]['subject_id']},{admissions[0]['hadm_id']},99,{code},10\n")
    icd10 = "ccs_dx_icd10cm_2019_1.csv.gz"
    corpus = build("mimic4", tmp_path, {"labels.ccs_icd10_diagnoses": str(open_data / "ccs" / icd10)})
    patients = by_id(corpus)

    tables = {"9": ahrq("$dxref 2015.csv"), "10": ahrq(icd10) | {"U071": ahrq(icd10)["B9729"]}}
    expected, unmapped = {row["hadm_id"]: set() for row in admissions}, 0
    for row in csv_rows(tmp_path / "diagnoses_icd.csv.gz"):
        table, code = tables[row["icd_version"]], row["icd_code"]
        found = {table[code]} if code in table else {table[full] for full in table if full.startswith(code)}
        expected[row["hadm_id"]] |= found if len(found) == 1 else set()
        unmapped += len(found) != 1
    assert {key: set(patient["labels"]) for key, patient in patients.items()} == expected
    assert corpus.manifest.dropped["codes without a CCS category"] == unmapped > 0

    people = {row["subject_id"]: row for row in csv_rows(tmp_path / "patients.csv.gz")}
    for row in admissions:
        person = people[row["subject_id"]]
        years = int(person["anchor_age"]) + at(row["admittime"]).year - int(person["anchor_year"])
        assert patients[row["hadm_id"]]["age"] == pytest.approx(years + 0.5, abs=0.51)


def test_a_missing_table_is_named(build, mimic3):
    with pytest.raises(CaueError, match=r"no table NOTEEVENTS\. Expected NOTEEVENTS\.csv"):
        build("mimic3", mimic3)


def test_codes_that_lost_their_zeros_in_a_spreadsheet_are_refused(build, mimic3):
    write_rows(mimic3 / "NOTEEVENTS.csv", NOTE_COLUMNS, [{"hadm_id": 1, "category": "Discharge summary", "text": "x"}])
    (mimic3 / "DIAGNOSES_ICD.csv").write_text("hadm_id,icd9_code\n142345,4280\n142345,389\n")
    with pytest.raises(CaueError, match=r"DIAGNOSES_ICD\.csv: line 3: the code was saved as a number"):
        build("mimic3", mimic3)


def test_another_spelling_of_a_unit_is_no_transfer_and_a_year_may_have_a_point():
    places = {"first_careunit": ["MICU", "MICU"], "last_careunit": ["micu.", "SICU"]}
    places |= {"first_wardid": ["7", "7"], "last_wardid": ["7.0", "7"]}
    stays = pa.table({"hadm_id": ["1", "2"], "intime": ["2100-01-01"] * 2, **places})
    assert mimic._stays(stays, None)["transferred"].to_pylist() == [False, True]
    subjects = mimic._mimic4_subjects(pa.table({"subject_id": ["1"], "anchor_year": ["2187.0"]}), None)
    assert subjects["born"].to_pylist() == [datetime(2187, 1, 1)]


def test_a_radiology_note_at_midnight_is_known_at_the_end_of_that_day():
    table = pa.table({"hadm_id": ["1"] * 2, "charttime": ["2100-01-01 00:00:00", "2100-01-01 00:01:00"]})
    notes = mimic._mimic4_notes(table, "Radiology", NotesConfig(), None)
    assert notes["time"].to_pylist() == [at("2100-01-01 23:59:59.999999"), at("2100-01-01 00:01")]
