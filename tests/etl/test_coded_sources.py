"""Coded rows from a plain table, MIMIC, OMOP and FHIR, through a build."""

import gzip
import json
import shutil
from collections import Counter
from datetime import date, datetime

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from caue_ehr import CaueError
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.etl.build_job import build_corpus
from caue_ehr.ingest.coded_tables import plain_layout, plain_rows
from caue_ehr.ingest.source_rows import Dropped
from caue_ehr.ingest.table_reader import read_whole

CODED = {"coded_tables": True, "notes.min_tokens": 0}


def facts_of(corpus):
    """The coded facts, each with its concept's name."""
    facts = corpus.facts_of(rows=pc.field("source") != "note")
    vocabulary = Tagger.load(corpus.folder / "tagger").vocabulary
    rows = vocabulary.rows(facts["concept_id"])
    return facts.append_column("concept", vocabulary.preferred_names.take(pa.array(rows, mask=rows < 0)))


def picked(corpus, *names):
    return Counter(zip(*facts_of(corpus).select(names).to_pydict().values(), strict=True))


def coded_counts(corpus):
    return {reason: count for reason, count in corpus.manifest.dropped.items() if "coded" in reason}


def write(folder, **tables):
    folder.mkdir(exist_ok=True)
    for name, text in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(line.strip() for line in text.strip().splitlines()) + "\n")
    return folder


def plain(tmp_path, text, config=BuildConfig(), unit=None):  # noqa: B008
    table = read_whole(write(tmp_path, rows=text) / "rows.csv", plain_layout(config, unit))
    return plain_rows(table, config, unit).to_pylist()


def test_a_row_is_known_when_it_was_stored_and_a_bare_day_at_its_end(tmp_path):
    rows = plain(
        tmp_path,
        """patient_id,time,known_time,name
        1,2024-01-05,,Sodium
        1,2024-01-05T00:00-05:00,2024-01-05 01:30,Sodium
        1,2024-01-05T23:00-05:00,2024-01-06,Sodium""",
    )
    assert [(row["time"], row["first_day"]) for row in rows] == [
        (datetime(2024, 1, 5, 23, 59, 59, 999999), date(2024, 1, 5)),
        (datetime(2024, 1, 5, 6, 30), date(2024, 1, 5)),
        (datetime(2024, 1, 7, 4, 59, 59, 999999), date(2024, 1, 5)),
    ]


def test_a_table_that_cannot_be_read_rightly_is_refused(tmp_path):
    with pytest.raises(CaueError, match="line 2: status is none of"):
        plain(tmp_path, "patient_id,time,name,status\n1,2024-01-05,Gout,negated")
    with pytest.raises(CaueError, match="line 2: value has a comma that may mark decimals or thousands"):
        plain(tmp_path, "patient_id;time;name;value\n1;2024-01-05;Creatinine;1,250")
    with pytest.raises(CaueError, match='no column "code" or "name"'):
        plain(tmp_path, "patient_id,time,test\n1,2024-01-05,Gout")
    with pytest.raises(CaueError, match='no column "visit_id"'):
        plain(tmp_path, "subject_id,time,name\n1,2024-01-05,Gout", unit="visit")


