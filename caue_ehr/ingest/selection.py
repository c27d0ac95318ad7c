"""Which notes each patient gets, and in what order. A build applies this to each shard, and `embed` to its input."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.corpus import schema
from caue_ehr.errors import CaueError
from caue_ehr.ingest.markup import plain_text
from caue_ehr.ingest.page_layout import MarkupError
from caue_ehr.ingest.source_rows import NOTE_ROWS, WINDOW_ROWS, Dropped
from caue_ehr.ingest.split_notes import joined_lines
from caue_ehr.ingest.table_reader import MAX_CELL_CHARACTERS
from caue_ehr.text.pieces import MAX_TEXT_CHARACTERS

Row = dict[str, Any]
NOTES_WITH_BIRTH = schema.RAW_NOTES.append(NOTE_ROWS.field("birth"))


@dataclass
class Patient:
    patient_id: str
    source_id: str
    subject_id: str | None
    index_time: datetime | None
    facts: Row
    """The source's `PATIENT_ROWS` row, or what all the key's notes say of `died`."""
    notes: list[int]
    """Places in `Selection.notes`, in order of time."""
    window: Row = field(default_factory=dict)
    """Its row of `WINDOW_ROWS`, which has no times without a cohort."""


@dataclass
class Selection:
    notes: list[Row] = field(default_factory=list)
    """Each note once, however many index times it precedes."""
    patients: list[Patient] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    converted: Counter[str] = field(default_factory=Counter)
    shared_note_ids: int = 0
    received: list[Row] = field(default_factory=list)
    """Every whole note before any was dropped, and with only the id that the input gave it."""

    def distinct_notes(self) -> pa.Table:
        """`NOTES_WITH_BIRTH`, with each note's place as its `note_index`."""
        rows = [{**note, "patient_id": note["key"], "note_index": place} for place, note in enumerate(self.notes)]
        return pa.Table.from_pylist(rows, NOTES_WITH_BIRTH)

    def drop_short(self, token_counts: Sequence[int], min_tokens: int) -> None:
        self.dropped[Dropped.SHORT] += sum(count < min_tokens for count in token_counts)
        for patient in self.patients:
            patient.notes = [place for place in patient.notes if token_counts[place] >= min_tokens]
        self.dropped[Dropped.NO_NOTE] += sum(not patient.notes for patient in self.patients)
        self.patients = [patient for patient in self.patients if patient.notes]

    def per_patient(self, table: pa.Table) -> pa.Table:
        """Rows about `distinct_notes`, in their order, once for each patient that has the note."""
        places = np.array([place for patient in self.patients for place in patient.notes], np.int64)
        ids = pa.array([patient.patient_id for patient in self.patients for _ in patient.notes], pa.string())
        indexes = pa.array([index for patient in self.patients for index in range(len(patient.notes))], pa.int32())
        bounds = np.searchsorted(table["note_index"].to_numpy(), np.arange(len(self.notes) + 1))
        counts = np.diff(bounds)[places]
        owners = np.repeat(np.arange(len(places)), counts)
        if not np.array_equal(places, np.arange(len(self.notes))):
            table = table.take(np.arange(len(owners)) + (bounds[places] - counts.cumsum() + counts)[owners])
        for name, column in (("patient_id", ids), ("note_index", indexes)):
            table = table.set_column(table.schema.get_field_index(name), name, column.take(owners))
        return table


def select(
    notes: pa.Table, patients: pa.Table | None, windows: pa.Table | None, line_separator: str | None, source: str
) -> Selection:
    """From all `NOTE_ROWS`, `PATIENT_ROWS` and `WINDOW_ROWS` of some keys.

    Without patients each key of the notes is one. Without windows a patient gets all its notes.
    """
    selection = Selection()
    dropped = selection.dropped
    rows_of = group_by(notes.to_pylist(), "key")
    facts_of = None if patients is None else _one_row_each(patients, dropped, source)
    windows_of = None if windows is None else group_by(windows.to_pylist(), "key")
    if windows_of is not None:
        refuse_lost_zeros(windows_of.keys() - rows_of.keys(), rows_of.keys() - windows_of.keys(), "The cohort")

    for key in sorted({*rows_of, *(facts_of or ()), *(windows_of or ())}):
        rows = rows_of.get(key, [])
        facts = _facts_from_notes(rows, source) if facts_of is None else facts_of.get(key)
        if facts is None:
            dropped[Dropped.NO_PATIENT] += len(rows)
            dropped[Dropped.NO_NOTE] += len((windows_of or {}).get(key, ()))
        elif facts["dropped"]:
            dropped[Dropped.PATIENT_DROPPED] += len(rows)
            dropped[facts["dropped"]] += 1
        else:
            whole = _in_order(key, whole_notes(rows, line_separator, selection, source), dropped)
            own_windows = [_all_time(key)] if windows_of is None else windows_of.get(key, [])
            _apply_windows(selection, whole, facts, own_windows)
    return selection


