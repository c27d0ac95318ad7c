"""The rows that every source yields, and the reasons for which a row is dropped.

`key` is the id under which a source files its notes. A row that a source drops stays, with the reason in `dropped`
and without its text, until it is counted.
"""

from collections.abc import Mapping
from enum import StrEnum

import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.config.build import NotesConfig
from caue_ehr.errors import CaueError
from caue_ehr.ingest.values import PASSED_OVER, TIME

NOTE_ROWS = pa.schema(
    [
        ("key", pa.string()),
        ("subject_id", pa.string()),
        ("note_id", pa.string()),
        ("line", pa.float64()),  # Orders the rows of a split note.
        ("row", pa.int64()),  # Orders notes that have neither a time nor an id.
        ("category", pa.string()),
        ("time", TIME),  # When the note was known.
        ("has_offset", pa.bool_()),
        ("text", pa.string()),
        ("age", pa.float64()),
        ("birth", TIME),
        ("sex", pa.string()),
        ("died", pa.bool_()),
        ("death", TIME),  # The earliest moment at which it may have been
        ("replaces", pa.list_(pa.string())),  # The ids of earlier notes of the same key
        ("dropped", pa.string()),
    ]
)

PATIENT_ROWS = pa.schema(
    [
        ("key", pa.string()),
        ("subject_id", pa.string()),
        ("age", pa.float64()),
        ("sex", pa.string()),
        ("died", pa.bool_()),
        ("dropped", pa.string()),
    ]
)

PEOPLE = pa.schema([("subject_id", pa.string()), ("birth", TIME), ("sex", pa.string())])

# `system` is icd9, icd10, or null for a code that is a label as it stands.
DIAGNOSIS_ROWS = pa.schema([(name, pa.string()) for name in ("key", "system", "code", "name", "dropped")])

LABEL_ROWS = pa.schema(
    [
        ("key", pa.string()),
        ("source_id", pa.string()),
        ("code", pa.string()),  # As written
        ("label", pa.string()),
        ("dropped", pa.string()),
    ]
)

# A row of a table of diagnoses, procedures, drug orders, allergies or results. One that has the `key`, `source` and
# `row_id` of an earlier row replaces it, or withdraws it if it is dropped. Rows without an id never replace.
CODED_ROWS = pa.schema(
    [
        ("key", pa.string()),
        ("subject_id", pa.string()),
        ("source", pa.string()),  # The table or the type of resource
        ("row_id", pa.string()),
        ("line", pa.int64()),
        ("kind", pa.string()),  # One of CODED_KINDS, or null if the table does not say
        ("system", pa.string()),  # Of the code
        ("code", pa.string()),
        ("name", pa.string()),
        ("specimen", pa.string()),
        ("status", pa.string()),  # A `FactStatus`. Null is present.
        ("time", TIME),  # When the row was known
        ("ended", TIME),  # When it was known to be over. Its `days` were not known before.
        ("has_offset", pa.bool_()),
        ("first_day", pa.date32()),  # The days within which it happened or began
        ("last_day", pa.date32()),
        ("value", pa.string()),  # A result or a dose, as written
        ("unit", pa.string()),
        ("per_day", pa.float64()),
        ("route", pa.string()),
        ("as_needed", pa.bool_()),
        ("days", pa.float64()),
        ("dropped", pa.string()),
    ]
)
CODED_KINDS = ("diagnosis", "procedure", "drug", "allergy", "result")

# A window gets one vector, from the notes of its key that were known from `start_time` until `index_time`.
WINDOW_ROWS = pa.schema(
    [
        ("key", pa.string()),
        ("patient_id", pa.string()),
        ("source_id", pa.string()),
        ("subject_id", pa.string()),
        ("start_time", TIME),
        ("index_time", TIME),
        ("utc_offset", pa.int32()),  # In seconds, as the index time was written
        ("is_note_time", pa.bool_()),  # The index time is a note's own, so that note is known by then.
    ]
)


