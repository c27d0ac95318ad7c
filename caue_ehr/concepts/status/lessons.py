"""Texts with labelled mentions, which a reader learns from and is scored on."""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.status_labels import HISTORICAL, LABELS, MISREAD, RESOLVED, Labelled, is_drug
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.text.identifiers import mark_dates
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Pieces, expand
from caue_ehr.text.sentences import sentence_starts

LESSONS = Path(__file__).with_name("labelled")
LETTERS = "phruwnafox"
"""Of LABELS, as labelled/guide.md has them."""
MARK = re.compile(r"\{([^{}]+):([a-z])\}")
JOINERS = (", but ", "; ", ", and ", ", although ", ". ")
ADJECTIVES = (
    "acute chronic left right bilateral significant severe focal abdominal pulmonary renal lower "
    "new increased recent unusual mild persistent"
)


class Mark(NamedTuple):
    start: int
    end: int
    letters: str
    """The labels that would be right."""


class Lesson(NamedTuple):
    name: str
    text: str
    marks: list[Mark]

    @property
    def tenth(self) -> int:
        """Which of ten parts it is in, whatever other lessons there are."""
        return zlib.crc32(self.name.encode()) % 10


def written_lessons() -> list[Lesson]:
    lines = (LESSONS / "sentences.txt").read_text(encoding="utf-8").splitlines()
    return [lesson_of(line.replace("\\n", "\n")) for line in lines if not line.startswith("#")]


def lesson_of(marked: str) -> Lesson:
    """From "No {fever:n}"."""
    text, marks, at = "", [], 0
    for mark in MARK.finditer(marked):
        text += marked[at : mark.start()] + mark[1]
        marks.append(Mark(len(text) - len(mark[1]), len(text), mark[2]))
        at = mark.end()
    return Lesson(marked, text + marked[at:], marks)


def labelled(lessons: Sequence[Lesson], tagger: Tagger) -> Labelled:
    """The tagger's mentions in these texts, each with the labels of the mark that it overlaps."""
    pieces = Pieces([mark_dates(own.text) for own in lessons])
    layout = Layout(pieces, sentence_starts(pieces))
    mentions = tagger.spans(layout)
    marks = [(shift, mark) for own, shift in zip(lessons, pieces.text_starts, strict=False) for mark in own.marks]
    starts, ends = np.array([(shift + own.start, shift + own.end) for shift, own in marks]).reshape(-1, 2).T
    first = np.asarray(np.searchsorted(np.maximum.accumulate(pieces.ends[mentions.stops - 1]), starts, "right"))
    owners, rows = expand(first, np.maximum(first, np.searchsorted(pieces.starts[mentions.firsts], ends)))
    allowed = np.ones((len(mentions.firsts), len(LABELS)), bool)
    allowed[rows] = np.array([[letter in own.letters for letter in LETTERS] for _, own in marks], bool)[owners]
    drugs = is_drug(mentions.roles) & (allowed.sum(axis=1) == 1) & allowed[:, RESOLVED]
    allowed[drugs, HISTORICAL], allowed[drugs, RESOLVED] = True, False
    allowed[mentions.roles == Role.SITE] = True
    return Labelled(layout, mentions, allowed)


def varied(lessons: Sequence[Lesson], names: Sequence[Lesson], tagger: Tagger, times: int, seed: int) -> list[Lesson]:
    """Each written lesson so many times, with other names of the same role, some as lists, and some joined in pairs.

    That teaches that a status follows from the words around a name, and so do names that stand alone.
    `names` are the lessons that give the names.
    """
    rng, pools, role_of = np.random.default_rng(seed), defaultdict(list), {}
    layout, mentions, allowed = labelled([*lessons, *names], tagger)
    for first, stop, role in zip(*mentions.take(~allowed[:, MISREAD]), strict=True):
        name = layout.pieces.joined[layout.pieces.starts[first] : layout.pieces.ends[stop - 1]]
        if name.lower() not in role_of and name.replace(" ", "").isalpha():
            role_of[name.lower()] = role
            pools[role].append(name if name.isupper() else name.lower())

    def other(mark: re.Match[str]) -> str:
        role, letter = role_of.get(mark[1].lower()), mark[2]
        if role is None or letter == "x" or rng.random() < 0.25:
            return mark[0]
        count = 1 if rng.random() < 0.8 else 2 + int(rng.exponential(2))
        items = [f"{{{pools[role][at]}:{letter}}}" for at in rng.integers(len(pools[role]), size=count)]
        if role == Role.PROBLEM:
            items = [f"{rng.choice(ADJECTIVES.split())} {own}" if rng.random() < 0.2 else own for own in items]
        last = rng.choice(
            [" or ", ", or ", " and ", ", and ", ", "][0 if letter in "nowu" or rng.random() < 0.2 else 2 :]
        )
        return items[0] if count == 1 else ", ".join(items[:-1]) + str(last) + items[-1]

    marked = [MARK.sub(other, own.name) for own in lessons for _ in range(times)]
    plain = [
        own for own in marked if re.match(r"(He|She|The|There|We|I) [^\n]*\.$", own) and not re.search(":[fo]", own)
    ]
    pairs = rng.integers(max(len(plain), 1), size=(len(plain) // 2, 2))
    marked += [plain[a][:-1] + str(rng.choice(JOINERS)) + plain[b][0].lower() + plain[b][1:] for a, b in pairs]
    alone = rng.choice([name for pool in pools.values() for name in pool], len(marked) // 6)
    marked += [f"{{{name[0].upper()}{name[1:]}:p}}." for name in alone]
    return list(map(lesson_of, marked))
