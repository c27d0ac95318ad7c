"""The sentences around sightings."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from caue_ehr.concepts.facts.fact_status import MENTION_WORDS
from caue_ehr.corpus.reader import Shard
from caue_ehr.criteria.questions import Answer
from caue_ehr.criteria.sightings import MentionScan
from caue_ehr.features.ragged import Ints
from caue_ehr.text.sentences import quoted_around


@dataclass(frozen=True)
class Quote:
    before: str
    words: str
    after: str
    status: str
    note_id: str
    time: datetime | None

    @property
    def sentence(self) -> str:
        return self.before + self.words + self.after


def best_quotes(answer: Answer, scan: MentionScan, patients: Ints) -> list[list[Quote | None]]:
    """For each term, each of these patients' best sentence, if the notes name the term at all."""
    quotes: list[list[Quote | None]] = [[None] * len(patients) for _ in answer.matches]
    wanted: dict[int, list[tuple[int, ...]]] = {}
    for term, match in enumerate(answer.matches):
        rows = match.best(scan, patients)
        own = match.sightings.take(rows[rows >= 0])
        for note, *place in np.stack([own.note, np.flatnonzero(rows >= 0), own.start, own.end, own.status], 1).tolist():
            wanted.setdefault(note, []).append((term, *place))

    def read(shard: Shard) -> None:
        notes = shard.notes(["patient_id", "note_index", "note_id", "time", "text", "sentence_starts"])
        numbers = scan.note_numbers(notes).tolist()
        rows = [row for row, number in enumerate(numbers) if number in wanted]
        for row, note in zip(rows, notes.take(rows).to_pylist(), strict=True):
            text, bounds = note["text"], [0, *note["sentence_starts"], len(note["text"])]
            for term, patient, start, end, status in wanted[numbers[row]]:
                after = bisect_right(bounds, start)
                parts = quoted_around(text[bounds[after - 1] : start], text[start:end], text[end : bounds[after]])
                quotes[term][patient] = Quote(*parts, MENTION_WORDS[status], note["note_id"], note["time"])

    scan.each_shard(read, np.unique(scan.note_patient[list(wanted)]))
    return quotes
