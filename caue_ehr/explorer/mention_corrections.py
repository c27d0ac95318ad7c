"""Corrected statuses, kept as the table that `caue concepts fit --statuses` teaches the reader from."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from caue_ehr.cohorts.study import Stamp, stamp_of
from caue_ehr.concepts.facts.fact_status import MENTION_WORDS, FactStatus
from caue_ehr.errors import CaueError
from caue_ehr.ingest.headers import Column, TableLayout
from caue_ehr.ingest.review_columns import further_columns
from caue_ehr.ingest.table_reader import read_whole
from caue_ehr.storage.outputs import FileOutput
from caue_ehr.storage.sheets import write_sheet

FIELDS = ("sentence", "mention", "status")
SHOWN_AS = {status.value: word for status, word in zip(FactStatus, MENTION_WORDS, strict=True)} | {"misread": "misread"}
"""From the table's word for a status to the page's."""
WRITTEN_AS = {word: status for status, word in reversed(SHOWN_AS.items())}
LONGEST_SENTENCE = 5_000

KnownCorrections = Mapping[str, Mapping[str, str]]
"""By mention in lower case, and then by sentence, the status as the page names it."""
Note = Mapping[str, Any]


class MentionCorrections:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._known: tuple[Stamp, KnownCorrections] = None, {}

    def known(self) -> KnownCorrections:
        """None of a table that cannot be read. That should stop the next correction, and no review."""
        if (stamp := stamp_of(self.path)) != self._known[0]:
            known: dict[str, dict[str, str]] = {}
            with suppress(CaueError):
                for row in self._rows():
                    sentence, mention, status = (row[name] or "" for name in FIELDS)
                    known.setdefault(mention.lower(), {})[sentence] = SHOWN_AS.get(status.lower(), status)
            self._known = stamp, known
        return self._known[1]

    def correct(self, note: Note, start: int, end: int, status: str | None) -> int:
        """Returns how many sentences the table has. A mention has one row, wherever its sentence stands."""
        if status is not None and status not in WRITTEN_AS:
            raise CaueError(f"A status is one of {', '.join(WRITTEN_AS)}.")
        if not 0 <= start < end <= len(note["text"]):
            raise CaueError("The note has no such place.")
        sentence, mention = _lesson(note, start, end)
        if len(sentence) > LONGEST_SENTENCE:
            raise CaueError(f"Not saved: the reader learns from sentences of up to {LONGEST_SENTENCE:,} characters.")
        if len(re.findall(rf"(?<!\w){re.escape(mention)}(?!\w)", sentence, re.IGNORECASE)) != 1:
            raise CaueError("Not saved: the reader learns only from whole words that stand in their sentence once.")
        rows = {(row["sentence"], (row["mention"] or "").lower()): row for row in self._rows()}
        earlier = rows.pop((sentence, mention.lower()), {})
        if status:
            lesson = dict(zip(FIELDS, (sentence, mention, WRITTEN_AS[status]), strict=True))
            rows[sentence, mention.lower()] = earlier | lesson | {"note_id": note["note_id"]}
        if not rows:
            self.path.unlink(missing_ok=True)
            return 0
        names = dict.fromkeys(name for row in rows.values() for name in row)
        with FileOutput(self.path, (".csv",), overwrite=True).path() as path:
            write_sheet(
                pa.table({name: pa.array([row.get(name) for row in rows.values()], pa.string()) for name in names}),
                path,
            )
        return len({sentence for sentence, _ in rows})

    def _rows(self) -> list[dict[str, str | None]]:
        """With the columns that a user has added."""
        if not self.path.exists():
            return []
        table = read_whole(self.path, TableLayout(tuple(map(Column, FIELDS)), keeps_others=True))
        return list(pa.table({name: table[name] for name in FIELDS} | further_columns(table)).to_pylist())


def correction_of(known: KnownCorrections, note: Note, start: int, end: int) -> str | None:
    sentences = known.get(note["text"][start:end].lower())
    return sentences.get(_lesson(note, start, end)[0]) if sentences else None


def _lesson(note: Note, start: int, end: int) -> tuple[str, str]:
    """The sentence and the mention. A bullet is left out, since a spreadsheet would take it for a formula."""
    text, bounds = note["text"], [0, *note["sentence_starts"], len(note["text"])]
    first, last = bounds[bisect_right(bounds, start) - 1], bounds[bisect_right(bounds, end - 1)]
    return text[first:last].lstrip("-=+@ \t\r\n").strip(), text[start:end]
