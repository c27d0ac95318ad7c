"""Change one shard of a corpus so that it equals a fresh build of the old input and the new together."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caue_ehr.corpus import schema
from caue_ehr.corpus.manifest import CorpusManifest
from caue_ehr.corpus.reader import AnnotatedNotes, Shard
from caue_ehr.etl.ledger import digest, entries, read_ledger, stood_in
from caue_ehr.etl.shard import BuiltShard, ShardBuilder, describe_patients
from caue_ehr.etl.statistics import changed_counts, count_notes
from caue_ehr.ingest.selection import Row, Selection, group_by, select, whole_notes
from caue_ehr.ingest.source_rows import LABEL_ROWS, NOTE_ROWS, Dropped
from caue_ehr.text.pieces import expand

ROWS_AN_INPUT = 2**40
"""An addition's rows are numbered after all earlier ones."""


class Placed(NamedTuple):
    """A note where the corpus has it. Its text is the ledger's stand-in."""

    patient_id: str
    note_index: int
    note_id: str
    category: str | None
    time: datetime | None
    origins: tuple[int, ...] | None
    text: str

    @classmethod
    def at(cls, patient_id: str, note_index: int, note: Row) -> "Placed":
        origins = None if note["origins"] is None else tuple(note["origins"])
        return cls(patient_id, note_index, note["note_id"], note["category"], note["time"], origins, note["text"])


class Pool:
    """Annotated notes by their stand-ins, from which any can be given another place."""

    def __init__(self) -> None:
        self._parts: list[AnnotatedNotes] = [AnnotatedNotes(schema.NOTES.empty_table(), schema.MENTIONS.empty_table())]
        self._note_rows: dict[str, int] = {}
        self._mention_counts: list[int] = []

    def __contains__(self, stand_in: str) -> bool:
        return stand_in in self._note_rows

    def add(self, annotated: AnnotatedNotes, stand_ins: Sequence[str]) -> None:
        """The mentions must be in the order of their notes."""
        counted = annotated.mentions.group_by(["patient_id", "note_index"]).aggregate([([], "count_all")])
        counts = {(patient, index): count for patient, index, count in zip(*counted.to_pydict().values(), strict=True)}
        self._note_rows |= {text: len(self._mention_counts) + row for row, text in enumerate(stand_ins)}
        self._mention_counts += [counts.get(key, 0) for key in _keys(annotated.notes)]
        self._parts.append(annotated)

    def placed(self, notes: Collection[Placed]) -> AnnotatedNotes:
        notes = sorted(notes, key=lambda note: note[:2])
        rows, bounds = (
            np.array([self._note_rows[note.text] for note in notes], int),
            np.cumsum([0, *self._mention_counts]),
        )
        owners, mention_rows = expand(bounds[rows], bounds[rows + 1])
        own = pa.concat_tables(part.notes for part in self._parts).take(rows)
        mentions = pa.concat_tables(part.mentions for part in self._parts).take(mention_rows)
        for name in Placed._fields[:-1]:
            column = pa.array([getattr(note, name) for note in notes], schema.NOTES.field(name).type)
            own = own.set_column(own.column_names.index(name), name, column)
            if name in mentions.column_names:
                mentions = mentions.set_column(mentions.column_names.index(name), name, column.take(owners))
        return AnnotatedNotes(own, mentions)


@dataclass(frozen=True, kw_only=True)
class ShardAdder(ShardBuilder):
    """New notes become a new part of the shard. It is written anew only if a stored note moves, changes or goes."""

    corpus: Path
    addition: int

    def build(self, number: int, rows: dict[str, pa.Table]) -> BuiltShard:
        before = {name: read_ledger(self.corpus, number, name) for name in ("notes", "labels")}
        old, removed_before = self.without_removed(_without_withdrawn(before, rows))
        new, removed_now = self.without_removed(
            {"notes": NOTE_ROWS.empty_table(), "labels": LABEL_ROWS.empty_table()} | rows
        )
        tokens = {
            row["text"].strip(): row["tokens"] for row in before["notes"].to_pylist() if row["tokens"] is not None
        }
        stored = self._placed(select(before["notes"], None, None, "", self.source), tokens)

        arrived, notes = self._merged(self._with_origins(old["notes"].to_pylist()), new["notes"].to_pylist())
        texts = {digest(note["text"]): note["text"].strip() for note in arrived.received}
        selection, pool = select(entries(notes, {}), None, None, "", self.source), Pool()
        unknown = {note["text"] for note in selection.notes if note["text"].strip() not in tokens}
        tokens |= self._annotate(unknown, texts, pool)
        wanted = self._placed(selection, tokens)

        gone, added = stored - wanted, wanted - stored
        if gone or any(note.text not in pool for note in added):
            texts |= self._read_stored(number, stored, pool)
            self._annotate({note.text for note in added if note.text not in pool}, texts, pool)
        went, came = pool.placed(gone), pool.placed(added)
        note_counts = changed_counts(
            read_ledger(self.corpus, number, "counts"), *(count_notes(own.notes, own.mentions) for own in (went, came))
        )
        written = pool.placed(wanted) if gone else came

        selection.converted += arrived.converted
        selection.dropped += arrived.dropped
        selection.dropped[Dropped.REMOVED] = removed_before + removed_now
        labels = pa.concat_tables([old["labels"], new["labels"].cast(LABEL_ROWS)])
        patients, patient_counts = describe_patients(selection, labels, number)
        ledger = {"notes": entries(notes, tokens), "labels": labels, "counts": note_counts}
        counts = pa.concat_tables([note_counts, patient_counts])
        return BuiltShard(
            number, written.notes, written.mentions, patients, counts, ledger, 0 if gone else self.addition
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

    def _annotate(self, stand_ins: Collection[str], texts: Mapping[str, str], pool: Pool) -> dict[str, int]:
        """Put these texts into the pool, and return their lengths in tokens."""
        if not (own := sorted(stand_ins)):
            return {}
        notes = [
            {"patient_id": "", "note_index": row, "text": text.replace(text.strip(), texts[text.strip()], 1)}
            for row, text in enumerate(own)
        ]
        pool.add(annotated := self.annotated(pa.Table.from_pylist(notes, schema.RAW_NOTES)), own)
        return {text.strip(): len(tokens) for text, tokens in zip(own, annotated.notes["tokens"], strict=True)}

    def _read_stored(self, number: int, stored: set[Placed], pool: Pool) -> dict[str, str]:
        """Put the stored notes into the pool, and return their texts by digest."""
        notes, mentions = (sorted(self.corpus.glob(f"{name}/shard={number}/part-*")) for name in ("notes", "mentions"))
        read = Shard(notes, mentions, CorpusManifest.format_version, None).read()
        at = {note[:2]: note.text for note in stored}
        pool.add(read, stand_ins := [at[key] for key in _keys(read.notes)])
        return {own.strip(): text.strip() for own, text in zip(stand_ins, read.notes["text"].to_pylist(), strict=True)}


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
    return {"notes": notes, "labels": labels}


def _note_ids(notes: pa.Table) -> list[tuple[str, str]]:
    return list(zip(notes["key"].to_pylist(), notes["note_id"].to_pylist(), strict=True))


def _keys(notes: pa.Table) -> list[tuple[str, int]]:
    return list(zip(notes["patient_id"].to_pylist(), notes["note_index"].to_pylist(), strict=True))
