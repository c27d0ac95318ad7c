"""The work of one task: all input rows of some patients into their part of the corpus."""

import re
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caue_ehr.concepts.annotate import NoteTables, annotate_with_facts, join_metamap, plain_facts
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.config.build import BuildConfig
from caue_ehr.corpus import schema
from caue_ehr.etl.coded_facts import coded_facts
from caue_ehr.etl.ledger import digest, entries, ledger_file, stood_in
from caue_ehr.etl.stated_person import with_stated_person
from caue_ehr.etl.statistics import count_facts, count_named, count_notes, count_patients
from caue_ehr.ingest.selection import Patient, Row, Selection, group_by, refuse_lost_zeros, select
from caue_ehr.ingest.source_rows import CODED_ROWS, LABEL_ROWS, Dropped

DAYS_PER_YEAR = 365.25
ICD_CODE = re.compile(r"[A-Z]\d\w\.?\w{0,4}|\d{3}\.\d\d?")
"""Only such a label is named in a message, since a wrong column may hold ids."""
GROUP_BYTES = 10_000_000
"""In memory. To show one patient, its group of rows is read. Smaller ones slow whatever reads them all."""


@dataclass(frozen=True)
class BuiltShard:
    number: int
    notes: pa.Table
    mentions: pa.Table
    facts: pa.Table
    patients: pa.Table
    counts: pa.Table
    ledger: dict[str, pa.Table]
    part: int = 0
    """Part 0 takes the place of all earlier parts. Any other joins them."""

    def write(self, corpus: Path) -> None:
        is_coded = pc.not_equal(self.facts["source"], schema.NOTE_SOURCE)
        coded = self.facts.filter(is_coded)
        stated = self.facts.filter(pc.invert(is_coded)) if coded else self.facts
        tables = {"notes": self.notes, "mentions": self.mentions, "facts": stated}
        for name, table in tables.items():
            folder = corpus / f"{name}/shard={self.number}"
            for earlier in folder.glob("part-*") if self.part == 0 else ():
                earlier.unlink(missing_ok=True)
            if len(self.notes):
                _write_file(table, folder / f"part-{self.part}.parquet", None if name == "facts" else GROUP_BYTES)
        # Every addition makes all coded facts anew.
        (coded_file := corpus / f"facts/shard={self.number}/coded.parquet").unlink(missing_ok=True)
        if coded:
            _write_file(coded, coded_file)
        _write_file(self.patients, corpus / f"patients/part-{self.number}.parquet")
        for name, table in self.ledger.items():
            _write_file(table, ledger_file(corpus, self.number, name))


