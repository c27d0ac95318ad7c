"""One shard's coded rows as facts. Python sees each distinct name and value once; rows stay in Arrow."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.coded_amounts import CodedAmount, CodedAmounts
from caue_ehr.concepts.coded_terms import CodedTerm, Meaning, coded_terms
from caue_ehr.concepts.facts.fact_status import FactStatus
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.corpus import schema
from caue_ehr.ingest.selection import Selection, refuse_lost_zeros
from caue_ehr.ingest.source_rows import CODED_ROWS, Dropped
from caue_ehr.text.pieces import Flags, Ints, expand

_READ = pa.schema([schema.FACTS.field(name) for name in ("concept_id", "kind", *CodedAmount._fields)])
_READ = _READ.append(pa.field("is_drug", pa.bool_()))


def coded_facts(rows: pa.Table, selection: Selection, tagger: Tagger) -> pa.Table:
    """`schema.FACTS` of the selection's patients under their windows, from all `CODED_ROWS` of their keys.

    Call it after `Selection.drop_short`, without the rows of removed keys. It counts what it leaves out in
    `selection.dropped`. A row that comes with `dropped` was counted when it was read and gives no fact: it is there
    so that an addition withdraws the ledger's row of the same `key`, `source` and `row_id`, as any row replaces it.
    """
    rows = _each_once(rows.filter(pc.is_null(rows["dropped"])), selection.dropped)
    owners, places, is_over = _in_windows(rows, selection)
    if not len(places):
        return schema.FACTS.empty_table()
    used, places = np.unique(places, return_inverse=True)
    rows = rows.take(used)
    read, firsts, stops = _read(rows, tagger, selection.dropped)
    pairs, parts = expand(firsts[places], stops[places])
    rows, read, is_over = rows.take(places[pairs]), read.take(parts), is_over[pairs]
    terms = coded_terms(tagger)
    routes, route_of = _distinct(rows, ["route"])
    columns = {name: rows[name] for name in ("first_day", "last_day", "per_day", "source", "code", "name")}
    columns |= {name: read[name] for name in _READ.names} | {
        "patient_id": pa.array([own.patient_id for own in selection.patients], pa.string()).take(owners[pairs]),
        "status": pc.coalesce(
            rows["status"], pc.if_else(pc.equal(rows["kind"], "allergy"), "allergy", None), FactStatus.PRESENT.value
        ),
        "known": rows["time"],
        "route": pa.array([terms.amounts.route(*own) for own in routes], pa.string()).take(route_of),
        "as_needed": rows["as_needed"].fill_null(False),
        "days": pc.if_else(pc.or_(is_over, rows["ended"].is_null()), rows["days"], None),
        "row": pc.coalesce(rows["row_id"], rows["line"].cast(pa.string())),
    }
    facts = pa.table(
        [columns.get(own.name, pa.nulls(len(rows), own.type)) for own in schema.FACTS], schema=schema.FACTS
    )
    ends = _ends(facts, pc.if_else(is_over, rows["ended"], None), read["is_drug"])
    return pa.concat_tables([facts, ends]).sort_by([("patient_id", "ascending"), ("known", "ascending")])


def _distinct(rows: pa.Table, names: Sequence[str]) -> tuple[list[tuple[Any, ...]], Ints]:
    """The combinations of these columns' values, and each row's."""
    groups = _groups(rows, names)
    firsts = rows.select(names).take(np.unique(groups, return_index=True)[1])
    return list(zip(*(column.to_pylist() for column in firsts.columns), strict=True)), groups


def _groups(rows: pa.Table, names: Sequence[str]) -> Ints:
    """Numbers from 0 that are equal where rows agree in these columns."""
    groups = np.zeros(len(rows), np.int64)
    for name in names:
        encoded = rows[name].combine_chunks().dictionary_encode(null_encoding="encode")
        both = pa.array(groups * len(encoded.dictionary) + encoded.indices.to_numpy())
        groups = both.dictionary_encode().indices.to_numpy().astype(np.int64)
    return groups


def _each_once(rows: pa.Table, dropped: Counter[str]) -> pa.Table:
    """In order of key and time. Of rows with one id the last known holds, and of equal rows without an id one."""
    order = ("key", "time", "source", "line", "row_id", "code", "name", "value")
    rows = rows.sort_by([(name, "ascending") for name in order])
    content = _groups(rows, [name for name in CODED_ROWS.names if name != "line"])
    groups = np.where(rows["row_id"].is_valid(), _groups(rows, ["key", "source", "row_id"]), -1 - content)
    lasts = np.sort(len(rows) - 1 - np.unique(groups[::-1], return_index=True)[1])
    dropped[Dropped.CODED_REPEATED] += len(rows) - len(lasts)
    return rows.take(lasts)


def _in_windows(rows: pa.Table, selection: Selection) -> tuple[Ints, Ints, Flags]:
    """Pairs of a patient and a row that was known within its window, and whether the row's end was known too."""
    keys, starts, counts = np.unique(_groups(rows, ["key"]), return_index=True, return_counts=True)
    number_of = dict(zip(rows["key"].take(starts).to_pylist(), keys.tolist(), strict=True))
    windows = [patient.window for patient in selection.patients]
    wanted = {window["key"] for window in windows}
    refuse_lost_zeros(number_of.keys() - wanted, wanted - number_of.keys(), "A table of coded rows")
    numbers = np.array([number_of.get(window["key"], -1) for window in windows], np.int64)
    owners, places = expand(np.append(starts, 0)[numbers], np.append(starts + counts, 0)[numbers])

    first, index = (
        np.array([window[name] for window in windows], "M8[us]")[owners] for name in ("start_time", "index_time")
    )
    # A row without an offset was written where the index time's clock is.
    offsets = np.array([timedelta(seconds=window["utc_offset"] or 0) for window in windows], "m8[us]")[owners]
    offsets[rows["has_offset"].fill_null(False).to_numpy()[places]] = 0
    known, ended = (rows[name].to_numpy()[places] - offsets for name in ("time", "ended"))
    is_inside = np.isnat(index) | ((known < index) & ~(known < first))
    is_over = ~np.isnat(ended) & (np.isnat(index) | (ended < index))

    left = np.ones(len(rows), bool)
    left[places[is_inside]] = False
    reasons = {
        Dropped.CODED_UNDATED: places[np.isnat(known)],
        Dropped.CODED_EARLIER: places[known < index],
        Dropped.CODED_LATER: places,
        Dropped.CODED_NO_PATIENT: np.arange(len(rows)),
    }
    for reason, holds in reasons.items():
        selection.dropped[reason] += len(np.unique(holds[left[holds]]))
        left[holds] = False
    return owners[is_inside], places[is_inside], is_over[is_inside]