def test_a_plain_table_gives_facts_under_each_index_time_and_changes_no_mention(build, tmp_path):
    write(
        tmp_path,
        notes="person_id,time,text\n1,2024-01-03,Has asthma.\n2,2024-01-03,Has gout.",
        cohort="""patient_id,subject_id,lookback_days,index_time
        a,1,8,2024-01-10 08:00
        b,1,30,2024-02-01 08:00""",
        rows="""Person ID;time;end_time;code;name;value;unit;status
        1;2024-01-01;;;Creatinine;0,9;mg/dL;
        1;2024-01-09;;;Creatinine;1,1;mg/dL;final
        1;2024-01-10 08:00;;;Creatinine;1,3;mg/dL;
        1;2024-01-09;;;Creatinine;9,9;mg/dL;Entered in error
        1;2024-01-04;2024-01-13;;Warfarin;5;mg;stopped
        1;2024-03-01;;I50.9;;;;
        2;2024-01-04;;I50.9;;;;""",
    )
    corpus = build("notes", tmp_path / "notes.csv", cohort=tmp_path / "cohort.csv", coded=tmp_path / "rows.csv")
    assert picked(corpus, "patient_id", "concept", "status", "low", "days", "row") == Counter(
        [
            ("a", "Creatinine", "present", 1.1, None, "3"),
            ("a", "Warfarin", "present", 5, None, "6"),
            ("b", "Creatinine", "present", 1.1, None, "3"),
            ("b", "Creatinine", "present", 1.3, None, "4"),
            ("b", "Warfarin", "present", 5, 10, "6"),
            ("b", "Warfarin", "stopped", 5, 10, "6"),
        ]
    )
    reasons = Dropped.CODED_VOID, Dropped.CODED_NO_PATIENT, Dropped.CODED_LATER, Dropped.CODED_EARLIER
    assert coded_counts(corpus) == dict.fromkeys(reasons, 1)
    assert {text for shard in corpus.shards() for text in shard.mentions["text"].to_pylist()} == {"asthma"}


@pytest.mark.slow
def test_each_admissions_last_creatinine_and_drug_list_are_those_of_plain_sql(build, open_data, tmp_path):
    folder = shutil.copytree(open_data / "mimic-iv-demo" / "hosp", tmp_path / "hosp", copy_function=shutil.copyfile)
    folder.chmod(0o700)
    sql = duckdb.connect()
    for name in ("admissions", "labevents", "prescriptions", "diagnoses_icd", "procedures_icd"):
        sql.execute(f"create table {name} as from read_csv('{folder / name}.csv.gz', sample_size=-1)")
    sql.execute(
        "copy (select hadm_id || '-DS' note_id, hadm_id, dischtime charttime, dischtime storetime, "
        f"'Sent home on insulin with a creatinine of 9.9.' as text from admissions) to '{folder}/discharge.csv'"
    )
    corpus = build("mimic4", folder, CODED)
    sql.register("facts", facts_of(corpus))

    def same(one, other, least):
        expected = sorted(sql.execute(other).fetchall())
        assert sorted(sql.execute(one).fetchall()) == expected
        assert len(expected) >= least

    same(
        "select patient_id, arg_max(low, (known, row)), max(known) from facts where concept = 'Creatinine' group by 1",
        """select hadm_id::text, arg_max(valuenum, (storetime, labevent_id::text)), max(storetime) from (
            select * replace (storetime + interval '23:59:59.999999' * (storetime::time = '00:00')::int as storetime)
            from labevents
        ) where itemid in (50912, 52024, 52546) and hadm_id is not null and valuenum is not null group by 1""",
        200,
    )
    given = "from prescriptions where not coalesce(stoptime < starttime and stoptime::time != '00:00', false)"
    given += " and not coalesce(stoptime::date < starttime::date, false)"
    same(
        "select distinct patient_id, name from facts where source = 'prescriptions'",
        f"select distinct hadm_id::text, trim(drug) {given}",
        5000,
    )
    for drug in ("Furosemide", "Warfarin", "Metoprolol", "Lisinopril", "Atorvastatin", "Pantoprazole"):
        same(
            f"select distinct patient_id from facts where concept = '{drug}' and kind = 'dose'",
            f"select distinct hadm_id::text {given} and drug ilike '%{drug}%'",
            10,
        )
    same(
        "select distinct patient_id, known::date from facts where concept = 'Essential Hypertension'",
        "select distinct hadm_id::text, dischtime::date from diagnoses_icd join admissions using (hadm_id) "
        "where icd_code in ('I10', '4019')",
        50,
    )
    tables = ("labevents", "prescriptions", "diagnoses_icd", "procedures_icd")
    total = sum(sql.execute(f"select count(*) from {name}").fetchone()[0] for name in tables)
    [(kept, unmapped)] = sql.execute(
        "select count(distinct (source, row)), count(distinct (source, row)) filter (concept_id is null) from facts"
    ).fetchall()
    counts = coded_counts(corpus)
    assert counts.pop(Dropped.CODED_UNMAPPED) == unmapped
    assert kept + sum(counts.values()) == total


