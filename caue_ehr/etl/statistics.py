"""What each shard counts, and the corpus's statistics from the sums."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.corpus import schema
from caue_ehr.corpus.manifest import FactCounts, Statistics
from caue_ehr.ingest.selection import Selection

COUNTS = pa.schema([("kind", pa.string()), ("name", pa.string()), ("count", pa.int64())])
ONLY_HOW_MANY = ("word", "subject")  # These grow with the corpus, and never reach the driver.
LINKING_WORDS = pa.array(["the", "and", "with", "without", "to", "for", "on", "at", "of"])
ROWS_SUMMED_AT_ONCE = 1_000_000
DIGEST_BYTES = 5  # Sums over eight million shards still fit in 64 bits.

Sums = dict[str, Counter[str]]


def count_patients(selection: Selection, patients: pa.Table, unmapped: Mapping[str, int]) -> pa.Table:
    ages = patients["age"].drop_null().to_numpy()
    figures = {
        "patients": len(patients),
        "patients_without_subject": sum(patient.subject_id is None for patient in selection.patients),
        "labelled": np.count_nonzero(pc.list_value_length(patients["labels"])),
        "ages": len(ages),
        "age_thousandths": np.round(ages * 1000).sum(),  # Whole numbers add up the same in any order.
        "shared_note_ids": selection.shared_note_ids,
        "digest": _digest(patients.drop_columns("shard")),
    }
    parts = [
        _listed("total", figures),
        _listed("dropped", selection.dropped),
        _listed("converted", selection.converted),
        _listed("unmapped", unmapped),
        _counted("label", pc.list_flatten(patients["labels"])),
        _counted("subject", patients["subject_id"]),
        _counted("sex", patients["sex"]),
        _counted("died", patients["died"]),
    ]
    return pa.concat_tables(parts)


def count_notes(notes: pa.Table, mentions: pa.Table, facts: pa.Table) -> pa.Table:
    """Sums over the notes, so that an addition need count only what it changes."""
    words = _counted("word", pc.list_flatten(notes["tokens"]))
    is_summary = pc.match_substring(notes["category"], "discharge", ignore_case=True)
    figures = {
        "discharge_summaries": is_summary.to_pylist().count(True),
        "linking_words": words["count"].filter(pc.is_in(words["name"], LINKING_WORDS)).to_numpy().sum(),
        "digest": _digest(notes.select(["patient_id", "note_index", "note_id", "category", "time", "text"])),
    }
    lengths, concepts = (
        _counted("length", pc.list_value_length(notes["tokens"])),
        _counted("concept", mentions["concept_id"]),
    )
    return pa.concat_tables([_listed("total", figures), lengths, words, concepts, count_facts(facts)])


def count_facts(facts: pa.Table) -> pa.Table:
    coded = facts.filter(pc.field("source") != schema.NOTE_SOURCE)
    # A row's line depends on how the input was cut into files.
    cells = (column.cast(pa.string()).fill_null("") for column in coded.drop_columns("row").columns)
    figures = {
        "facts": len(facts),
        "dated_facts": len(facts) - facts["first_day"].null_count,
        "coded_facts": len(coded),
        # A note's facts follow from the note and the tagger, but for the days that count from a birth.
        "fact_days": facts["first_day"].drop_null().cast(pa.int32()).to_numpy().sum(dtype=np.int64),
        "digest": _digest(pa.table({"cells": pc.binary_join_element_wise(*cells, "\0")})),
    }
    kinds = _counted("kind", facts["kind"])
    return pa.concat_tables([_listed("total", figures), kinds, _counted("fact", facts["concept_id"])])


def count_named(concepts: pa.Table) -> pa.Table:
    """Concepts that no vocabulary describes, such as MetaMap's."""
    return _listed("named", dict.fromkeys(map(json.dumps, concepts.to_pylist()), 1))


def changed_counts(before: pa.Table, gone: pa.Table, added: pa.Table) -> pa.Table:
    gone = gone.set_column(2, "count", pc.negate(gone["count"]))
    return _summed([before, gone, added]).filter(pc.field("count") != 0)


