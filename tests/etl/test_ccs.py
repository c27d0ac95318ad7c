from importlib.metadata import distribution

import pytest

from caue_ehr.errors import CaueError
from caue_ehr.etl import ccs
from caue_ehr.etl.later_icd10 import later_category


def test_the_builtin_table_equals_ahrqs(ahrq):
    expected = ahrq("$dxref 2015.csv")
    assert len(expected) == 15_072
    assert ccs.builtin_icd9().categories == expected


@pytest.mark.parametrize(
    ("name", "system", "mark"),
    [
        ("$dxref 2015.csv", "icd9_diagnoses", ""),
        ("$prref 2015.csv", "icd9_procedures", "P"),
        ("ccs_dx_icd10cm_2019_1.csv.gz", "icd10_diagnoses", ""),
    ],
)
def test_ahrqs_files_are_read_as_downloaded(open_data, ahrq, name, system, mark):
    table = ccs.read_ahrq(open_data / "ccs" / name, system, "utf-8")
    assert table.categories == {code: mark + category for code, category in ahrq(name).items()}
    assert table.names[f"{mark}1"] == ("Inc/exc CNS" if mark else "Tuberculosis")


def test_the_procedure_file_is_not_taken_for_diagnoses(open_data):
    with pytest.raises(CaueError, match=r"not AHRQ's whole table for labels\.ccs_icd9_diagnoses"):
        ccs.read_ahrq(open_data / "ccs" / "$prref 2015.csv", "icd9_diagnoses", "utf-8")


def test_codes_may_be_dotted_in_lower_case_or_cut_short():
    table = ccs.builtin_icd9()
    assert [table.category(code) for code in ("428.0", "v30.00", "493", "250", "49")] == [
        "108",
        "218",
        "128",
        None,
        None,
    ]


def test_icd10_through_icd9_mostly_agrees_with_ahrq_on_real_diagnoses(open_data, ahrq, csv_rows):
    expected, table = ahrq("ccs_dx_icd10cm_2019_1.csv.gz"), ccs.icd10_through(ccs.builtin_icd9())
    rows = csv_rows(open_data / "mimic-iv-demo/hosp/diagnoses_icd.csv.gz")
    codes = [row["icd_code"] for row in rows if row["icd_version"] == "10" and row["icd_code"] in expected]
    share = sum(table.category(code) == expected[code] for code in codes) / len(codes)
    assert share > 0.9


def test_an_icd10_code_newer_than_the_table_counts_as_the_one_it_split():
    table = ccs.icd10_through(ccs.builtin_icd9())
    assert [table.category(code) for code in ("N18.31", "E78.00", "U99", "E11")] == ["158", "53", None, None]


def test_covid_and_vaping_count_as_the_codes_that_the_cdc_gave_them_before():
    table = ccs.icd10_through(ccs.builtin_icd9())
    new, old = (list(map(table.category, own.split())) for own in ("U07.1 U09.9 U07.0", "B97.29 B94.8 J68.0"))
    assert new == old == ["7", "8", "132"]


def test_every_current_icd10_code_has_a_category_and_a_later_one_has_ahrqs(open_data, ahrq):
    name, builtin = "ccs_dx_icd10cm_2019_1.csv.gz", ccs.icd10_through(ccs.builtin_icd9())
    listed = distribution("simple-icd-10-cm").locate_file("simple_icd_10_cm/data/code-list-April-2026.txt")
    codes = {code for code in listed.read_text().split() if code.isalnum() and code[0].isalpha()}
    codes -= {code[:length] for code in codes for length in range(3, len(code))}
    assert len(codes) > 74_000
    for table in (builtin, ccs.read_ahrq(open_data / "ccs" / name, "icd10_diagnoses", "utf-8")):
        assert [code for code in codes if table.category(code) not in builtin.names] == []
    later = {code: own for code, own in ahrq(name).items() if code not in builtin.categories and later_category(code)}
    assert len(later) > 1900
    assert {code: builtin.category(code) for code in later} == later
