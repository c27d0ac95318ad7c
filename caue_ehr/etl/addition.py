"""Change one shard of a corpus so that it equals a fresh build of the old input and the new together."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.annotate import NoteTables, annotate_again
from caue_ehr.corpus import schema
from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.corpus.reader import NOTE_ORDER, Shard, upgrade_advice
from caue_ehr.errors import CaueError
from caue_ehr.etl.ledger import digest, entries, read_ledger, stood_in
from caue_ehr.etl.shard import BuiltShard, ShardBuilder, describe_patients
from caue_ehr.etl.stated_person import OF_THE_PERSON
from caue_ehr.etl.statistics import changed_counts, count_facts, count_notes
from caue_ehr.ingest.selection import NOTES_WITH_BIRTH, Row, Selection, group_by, select, whole_notes
from caue_ehr.ingest.source_rows import CODED_ROWS, LABEL_ROWS, Dropped
from caue_ehr.ingest.values import TIME
from caue_ehr.text.pieces import expand

ROWS_AN_INPUT = 2**40
"""An addition's rows are numbered after all earlier ones."""


class Readable(NamedTuple):
    """All that a note's mentions and facts depend on. The text is the ledger's stand-in."""

    text: str
    time: datetime | None
    birth: datetime | None

    @classmethod
    def of(cls, note: Row) -> "Readable":
        return cls(note["text"], note["time"], note["birth"])


class Placed(NamedTuple):
    """A note where the corpus has it."""

    patient_id: str
    note_index: int
    note_id: str
    category: str | None
    origins: tuple[int, ...] | None
    readable: Readable

    @classmethod
    def at(cls, patient_id: str, note_index: int, note: Row) -> "Placed":
        origins = None if note["origins"] is None else tuple(note["origins"])
        return cls(patient_id, note_index, note["note_id"], note["category"], origins, Readable.of(note))


class Pool:
    """Annotated notes, from which any can be given another place."""

    def __init__(self) -> None:
        self._parts: list[NoteTables] = []
        self._note_rows: dict[Readable, int] = {}
        self._counts: tuple[list[int], ...] = [], [], []
        """For each table, how many rows each note has in it."""

    def __contains__(self, readable: Readable) -> bool:
        return readable in self._note_rows

    def __iter__(self) -> Iterator[Readable]:
        return iter(self._note_rows)

    def add(self, annotated: NoteTables, readables: Sequence[Readable]) -> None:
        self._note_rows |= {own: row for row, own in enumerate(readables, len(self._counts[0]))}
        for table, counts in zip(annotated, self._counts, strict=True):
            counted = table.group_by(NOTE_ORDER).aggregate([([], "count_all")])
            count_of = dict(zip(_keys(counted), counted["count_all"].to_pylist(), strict=True))
            counts += [count_of.get(key, 0) for key in _keys(annotated.notes)]
        self._parts.append(annotated)

    def placed(self, notes: Collection[Placed]) -> NoteTables:
        notes, tables = sorted(notes, key=lambda note: note[:2]), []
        rows = np.array([self._note_rows[note.readable] for note in notes], int)
        for pooled, counts in zip(NoteTables.joined(self._parts), self._counts, strict=True):
            bounds = np.cumsum([0, *counts])
            owners, own_rows = expand(bounds[rows], bounds[rows + 1])
            table = pooled.take(own_rows)
            for name in set(Placed._fields).intersection(table.column_names):
                column = pa.array([getattr(note, name) for note in notes], schema.NOTES.field(name).type)
                table = table.set_column(table.column_names.index(name), name, column.take(owners))
            tables.append(table)
        return NoteTables(*tables)