@pytest.mark.slow
def test_mimic3s_days_count_as_their_ends_and_a_default_build_ignores_the_tables(build, tmp_path):
    write(
        tmp_path,
        PATIENTS="subject_id,gender,dob,dod\n1,F,2050-01-01,",
        ADMISSIONS="""hadm_id,subject_id,admittime,dischtime,deathtime,hospital_expire_flag
        10,1,2100-01-01 10:00:00,2100-01-05 15:00:00,,0""",
        NOTEEVENTS="row_id,hadm_id,chartdate,charttime,storetime,category,iserror,text\n"
        "1,10,2100-01-05,,,Discharge summary,,Went home.",
        DIAGNOSES_ICD="row_id,subject_id,hadm_id,icd9_code\n1,1,10,42731",
        PRESCRIPTIONS="""ROW_ID,SUBJECT_ID,HADM_ID,STARTDATE,ENDDATE,DRUG,DOSE_VAL_RX,DOSE_UNIT_RX,ROUTE
        1,1,10,2100-01-02 00:00:00,2100-01-03 00:00:00,Furosemide,20-40,mg,IV""",
        LABEVENTS="""ROW_ID,SUBJECT_ID,HADM_ID,ITEMID,CHARTTIME,VALUE,VALUENUM,VALUEUOM
        1,1,10,51003,2100-01-02 06:00:00,LESS THAN 0.01,,ng/mL""",
        D_LABITEMS="ROW_ID,ITEMID,LABEL,FLUID\n1,51003,Troponin T,Blood",
    )
    names = "concept", "status", "known", "low", "high", "route", "days"
    assert picked(build("mimic3", tmp_path, CODED), *names) == Counter(
        [
            ("Atrial fibrillation", "present", datetime(2100, 1, 5, 15), None, None, None, None),
            ("Furosemide", "present", datetime(2100, 1, 2, 23, 59, 59, 999999), 20, 40, "intravenous", 2),
            ("Furosemide", "stopped", datetime(2100, 1, 3, 23, 59, 59, 999999), 20, 40, "intravenous", 2),
            ("Troponin", "present", datetime(2100, 1, 2, 6), None, 0.01, None, None),
        ]
    )
    write(tmp_path, LABEVENTS="damaged")
    corpus = build("mimic3", tmp_path, {"notes.min_tokens": 0})
    assert "Not read: prescriptions, labevents. With coded_tables=true they become facts." in corpus.manifest.notices


