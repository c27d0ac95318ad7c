import gzip
import os
import subprocess
import uuid
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.config.load import with_values
from caue_ehr.corpus.reader import Corpus
from caue_ehr.errors import CaueError
from caue_ehr.etl.build_job import build_corpus
from caue_ehr.etl.spark_inputs import mapped

NOTES = """patient_id,time,age,sex,died,text
007,2024-01-31 14:30:00,61,F,0,"Café 胸痛 🙂, ""sharp"".
No pneumonia."
007,2024-02-03 09:00:00,62,F,1,Asthma
12,2023-12-25 08:15:00,70,M,0,Heart failure
13,2023-12-26 08:15:00,,,,Walks daily
"""
LABELS = "007,38.9\n007,428.0\n007,428.0\n12,4280.0\n12,XYZ\n99,493\n"
SETTINGS = {"labels.code_system": "icd9"}


def tables(corpus):
    stored = corpus.notes_of(corpus.patients["patient_id"].to_pylist())
    return [corpus.patients.drop_columns("shard"), stored.notes, stored.mentions, corpus.facts_of(), corpus.concepts]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "notes.csv").write_text(NOTES, encoding="utf-8")
    (folder / "labels.csv").write_text(LABELS)
    return folder


@pytest.fixture(scope="module")
def clean(build, files):
    return build("notes", files / "notes.csv", SETTINGS, labels=files / "labels.csv")


def test_own_notes_become_patients_with_labels_and_mentions(clean):
    assert clean.patients.select(["patient_id", "age", "sex", "died", "labels"]).to_pydict() == {
        "patient_id": ["007", "12", "13"],
        "age": [62, 70, None],
        "sex": ["F", "M", None],
        "died": [True, False, None],
        "labels": [["108", "2"], ["108"], []],  # Heart failure, and 038.9, septicemia
    }
    stored = clean.notes_of(["007"])
    (mention,) = (row for row in stored.mentions.to_pylist() if row["negated"])
    assert stored.notes["text"][0].as_py()[mention["start"] : mention["end"]] == "pneumonia"
    assert stored.notes["time"][0].as_py() == datetime(2024, 1, 31, 14, 30)


def test_the_build_says_what_it_dropped_and_assumed(clean):
    assert clean.manifest.dropped == {
        "codes without a CCS category": 1,
        "repeated label rows": 1,
        "labels that match no patient": 1,
    }
    assert "each is treated as a different person" in clean.manifest.notices[0]


def test_the_corpus_is_the_same_in_many_shards_on_a_file_system_that_only_spark_reads(spark, clean, tmp_path):
    spark.sparkContext._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.test.link./data", tmp_path.as_uri())
    (tmp_path / "notes.csv.gz").write_bytes(gzip.compress(f"\ufeffExport\n\n{NOTES}\n".encode()))
    pairs = [line.split(",") for line in LABELS.split()]
    pq.write_table(pa.table(list(zip(*pairs, strict=True)), ["ID", "Code"]), tmp_path / "labels.parquet")
    config, remote = with_values(BuildConfig(), SETTINGS | {"shard_megabytes": 1e-4}), "viewfs://test/data"
    arguments = "notes", f"{remote}/notes.csv.gz", f"{remote}/corpus", config
    build_corpus(*arguments, labels=f"{remote}/labels.parquet")
    corpus = Corpus(tmp_path / "corpus")
    assert len(set(corpus.patients["shard"].to_pylist())) > 1
    assert tables(corpus) == tables(clean)
    assert (corpus.fingerprint, corpus.manifest.dropped) == (clean.fingerprint, clean.manifest.dropped)
    with pytest.raises(CaueError, match=f"{remote}/corpus: already holds a finished corpus"):
        build_corpus(*arguments, labels=f"{remote}/labels.parquet")


def test_spark_reads_the_stored_tables(spark, demo_corpus):
    counts = Corpus(demo_corpus).manifest.statistics
    assert spark.read.parquet(f"{demo_corpus}/notes").selectExpr("sum(size(tokens))").first()[0] == counts.tokens


def test_labels_follow_a_cohort_whose_rows_have_their_own_ids(build, tmp_path):
    (tmp_path / "NOTE.csv").write_text("person_id,note_date,note_text\np,2020-01-01,Cough\np,2021-01-01,Fever\n")
    (tmp_path / "PERSON.csv").write_text("person_id,gender_concept_id,year_of_birth\np,8532,1950\n")
    (tmp_path / "cohort.csv").write_text("patient_id,subject_id,index_time\nx,p,2020-07-01\ny,p,2022-07-01\n")
    (tmp_path / "labels.csv").write_text("x,J45.9\ny,i10\n")
    extra = {name: tmp_path / f"{name}.csv" for name in ("cohort", "labels")}
    corpus = build("omop", tmp_path, {"labels.prefix": 3, "shard_megabytes": 2e-5}, **extra)
    assert corpus.patients.select(["patient_id", "subject_id", "sex", "labels", "note_count", "age"]).to_pydict() == {
        "patient_id": ["x", "y"],
        "subject_id": ["p", "p"],
        "sex": ["F", "F"],
        "labels": [["J45"], ["I10"]],
        "note_count": [1, 2],
        "age": pytest.approx([70, 72], abs=0.02),
    }


