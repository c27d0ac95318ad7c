"""The work of one task: all input rows of some patients into their part of the corpus."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.annotate import annotate, join_metamap
from caue_ehr.corpus.selection import Patient, Row, Selection, group_by, refuse_lost_zeros, select
from caue_ehr.corpus.sources import Dropped
from caue_ehr.etl.session import shared
from caue_ehr.etl.statistics import COUNTS, count_shard

CHUNK_BYTES = 200_000
DAYS_PER_YEAR = 365.25

TABLES = {
    "notes": schema.NOTES,
    "mentions": schema.MENTIONS,
    "patients": schema.PATIENTS,
    "concepts": schema.CONCEPTS,
    "counts": COUNTS,
}
# A task has one output, so each of its rows carries a slice of every table.
CHUNKS = pa.schema([("shard", pa.int32()), *((name, pa.list_(pa.struct(table))) for name, table in TABLES.items())])


@dataclass(frozen=True)
class ShardBuilder:
    config: BuildConfig
    source: str
    min_tokens: int
    tagger: str | None
    """Its shared folder, or None where MetaMap found the concepts."""

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        """Each input row has its shard, and one of the structs `notes`, `patients`, `windows`, `labels`, `metamap`."""
        received = [batch for batch in batches if len(batch)]
        if not received:
            return
        mixed = pa.Table.from_batches(received)
        number = mixed["shard"][0].as_py()
        rows = {name: _unpack(mixed[name]) for name in mixed.column_names if name != "shard"}
        del received, mixed
        yield _chunks(number, self.build(number, rows))

    def build(self, number: int, rows: dict[str, pa.Table]) -> dict[str, pa.Table]:
        separator = self.config.notes.line_separator
        selection = select(rows["notes"], rows.get("patients"), rows.get("windows"), separator, self.source)
        tagger = None if self.tagger is None else Tagger.load(shared(self.tagger))
        annotated = annotate(selection.distinct_notes(), self.config.text, tagger)
        selection.drop_short(pc.list_value_length(annotated.notes["tokens"]).to_pylist(), self.min_tokens)
        notes = selection.per_patient(annotated.notes)
        mentions, concepts = selection.per_patient(annotated.mentions), schema.CONCEPTS.empty_table()
        if "metamap" in rows:
            mentions, concepts, unjoined = join_metamap(notes, rows["metamap"], self.config.concepts)
            selection.dropped.update(unjoined)

        labels = _labels(rows["labels"], selection) if "labels" in rows else {}
        described = [_describe(patient, selection, labels, number) for patient in selection.patients]
        patients = pa.Table.from_pylist(described, schema.PATIENTS)
        counts = count_shard(selection, notes, mentions, patients)
        return {"notes": notes, "mentions": mentions, "patients": patients, "concepts": concepts, "counts": counts}


def _unpack(structs: pa.ChunkedArray) -> pa.Table:
    present = structs.drop_null()
    return pa.table(present.flatten(), schema=pa.schema(structs.type))


def _labels(rows: pa.Table, selection: Selection) -> dict[str, list[str]]:
    dropped = selection.dropped
    dropped.update(Counter(rows["dropped"].drop_null().to_pylist()))
    rows_of = group_by(rows.filter(pc.is_null(rows["dropped"])).to_pylist(), "source_id")
    patients = {patient.source_id for patient in selection.patients}
    refuse_lost_zeros(rows_of.keys() - patients, patients - rows_of.keys(), "The table of labels")
    for source_id, own in rows_of.items():
        if source_id in patients:
            dropped[Dropped.REPEATED_LABEL] += len(own) - len({(row["code"], row["label"]) for row in own})
        else:
            dropped[Dropped.UNMATCHED_LABEL] += len(own)
    return {source_id: sorted({row["label"] for row in own}) for source_id, own in rows_of.items()}


def _describe(patient: Patient, selection: Selection, labels: dict[str, list[str]], shard: int) -> Row:
    """What the source does not say of a patient comes from the last of its notes that does."""
    rows = [patient.facts, *(selection.notes[place] for place in reversed(patient.notes))]
    age, birth, sex, last_time = (
        next((row[name] for row in rows if row.get(name) is not None), None) for name in ("age", "birth", "sex", "time")
    )
    if age is None and birth and (now := patient.index_time or last_time):
        age = (now - birth).days / DAYS_PER_YEAR
    return {
        "patient_id": patient.patient_id,
        "subject_id": patient.subject_id or patient.source_id,
        "source_id": patient.source_id,
        "age": age,
        "sex": sex,
        "labels": labels.get(patient.source_id, []),
        "died": patient.facts["died"],
        "index_time": patient.index_time,
        "note_count": len(patient.notes),
        "last_note_time": last_time,
        "shard": shard,
    }


def _chunks(number: int, tables: dict[str, pa.Table]) -> pa.Table:
    count = 1 + sum(table.nbytes for table in tables.values()) // CHUNK_BYTES
    columns = [pa.array([number] * count, pa.int32())]
    for name, table in tables.items():
        bounds = np.linspace(0, len(table), count + 1).round().astype(np.int32)
        fields = [column.combine_chunks() for column in table.select(TABLES[name].names).cast(TABLES[name]).columns]
        columns.append(pa.ListArray.from_arrays(bounds, pa.StructArray.from_arrays(fields, fields=TABLES[name])))
    return pa.Table.from_batches(pa.table(columns, schema=CHUNKS).to_batches(max_chunksize=32))
