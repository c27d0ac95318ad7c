"""A site teaches the trained reader from its own table of sentences."""

import re
from pathlib import Path

import numpy as np
import torch

from caue_ehr.concepts.status.lessons import LETTERS, Lesson, Mark, labelled, varied, written_lessons
from caue_ehr.concepts.status.status_labels import LABELS, TeachingScores
from caue_ehr.concepts.status.training import Student, Window, as_read, train, windows_of
from caue_ehr.concepts.status.weights import builtin_weights
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.errors import CaueError
from caue_ehr.ingest.table_reader import read_table
from caue_ehr.ingest.values import LINE

MIN_SENTENCES, MAX_ROWS, MAX_CHARACTERS = 10, 50_000, 5_000
HELD_OUT = 5
"""One sentence in so many."""
EPOCHS, RATE, LEAST_WINDOWS, VARIANTS = 6, 3e-3, 600, 6
_LETTER_OF = dict(zip(LABELS, LETTERS, strict=True)) | {"stopped": "h"}


def read_lessons(path: Path, encoding: str) -> list[Lesson]:
    """One for each distinct sentence of a table with the columns `sentence`, `mention` and `status`."""
    table = read_table(path, ["sentence", "mention", "status"], encoding=encoding)
    if len(table) > MAX_ROWS:
        raise CaueError(f"{path}: has over {MAX_ROWS:,} rows, the limit.")
    sentences: dict[str, dict[tuple[int, int], tuple[int, str]]] = {}
    for row in table.to_pylist():
        sentence, mention, status = ((row[name] or "").strip() for name in ("sentence", "mention", "status"))
        place = f"{path}: line {row[LINE]}"
        if len(sentence) > MAX_CHARACTERS:
            raise CaueError(f"{place}: the sentence has over {MAX_CHARACTERS:,} characters, the limit.")
        if status.lower() not in _LETTER_OF:
            raise CaueError(f"{place}: the status must be one of {', '.join(_LETTER_OF)}.")
        found = list(re.finditer(rf"(?<!\w){re.escape(mention)}(?!\w)", sentence, re.IGNORECASE)) if mention else []
        if len(found) != 1:
            raise CaueError(f"{place}: the mention must stand in the sentence just once, not {len(found)} times.")
        letter = _LETTER_OF[status.lower()]
        line, first = sentences.setdefault(sentence, {}).setdefault(found[0].span(), (row[LINE], letter))
        if first != letter:
            raise CaueError(f"{place}: line {line} gives the same mention another status. Keep one.")
    if len(sentences) < MIN_SENTENCES:
        raise CaueError(f"{path}: has {len(sentences)} different sentences. The reader needs {MIN_SENTENCES} or more.")
    return [
        Lesson(text, text, [Mark(*span, letter) for span, (_, letter) in marks.items()])
        for text, marks in sentences.items()
    ]


def taught(tagger: Tagger, lessons: list[Lesson], seed: int) -> tuple[Tagger, TeachingScores]:
    """The tagger with a reader that has learned from most of the lessons, and its scores on the rest.

    So as not to forget, it also learns to read the built-in sentences as it did before.
    """
    torch.manual_seed(seed)
    student, written = Student.of(tagger.weights or builtin_weights()), written_lessons()
    order = np.random.default_rng(seed).permutation(len(lessons))
    held_out = labelled([lessons[at] for at in order[::HELD_OUT]], tagger)

    def windows(own: list[Lesson]) -> list[Window]:
        return windows_of(labelled(own, tagger), tagger.rules, student.lexicon)

    new = windows([lessons[at] for at in np.delete(order, np.s_[::HELD_OUT])])
    if not new or not tagger.status.score(held_out).mentions:
        raise CaueError("The tagger finds too few of the table's mentions. Add their names with concepts.corrections.")
    old = as_read(student, windows(written + varied(written, [], tagger, VARIANTS, seed)))
    new *= -(-LEAST_WINDOWS // len(new))
    train(student, [new + old[epoch % 2 :: 2] for epoch in range(EPOCHS)], RATE, seed)
    after, built_in = tagger.with_reader(student.weights()), labelled(written, tagger)
    scores = [own.status.score(part) for part in (held_out, built_in) for own in (tagger, after)]
    return after, TeachingScores(scores[0].mentions, *(own.accuracy for own in scores))
