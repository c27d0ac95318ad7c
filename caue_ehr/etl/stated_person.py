"""A patient's age and sex from its notes' facts, where the tables lack them."""

from collections import Counter
from datetime import timedelta
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.age_and_sex import PERSON, YEARS_IN
from caue_ehr.corpus import schema
from caue_ehr.ingest.selection import Row, group_by

AGE, MALE, FEMALE = PERSON
OF_THE_PERSON = pc.field("concept_id").isin(list(PERSON)) & (pc.field("source") == schema.NOTE_SOURCE)
YEAR = timedelta(days=365.25)


def with_stated_person(patients: list[Row], facts: pa.Table) -> pa.Table:
    """`schema.PATIENTS`, from its rows and those patients' facts."""
    stated = facts.filter(OF_THE_PERSON).select(["patient_id", "concept_id", "note_index", "known", "low", "unit"])
    stated_of = group_by(stated.to_pylist(), "patient_id")
    rows: list[Row] = [
        patient
        | {"age": _age(patient, own), "sex": patient["sex"] or _sex(own)}
        | ({"ages": []} if patient["age"] is None else {})
        for patient in patients
        for own in [stated_of.get(patient["patient_id"], [])]
    ]
    return pa.Table.from_pylist(rows, schema.PATIENTS)


def _age(patient: Row, facts: list[Row]) -> float | None:
    """The last that is stated, and the time since then until the index time or the last note."""
    ages = [fact for fact in facts if fact["concept_id"] == AGE]
    if patient["age"] is not None or not ages:
        return cast(float | None, patient["age"])
    last = max(ages, key=lambda fact: (fact["known"] is not None, fact["note_index"]))
    since = ((patient["index_time"] or patient["last_note_time"]) - last["known"]) / YEAR if last["known"] else 0
    return float(last["low"] * YEARS_IN[last["unit"]] + max(since, 0))


def _sex(facts: list[Row]) -> str | None:
    """What most notes say."""
    notes = Counter(fact["concept_id"] for fact in facts)
    return None if notes[MALE] == notes[FEMALE] else "M" if notes[MALE] > notes[FEMALE] else "F"
