"""The columns of a corpus.

A patient is the unit that gets a vector: an admission, a visit, a person, or a person at an index time.
`subject_id` is the person. Notes, mentions and facts lie in folders `shard=N`, and a shard holds whole patients.
"""

import pyarrow as pa

PATIENTS = pa.schema(
    [
        ("patient_id", pa.string()),
        ("subject_id", pa.string()),
        ("source_id", pa.string()),  # The id in the input. It differs from patient_id under several index times.
        ("age", pa.float64()),  # At the index time, or else at the last note
        # What the tables say, in order of time. A birth is the age 0. Null before version 3 of the format.
        ("ages", pa.list_(pa.struct([("time", pa.timestamp("us")), ("years", pa.float64())]))),
        ("sex", pa.string()),  # F, M or null
        ("labels", pa.list_(pa.string())),
        ("died", pa.bool_()),
        ("index_time", pa.timestamp("us")),
        ("note_count", pa.int32()),
        ("last_note_time", pa.timestamp("us")),
        ("shard", pa.int32()),
    ]
)

RAW_NOTES = pa.schema(
    [
        ("note_id", pa.string()),
        ("patient_id", pa.string()),
        ("note_index", pa.int32()),  # Rises with time within a patient. With patient_id, it is a note's key.
        ("category", pa.string()),
        ("time", pa.timestamp("us")),
        ("text", pa.string()),
        # Pairs of a place in `text` and the same place in the note as given, wherever the two stop running in step.
        # Empty if the note had no markup. Null if they are not known, as before version 3 of the format.
        ("origins", pa.list_(pa.int32())),
    ]
)

NOTES = pa.schema(
    [
        *RAW_NOTES,
        ("tokens", pa.list_(pa.string())),
        ("sentence_starts", pa.list_(pa.int32())),  # Characters into `text`. A sentence runs to the next start.
        ("sentence_lengths", pa.list_(pa.int32())),  # Tokens in each sentence, at least 1. They add up to all tokens.
    ]
)

MENTIONS = pa.schema(
    [
        ("note_id", pa.string()),
        ("patient_id", pa.string()),
        ("note_index", pa.int32()),
        ("concept_id", pa.string()),
        ("start", pa.int32()),  # Characters into the note's `text`
        ("end", pa.int32()),
        ("text", pa.string()),
        ("sentence", pa.int32()),  # Index into the note's sentences
        ("section", pa.string()),
        ("negated", pa.bool_()),
        ("uncertain", pa.bool_()),
        ("family", pa.bool_()),
        ("historical", pa.bool_()),
        ("hypothetical", pa.bool_()),
        ("allergy", pa.bool_()),
        # For each flag that is set, the words that set it, as characters into the note's `text`
        ("cues", pa.list_(pa.struct([("flag", pa.string()), ("start", pa.int32()), ("end", pa.int32())]))),
        ("confidence", pa.float32()),  # The chance that the concept and the status are right. Null if it is not known.
    ]
)

MENTIONS_SINCE_2 = {"historical": False, "hypothetical": False, "allergy": False, "cues": []}
"""The columns that version 1 of the format lacks, and what they are read as."""

NOTE_SOURCE = "note"
FACTS = pa.schema(
    [
        ("patient_id", pa.string()),
        ("concept_id", pa.string()),
        ("status", pa.string()),  # A `FactStatus`
        ("confidence", pa.float32()),  # Its mention's. Null without one, as for a coded row.
        ("known", pa.timestamp("us")),  # The note's or the row's time. Nothing may use the fact before it.
        ("first_day", pa.date32()),  # The days within which it happened or began
        ("last_day", pa.date32()),
        # The amount, as written. The fields are those of `Fact`.
        ("kind", pa.string()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("exclusive", pa.bool_()),
        ("unit", pa.string()),
        ("unit_inferred", pa.bool_()),
        ("per_day", pa.float64()),
        ("route", pa.string()),
        ("as_needed", pa.bool_()),
        ("days", pa.float64()),
        ("source", pa.string()),  # NOTE_SOURCE, or the table or resource type of a coded row
        # Of a note: characters into its `text`. A mention with the same span has the cues.
        ("note_index", pa.int32()),
        ("section", pa.string()),
        *((name, pa.int32()) for name in ("start", "end", "amount_start", "amount_end", "date_start", "date_end")),
        # Of a coded row: its id or else its line, and its code and name as written
        ("row", pa.string()),
        ("code", pa.string()),
        ("name", pa.string()),
    ]
)

CONCEPTS = pa.schema(
    [
        ("concept_id", pa.string()),
        ("name", pa.string()),
        ("types", pa.list_(pa.string())),
        ("parents", pa.list_(pa.string())),
    ]
)