def test_a_persons_id_is_never_taken_for_a_visits(build, tmp_path):
    (tmp_path / "NOTE.csv").write_text("person_id,visit_occurrence_id,note_text\n1,2,Cough\n2,1,Fever\n")
    (tmp_path / "both.csv").write_text("visit_occurrence_id,person_id,code\n2,1,cough\n1,2,fever\n")
    (tmp_path / "people.csv").write_text("person_id,code\n1,cough\n2,fever\n")
    assert build("omop", tmp_path, labels=tmp_path / "both.csv").patients["labels"].to_pylist() == [
        ["cough"],
        ["fever"],
    ]
    with pytest.raises(CaueError, match="has person ids, but each patient is a visit"):
        build("omop", tmp_path, {"notes.unit": "visit"}, labels=tmp_path / "people.csv")


def test_a_patient_with_10000_notes_and_a_5_mb_line_are_kept_whole(build, tmp_path):
    rows = "".join(f"many,Day {number} of cough.\n" for number in range(10_000))
    long = "mild asthma " * 250_000 + "9" * 1_000_000 + " " + "[" * 1_000_000
    (tmp_path / "notes.csv").write_text(f"patient_id,text\n{rows}long,{long}\n")
    corpus = build("notes", tmp_path / "notes.csv")
    assert corpus.notes_of(["many"]).notes["text"].to_pylist() == [f"Day {n} of cough." for n in range(10_000)]
    stored = corpus.notes_of(["long"])
    assert stored.notes["text"].to_pylist() == [long]
    assert sum("asthma" in text for text in stored.mentions["text"].to_pylist()) == 250_000


def test_corrections_reach_the_tasks(build, tmp_path):
    (tmp_path / "notes.csv").write_text("patient_id,text\n1,Nil wheezles.\n")
    (tmp_path / "fixes.csv").write_text("action,text,meaning\nadd,wheezle,asthma\ncue,nil,negated\n")
    corpus = build("notes", tmp_path / "notes.csv", {"concepts.corrections": str(tmp_path / "fixes.csv")})
    (mention,) = corpus.notes_of(["1"]).mentions.to_pylist()
    assert (mention["text"], mention["cues"]) == ("wheezles", [{"flag": "negated", "start": 0, "end": 3}])


def test_a_worker_loads_the_tagger_once_for_all_its_tasks(spark, clean):
    folder = clean.folder / "tagger"

    def marks(batches):
        list(batches)
        mark = vars(Tagger.load(folder)).setdefault("mark", uuid.uuid4().hex)
        yield pa.table({"process": [os.getpid()], "mark": [mark]})

    columns = pa.schema([("process", pa.int64()), ("mark", pa.string())])
    tasks = 6 * spark.sparkContext.defaultParallelism
    rows = mapped(spark.range(tasks, numPartitions=tasks), marks, columns).collect()
    assert len({row.mark for row in rows}) == len({row.process for row in rows}) < tasks


@pytest.mark.parametrize(
    ("notes", "labels", "message"),
    [
        ('patient_id,text\n1,a\n2,"cut', None, "notes.csv: line 3: the file ends inside a quoted cell"),
        ("patient_id,text\n1, \n", None, "no note is left. Dropped empty notes: 1"),
        ("patient_id,text\n1,a\n", "2,x\n", r"labels.csv: labels no patient \(labels that match no patient: 1\)"),
        ("patient_id,text\n01,a\n2,b\n", "1,x\n2,y\n", "only in leading zeros"),
    ],
    ids=["cut off", "no note", "no label", "lost zeros"],
)
def test_bad_input_gives_one_line_and_leaves_nothing(spark, tmp_path, notes, labels, message):
    (tmp_path / "notes.csv").write_text(notes)
    (tmp_path / "labels.csv").write_text(labels or "")
    with pytest.raises(CaueError, match=message) as raised:
        build_corpus(
            "notes", tmp_path / "notes.csv", tmp_path / "out", BuildConfig(), labels=labels and tmp_path / "labels.csv"
        )
    assert "\n" not in str(raised.value)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels.csv", "notes.csv"]


@pytest.mark.parametrize(
    ("source", "path", "settings", "message"),
    [
        ("notes", None, {}, "needs --input"),
        ("demo", "notes.csv", {}, "needs a --source"),
        ("notes", "absent.csv", {}, "absent.csv: no such file"),
        ("notes", "notes.csv", {"mimic.cohort": "first_48_hours"}, "is for MIMIC"),
        ("notes", "notes.csv", {"labels.prefix": 3}, "for a --labels file"),
    ],
)
def test_options_that_would_be_ignored_are_refused(files, tmp_path, source, path, settings, message):
    with pytest.raises(CaueError, match=message):
        build_corpus(source, path and files / path, tmp_path, with_values(BuildConfig(), settings))


def test_the_command_keeps_a_finished_corpus_and_says_why(caue, clean):
    done = caue("build", "--output", clean.folder, status=1)
    assert done.stderr == f"Error: {clean.folder}: already holds a finished corpus. Pass --overwrite to replace it.\n"


@pytest.mark.slow
def test_a_second_build_into_one_output_is_refused_and_the_first_ends_whole(spark, caue, files, tmp_path):
    command = ["caue", "build", "--output", tmp_path / "out", "--set=demo.patients=20"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as first:
        assert any("Starting Spark" in line for line in first.stderr)
        with pytest.raises(CaueError, match="another job is working here"):
            build_corpus("notes", files / "notes.csv", tmp_path / "out", BuildConfig(), overwrite=True)
        first.stderr.read()
    assert first.returncode == 0 and Corpus(tmp_path / "out").synthetic