def test_omop_rows_get_their_concepts_units_and_visits(build, tmp_path):
    write(
        tmp_path,
        NOTE="note_id,person_id,note_date,note_text\n1,1,2024-01-03,Seen.",
        VISIT_OCCURRENCE="visit_occurrence_id,visit_end_date,visit_end_datetime\n7,2024-01-09,2024-01-09 15:00:00",
        CONDITION_OCCURRENCE="""condition_occurrence_id,person_id,condition_concept_id,condition_start_date,\
condition_source_concept_id,condition_source_value,condition_status_concept_id,visit_occurrence_id
        1,1,11,2024-01-02,12,,,7
        2,1,0,2024-01-02,0,J45.909,32899,
        3,1,0,2024-01-02,0,,,""",
        DRUG_EXPOSURE="""drug_exposure_id,person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_end_date
        1,1,13,2024-01-02,2024-01-31""",
        MEASUREMENT="""measurement_id,person_id,measurement_concept_id,measurement_date,measurement_datetime,\
operator_concept_id,value_as_number,unit_concept_id,visit_occurrence_id
        1,1,14,2024-01-02,2024-01-02 06:00:00,4172704,300,15,7""",
        CONCEPT="""concept_id\tconcept_name\tvocabulary_id\tconcept_code
        0\tNo matching concept\tNone\tNo matching concept
        11\tA name that nobody writes\tSNOMED\t1
        12\t"Heart failure, unspecified\tICD10CM\tI50.9
        13\tlisinopril 10 MG Oral Tablet\tRxNorm\t314076
        14\tCreatinine [Mass/volume] in Urine\tLOINC\t2161-8
        15\tmilligram per deciliter\tUCUM\tmg/dL""",
    )
    corpus, end = build("omop", tmp_path, CODED), (23, 59, 59, 999999)
    assert picked(corpus, "concept", "status", "known", "low", "exclusive", "unit", "days") == Counter(
        [
            ("Heart failure", "present", datetime(2024, 1, 9, 15), None, False, None, None),
            ("Asthma", "uncertain", datetime(2024, 1, 2, *end), None, False, None, None),
            ("Lisinopril", "present", datetime(2024, 1, 2, *end), None, False, None, 30),
            ("Lisinopril", "stopped", datetime(2024, 1, 31, *end), None, False, None, 30),
            ("Urine creatinine", "present", datetime(2024, 1, 2, 6), 300, True, "mg/dL", None),
        ]
    )
    assert coded_counts(corpus) == {Dropped.CODED_UNNAMED: 1}


def resource(kind, id, name, patient="1", **fields):
    named = {"medicationCodeableConcept" if kind.startswith("Medication") else "code": {"text": name}}
    whose = {"patient" if kind == "AllergyIntolerance" else "subject": {"reference": f"Patient/{patient}"}}
    return {"resourceType": kind, "id": id, **named, **whose, **fields}


def export(folder, *resources):
    folder.mkdir()
    (folder / "all.ndjson").write_text("\n".join(map(json.dumps, resources)))
    return folder


