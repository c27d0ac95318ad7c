"""The sentences, or the coded rows, that an answer rests on."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import MENTION_WORDS
from caue_ehr.corpus.reader import Shard
from caue_ehr.criteria.questions import Finding
from caue_ehr.criteria.sightings import MentionScan
from caue_ehr.criteria.timeline import DOUBTFUL
from caue_ehr.features.ragged import Ints
from caue_ehr.text.sentences import quoted_around


@dataclass(frozen=True)
class Quote:
    before: str
    words: str
    after: str
    status: str
    note_id: str
    """Of a coded row, its table and its id."""
    time: datetime | None
    amount: str | None
    """In the unit of the question."""
    is_doubtful: bool

    @property
    def sentence(self) -> str:
        return self.before + self.words + self.after


def best_quotes(findings: list[Finding], scan: MentionScan, patients: Ints) -> list[list[Quote | None]]:
    """For each finding, each of these patients' best sentence, if the record names the term at all."""
    quotes: list[list[Quote | None]] = [[None] * len(patients) for _ in findings]
    wanted: dict[int, list[tuple[int, int, dict[str, Any]]]] = defaultdict(list)
    for number, finding in enumerate(findings):
        rows = pc.index_in(pa.array(patients, pa.int64()), finding.evidence["patient"].combine_chunks())
        places = np.flatnonzero(rows.is_valid()).tolist()
        for place, fact in zip(places, finding.evidence.take(rows.drop_null()).to_pylist(), strict=True):
            if fact["status"] is not None and fact["note_index"] < 0:
                words = " ".join(filter(None, [fact["name"], fact["code"], amount_of(fact)]))
                quotes[number][place] = _quote(("", words, ""), f"{fact['source']} {fact['row']}", fact)
            elif fact["status"] is not None:
                wanted[int(scan.first_note[fact["patient"]]) + fact["note_index"]].append((number, place, fact))

    def read(shard: Shard) -> None:
        notes = shard.notes(["patient_id", "note_index", "note_id", "text", "sentence_starts"])
        numbers = scan.note_numbers(notes).tolist()
        rows = [row for row, number in enumerate(numbers) if number in wanted]
        for row, note in zip(rows, notes.take(pa.array(rows, pa.int64())).to_pylist(), strict=True):
            text, bounds = note["text"], [0, *note["sentence_starts"], len(note["text"])]
            for number, place, fact in wanted[numbers[row]]:
                sides = [
                    fact[name] for name in ("start", "end", "amount_start", "amount_end") if fact[name] is not None
                ]
                start, end = min(sides), max(sides)
                first, last = bounds[bisect_right(bounds, start) - 1], bounds[bisect_right(bounds, end - 1)]
                parts = quoted_around(text[first:start], text[start:end], text[end:last])
                quotes[number][place] = _quote(parts, note["note_id"], fact)

    scan.each_shard(read, np.unique(scan.note_patient[list(wanted)]))
    return quotes


def amount_of(fact: dict[str, Any]) -> str | None:
    """Of a row of `EVIDENCE`."""
    low, high = fact["low"], fact["high"]
    if low is None:
        return None
    if low == high or np.isinf([low, high]).any():
        return f"{low:g}" if low == high else f"over {low:g}" if np.isinf(high) else f"under {high:g}"
    return f"{low:g} to {high:g}"


def _quote(parts: tuple[str, str, str], note_id: str, fact: dict[str, Any]) -> Quote:
    is_doubtful = fact["confidence"] is not None and fact["confidence"] < DOUBTFUL
    return Quote(*parts, MENTION_WORDS[fact["status"]], note_id, fact["known"], amount_of(fact), is_doubtful)