@dataclass(frozen=True, kw_only=True)
class ShardAdder(ShardBuilder):
    """New notes become a new part of the shard. It is written anew only if a stored note moves, changes or goes."""

    corpus: Path
    addition: int

    def build(self, number: int, rows: dict[str, pa.Table]) -> BuiltShard:
        before = {name: read_ledger(self.corpus, number, name) for name in ("notes", "labels", "coded")}
        old, removed_before = self.without_removed(_without_withdrawn(before, rows))
        new, removed_now = self.without_removed({name: table[:0] for name, table in before.items()} | rows)
        if new["notes"] or new["coded"]:
            self._refuse_other_rules()
        tokens = {
            row["text"].strip(): row["tokens"] for row in before["notes"].to_pylist() if row["tokens"] is not None
        }
        stored = self._placed(select(before["notes"], None, None, "", self.source), tokens)

        arrived, notes = self._merged(self._with_origins(old["notes"].to_pylist()), new["notes"].to_pylist())
        texts = {digest(note["text"]): note["text"].strip() for note in arrived.received}
        selection, pool = select(entries(notes, {}), None, None, "", self.source), Pool()
        unknown = [Readable.of(note) for note in selection.notes if note["text"].strip() not in tokens]
        tokens |= self._annotate(unknown, texts, pool)
        wanted = self._placed(selection, tokens)

        gone, added, shard = stored - wanted, wanted - stored, self._stored(number)
        if gone or any(note.readable.text.strip() not in texts for note in added):
            stored_texts = self._read_stored(shard, stored, pool)
            self._annotate_again([note.readable for note in added if note.readable.text.strip() not in texts], pool)
            texts = stored_texts | texts
        self._annotate((note.readable for note in added), texts, pool)
        went, came = pool.placed(gone), pool.placed(added)
        note_counts = changed_counts(
            read_ledger(self.corpus, number, "counts"), *(count_notes(*own) for own in (went, came))
        )
        written = pool.placed(wanted) if gone else came
        person = written.facts if gone else pa.concat_tables([shard.facts(rows=OF_THE_PERSON), came.facts])

        selection.converted += arrived.converted
        selection.dropped += arrived.dropped
        selection.dropped[Dropped.REMOVED] = removed_before + removed_now
        labels = pa.concat_tables([old["labels"], new["labels"].cast(LABEL_ROWS)])
        coded_rows = _with_newer(old["coded"], new["coded"].cast(CODED_ROWS))
        coded = self.coded(coded_rows, selection)
        patients, patient_counts = describe_patients(selection, labels, person, number)
        ledger = {"notes": entries(notes, tokens), "labels": labels, "coded": coded_rows, "counts": note_counts}
        counts = pa.concat_tables([note_counts, patient_counts, count_facts(coded)])
        written = written._replace(facts=pa.concat_tables([written.facts, coded]))
        return BuiltShard(number, *written, patients, counts, ledger, 0 if gone else self.addition)

    def _refuse_other_rules(self) -> None:
        if not (CorpusManifest.read(self.corpus).facts and self.tagger and self.tagger().reads_as_saved):
            raise CaueError(
                f"{self.corpus}: an earlier release read its notes, by other rules than new ones would get. "
                f"{upgrade_advice(self.corpus)}"
            )

    def _with_origins(self, old: list[Row]) -> list[Row]:
        """Version 2 stored none. Where it converted no note they are known, which this addition's markup would hide."""
        if all(note["origins"] is not None for note in old) or CorpusManifest.open(self.corpus).converted:
            return old
        return [note | {"origins": note["origins"] or []} for note in old]

    def _merged(self, old: list[Row], sent: list[Row]) -> tuple[Selection, list[Row]]:
        """The new notes, and the ledger's next rows. One that is sent again replaces the old, even if dropped."""
        arrived = Selection()
        for own in group_by((row for row in sent if not row["dropped"]), "key").values():
            whole_notes(own, self.config.notes.line_separator, arrived, self.source)
        resent = {(row["key"], row["note_id"]) for row in sent if row["note_id"]}
        kept = [note for note in old if (note["key"], note["note_id"]) not in resent]
        arrived.dropped[Dropped.RESENT] = len(old) - len(kept)
        first_row = self.addition * ROWS_AN_INPUT
        return arrived, kept + [stood_in(note) | {"row": first_row + (note["row"] or 0)} for note in arrived.received]

    def _placed(self, selection: Selection, tokens: Mapping[str, int]) -> set[Placed]:
        selection.drop_short([tokens[note["text"].strip()] for note in selection.notes], self.min_tokens)
        return {
            Placed.at(patient.patient_id, index, selection.notes[place])
            for patient in selection.patients
            for index, place in enumerate(patient.notes)
        }

    def _annotate(self, readables: Iterable[Readable], texts: Mapping[str, str], pool: Pool) -> dict[str, int]:
        """Put these notes into the pool, and return the lengths of their texts in tokens."""
        if not (missing := [own for own in dict.fromkeys(readables) if own not in pool]):
            return {}
        notes = [
            own._asdict() | {"patient_id": "", "note_index": row, "text": own.text.replace(key, texts[key], 1)}
            for row, own in enumerate(missing)
            for key in [own.text.strip()]
        ]
        pool.add(annotated := self.annotated(pa.Table.from_pylist(notes, NOTES_WITH_BIRTH)), missing)
        return {own.text.strip(): len(tokens) for own, tokens in zip(missing, annotated.notes["tokens"], strict=True)}

    def _annotate_again(self, readables: Iterable[Readable], pool: Pool) -> None:
        """A duplicate that takes a stored note's place has its text, and a time of its own."""
        readable_of = {own.text: own for own in pool}
        missing = [own for own in dict.fromkeys(readables) if own not in pool and own.text in readable_of]
        if missing and self.tagger:
            places = [Placed("", row, "", None, None, readable_of[own.text]) for row, own in enumerate(missing)]
            notes = pool.placed(places).notes.drop_columns("time")
            for name in ("time", "birth"):
                notes = notes.append_column(name, pa.array([getattr(own, name) for own in missing], TIME))
            pool.add(annotate_again(notes, self.config.text, self.tagger()), missing)

    def _stored(self, number: int) -> Shard:
        notes, mentions, facts = (
            sorted(self.corpus.glob(f"{name}/shard={number}/part-*")) for name in NoteTables._fields
        )
        return Shard(notes, mentions, CorpusManifest.format_version, None, fact_files=facts)

    def _read_stored(self, shard: Shard, stored: set[Placed], pool: Pool) -> dict[str, str]:
        """Put the stored notes into the pool, and return their texts by digest."""
        read, at = shard.read(), {note[:2]: note.readable for note in stored}
        facts = shard.facts().sort_by([(name, "ascending") for name in NOTE_ORDER])
        pool.add(NoteTables(read.notes, read.mentions, facts), readables := [at[key] for key in _keys(read.notes)])
        texts = read.notes["text"].to_pylist()
        return {own.text.strip(): text.strip() for own, text in zip(readables, texts, strict=True)}