def whole_patients(notes: pa.Table, key: str = "patient_id", text_bytes: float = 16e6) -> Iterator[pa.Table]:
    """Slices of about this much text, from notes in which each key's stand together."""
    firsts = np.flatnonzero(np.diff(notes[key].dictionary_encode().combine_chunks().indices.to_numpy(), prepend=-1))
    sizes = pc.binary_length(notes["text"]).fill_null(0).to_numpy()
    shard = (np.cumsum(sizes) - sizes)[firsts] // text_bytes
    starts = firsts[np.flatnonzero(np.diff(shard, prepend=-1))].tolist()
    for start, end in zip(starts, [*starts[1:], len(notes)], strict=False):
        yield notes[start:end]


def group_by(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return dict(groups)


def refuse_lost_zeros(spare_ids: Collection[str], spare_patients: Collection[str], table: str) -> None:
    """Refuse ids that match only without their leading zeros.

    A spreadsheet turns 007 into 7, which would silently leave those patients out.
    """
    if {name.lstrip("0") for name in spare_ids} & {name.lstrip("0") for name in spare_patients}:
        raise CaueError(f"{table} has ids that differ from the notes' only in leading zeros. Save ids as text.")


def _one_row_each(patients: pa.Table, dropped: Counter[str], source: str) -> dict[str, Row]:
    groups = group_by(patients.to_pylist(), "key")
    for rows in groups.values():
        if any(row != rows[0] for row in rows):
            raise CaueError(f"{source}: an admission or a subject is listed twice with different values.")
        dropped[Dropped.REPEATED_PATIENT] += len(rows) - 1
    return {key: rows[0] for key, rows in groups.items()}


def _facts_from_notes(rows: list[Row], source: str) -> Row:
    subjects = {row["subject_id"] for row in rows} - {None}
    if len(subjects) > 1:
        lines = sorted(min(row["row"] for row in rows if row["subject_id"] == subject) for subject in subjects)
        raise CaueError(f"{source}: lines {lines[0]} and {lines[1]} give one patient or visit two different subjects.")
    died = max((row["died"] for row in rows if row["died"] is not None), default=None)
    return {"subject_id": next(iter(subjects), None), "age": None, "sex": None, "died": died, "dropped": None}


def whole_notes(rows: list[Row], separator: str | None, selection: Selection, source: str) -> list[Row]:
    """One key's notes as plain text. Split ones are joined first, since a cut may fall inside the markup."""
    split = group_by((row for row in rows if row["line"] is not None), "note_id")
    notes = [row for row in rows if row["line"] is None]
    notes += [_join_lines(lines, separator, selection.dropped, source) for lines in split.values()]
    for note in notes:
        try:
            note["text"], converted, origins = plain_text(note["text"] or "")
        except MarkupError as error:
            raise CaueError(f"{_place(note, source)}: {error}.") from None
        if len(note["text"]) > MAX_TEXT_CHARACTERS:
            raise CaueError(
                f"{_place(note, source)}: has over {MAX_TEXT_CHARACTERS:,} characters, the limit. Split it."
            )
        note.setdefault("origins", origins)  # A ledger's rows have those of the text that they stand for.
        selection.converted.update(converted)
    selection.received += [note | {"line": None} for note in notes]
    return notes


def _place(note: Row, source: str) -> str:
    return f"{source}: the note in line {note['row']}" if note["row"] else f"{source}: a note"


def _in_order(key: str, notes: list[Row], dropped: Counter[str]) -> list[Row]:
    """Without replaced and empty notes, in order of time, then of id, then of the input's rows."""
    replaced = {earlier for note in notes for earlier in note["replaces"] or () if earlier != note["note_id"]}
    dropped[Dropped.REPLACED] += sum(note["note_id"] in replaced for note in notes)
    notes = [note for note in notes if note["note_id"] not in replaced]
    filled = [note for note in notes if note["text"] and not note["text"].isspace()]
    dropped[Dropped.EMPTY] += len(notes) - len(filled)

    def order(note: Row) -> tuple[Any, ...]:
        note_id = note["note_id"] or ""
        return note["time"] or datetime.max, len(note_id), note_id, note["row"] or 0, note["text"]

    filled.sort(key=order)
    for number, note in enumerate(filled, 1):
        note["note_id"] = note["note_id"] or (key if number == 1 else f"{key}-{number}")
    return filled


def _join_lines(rows: list[Row], separator: str | None, dropped: Counter[str], source: str) -> Row:
    rows = sorted(rows, key=lambda row: (row["line"], row["row"]))
    for one, other in pairwise(rows):
        if one["line"] == other["line"] and one["text"] != other["text"]:
            raise CaueError(
                f"{source}: lines {one['row']} and {other['row']} hold different texts for the same line of one note. "
                "Export one version of each note."
            )
    texts = {row["line"]: row["text"] or "" for row in rows}
    dropped[Dropped.REPEATED_LINE] += len(rows) - len(texts)
    if sum(map(len, texts.values())) > MAX_CELL_CHARACTERS:
        raise CaueError(
            f"{source}: line {rows[0]['row']}: the rows of this note add up to more than "
            f"{MAX_CELL_CHARACTERS:,} characters, the limit."
        )
    time = max((row["time"] for row in rows if row["time"]), default=None)
    return {**rows[0], "text": joined_lines(list(texts.values()), separator), "time": time}


def _all_time(key: str) -> Row:
    return dict.fromkeys(WINDOW_ROWS.names) | {"key": key, "patient_id": key, "source_id": key}


def _apply_windows(selection: Selection, notes: list[Row], facts: Row, windows: list[Row]) -> None:
    places: dict[int, int] = {}
    in_a_window: set[int] = set()
    for window in sorted(windows, key=lambda window: window["patient_id"]):
        subjects = {window["subject_id"], facts["subject_id"]} - {None}
        if len(subjects) > 1:
            raise CaueError("The cohort gives a patient_id another subject_id than its notes do. Check notes.unit.")
        inside = [number for number, note in enumerate(notes) if _is_inside(note, window)]
        in_a_window.update(inside)
        # Duplicates go within each window, so that a note outside it has no effect at all. The same words on
        # another day are no duplicate: they say that the patient was seen, and that all of it still held.
        first_with_text: dict[tuple[str, date | None], int] = {}
        for number in inside:
            time = notes[number]["time"]
            first_with_text.setdefault((notes[number]["text"].strip(), time and time.date()), number)
        kept = [places.setdefault(number, len(selection.notes) + len(places)) for number in first_with_text.values()]
        subject = next(iter(subjects), None)
        selection.patients.append(
            Patient(window["patient_id"], window["source_id"], subject, window["index_time"], facts, kept, window)
        )
    selection.notes += [notes[number] for number in places]
    selection.shared_note_ids += len(places) - len({notes[number]["note_id"] for number in places})
    for number, note in enumerate(notes):
        if number not in places:
            selection.dropped[Dropped.DUPLICATE if number in in_a_window else _why_outside(note, windows)] += 1


def _is_inside(note: Row, window: Row) -> bool:
    if window["index_time"] is None:
        return True
    if note["time"] is None or _is_too_late(note, window):
        return False
    return bool((window["start_time"] or datetime.min) <= _instant(note, window))


def _is_too_late(note: Row, window: Row) -> bool:
    """A note at the very moment of an event may report it, so it counts only if it is what set the index time."""
    instant, index_time = _instant(note, window), window["index_time"]
    return bool(instant > index_time if window["is_note_time"] else instant >= index_time)


def _instant(note: Row, window: Row) -> Any:
    """A note without an offset, such as one with a bare date, was written where the index time's clock is."""
    return (
        note["time"]
        if note["has_offset"] or not window["utc_offset"]
        else note["time"] - timedelta(seconds=window["utc_offset"])
    )


def _why_outside(note: Row, windows: list[Row]) -> Dropped:
    if not windows:
        return Dropped.NOT_IN_COHORT
    if note["time"] is None:
        return Dropped.UNDATED
    return Dropped.LATER if all(_is_too_late(note, own) for own in windows) else Dropped.EARLIER