@pytest.mark.slow
def test_fhir_resources_follow_their_statuses_versions_deletions_and_removals(build, tmp_path):
    def measured(name, value, unit, **more):
        return {"code": {"text": name}, "valueQuantity": {"value": value, "unit": unit, **more}}

    when = {"effectiveDateTime": "2024-01-02T23:00:00-05:00", "issued": "2024-01-03T08:00:00-05:00"}
    pressures = [measured("Systolic blood pressure", 140, "mmHg"), measured("Diastolic blood pressure", 90, "mmHg")]
    dosage = {"timing": {"repeat": {"frequency": 1, "period": 12, "periodUnit": "h"}}}
    dosage["doseAndRate"] = [{"doseQuantity": {"value": 5, "unit": "mg"}}]
    order = resource("MedicationRequest", "m", "Apixaban", authoredOn="2024-01-02", dosageInstruction=[dosage])
    first = export(
        tmp_path / "first",
        *(resource("DiagnosticReport", own, "Note", own, conclusion="Seen.") for own in "12"),
        resource("Observation", "bp", "Blood pressure panel", component=pressures, **when),
        resource("Observation", "t", "", **measured("Troponin I", 0.01, "ng/mL", comparator="<"), **when),
        resource("Observation", "k", "", **measured("Potassium", 9, "mmol/L"), **when),
        order | {"status": "active"},
        resource("MedicationRequest", "never", "Warfarin", status="cancelled"),
        resource("Procedure", "p", "Appendectomy", status="not-done"),
        resource("Condition", "c", "Gout", verificationStatus={"coding": [{"code": "refuted"}]}),
        resource("Condition", "d", "Asthma", verificationStatus={"coding": [{"code": "provisional"}]}),
        resource("AllergyIntolerance", "a", "Aspirin", "2", recordedDate="2020"),
        resource("Condition", "e", "Vitiligo", "3"),
    )
    corpus, names = build("fhir", first, CODED), ("patient_id", "concept", "status", "high", "per_day")
    lasting = [
        ("1", "Systolic blood pressure", "present", 140, None),
        ("1", "Diastolic blood pressure", "present", 90, None),
        ("1", "Asthma", "uncertain", None, None),
    ]
    passing = [
        ("1", "Troponin", "present", 0.01, None),
        ("1", "Potassium", "present", 9, None),
        ("1", "Apixaban", "present", 5, 2),
        ("2", "Aspirin", "allergy", None, None),
    ]
    assert picked(corpus, *names) == Counter(lasting + passing)
    assert ("t", datetime(2024, 1, 3, 13), date(2024, 1, 2)) in picked(corpus, "row", "known", "first_day")
    assert coded_counts(corpus) == {Dropped.CODED_VOID: 3, Dropped.CODED_NO_PATIENT: 1}

    second = export(
        tmp_path / "second",
        order | {"status": "stopped"},
        resource("Observation", "k", "", **measured("Potassium", 4, "mmol/L"), **when, status="corrected"),
        {"resourceType": "Bundle", "entry": [{"request": {"method": "DELETE", "url": "Observation/t"}}]},
    )
    gone = write(tmp_path, gone="person_id\n2\n3") / "gone.csv"
    build_corpus("fhir", second, corpus.folder, corpus.manifest.settings, add=True, remove=gone)
    corpus = Corpus(corpus.folder)
    changed = [("1", "Potassium", "present", 4, None), ("1", "Apixaban", "stopped", 5, 2)]
    assert picked(corpus, *names) == Counter(lasting + changed)
    assert coded_counts(corpus) == {Dropped.CODED_VOID: 4}
    assert not {"Aspirin", "Vitiligo"} & ledger_words(corpus)


def ledger_words(corpus):
    tables = (pq.ParquetFile(path).read() for path in (corpus.folder / "ledger").rglob("*.parquet"))
    return {word for table in tables for word in str(table.to_pylist()).split("'")}


@pytest.mark.slow
def test_an_added_table_replaces_rows_by_id_and_a_removal_reaches_rows_without_notes(build, tmp_path):
    write(
        tmp_path,
        notes="patient_id,text\n1,Seen.",
        rows="patient_id,time,name,row_id\n1,2024-01-01,Gout,a\n1,2024-01-01,Asthma,\n2,2024-01-01,Vitiligo,",
        later="patient_id,time,name,row_id,status\n1,2024-01-01,Gout,a,refuted\n1,2024-02-01,Sepsis,,",
        gone="patient_id\n2",
    )
    corpus = build("notes", tmp_path / "notes.csv", coded=tmp_path / "rows.csv")
    files = {"coded": tmp_path / "later.csv", "remove": tmp_path / "gone.csv"}
    build_corpus("notes", None, corpus.folder, BuildConfig(), add=True, **files)
    assert picked(Corpus(corpus.folder), "concept") == Counter([("Asthma",), ("Sepsis",)])
    assert "Vitiligo" not in ledger_words(corpus)


@pytest.mark.slow
def test_every_coded_resource_of_a_sample_export_is_a_fact(build, open_data, tmp_path):
    kinds = Counter()
    for path in (open_data / "exports").glob("fhir-bulk*/*.ndjson.gz"):
        shutil.copyfile(path, tmp_path / path.name)
        kinds.update(json.loads(line)["resourceType"] for line in gzip.decompress(path.read_bytes()).splitlines())
    sources = Counter(source for source, _ in picked(build("fhir", tmp_path, CODED), "source", "row"))
    assert sources == {own: kinds[own] for own in ("Condition", "Procedure", "MedicationRequest", "AllergyIntolerance")}
