"""Coded rows as facts, without Spark."""

from datetime import datetime

import pyarrow as pa
import pytest

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.corpus import schema
from caue_ehr.etl.coded_facts import coded_facts
from caue_ehr.ingest.selection import select
from caue_ehr.ingest.source_rows import CODED_ROWS, NOTE_ROWS, WINDOW_ROWS, Dropped, in_order


@pytest.fixture(scope="module")
def tagger(caue_home):
    return Tagger.compile()


def day(number, hour=12):
    return datetime(2024, 1, number, hour)


@pytest.fixture(scope="module")
def read(tagger):
    """The facts of patient 1, each with its concept's name, and the counts."""

    def facts_and_counts(*rows, windows=None):
        notes = pa.Table.from_pylist([{"key": "1", "text": "Seen.", "time": day(5), "has_offset": True}], NOTE_ROWS)
        windows = windows and pa.Table.from_pylist(
            [{"key": "1", "patient_id": f"w{n}", "source_id": "1"} | own for n, own in enumerate(windows)], WINDOW_ROWS
        )
        selection = select(notes, None, windows, None, "notes")
        selection.dropped.clear()
        rows = [{"key": "1", "source": "table", "line": n, "time": day(5)} | own for n, own in enumerate(rows)]
        facts = coded_facts(pa.Table.from_pylist(rows, CODED_ROWS), selection, tagger)
        assert facts.schema == schema.FACTS
        places = tagger.vocabulary.rows(facts["concept_id"])
        names = tagger.vocabulary.preferred_names.take(pa.array(places, mask=places < 0))
        return facts.append_column("concept", names).to_pylist(), in_order(selection.dropped)

    return facts_and_counts


def picked(facts, *names):
    return [tuple(fact[name] for name in names) for fact in facts]


@pytest.mark.parametrize(
    ("name", "specimen", "value", "unit", "expected"),
    [
        ("Creatinine", "Blood", "1.2", "mg/dl", [("Creatinine", 1.2, 1.2, "mg/dL")]),
        ("Creatinine", "Urine", "80", "mg/dL", [("Urine creatinine", 80, 80, "mg/dL")]),
        ("Creatinine, Urine", None, "80", "mg/dL", [("Urine creatinine", 80, 80, "mg/dL")]),
        ("Creatinine", "Ascites", "2", "mg/dL", [(None, 2, 2, "mg/dL")]),
        ("Creatinine [Mass/volume] in Pleural fluid", None, "2", "mg/dL", [(None, 2, 2, "mg/dL")]),
        ("Creatinine [Moles/volume] in Serum or Plasma", None, "90", "µmol/L", [("Creatinine", 90, 90, "umol/L")]),
        ("Creatinine", None, "1200", "mg/24 h", [(None, 1200, 1200, "mg/d")]),
        ("Creatinine", None, "1,4", None, [("Creatinine", 1.4, 1.4, "mg/dL")]),
        ("Creatinine, Serum", "Urine", "2", "mg/dL", [(None, 2, 2, "mg/dL")]),
        ("Oxygen", "Blood", "40", "%", [(None, 40, 40, "%")]),
        ("Weight (Lbs)", None, "127", None, [("Body weight", 127, 127, "[lb_av]")]),
        ("Bilirubin, Indirect", None, "1", "mg/dL", [(None, 1, 1, "mg/dL")]),
        ("Red Blood Cells", "Blood", "3.3", "m/uL", [("Red blood cell count", 3.3, 3.3, "10*6/uL")]),
        ("Base Excess", "Blood", "-3", "mEq/L", [("Base excess", -3, -3, "meq/L")]),
        ("Troponin T", None, "<0.01", "ng/mL", [("Troponin", None, 0.01, "ng/mL")]),
        ("Acetaminophen", "Blood", "5", "ug/mL", [(None, 5, 5, "ug/mL")]),
        ("HIV", None, "0", None, [(None, 0, 0, None)]),
        ("HIV", None, "negative", None, []),
        ("Potassium", None, "20", "mEq", [("Potassium supplement", 20, 20, "meq")]),
        (
            *("Blood Pressure", None, "140/90", None),
            [("Systolic blood pressure", 140, 140, "mm[Hg]"), ("Diastolic blood pressure", 90, 90, "mm[Hg]")],
        ),
    ],
)
def test_a_value_is_of_its_own_analyte_and_specimen(read, name, specimen, value, unit, expected):
    facts, _ = read({"name": name, "specimen": specimen, "value": value, "unit": unit})
    assert picked(facts, "concept", "low", "high", "unit") == expected


