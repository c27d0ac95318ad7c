"""`caue export`: the matrix, OMOP's tables and Athena's ids."""

import csv
import json
import shutil
from datetime import date

import duckdb
import pytest

import caue_ehr
from caue_ehr import CaueError
from caue_ehr.cohorts.exports.athena import map_concepts
from caue_ehr.cohorts.exports.export import write_export
from caue_ehr.cohorts.population import Population
from caue_ehr.concepts.vocabularies.vocabulary import Concept
from caue_ehr.config.cohort_settings import ExportConfig

# Athena's layout, with made-up ids.
CONCEPTS = """\
concept_id|concept_name|domain_id|vocabulary_id|concept_class_id|standard_concept|concept_code|invalid_reason
1|"Lone quote\\|Condition|SNOMED|Disorder|S|1|
10|Atrial fibrillation|Condition|SNOMED|Disorder|S|49436004|
11|Atrial fibrillation|Meas Value|LOINC|Answer|S|LA1|
20|warfarin|Drug|RxNorm|Ingredient|S|11289|\r
30|A billing title|Condition|ICD10CM|5-char||I48.0|
31|One part|Condition|SNOMED|Disorder|S|2|
40|Asthma|Observation|SNOMED|Disorder||4|
32|Another part|Condition|SNOMED|Disorder|S|3|

"""
LINKS = """concept_id_1|concept_id_2|relationship_id|invalid_reason
30|31|Maps to|
30|32|Maps to|
30|1|Maps to|D
30|10|Is a|
40|31|Maps to|
40|10|Maps to value|
40|1|Maps to value|D
"""


@pytest.fixture
def athena(tmp_path):
    (folder := tmp_path / "athena").mkdir()
    for name, text in (("CONCEPT.csv", CONCEPTS), ("CONCEPT_RELATIONSHIP.csv", LINKS)):
        (folder / name).write_bytes(text.replace("|", "\t").encode())
    return folder


@pytest.fixture
def export(tmp_path):
    def export(corpus, cohort=None, where=None, athena=None, **settings):
        folder = tmp_path / "export"
        return folder, write_export(Population.open(corpus), cohort, where, athena, folder, ExportConfig(**settings))

    return export


@pytest.fixture
def load(open_data):
    """Loads an export into tables that are declared from the specification's list of fields."""
    with (open_data / "omop" / "OMOP_CDMv5.4_Field_Level.csv").open(encoding="latin-1", newline="") as file:
        fields = list(csv.DictReader(file))

    def load(folder):
        database = duckdb.connect(config={"autoinstall_known_extensions": False})
        for table in ("note_nlp", "cohort"):
            own = {field["cdmFieldName"].strip('"'): field for field in fields if field["cdmTableName"] == table}
            columns = [
                f'"{name}" {field["cdmDatatype"]}'
                + " NOT NULL" * (field["isRequired"] == "Yes")
                + " PRIMARY KEY" * (field["isPrimaryKey"] == "Yes")
                + f' CHECK (length("{name}") <= {field["cdmDatatype"][8:-1]})'
                * field["cdmDatatype"].startswith("varchar")
                for name, field in own.items()
            ]
            path = folder / f"{table.upper()}.csv"
            assert path.read_text().partition("\n")[0].replace('"', "").split(",") == list(own)
            database.execute(f"CREATE TABLE {table} ({', '.join(columns)}); COPY {table} FROM '{path}' (HEADER)")
        return lambda query: database.execute(query).fetchall()

    return load


def test_the_matrix_has_each_concepts_nearest_status(export, clinic, rows):
    folder, _ = export(clinic)
    warfarin = {row["patient_id"]: row["Warfarin [DRUGBANK:DB00682]"] for row in rows(folder / "matrix.csv")}
    assert list(warfarin.values()) == [
        "",
        "historical",
        "present",
        "present",
        "hypothetical",
        "allergy",
        "",
        "present",
        "",
    ]
    long = [
        row for row in rows(folder / "patient_concepts.csv") if (row["patient_id"], row["name"]) == ("2", "Warfarin")
    ]
    assert [(row["status"], row["mentions"], row["last_time"]) for row in long] == [
        ("present", "1", "2020-02-01 08:00:00"),
        ("historical", "1", "2020-04-01 08:00:00"),
    ]


def test_a_reviewed_cohort_loads_into_omops_tables(caue, clinic, fill, load, athena, tmp_path):
    caue_ehr.cohort(clinic, "afib and anticoagulant").save(tmp_path / "cohort.csv")
    zipped = shutil.make_archive(athena, "zip", athena)
    options = [
        "--cohort",
        fill(tmp_path / "cohort.csv", {"8": "no"}),
        "--athena",
        zipped,
        "--set=cohort_definition_id=7",
    ]
    done = json.loads(caue("export", "--corpus", clinic, *options, "--output", tmp_path / "out", "--json").stdout)
    query = load(tmp_path / "out")
    assert query("FROM cohort") == [
        (7, 1, date(2021, 6, 1), date(2021, 6, 1)),
        (7, 3, date(2020, 2, 2), date(2020, 2, 2)),
    ]
    columns = 'note_id, "offset", lexical_variant, note_nlp_concept_id, term_exists, term_temporal'
    assert query(f"SELECT {columns} FROM note_nlp ORDER BY ALL") == [
        (100, "12", "Paroxysmal atrial fibrillation", 31, "Y", "present"),
        (100, "12", "Paroxysmal atrial fibrillation", 32, "Y", "present"),
        (101, "13", "Eliquis", 0, "Y", "present"),
        (101, "49", "melena", 0, "N", "present"),
        (102, "16", "AFib", 10, "Y", "present"),
        (105, "0", "Atrial fibrillation", 10, "Y", "present"),
        (105, "24", "warfarin", 20, "Y", "present"),
        (105, "38", "GI bleed", 0, "Y", "past"),
    ]
    assert (done["unmapped_concepts"], done["unmapped_mentions"]) == (3, 3)


