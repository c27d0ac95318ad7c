"""MIMIC-III and MIMIC-IV: one patient for each admission."""

import dataclasses
from collections.abc import Callable
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from caue_ehr.config.build import BuildConfig, NotesConfig
from caue_ehr.errors import CaueError
from caue_ehr.etl.ccs import CcsTable, System
from caue_ehr.etl.labels import label_rows, map_codes
from caue_ehr.etl.sources.admissions import adult_admissions, benchmark_stays
from caue_ehr.etl.sources.mimic_coded import mimic_coded
from caue_ehr.etl.sources.source import PAPER_MIN_TOKENS, Request, Source
from caue_ehr.ingest import values
from caue_ehr.ingest.headers import Column
from caue_ehr.ingest.source_rows import LABEL_ROWS, NOTE_ROWS, is_wanted, note_rows
from caue_ehr.ingest.values import TIME, cells, parse_times, refuse_rows

SUMMARY = "Discharge summary"
MIMIC4_NOTE_TABLES = {"discharge": SUMMARY, "radiology": "Radiology"}

ADMISSIONS = pa.schema(
    [
        ("key", pa.string()),
        ("subject_id", pa.string()),
        ("admitted", TIME),
        ("discharged", TIME),
        ("death_time", TIME),
        ("died", pa.bool_()),
    ]
)
SUBJECTS = pa.schema(
    [("subject_id", pa.string()), ("sex", pa.string()), ("born", TIME), ("age_then", pa.float64()), ("death_day", TIME)]
)
STAYS = pa.schema([("key", pa.string()), ("entered", TIME), ("days", pa.float64()), ("transferred", pa.bool_())])


def read_mimic3(request: Request) -> Source:
    config = request.config
    columns: list[str | Column] = [
        "row_id",
        "hadm_id",
        "chartdate",
        "charttime",
        "storetime",
        "category",
        "iserror",
        "text",
    ]
    convert = partial(_mimic3_notes, wanted=_wanted_notes(config), day_first=config.day_first)
    notes = request.table("NOTEEVENTS", columns, convert, NOTE_ROWS)
    convert = partial(_mimic3_subjects, day_first=config.day_first)
    subjects = request.table("PATIENTS", ["subject_id", "gender", "dob", "dod"], convert, SUBJECTS)
    return _source(request, notes, subjects, has_icd10=False)


def read_mimic4(request: Request) -> Source:
    config = request.config
    wanted = _wanted_notes(config)
    parts = [
        request.table(
            name,
            ["note_id", "hadm_id", "charttime", "storetime", "text"],
            partial(_mimic4_notes, category=category, wanted=wanted, day_first=config.day_first),
            NOTE_ROWS,
        )
        for name, category in MIMIC4_NOTE_TABLES.items()
        if is_wanted(category, wanted)
    ]
    if not parts:
        raise CaueError(f"notes.categories leaves none of MIMIC-IV's: {', '.join(MIMIC4_NOTE_TABLES.values())}.")
    convert = partial(_mimic4_subjects, day_first=config.day_first)
    subjects = request.table(
        "patients", ["subject_id", "gender", "anchor_age", "anchor_year", "dod"], convert, SUBJECTS
    )
    return _source(request, reduce(DataFrame.union, parts), subjects, has_icd10=True)


def _source(request: Request, notes: DataFrame, subjects: DataFrame, has_icd10: bool) -> Source:
    config = request.config
    spell: Callable[[str], str] = str.lower if has_icd10 else str.upper
    admissions = request.table(
        spell("ADMISSIONS"),
        ["hadm_id", "subject_id", "admittime", "dischtime", "deathtime", "hospital_expire_flag"],
        partial(_admissions, day_first=config.day_first),
        ADMISSIONS,
    ).join(F.broadcast(subjects), "subject_id", "left")

    labels = _codes(request, spell("DIAGNOSES_ICD"), "icd9_diagnoses", "icd10_diagnoses" if has_icd10 else None)
    if request.code_tables.given("icd9_procedures") or request.code_tables.given("icd10_procedures"):
        icd10: System | None = "icd10_procedures" if has_icd10 else None
        labels = labels.union(_codes(request, spell("PROCEDURES_ICD"), "icd9_procedures", icd10))

    source = Source(
        notes,
        labels=labels,
        min_tokens=PAPER_MIN_TOKENS,
        notices=request.unread("prescriptions", "labevents"),
        coded=mimic_coded(request) if config.coded_tables else None,
    )
    if config.mimic.cohort == "admissions":
        return dataclasses.replace(source, patients=adult_admissions(admissions, config.mimic.min_age))
    columns: list[str | Column] = ["hadm_id", "intime", "los", "first_careunit", "last_careunit"]
    columns += [Column(name, required=not has_icd10) for name in ("first_wardid", "last_wardid")]
    stays = request.table(spell("ICUSTAYS"), columns, partial(_stays, day_first=config.day_first), STAYS)
    patients, windows = benchmark_stays(admissions, stays, config.mimic.min_age)
    return dataclasses.replace(source, patients=patients, windows=windows)


def _wanted_notes(config: BuildConfig) -> NotesConfig:
    notes = config.notes
    if config.mimic.cohort == "first_48_hours":  # A summary says whether the patient died, whatever its date.
        return dataclasses.replace(notes, exclude_categories=(*notes.exclude_categories, SUMMARY))
    return dataclasses.replace(notes, categories=notes.categories or (SUMMARY,))