@dataclass(frozen=True)
class ShardBuilder:
    config: BuildConfig
    source: str
    min_tokens: int
    tagger: Callable[[], Tagger] | None
    """Opens it in the task's process. None where MetaMap found the concepts."""
    keeps_ledger: bool = False
    removed: frozenset[str] = frozenset()
    """The keys to leave out."""

    def __call__(self, batches: Iterable[pa.RecordBatch]) -> Iterator[BuiltShard]:
        """Each input row has its shard, and one struct: notes, patients, windows, labels, coded or metamap."""
        received = [batch for batch in batches if len(batch)]
        if not received:
            return
        mixed = pa.Table.from_batches(received)
        number = mixed["shard"][0].as_py()
        rows = {name: _unpack(mixed[name]) for name in mixed.column_names if name != "shard"}
        del received, mixed
        yield self.build(number, rows)

    def build(self, number: int, rows: dict[str, pa.Table]) -> BuiltShard:
        rows, removed = self.without_removed(rows)
        separator = self.config.notes.line_separator
        selection = select(rows["notes"], rows.get("patients"), rows.get("windows"), separator, self.source)
        selection.dropped[Dropped.REMOVED] = removed
        annotated = self.annotated(selection.distinct_notes())
        lengths = pc.list_value_length(annotated.notes["tokens"]).to_pylist()
        selection.drop_short(lengths, self.min_tokens)
        notes, mentions, facts = map(selection.per_patient, annotated)
        concepts = schema.CONCEPTS.empty_table()
        if "metamap" in rows:
            mentions, concepts, unjoined = join_metamap(notes, rows["metamap"], self.config.concepts)
            selection.dropped.update(unjoined)
            facts = plain_facts(notes, mentions, concepts)

        coded_rows = rows.get("coded", CODED_ROWS.empty_table()).cast(CODED_ROWS)
        coded = self.coded(coded_rows, selection)
        labels, note_counts = rows.get("labels", LABEL_ROWS.empty_table()), count_notes(notes, mentions, facts)
        patients, patient_counts = describe_patients(selection, labels, facts, number)
        ledger = {}
        if self.keeps_ledger:
            tokens = {digest(note["text"]): length for note, length in zip(selection.notes, lengths, strict=True)}
            ledger = {
                "notes": entries([stood_in(note) for note in selection.received], tokens),
                "labels": labels,
                "coded": coded_rows,
                "counts": note_counts,
            }
        return BuiltShard(
            number,
            notes,
            mentions,
            pa.concat_tables([facts, coded]),
            patients,
            pa.concat_tables([note_counts, patient_counts, count_facts(coded), count_named(concepts)]),
            ledger,
        )

    def annotated(self, notes: pa.Table) -> NoteTables:
        return annotate_with_facts(notes, self.config.text, None if self.tagger is None else self.tagger())

    def coded(self, rows: pa.Table, selection: Selection) -> pa.Table:
        """The facts of `CODED_ROWS`."""
        return coded_facts(rows, selection, self.tagger()) if rows and self.tagger else schema.FACTS.empty_table()

    def without_removed(self, rows: dict[str, pa.Table]) -> tuple[dict[str, pa.Table], int]:
        """Also how many notes that leaves out."""
        if not self.removed:
            return rows, 0
        kept = {
            name: table.filter(~pc.field("key").isin(pa.array(self.removed, pa.string())))
            for name, table in rows.items()
        }
        return kept, len(rows["notes"]) - len(kept["notes"])


def describe_patients(selection: Selection, labels: pa.Table, facts: pa.Table, shard: int) -> tuple[pa.Table, pa.Table]:
    """`schema.PATIENTS`, and their counts. Of the facts, those of age and sex are enough."""
    labels_of = _labels(labels, selection)
    described = [_describe(patient, selection, labels_of, shard) for patient in selection.patients]
    patients = with_stated_person(described, facts)
    unmapped = labels.filter(pc.field("dropped") == Dropped.UNMAPPED.value)["code"].to_pylist()
    return patients, count_patients(selection, patients, Counter(filter(ICD_CODE.fullmatch, map(str.upper, unmapped))))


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
    """A patient's row of `schema.PATIENTS`.

    What the source does not say of a patient comes from the last of its notes that does.
    """
    rows = [patient.facts, *(selection.notes[place] for place in reversed(patient.notes))]
    age, birth, sex, death, last_time = (
        next((row[name] for row in rows if row.get(name) is not None), None)
        for name in ("age", "birth", "sex", "death", "time")
    )
    now = patient.index_time or last_time
    ages = [{"time": row.get("time", now), "years": row["age"]} for row in rows[::-1] if row.get("age") is not None]
    if age is None and birth and now:
        age, ages = (now - birth).days / DAYS_PER_YEAR, [{"time": birth, "years": 0}]
    is_no_outcome = death and patient.index_time and death <= patient.index_time
    return {
        "patient_id": patient.patient_id,
        "subject_id": patient.subject_id or patient.source_id,
        "source_id": patient.source_id,
        "age": age,
        "ages": ages if patient.facts.get("age") is None else ages[-1:],
        "sex": sex,
        "labels": labels.get(patient.source_id, []),
        "died": None if is_no_outcome else patient.facts["died"],
        "index_time": patient.index_time,
        "note_count": len(patient.notes),
        "last_note_time": last_time,
        "shard": shard,
    }


def _write_file(table: pa.Table, path: Path, group_bytes: int | None = None) -> None:
    """Write a part under a temporary name, then rename it.

    Spark may run a task twice, even at once. Readers skip a name that starts with a dot.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    attempt = path.with_name(f".{uuid.uuid4().hex}")
    rows = max(len(table) * group_bytes // max(table.nbytes, 1), 1) if group_bytes else None
    pq.write_table(table, attempt, rows, compression="zstd", write_statistics=["patient_id"], write_page_checksum=True)
    attempt.replace(path)