def _listed(kind: str, counts: Mapping[str, Any]) -> pa.Table:
    return pa.table([[kind] * len(counts), list(map(str, counts)), list(map(int, counts.values()))], schema=COUNTS)


def _counted(kind: str, values: pa.ChunkedArray) -> pa.Table:
    names, counts = pc.value_counts(values.drop_null()).flatten()
    return pa.table([pa.repeat(kind, len(names)), names.cast(pa.string()), counts], schema=COUNTS)


def _digest(rows: pa.Table) -> int:
    """A sum over rows, so that it does not depend on how they are sharded. Nor does it on line ends."""
    total = 0
    for row in rows.to_pylist():
        content = "\0".join(map(str, row.values())).replace("\r\n", "\n")
        total += int.from_bytes(hashlib.sha256(content.encode()).digest()[:DIGEST_BYTES])
    return total % (1 << 8 * DIGEST_BYTES)


def totals(counts: Iterable[pa.Table]) -> pa.Table:
    """The sums by kind and name, given all counts of each name. Of ONLY_HOW_MANY, the number that are "distinct"."""
    tables = [COUNTS.empty_table()]
    for table in counts:
        tables.append(table)
        if sum(map(len, tables)) > 2 * len(tables[0]) + ROWS_SUMMED_AT_ONCE:
            tables = [_summed(tables)]
    sums = _summed(tables)
    distinct = [_listed(kind, {"distinct": len(sums.filter(pc.field("kind") == kind))}) for kind in ONLY_HOW_MANY]
    return pa.concat_tables([sums.filter(~pc.field("kind").isin(ONLY_HOW_MANY)), *distinct])


def sums_of(counts: pa.Table) -> Sums:
    sums: Sums = defaultdict(Counter)
    for kind, name, count in zip(*counts.to_pydict().values(), strict=True):
        sums[kind][name] += count
    return sums


def _summed(counts: list[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(counts).group_by(["kind", "name"], use_threads=False).aggregate([("count", "sum")])
    return sums.rename_columns(COUNTS.names)


def named_concepts(sums: Sums) -> pa.Table:
    """One row for each concept of `count_named`, in the order of their ids."""
    concepts = {concept["concept_id"]: concept for concept in map(json.loads, sorted(sums["named"]))}
    return pa.Table.from_pylist(list(concepts.values()), schema.CONCEPTS).sort_by("concept_id")


def fact_counts(sums: Sums) -> FactCounts:
    kinds, total = sums["kind"], sums["total"]
    return FactCounts(total["facts"], kinds["value"], kinds["dose"], total["dated_facts"], total["coded_facts"])


def statistics(sums: Sums, concepts: pa.Table) -> Statistics:
    total = sums["total"]
    lengths, notes = np.array(sorted((int(length), count) for length, count in sums["length"].items())).T
    middle = np.searchsorted(notes.cumsum(), [(notes.sum() + 1) // 2, notes.sum() // 2 + 1])
    found = concepts.filter(pc.field("concept_id").isin(pa.array(sums["concept"], pa.string())))
    return Statistics(
        notes=int(notes.sum()),
        vocabulary=sums["word"]["distinct"],
        tokens=int(lengths @ notes),
        tokens_max=int(lengths[-1]),
        tokens_median=float(lengths[middle].mean()),
        tokens_min=int(lengths[0]),
        patients=total["patients"],
        subjects=sums["subject"]["distinct"],
        mean_age=round(total["age_thousandths"] / total["ages"] / 1000, 2) if total["ages"] else None,
        female_share=round(sums["sex"]["F"] / sums["sex"].total(), 4) if sums["sex"] else None,
        deaths=sums["died"]["true"] if sums["died"] else None,
        labels=len(sums["label"]),
        labelled_patients=total["labelled"],
        mentions=sums["concept"].total(),
        concepts=len(sums["concept"]),
        concept_types=len(pc.unique(pc.list_flatten(found["types"]))),
        linking_words=total["linking_words"],
    )