class Dropped(StrEnum):
    """In the order in which the filters apply."""

    NO_DATA = "lines that a database added, such as a count of rows"
    ERROR = "notes marked as errors"
    DELETED = "notes that were deleted, or whose patient or visit was"
    OTHER_SUBJECT = "notes about a device, a group or a place"
    LINKED = "notes that are only a link, which is never fetched"
    UNREADABLE = "notes in PDF or another format that is not text"
    UNDECODED = "notes that are not in their stated charset or, lacking one, in the setting `encoding`"
    NO_NARRATIVE = "reports without text"
    NO_ID = "notes without a patient or visit id"
    CATEGORY = "notes of other types"
    REMOVED = "notes of patients on the list to remove"
    NO_PATIENT = "notes that match no patient"
    PATIENT_DROPPED = "notes of dropped patients"
    REPEATED_LINE = "repeated rows of split notes"
    RESENT = "notes that were sent again"
    REPLACED = "notes that a later version replaces"
    EMPTY = "empty notes"
    NOT_IN_COHORT = "notes of patients outside the cohort"
    UNDATED = "notes without a time"
    LATER = "notes after the index time"
    EARLIER = "notes before the look-back"
    DUPLICATE = "duplicate notes"
    SHORT = "notes with too few tokens"

    REPEATED_PATIENT = "repeated patient rows"
    REPEATED_WINDOW = "repeated cohort rows"
    NOT_ACCEPTED = "cohort rows that were rejected, doubted or only suggested"
    UNTIMED_WINDOW = "cohort rows without an index time"
    NO_SUBJECT = "admissions that match no subject"
    NO_STAY = "admissions without an ICU stay"
    TRANSFERRED = "admissions whose ICU stays had transfers"
    SEVERAL_STAYS = "admissions with several ICU stays"
    UNDER_AGE = "admissions under the minimum age"
    SHORT_STAY = "admissions with under 48 ICU hours"
    NO_NOTE = "patients with no note left"

    NO_CODE = "label rows without an id or a code"
    REFUTED = "conditions that were refuted or entered in error"
    UNCONFIRMED = "conditions that are differential, provisional or unconfirmed"
    DELETED_CONDITION = "conditions that were deleted, or whose patient or visit was"
    UNMAPPED = "codes without a CCS category"
    REPEATED_LABEL = "repeated label rows"
    UNMATCHED_LABEL = "labels that match no patient"

    CODED_VOID = "coded rows that were cancelled, not done, refuted, entered in error or deleted"
    CODED_NO_ID = "coded rows without a patient or visit id"
    CODED_UNNAMED = "coded rows without a code or a name"
    CODED_REPEATED = "repeated coded rows"
    CODED_NO_PATIENT = "coded rows that match no patient"
    CODED_UNDATED = "coded rows without a time"
    CODED_LATER = "coded rows at or after the index time"
    CODED_EARLIER = "coded rows before the look-back"
    CODED_NO_NUMBER = "coded results without a number"
    CODED_UNMAPPED = "coded rows of no known concept, which are kept with their code and name"

    METAMAP_NO_NOTE = "MetaMap mentions of no note"
    METAMAP_MISPLACED = "MetaMap mentions whose offsets do not fit"
    METAMAP_FILTERED = "MetaMap mentions of digits only, or of a dropped type"


def rows_of(schema: pa.Schema, **columns: pa.Array) -> pa.Table:
    """A table with these columns, and nulls in the schema's others."""
    length = len(columns["key"])
    return pa.table([columns.get(field.name, pa.nulls(length, field.type)) for field in schema], schema=schema)


def first_reason(reasons: Mapping[Dropped, pa.Array]) -> pa.Array:
    """For each row the first reason that holds, or null."""
    return pc.coalesce(*(pc.if_else(holds, reason.value, None) for reason, holds in reasons.items()))


def note_rows(config: NotesConfig, is_error: pa.Array | None = None, **columns: pa.Array) -> pa.Table:
    """`NOTE_ROWS`, after the filters that need no more than the row itself."""
    categories = columns.get("category", pa.nulls(len(columns["key"]), pa.string()))
    unwanted = {name for name in pc.unique(categories).to_pylist() if not is_wanted(name, config)}
    reasons = {} if is_error is None else {Dropped.ERROR: is_error}
    reasons[Dropped.NO_ID] = pc.is_null(columns["key"])
    reasons[Dropped.CATEGORY] = pc.is_in(categories, pa.array(unwanted, pa.string()))
    dropped = first_reason(reasons)
    if "dropped" in columns:
        dropped = pc.coalesce(columns.pop("dropped"), dropped)
    columns["text"] = pc.if_else(pc.is_null(dropped), columns["text"], None)
    return rows_of(NOTE_ROWS, dropped=dropped, **columns)


def with_passed_over(rows: pa.Table, read: pa.Table) -> pa.Table:
    """The rows made of a batch, and a dropped one for each line that its reader passed over."""
    count = int(read.schema.metadata.get(PASSED_OVER, 0))
    passed = rows_of(rows.schema, key=pa.nulls(count, pa.string()), dropped=pa.repeat(Dropped.NO_DATA.value, count))
    return pa.concat_tables([rows, passed])


def is_wanted(category: str | None, config: NotesConfig) -> bool:
    def among(names: tuple[str, ...]) -> bool:
        return (category or "").casefold() in {name.strip().casefold() for name in names}

    return (config.categories is None or among(config.categories)) and not among(config.exclude_categories)


COUNTED_ONCE = (
    *(Dropped.NO_DATA, Dropped.ERROR, Dropped.LINKED, Dropped.UNREADABLE, Dropped.NO_NARRATIVE, Dropped.NO_ID),
    *(Dropped.CATEGORY, Dropped.REMOVED, Dropped.REPEATED_LINE, Dropped.RESENT),
    *(Dropped.DELETED, Dropped.OTHER_SUBJECT, Dropped.UNDECODED),
    *(Dropped.CODED_VOID, Dropped.CODED_NO_ID, Dropped.CODED_UNNAMED),
)
"""These rows reach no ledger, so their counts add up over additions. The others are counted anew each time."""


def in_order(counts: Mapping[str, int]) -> dict[str, int]:
    return {reason.value: counts[reason] for reason in Dropped if counts.get(reason)}


def no_note_left(source: str, dropped: Mapping[str, int]) -> CaueError:
    counts = "; ".join(f"{reason}: {count:,}" for reason, count in in_order(dropped).items() if "notes" in reason)
    if not counts:
        return CaueError(f"{source}: holds no notes.")
    advice = next((advice for reason, advice in _ADVICE.items() if dropped.get(reason)), "")
    return CaueError(f"{source}: no note is left. Dropped {counts}.{advice}")


_ADVICE = {
    Dropped.SHORT: " Lower notes.min_tokens.",
    Dropped.UNDATED: " A cohort needs each note's time; notes.columns.time names its column.",
    Dropped.NOT_IN_COHORT: " The cohort's patient_id must be the id that notes.unit selects, leading zeros included.",
    Dropped.CATEGORY: " Check notes.categories.",
    Dropped.UNDECODED: " Name their encoding: --set encoding=cp1252.",
}