@pytest.mark.parametrize(
    ("kind", "system", "code", "name", "expected"),
    [
        ("diagnosis", "http://hl7.org/fhir/sid/icd-10-cm", "E119", None, ["Type 2 diabetes mellitus"]),
        (None, None, "I50.9", None, ["Heart failure"]),
        ("diagnosis", "ICD9CM", "42731", None, ["Atrial fibrillation"]),
        ("diagnosis", "http://snomed.info/sct", "91302008", "Sepsis (disorder)", ["Sepsis"]),
        ("diagnosis", None, None, "Sepsis ruled out", [None]),
        ("diagnosis", None, None, "Fear of sepsis", [None]),
        ("diagnosis", "ICD9CM", "V10.3", None, ["Personal history of malignant neoplasm of breast"]),
        ("diagnosis", "ICD9CM", "V0481", None, [None]),  # Not any immunization, but against influenza
        ("diagnosis", "local", "I10", None, [None]),
        ("procedure", "icd9", "3615", None, ["Single internal mammary-coronary artery bypass"]),
        ("drug", "rxnorm", "314076", "lisinopril 10 MG Oral Tablet", ["Lisinopril"]),
        ("drug", None, None, "HYDROmorphone (Dilaudid)", ["Hydromorphone"]),
        ("drug", None, None, "Amlodipine 5 MG / Valsartan 160 MG Oral Tablet", ["Amlodipine", "Valsartan"]),
        ("drug", None, None, "Heparin Flush (10 units/ml)", [None]),
        ("drug", None, None, "Fludarabine Phosphate", ["Fludarabine"]),
        ("drug", None, None, "Fleet Enema (Mineral Oil)", [None]),
        ("drug", None, None, "Placebo for warfarin", [None]),
    ],
)
def test_a_row_maps_by_its_code_or_its_whole_name_or_not_at_all(read, kind, system, code, name, expected):
    facts, counts = read({"kind": kind, "system": system, "code": code, "name": name})
    assert picked(facts, "concept", "code", "name") == [(concept, code, name) for concept in expected]
    assert counts == ({Dropped.CODED_UNMAPPED: 1} if expected == [None] else {})


def test_only_rows_known_before_the_index_time_are_facts_and_the_others_are_counted(read):
    times = [day(4), day(9), day(10), day(11), None]
    rows = [{"name": "Asthma", "time": time} for time in times]
    rows += [rows[0], {"key": "2", "name": "Asthma"}, {"name": "Gout", "dropped": Dropped.CODED_VOID.value}]
    facts, counts = read(*rows, windows=[{"index_time": day(6)}, {"index_time": day(10), "is_note_time": True}])
    assert picked(facts, "patient_id", "known") == [("w0", day(4)), ("w1", day(4)), ("w1", day(9))]
    assert counts == {
        Dropped.CODED_REPEATED: 1,
        Dropped.CODED_NO_PATIENT: 1,
        Dropped.CODED_UNDATED: 1,
        Dropped.CODED_LATER: 2,
    }
    assert read(windows=[{"index_time": day(6)}]) == ([], {})


def test_a_row_without_an_offset_is_on_the_index_times_clock(read):
    rows = [{"name": "Gout", "time": day(6, 10), "has_offset": own} for own in (True, False)]
    facts, counts = read(*rows, windows=[{"index_time": day(6, 12), "utc_offset": -5 * 3600}])
    assert (picked(facts, "row"), counts) == ([("0",)], {Dropped.CODED_LATER: 1})


def test_a_drug_is_stopped_when_its_last_order_ends_and_no_later_end_shows(read):
    spans = [(1, 4), (2, 3), (6, 8), (7, 12)]
    rows = [{"kind": "drug", "name": "Warfarin", "time": day(a), "ended": day(b), "days": b - a} for a, b in spans]
    facts, _ = read(*rows, windows=[{"index_time": day(10)}])
    assert picked(facts, "status", "known", "days") == [
        ("present", day(1), 3),
        ("present", day(2), 1),
        ("stopped", day(4), 3),
        ("present", day(6), 2),
        ("present", day(7), None),
    ]
    assert picked(read(*rows)[0], "status", "known")[-1] == ("stopped", day(12))


def test_an_allergy_is_not_a_drug_that_was_taken(read):
    facts, _ = read({"kind": "allergy", "name": "Aspirin"})
    assert picked(facts, "status", "kind") == [("allergy", None)]
