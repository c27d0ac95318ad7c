"""MIMIC-IV's tables: `hosp`, `icu` and `note`, with both versions of ICD."""

from datetime import timedelta
from pathlib import Path
from random import Random
from typing import Any

from caue_ehr.config.build import DemoConfig
from caue_ehr.etl.demo.csv_files import csv_tables
from caue_ehr.etl.demo.prose import Writer, without_tags
from caue_ehr.etl.demo.synthetic_stays import Admission, admissions, bedside_notes

NOTE_HEADER = "note_id,subject_id,hadm_id,note_type,note_seq,charttime,storetime,text"
HEADERS = {
    "hosp/admissions.csv.gz": "subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,admit_provider_id,"
    "admission_location,discharge_location,insurance,language,marital_status,race,edregtime,edouttime,"
    "hospital_expire_flag",
    "hosp/patients.csv.gz": "subject_id,gender,anchor_age,anchor_year,anchor_year_group,dod",
    "hosp/diagnoses_icd.csv.gz": "subject_id,hadm_id,seq_num,icd_code,icd_version",
    "hosp/procedures_icd.csv.gz": "subject_id,hadm_id,seq_num,chartdate,icd_code,icd_version",
    "icu/icustays.csv.gz": "subject_id,hadm_id,stay_id,first_careunit,last_careunit,intime,outtime,los",
    "note/discharge.csv.gz": NOTE_HEADER,
    "note/radiology.csv.gz": NOTE_HEADER,
}

Row = dict[str, Any]


def write_mimic4(folder: Path, config: DemoConfig) -> None:
    random = Random(config.seed)
    with csv_tables(folder, HEADERS) as tables:
        for admission in admissions(random, config):
            subject = 10_000_000 + admission.subject
            if admission.is_first:
                tables["patients"].writerow({"subject_id": subject} | _subject(admission))
            rows = _hospital_rows(random, admission) | _notes(random, admission, subject, config.note_tokens)
            for name, own in rows.items():
                tables[name].writerows(
                    {"subject_id": subject, "hadm_id": 20_000_000 + admission.number} | row for row in own
                )


def _subject(admission: Admission) -> Row:
    age = admission.episode.age
    return {
        "gender": admission.episode.sex,
        "anchor_age": 91 if age > 89 else age,
        "anchor_year": admission.admitted.year,
        "anchor_year_group": "2014 - 2016",
        "dod": admission.death and admission.death.date(),
    }


def _hospital_rows(random: Random, admission: Admission) -> dict[str, list[Row]]:
    episode, version = admission.episode, random.choice([9, 10])
    codes = [random.choice(condition.icd9 if version == 9 else condition.icd10) for condition in episode.coded]
    operations = [condition.operation for condition in episode.acute if version == 9]
    return {
        "admissions": [
            {
                "admittime": admission.admitted,
                "dischtime": admission.discharged,
                "deathtime": admission.discharged if admission.died else None,
                "admission_type": "URGENT",
                "hospital_expire_flag": int(admission.died),
            }
        ],
        "diagnoses_icd": [{"seq_num": n, "icd_code": code, "icd_version": version} for n, code in enumerate(codes, 1)],
        "procedures_icd": [
            {"seq_num": n, "chartdate": admission.admitted.date(), "icd_code": code, "icd_version": 9}
            for n, code in enumerate(operations, 1)
        ],
        "icustays": [
            {
                "stay_id": 30_000_000 + 2 * admission.number + place,
                "first_careunit": stay.first_unit,
                "last_careunit": stay.last_unit,
                "intime": stay.entered,
                "outtime": stay.left,
                "los": (stay.left - stay.entered) / timedelta(days=1),
            }
            for place, stay in enumerate(admission.stays)
        ],
    }


def _notes(random: Random, admission: Admission, subject: int, tokens: int) -> dict[str, list[Row]]:
    writer = Writer(random, admission.episode)
    day = admission.discharged.replace(hour=0, minute=0)
    summary = (
        f"Name:  ___     Unit No:  ___\n\nSex:  {admission.episode.sex}\n\n{writer.summary(tokens, admission.died)}"
    )
    notes = {
        ("discharge", "DS"): [(day, admission.discharged + timedelta(hours=3), summary)],
        ("radiology", "RR"): [
            (time, time + timedelta(hours=1), writer.report() + text)
            for time, text in bedside_notes(random, admission, writer)
        ],
    }
    return {
        table: [
            {
                "note_id": f"{subject}-{kind}-{sequence}",
                "note_type": kind,
                "note_seq": sequence,
                "charttime": charted,
                "storetime": stored,
                "text": without_tags(text),
            }
            for sequence, (charted, stored, text) in enumerate(own, 3 * admission.number + 1)
        ]
        for (table, kind), own in notes.items()
    }
