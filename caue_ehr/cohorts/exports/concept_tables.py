"""Patients by concepts, with status: a long table of everything, and a wide one of the commonest concepts."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.cohorts.exports.exported_facts import exported_facts
from caue_ehr.concepts.facts.fact_status import CODES, HAD, MENTION_WORDS, FactStatus, has_status
from caue_ehr.corpus.reader import Shard
from caue_ehr.criteria.events import A_DRUG_LIST, Events
from caue_ehr.criteria.hierarchy import KindTree
from caue_ehr.criteria.moments import TIMELESS, as_numbers
from caue_ehr.criteria.questions import Questions
from caue_ehr.criteria.term_reader import CURRENT_BY_DEFAULT
from caue_ehr.criteria.timeline import Timeline
from caue_ehr.features.ragged import Ints
from caue_ehr.storage.sheets import write_csv

LONG, WIDE = "patient_concepts.csv", "matrix.csv"
ROWS_AT_ONCE = 200_000
KEYS = ["patient", "concept", "status"]
PASSING = (*CURRENT_BY_DEFAULT, "Tobacco use")
"""Of these, as of drugs, people ask whether they hold now."""


def write_concept_tables(questions: Questions, patients: Ints, folder: Path, columns: int) -> dict[str, int]:
    """Returns the rows of each file."""
    last = as_numbers(questions.times(), TIMELESS)

    def read(shard: Shard) -> pa.Table:
        events = questions.reader(shard).facts(None, False)
        facts = exported_facts(questions, shard, events)
        own_last = last[np.asarray(pc.equal(questions.corpus.patients["shard"], shard.number))]
        facts = facts.append_column("now", [_statuses_at(own_last, events, questions.hierarchy)])
        # A mention has a fact for each of its values and dates.
        facts = facts.append_column("place", pc.add(pc.shift_left(facts["note"], 32), facts["start"]))
        coded = pc.binary_join_element_wise(facts["source"], facts["row"], " ")
        counts = [(name, "count_distinct") for name in ("place", "note", "coded")]
        groups = facts.append_column("coded", coded).filter(pc.field("concept") >= 0).group_by(KEYS)
        return groups.aggregate([*counts, ("known", "min"), ("known", "max"), ("now", "min")])

    held = pa.concat_tables(questions.scan.each_shard(read, patients)).sort_by([(key, "ascending") for key in KEYS])
    _write_long(questions, held, folder / LONG)
    _write_wide(questions, held, patients, columns, folder / WIDE)
    return {LONG: len(held), WIDE: len(patients)}


def _statuses_at(times: NDArray[np.int64], events: Events, hierarchy: KindTree) -> Ints:
    """As criteria take each fact at its patient's time: what has passed is history, and what is outvoted uncertain."""
    statuses = np.where(Timeline(events, times, hierarchy).is_outvoted, CODES[FactStatus.UNCERTAIN], events["status"])
    named = hierarchy.at_or_below(np.flatnonzero(np.isin(hierarchy.names, PASSING)))
    rows = np.flatnonzero(events.of([*np.flatnonzero(named | hierarchy.is_drug), A_DRUG_LIST], hierarchy))
    line = Timeline(events.take(rows), times, hierarchy)
    has_passed = (line.current_until <= times[line.patient]) | ~line.is_surely_current
    has_passed &= ~hierarchy.of_events(hierarchy.is_measured, line.concept, False)
    statuses[rows[has_passed & (statuses[rows] == CODES[FactStatus.PRESENT])]] = CODES[FactStatus.HISTORICAL]
    return statuses


def _write_long(questions: Questions, held: pa.Table, path: Path) -> None:
    hierarchy = questions.hierarchy
    names, statuses = pa.array(hierarchy.names, pa.string()), pa.array(MENTION_WORDS)
    parts = (
        pa.table(
            {
                "patient_id": questions.scan.patient_ids.take(part["patient"]),
                "concept_id": hierarchy.ids.take(part["concept"]),
                "name": names.take(part["concept"]),
                "status": statuses.take(part["status"]),
                "mentions": part["place_count_distinct"],
                "notes": part["note_count_distinct"],
                "first_time": part["known_min"],
                "last_time": part["known_max"],
                "coded_rows": part["coded_count_distinct"],
            }
        )
        for part in (held.slice(start, ROWS_AT_ONCE) for start in range(0, len(held) or 1, ROWS_AT_ONCE))
    )
    write_csv(parts, path, "\ufeff")


def _write_wide(questions: Questions, held: pa.Table, patients: Ints, columns: int, path: Path) -> None:
    """A column counts the kinds of its concept too, as a term of criteria does."""
    hierarchy, step = questions.hierarchy, 10 * ROWS_AT_ONCE // (columns + 1)
    patient, concept, status = (held[key].to_numpy() for key in ("patient", "concept", "now_min"))
    place, starts = np.searchsorted(patients, patient), range(0, len(patients), step)

    def having(start: int, statuses: list[FactStatus]) -> sparse.csr_array:
        """For a block of patients and each concept."""
        rows = np.arange(*np.searchsorted(place, [start, start + step]))
        rows = rows[has_status(status[rows], statuses)]
        shape = min(step, len(patients) - start), len(hierarchy)
        return sparse.csr_array((np.ones(len(rows), bool), (place[rows] - start, concept[rows])), shape)

    having_C = np.sum([(having(start, list(HAD)) @ hierarchy.ancestry).sum(axis=0) for start in starts], axis=0)
    # Of what no record names, only classes of drugs get a column. The rest are a terminology's headings.
    named = np.union1d(concept, np.flatnonzero(hierarchy.at_or_above(np.unique(concept)) & hierarchy.is_drug))
    chosen = named[np.argsort(-having_C[named], kind="stable")[:columns]]
    kinds = [questions.lookup.kinds_of(concept_id) for concept_id in hierarchy.ids.take(chosen).to_pylist()]
    kinds_CK = sparse.csr_array(np.array(kinds, bool).reshape(len(chosen), len(hierarchy))).T.tocsr()
    headers = ["patient_id", *(f"{hierarchy.names[row]} [{hierarchy.ids[row]}]" for row in chosen)]
    cells = pa.array([*MENTION_WORDS, None], pa.string())

    def block(start: int) -> pa.Table:
        ids = questions.scan.patient_ids.take(patients[start : start + step])
        nearest_PK = np.full((len(ids), len(chosen)), len(MENTION_WORDS), np.int8)
        for own in reversed(FactStatus):
            nearest_PK[(having(start, [own]) @ kinds_CK).nonzero()] = CODES[own]
        return pa.table([ids, *map(cells.take, nearest_PK.T)], headers)

    write_csv(map(block, starts), path, "\ufeff")