def _read(rows: pa.Table, tagger: Tagger, dropped: Counter[str]) -> tuple[pa.Table, Ints, Ints]:
    """Concepts with their amounts, and where those of each row start and stop among them."""
    reader = coded_terms(tagger)
    rows = rows.append_column("has_value", rows["value"].is_valid())
    terms, term_of = _distinct(rows, CodedTerm._fields)
    meanings = reader.meanings([CodedTerm(*term) for term in terms])
    cells, cell_of = _distinct(rows.append_column("term", pa.array(term_of)), ["term", "value", "unit"])
    read = [_parts(meanings[term], value, unit, reader.amounts) for term, value, unit in cells]
    sizes = np.array(list(map(len, read)), np.int64)
    dropped[Dropped.CODED_NO_NUMBER] += int((sizes == 0)[cell_of].sum())
    dropped[Dropped.CODED_UNMAPPED] += int(np.array([bool(own) and not own[0][0] for own in read])[cell_of].sum())
    parts = [dict(zip(_READ.names, part, strict=True)) for own in read for part in own]
    return pa.Table.from_pylist(parts, _READ), (sizes.cumsum() - sizes)[cell_of], sizes.cumsum()[cell_of]


def _parts(meaning: Meaning, value: str | None, unit: str | None, amounts: CodedAmounts) -> list[tuple[Any, ...]]:
    """Rows of `_READ`. "140/90" is two results, and a combination's dose is that of none of its drugs."""
    concept_ids: Sequence[str | None] = meaning.concept_ids or [None]
    if meaning.kind == "result":
        values = (value or "").split("/") if len(concept_ids) > 1 else [value or ""]
        measures = meaning.measures or (None,)
        read = [amounts.amount(own, meaning.unit, measure) for own, measure in zip(values, measures, strict=False)]
        if len(values) != len(concept_ids) or CodedAmount() in read:
            return []
        return [(concept_id, "value", *own, False) for concept_id, own in zip(concept_ids, read, strict=True)]
    is_drug = meaning.kind == "drug"
    dose = amounts.amount(value if is_drug and len(concept_ids) == 1 else None, unit, None)
    return [(concept_id, "dose" if is_drug else None, *dose, is_drug) for concept_id in concept_ids]


def _ends(facts: pa.Table, ended: pa.ChunkedArray, is_drug: pa.ChunkedArray) -> pa.Table:
    """A second fact for what is over, known at its end. A drug goes on while any order of it does."""
    things = {"patient": facts["patient_id"], "thing": pc.coalesce(facts["concept_id"], facts["code"], facts["name"])}
    groups = _groups(pa.table(things), list(things))
    had = np.flatnonzero(np.isin(groups, groups[np.asarray(ended.is_valid())]) & pc.equal(facts["status"], "present"))
    if not len(had):
        return schema.FACTS.empty_table()
    # As ranks within one rising sequence, so that a running maximum starts anew in each group. No end is the latest.
    times = np.stack([pc.coalesce(facts["known"], ended).to_numpy()[had], ended.to_numpy()[had]])
    ranks = np.unique(times, return_inverse=True)[1].reshape(times.shape) + groups[had] * times.size
    order = np.lexsort(ranks[::-1])
    had, (starts, ends) = had[order], ranks[:, order]
    reached = np.maximum.accumulate(ends)
    holders = np.maximum.accumulate(np.where(ends == reached, np.arange(len(had)), 0))
    lasts = had[holders[np.append(starts[1:] > reached[:-1], True)]]
    lasts = lasts[np.asarray(ended.is_valid())[lasts]]
    status = pc.if_else(is_drug.take(lasts), FactStatus.STOPPED.value, FactStatus.RESOLVED.value)
    facts = facts.take(lasts).set_column(schema.FACTS.get_field_index("status"), "status", status)
    return facts.set_column(schema.FACTS.get_field_index("known"), "known", ended.take(lasts))
