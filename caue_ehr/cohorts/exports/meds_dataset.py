"""The facts as a dataset of the Medical Event Data Standard."""

import json
import shutil
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caue_ehr.cohorts.exports.athena import code_in_athena
from caue_ehr.cohorts.exports.exported_facts import exported_facts
from caue_ehr.corpus.reader import Shard
from caue_ehr.criteria.events import PHRASE, STATUSES
from caue_ehr.criteria.questions import Questions
from caue_ehr.features.ragged import Ints

MEDS_VERSION = "0.4.1"
SHARDS_A_FILE = 4
OF_SOURCE = [("note_id", pa.string()), ("start", pa.int32()), ("source", pa.string()), ("row", pa.string())]
FURTHER = [
    *((name, pa.float64()) for name in ("low", "high", "per_day")),
    *((name, pa.date32()) for name in ("first_day", "last_day")),
]
DATA = pa.schema(
    [
        ("subject_id", pa.int64()),
        ("time", pa.timestamp("us")),
        ("code", pa.string()),
        ("numeric_value", pa.float32()),
        *FURTHER,
        *OF_SOURCE,
    ]
)
_DESCRIBED = pa.schema([*DATA, ("description", pa.string()), ("concept_id", pa.string())])


def write_meds(questions: Questions, patients: Ints, people: pa.Array, folder: Path) -> int:
    """`people` has each patient's number as a person. Returns how many events there are.

    A person's admissions may lie in several shards and must lie in one file, so events are first dealt out by person.
    """
    shards = questions.corpus.shards_of(questions.scan.patient_ids.take(patients).to_pylist())
    person_P = np.zeros(len(questions.scan.patient_ids), np.int64)
    person_P[patients] = people
    numbers, last = np.unique(people), questions.times()
    firsts = numbers[:: -(-len(numbers) * SHARDS_A_FILE // len(shards))]
    for name in ("data", "metadata", *(f"unsorted/{number}" for number in range(len(firsts)))):
        (folder / name).mkdir(parents=True)

    codes = []

    def deal(events: pa.Table, name: str) -> None:
        codes.append(events.group_by("code").aggregate([("description", "min"), ("concept_id", "min")]))
        files = np.searchsorted(firsts, events["subject_id"], "right") - 1
        for number in np.unique(files):
            pq.write_table(events.select(DATA.names).filter(files == number), folder / f"unsorted/{number}/{name}")

    deal(_of_people(questions.corpus.patients.take(patients), people, last.take(patients)), "people")
    for shard in shards:
        deal(_of_facts(questions, shard, person_P, last), str(shard.number))
    count = 0
    for number in range(len(firsts)):
        parts = [DATA.empty_table(), *map(pq.read_table, (folder / f"unsorted/{number}").iterdir())]
        # Under several index times, a note belongs to several patients.
        events = pa.concat_tables(parts).group_by(DATA.names).aggregate([])
        keys = [(name, "ascending") for name in ("subject_id", "is_timed", *DATA.names[1:])]
        events = events.append_column("is_timed", events["time"].is_valid()).sort_by(keys).select(DATA.names)
        pq.write_table(events, folder / "data" / f"{number}.parquet")
        count += len(events)
    shutil.rmtree(folder / "unsorted")
    _write_metadata(pa.concat_tables(codes), questions, folder / "metadata")
    return count


def _of_facts(questions: Questions, shard: Shard, person_P: Ints, last: pa.Array) -> pa.Table:
    """At the time when each was known. An undated note counts from its patient's last record."""
    hierarchy, facts = questions.hierarchy, exported_facts(questions, shard)
    is_unmapped_row = (pc.field("concept") == PHRASE) & pc.field("note").is_null()
    facts = facts.filter((pc.field("concept") >= 0) | is_unmapped_row)
    concepts = pc.if_else(pc.less(facts["concept"], 0), None, facts["concept"])
    ids, is_coded = hierarchy.ids.take(concepts), facts["note"].is_null()
    as_written = pc.binary_join_element_wise(facts["source"], pc.coalesce(facts["code"], facts["name"], ""), "//")
    parts = pc.coalesce(ids, as_written), STATUSES.take(facts["status"]), facts["kind"], facts["unit"]
    notes = shard.notes(["patient_id", "note_index", "note_id"])
    numbers = pa.array(questions.scan.note_numbers(notes), pa.int64())
    return _events(
        **{name: facts[name] for name, _ in FURTHER},
        subject_id=person_P[facts["patient"].to_numpy()],
        time=pc.coalesce(facts["known"], last.take(facts["patient"])),
        code=pc.binary_join_element_wise(*parts, "//", null_handling="skip"),
        numeric_value=pc.if_else(pc.equal(facts["low"], facts["high"]), facts["low"], None),
        note_id=notes["note_id"].take(pc.index_in(facts["note"], numbers)),
        start=pc.if_else(is_coded, None, facts["start"]),
        source=pc.if_else(is_coded, facts["source"], None),
        row=facts["row"],
        description=pc.coalesce(pa.array(hierarchy.names, pa.string()).take(concepts), facts["name"]),
        concept_id=ids,
    )


def _of_people(patients: pa.Table, people: pa.Array, last: pa.Array) -> pa.Table:
    """Sex has no time. Ages are those of the tables, where a birth is the age 0, or else the one at the end."""
    sexes = _events(subject_id=people, code=pc.binary_join_element_wise("SEX", patients["sex"], "//"))
    times, years = pc.list_flatten(patients["ages"]).combine_chunks().flatten()
    is_birth = pc.equal(years, 0)
    ages = _events(
        subject_id=people.take(pc.list_parent_indices(patients["ages"])),
        time=times,
        code=pc.if_else(is_birth, "MEDS_BIRTH", "AGE"),
        numeric_value=pc.if_else(is_birth, None, years),
    )
    is_single = pc.and_(pc.equal(pc.list_value_length(patients["ages"]).fill_null(0), 0), patients["age"].is_valid())
    time = pc.coalesce(patients["index_time"], patients["last_note_time"], last)
    single = _events(
        subject_id=people, time=time, code=pc.if_else(is_single, "AGE", None), numeric_value=patients["age"]
    )
    return pa.concat_tables([sexes, ages, single]).filter(pc.field("code").is_valid())


def _events(**columns: pa.Array) -> pa.Table:
    count = len(columns["code"])
    filled = {own.name: columns.get(own.name, pa.nulls(count, own.type)) for own in _DESCRIBED}
    return pa.table(filled).cast(_DESCRIBED, safe=False)


def _write_metadata(codes: pa.Table, questions: Questions, folder: Path) -> None:
    codes = codes.rename_columns({"description_min": "description", "concept_id_min": "concept_id"})
    codes = codes.group_by("code").aggregate([("description", "min"), ("concept_id", "min")]).sort_by("code")
    in_athena = (code_in_athena(own or "") for own in codes["concept_id_min"].to_pylist())
    parents = pa.array([["/".join(own)] if own else [] for own in in_athena], pa.list_(pa.string()))
    pq.write_table(
        pa.table([codes["code"], codes["description_min"], parents], ["code", "description", "parent_codes"]),
        folder / "codes.parquet",
    )
    dataset = {
        "dataset_name": questions.corpus.folder.name,
        "dataset_version": questions.corpus.fingerprint,
        "etl_name": "caue-ehr",
        "etl_version": version("caue-ehr"),
        "meds_version": MEDS_VERSION,
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "raw_source_id_columns": [name for name, _ in OF_SOURCE],
        "other_extension_columns": [name for name, _ in FURTHER],
    }
    (folder / "dataset.json").write_text(json.dumps(dataset, indent=2), "utf-8")