def _mimic3_notes(table: pa.Table, wanted: NotesConfig, day_first: bool | None) -> pa.Table:
    charted, stored, day = (
        parse_times(table, name, day_as_end=True, day_first=day_first)
        for name in ("charttime", "storetime", "chartdate")
    )
    return note_rows(
        wanted,
        is_error=values.parse_flags(table, "iserror").fill_null(False),
        key=cells(table, "hadm_id"),
        note_id=cells(table, "row_id"),
        category=cells(table, "category"),
        time=pc.coalesce(values.later(charted, stored), day),
        text=cells(table, "text"),
    )


def _mimic4_notes(table: pa.Table, category: str, wanted: NotesConfig, day_first: bool | None) -> pa.Table:
    charted, stored = (
        parse_times(table, name, day_as_end=True, day_first=day_first) for name in ("charttime", "storetime")
    )
    return note_rows(
        wanted,
        key=cells(table, "hadm_id"),
        note_id=cells(table, "note_id"),
        category=pa.repeat(category, len(table)),
        time=values.later(charted, stored),
        text=cells(table, "text"),
    )


def _admissions(table: pa.Table, day_first: bool | None) -> pa.Table:
    times = [parse_times(table, name, day_first=day_first) for name in ("admittime", "dischtime", "deathtime")]
    refuse_rows(table, pc.is_null(table["hadm_id"]), "hadm_id is empty.")
    refuse_rows(table, pc.is_null(times[0]), "admittime is empty.")
    died = values.parse_flags(table, "hospital_expire_flag")
    return pa.table([table["hadm_id"], table["subject_id"], *times, died], schema=ADMISSIONS)


def _mimic3_subjects(table: pa.Table, day_first: bool | None) -> pa.Table:
    born, death_day = (parse_times(table, name, day_first=day_first) for name in ("dob", "dod"))
    refuse_rows(table, pc.is_null(born), "dob is empty.")
    sex = values.parse_sexes(table, "gender")
    return pa.table([table["subject_id"], sex, born, pa.repeat(0.0, len(table)), death_day], schema=SUBJECTS)


def _mimic4_subjects(table: pa.Table, day_first: bool | None) -> pa.Table:
    new_year = pc.strptime(values.parse_numbers(table, "anchor_year").cast(pa.string()), "%Y", "us", error_is_null=True)
    refuse_rows(table, pc.is_null(new_year), "anchor_year is not a year.")
    sex, age = values.parse_sexes(table, "gender"), values.parse_numbers(table, "anchor_age")
    return pa.table(
        [table["subject_id"], sex, new_year, age, parse_times(table, "dod", day_first=day_first)], schema=SUBJECTS
    )


def _stays(table: pa.Table, day_first: bool | None) -> pa.Table:
    def named(column: str) -> pa.Array:
        return pc.replace_substring_regex(values.plain_names(cells(table, column)), r"\.0+$|\W", "")

    ward, unit = (
        pc.not_equal(named(f"first_{place}"), named(f"last_{place}")).fill_null(False)
        for place in ("wardid", "careunit")
    )
    entered = parse_times(table, "intime", day_first=day_first)
    refuse_rows(table, pc.is_null(entered), "intime is empty.")
    return pa.table([table["hadm_id"], entered, values.parse_numbers(table, "los"), pc.or_(ward, unit)], schema=STAYS)


def _codes(request: Request, name: str, icd9: System, icd10: System | None) -> DataFrame:
    tables = {"9": request.code_tables[icd9]}
    columns: list[str | Column] = ["hadm_id", Column("code", ("icd9_code",))]
    if icd10:
        tables["10"] = request.code_tables[icd10]
        columns = ["hadm_id", Column("code", ("icd_code",)), "icd_version"]
    return request.table(name, columns, partial(_labels, tables=tables), LABEL_ROWS)


def _labels(table: pa.Table, tables: dict[str, CcsTable]) -> pa.Table:
    codes = cells(table, "code")
    versions = values.parse_numbers(table, "icd_version").fill_null(9)
    _refuse_codes_as_numbers(table, codes, tables["9"])
    labels = pc.coalesce(
        *(
            pc.if_else(pc.equal(versions, int(version)), map_codes(codes, ccs.category), None)
            for version, ccs in tables.items()
        )
    )
    return label_rows(cells(table, "hadm_id"), codes, labels)


def _refuse_codes_as_numbers(table: pa.Table, codes: pa.Array, icd9: CcsTable) -> None:
    """Refuse a table whose codes were saved as numbers.

    A spreadsheet turns 0389, sepsis, into 389, which would pass for hearing loss. MIMIC's codes have no dot.
    """
    problem = "the code was saved as a number, and lost a leading zero or gained a point. Use the table as downloaded."
    refuse_rows(table, pc.match_substring(codes, "."), problem)
    if not pc.any(pc.starts_with(codes, "0")).as_py():
        known = icd9.categories
        cut = [code for code in pc.unique(codes).to_pylist() if code not in known and f"0{code}" in known]
        refuse_rows(table, pc.is_in(codes, pa.array(cut, pa.string())), problem)