def test_ids_that_are_no_integers_get_numbers_with_a_key(export, build, load, rows):
    text = "=SUM(A1) " + "x" * 300 + ' "asthma",\n' + "é" * 300
    folder, done = export(build({"patient_id": ["=a", "007"], "text": [text, "-- gout"]}), undated=date(2024, 1, 31))
    query = load(folder)
    assert [list(row.values()) for row in rows(folder / "person_ids.csv")] == [["1", "007"], ["2", "'=a"]]
    assert query("SELECT note_id, snippet[:4], note_nlp_concept_id FROM note_nlp ORDER BY 1") == [
        (1, "gout", 0),
        (2, "xxxx", 0),
    ]
    assert query("SELECT subject_id, cohort_end_date FROM cohort") == [(1, date(2024, 1, 31)), (2, date(2024, 1, 31))]
    assert done.unmapped_concepts == done.concepts == 2


def test_a_persons_overlapping_periods_are_joined_and_undated_ones_counted(export, build, load):
    days = ["2020-01-01", "2020-01-09", "2020-01-05", "2020-01-20", "2020-06-01", None]
    notes = {
        "patient_id": list("aabbcd"),
        "subject_id": list("111112"),
        "time": days,
        "text": [f"Gout {n}." for n in range(6)],
    }
    folder, done = export(build(notes))
    assert load(folder)("SELECT cohort_start_date::TEXT, cohort_end_date::TEXT FROM cohort") == [
        ("2020-01-01", "2020-01-20"),
        ("2020-06-01", "2020-06-01"),
    ]
    assert "lacks 1 patients without a date" in str(done)


@pytest.mark.parametrize(
    "edit", [("concept_", "CONCEPT_"), ("l fib", "l\xa0fib"), ("|S|", "|s|"), ("SNOMED", " snomed"), ("Cond", "COND")]
)
def test_athenas_tables_map_alike_in_another_case_or_spacing(athena, edit):
    (athena / "CONCEPT.csv").write_text(CONCEPTS.replace(*edit).replace("|", "\t"), "utf-8")
    assert map_concepts([Concept("X:1", ["Atrial fibrillation"], ["disease"])], athena) == [(10, (10,), ())]


def test_a_concept_that_maps_to_a_value_keeps_it(export, build, load, rows, athena):
    folder, _ = export(build({"patient_id": ["1"], "text": ["Has asthma. Takes warfarin."]}), athena=athena)
    found = "SELECT note_nlp_concept_id, split_part(term_modifiers, ';value_as_concept_id=', 2) FROM note_nlp"
    assert load(folder)(found) == [(31, "10"), (20, "")]
    mapping = {row["omop_concept_id"]: row["omop_value_concept_id"] for row in rows(folder / "concept_ids.csv")}
    assert mapping == {"31": "10", "20": ""}


@pytest.mark.parametrize(("largest", "fits"), [(2**63 - 1, True), (-(2**63), True), (2**63, False)])
def test_ids_that_fit_a_bigint_are_kept(export, build, rows, largest, fits):
    ids = [str(largest), "5"]
    corpus = build({"patient_id": ids, "note_id": ids, "text": ["Gout.", "Asthma."]})
    folder, done = export(corpus, undated=date(2024, 1, 31))
    for name, column in (("NOTE_NLP.csv", "note_id"), ("COHORT.csv", "subject_id")):
        assert {row[column] for row in rows(folder / name)} == (set(ids) if fits else {"1", "2"})
    assert ("bigint" in str(done), (folder / "note_ids.csv").exists()) == (fits, not fits)


GIVEN = [
    "  😀 Plain.\r\nHas gout.",
    "<html><p>😀 &amp; <s>asthma</s>\r\n  Has <b>gout</b></p><table><tr><td>Meds:<br>warfarin<td>asthma</table>",
    r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Caf\'e9 [**Name**] gout\par {\b warfarin}}",
    r"H\T\P\.br\gout\.br\<b>warfarin</b>",
]


def test_offsets_count_into_the_note_as_given(export, build, rows):
    cut = GIVEN[1].index("out</b>")
    notes = {"note_id": [0, 1, 1, 2, 3], "line": [1, 1, 2, 1, 1], "patient_id": [1, 1, 1, 1, 2]}
    corpus = build(notes | {"text": [GIVEN[0], GIVEN[1][:cut], GIVEN[1][cut:], *GIVEN[2:]]})
    found = rows(export(corpus)[0] / "NOTE_NLP.csv")
    words = [["gout"], ["gout", "warfarin", "asthma"], ["gout", "warfarin"], ["gout", "warfarin"]]
    assert [(int(row["note_id"]), row["lexical_variant"], int(row["offset"])) for row in found] == [
        (note, word, GIVEN[note].rindex(word)) for note, own in enumerate(words) for word in own
    ]


def test_a_wrong_download_or_an_empty_cohort_leaves_nothing_behind(export, clinic, athena, tmp_path):
    with pytest.raises(CaueError, match="no patient is left"):
        export(clinic, where="asthma")
    (athena / "CONCEPT.csv").write_text(CONCEPTS.replace("|", ","))
    with pytest.raises(CaueError, match=r"CONCEPT\.csv: not as Athena writes it"):
        export(clinic, athena=athena)
    (athena / "CONCEPT.csv").unlink()
    with pytest.raises(CaueError, match=r"holds no CONCEPT\.csv"):
        export(clinic, athena=athena)
    assert not (tmp_path / "export").exists()
