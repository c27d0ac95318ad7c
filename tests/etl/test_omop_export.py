"""OMOP's NOTE and PERSON, on Spark and in this process."""

from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus.reader import Corpus
from caue_ehr.etl.local_build import build_here
from caue_ehr.ingest.local_notes import file_rows

NOTE = """note_id,person_id,note_date,note_text
1,1,2020-07-01,Has gout.
2,2,2020-07-01,Has asthma.
3,3,2020-07-01,Not in PERSON.
"""
PERSON = """person_id,gender_concept_id,year_of_birth,month_of_birth
1,8532,1950,1
1,8532,1950,1
2,8507,2000,1
4,8507,2000,1
"""


def test_this_process_gives_the_patients_and_notes_of_a_build(build, tmp_path):
    export, folder = tmp_path / "export", tmp_path / "corpus"
    export.mkdir()
    folder.mkdir()
    (export / "NOTE.csv").write_text(NOTE)
    (export / "PERSON.csv").write_text(PERSON)
    build_here(file_rows(export, BuildConfig()), "notes", BuildConfig(), folder)
    here, built = Corpus(folder), build("omop", export)
    assert here.patients["sex"].to_pylist() == ["F", "M", None]
    assert [age and round(age, 1) for age in here.patients["age"].to_pylist()] == [70.5, 20.5, None]
    assert here.patients.drop_columns("shard") == built.patients.drop_columns("shard")
    assert here.notes_of(["1", "2", "3"]) == built.notes_of(["1", "2", "3"])
