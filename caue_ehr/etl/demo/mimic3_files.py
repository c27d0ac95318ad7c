"""MIMIC-III 1.4's tables, with the traps of the real ones at fixed intervals."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from caue_ehr.config.build import DemoConfig
from caue_ehr.etl.demo.csv_files import csv_tables
from caue_ehr.etl.demo.prose import Writer
from caue_ehr.etl.demo.synthetic_stays import UNITS, Admission, admissions, bedside_notes

HEADERS = {
    "ADMISSIONS.csv": "ROW_ID,SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME,DEATHTIME,ADMISSION_TYPE,ADMISSION_LOCATION,"
    "DISCHARGE_LOCATION,INSURANCE,LANGUAGE,RELIGION,MARITAL_STATUS,ETHNICITY,EDREGTIME,EDOUTTIME,DIAGNOSIS,"
    "HOSPITAL_EXPIRE_FLAG,HAS_CHARTEVENTS_DATA",
    "PATIENTS.csv": "ROW_ID,SUBJECT_ID,GENDER,DOB,DOD,DOD_HOSP,DOD_SSN,EXPIRE_FLAG",
    "ICUSTAYS.csv": "ROW_ID,SUBJECT_ID,HADM_ID,ICUSTAY_ID,DBSOURCE,FIRST_CAREUNIT,LAST_CAREUNIT,FIRST_WARDID,"
    "LAST_WARDID,INTIME,OUTTIME,LOS",
    "DIAGNOSES_ICD.csv": "ROW_ID,SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE",
    "PROCEDURES_ICD.csv": "ROW_ID,SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE",
    "NOTEEVENTS.csv.gz": "ROW_ID,SUBJECT_ID,HADM_ID,CHARTDATE,CHARTTIME,STORETIME,CATEGORY,DESCRIPTION,CGID,"
    "ISERROR,TEXT",
}
ROWS_PER_ADMISSION = 50  # More than the mean of all tables together
# Each happens in every nth admission, or for a child, subject.
EVERY = {
    "child": 61,
    "addendum": 11,
    "short addendum": 29,
    "duplicate": 23,
    "error": 19,
    "backslash": 17,
    "no code": 37,
    "no death time": 13,
    "outpatient note": 2,
}

Row = dict[str, Any]


def write_mimic3(folder: Path, config: DemoConfig, after: int = 0) -> None:
    """With `after`, the files have no header, and can be appended to those of that many admissions."""
    random = Random(config.seed)
    row_ids = count(1 + ROWS_PER_ADMISSION * after)
    with csv_tables(folder, HEADERS, with_headers=not after) as tables:
        for admission in admissions(random, config, after):
            ids = {"subject_id": 10_000 + admission.subject, "hadm_id": 100_000 + admission.number}
            if admission.is_first:
                tables["PATIENTS"].writerow(
                    {"row_id": next(row_ids), "subject_id": ids["subject_id"]} | _subject(admission)
                )
            rows = {
                "ADMISSIONS": [_admission(admission)],
                "ICUSTAYS": _stays(admission),
                "DIAGNOSES_ICD": _numbered(_diagnoses(random, admission)),
                "PROCEDURES_ICD": _numbered([condition.operation for condition in admission.episode.acute]),
                "NOTEEVENTS": _notes(random, admission, config.note_tokens),
            }
            for name, own in rows.items():
                tables[name].writerows({"row_id": next(row_ids)} | ids | row for row in own)


def _has(trap: str, number: int) -> bool:
    return number % EVERY[trap] == EVERY[trap] - 1


def _midnight(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0)


def _subject(admission: Admission) -> Row:
    age = admission.episode.age
    years = 0 if _has("child", admission.subject) else 300 if age > 89 else age + 0.5
    death = admission.death and _midnight(admission.death)
    born = _midnight(admission.admitted - timedelta(days=years * 365.25))
    return {
        "gender": admission.episode.sex,
        "dob": born,
        "dod": death,
        "dod_hosp": death,
        "expire_flag": int(bool(death)),
    }


def _admission(admission: Admission) -> Row:
    return {
        "admittime": admission.admitted,
        "dischtime": admission.discharged,
        "deathtime": admission.discharged if admission.died and not _has("no death time", admission.number) else None,
        "admission_type": "EMERGENCY",
        "discharge_location": "DEAD/EXPIRED" if admission.died else "HOME",
        "diagnosis": admission.episode.acute[0].words["name"][0].upper(),
        "hospital_expire_flag": int(admission.died),
        "has_chartevents_data": 1,
    }


def _stays(admission: Admission) -> Iterator[Row]:
    for place, stay in enumerate(admission.stays):
        yield {
            "icustay_id": 200_000 + 2 * admission.number + place,
            "dbsource": "metavision",
            "first_careunit": stay.first_unit,
            "last_careunit": stay.last_unit,
            "first_wardid": UNITS.index(stay.first_unit) + 1,
            "last_wardid": UNITS.index(stay.last_unit) + 1,
            "intime": stay.entered,
            "outtime": stay.left,
            "los": round((stay.left - stay.entered) / timedelta(days=1), 4),
        }


def _diagnoses(random: Random, admission: Admission) -> list[str | None]:
    codes: list[str | None] = [random.choice(condition.icd9) for condition in admission.episode.coded]
    return codes + [None] * _has("no code", admission.number)


def _numbered(codes: list[str | None]) -> list[Row]:
    return [{"seq_num": code and place, "icd9_code": code} for place, code in enumerate(codes, 1)]


def _notes(random: Random, admission: Admission, tokens: int) -> Iterator[Row]:
    writer, number = Writer(random, admission.episode), admission.number
    for time, text in bedside_notes(random, admission, writer):
        category = random.choice(["Nursing", "Physician ", "Nursing/other", "Respiratory "])
        stored = time + timedelta(minutes=random.randrange(5, 200))
        yield {"chartdate": time.date(), "charttime": time, "storetime": stored, "category": category, "text": text}
    day = (admission.admitted + timedelta(days=random.randrange(3))).date()
    report = {"chartdate": day, "category": random.choice(["Echo", "ECG"]), "text": writer.report()}
    yield report | {"hadm_id": None} if _has("outpatient note", number) else report

    dates = [f"[**{time.year}-{time.month}-{time.day}**]" for time in (admission.admitted, admission.discharged)]
    text = f"Admission Date:  {dates[0]}     Discharge Date:  {dates[1]}\n\nSex:  {admission.episode.sex}\n\n"
    text += writer.summary(tokens, admission.died)
    if _has("backslash", number):
        text += 'The wound measures 2\\" by 1\\", "clean" and dry.\n'
    summary = {"chartdate": admission.discharged.date(), "category": "Discharge summary", "description": "Report"}
    yield summary | {"text": text}
    if _has("duplicate", number):
        yield summary | {"text": text}
    if _has("error", number):
        yield summary | {"iserror": 1, "text": f"Entered on the wrong chart.\n{writer.course(5)}"}
    if _has("addendum", number):
        yield summary | {"description": "Addendum", "text": f"Addendum:\n{writer.course(5)}"}
    if _has("short addendum", number):
        yield summary | {"description": "Addendum", "text": "Addendum: see the report by [**Name (NI) 902**]."}