def _without_withdrawn(ledger: dict[str, pa.Table], rows: dict[str, pa.Table]) -> dict[str, pa.Table]:
    """A note that is also sent again stays, to be replaced and counted as that."""
    notes, labels = ledger["notes"], ledger["labels"]
    if "withdrawn_notes" in rows:
        gone = set(_note_ids(rows["withdrawn_notes"])) - set(_note_ids(rows["notes"]))
        notes = notes.filter(pa.array([note not in gone for note in _note_ids(notes)], pa.bool_()))
    if "withdrawn_labels" in rows:
        had, lost = (
            Counter(tuple(row.items()) for row in own.to_pylist()) for own in (labels, rows["withdrawn_labels"])
        )
        labels = pa.Table.from_pylist(list(map(dict, (had - lost).elements())), LABEL_ROWS)
    return ledger | {"notes": notes, "labels": labels}


def _with_newer(old: pa.Table, sent: pa.Table) -> pa.Table:
    """The ledger's next `CODED_ROWS`. One that is sent again replaces the old, even if dropped."""
    old_ids, sent_ids = (
        pc.binary_join_element_wise(own["key"], own["source"], own["row_id"], "\0") for own in (old, sent)
    )
    kept = old.filter(pc.invert(pc.is_in(old_ids, sent_ids, skip_nulls=True)))
    return pa.concat_tables([kept, sent.filter(pc.is_null(sent["dropped"]))])


def _note_ids(notes: pa.Table) -> list[tuple[str, str]]:
    return list(zip(notes["key"].to_pylist(), notes["note_id"].to_pylist(), strict=True))


def _keys(notes: pa.Table) -> list[tuple[str, int]]:
    return list(zip(notes["patient_id"].to_pylist(), notes["note_index"].to_pylist(), strict=True))
