"""Patients by concepts, with status: a long table of everything, and a wide one of the commonest concepts."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.facts.fact_status import HAD, MENTION_WORDS, has_status
from caue_ehr.corpus.reader import Shard
from caue_ehr.criteria.moments import as_times
from caue_ehr.criteria.questions import Questions
from caue_ehr.features.ragged import Ints
from caue_ehr.storage.sheets import write_csv

LONG, WIDE = "patient_concepts.csv", "matrix.csv"
ROWS_AT_ONCE = 200_000
KEYS = ["patient", "concept", "status"]


def write_concept_tables(questions: Questions, patients: Ints, folder: Path, columns: int) -> dict[str, int]:
    """Returns the rows of each file."""
    scan, hierarchy = questions.scan, questions.hierarchy
    note_times, statuses = scan.note_times, pa.array(MENTION_WORDS)

    def read(shard: Shard) -> pa.Table:
        found = scan.read(shard)
        times = as_times(note_times[found.note])
        table = pa.table(
            [scan.note_patient[found.note], found.concept, found.status, found.note, times], [*KEYS, "note", "time"]
        )
        return table.group_by(KEYS).aggregate(
            [("note", "count"), ("note", "count_distinct"), ("time", "min"), ("time", "max")]
        )

    held = pa.concat_tables(scan.each_shard(read, patients)).sort_by([(key, "ascending") for key in KEYS])
    names = pa.array(hierarchy.names, pa.string())
    long = (
        pa.table(
            {
                "patient_id": scan.patient_ids.take(part["patient"]),
                "concept_id": hierarchy.ids.take(part["concept"]),
                "name": names.take(part["concept"]),
                "status": statuses.take(part["status"]),
                "mentions": part["note_count"],
                "notes": part["note_count_distinct"],
                "first_time": part["time_min"],
                "last_time": part["time_max"],
            }
        )
        for part in (held.slice(start, ROWS_AT_ONCE) for start in range(0, len(held) or 1, ROWS_AT_ONCE))
    )
    write_csv(long, folder / LONG, "\ufeff")

    patient, concept, status = (held[key].to_numpy() for key in KEYS)
    having_C = np.bincount(concept[has_status(status, HAD)], minlength=len(hierarchy))
    named = np.unique(concept)
    chosen = named[np.argsort(-having_C[named], kind="stable")[:columns]]
    column_C = np.full(len(hierarchy), -1)
    column_C[chosen] = np.arange(len(chosen))
    nearest, shown = np.full((len(patients), len(chosen)), len(MENTION_WORDS), np.int8), column_C[concept] >= 0
    np.minimum.at(nearest, (np.searchsorted(patients, patient[shown]), column_C[concept[shown]]), status[shown])
    headers = ["patient_id", *(f"{hierarchy.names[row]} [{hierarchy.ids[row]}]" for row in chosen)]
    cells, step = pa.array([*MENTION_WORDS, None], pa.string()), 10 * ROWS_AT_ONCE // len(headers)
    wide = (
        pa.table(
            [scan.patient_ids.take(patients[at : at + step]), *map(cells.take, nearest[at : at + step].T)], headers
        )
        for at in range(0, len(patients), step)
    )
    write_csv(wide, folder / WIDE, "\ufeff")
    return {LONG: len(held), WIDE: len(patients)}
