"""What a ranker learns from: mentions and synonyms, each with the names hidden that would give it away."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from caue_ehr.concepts.normalizer.names import Names, content_words
from caue_ehr.concepts.normalizer.queries import MentionQuery
from caue_ehr.text.pieces import Ints

MAX_CASES = 3000
MIN_CASES = 1500  # Synonyms make up the number.


class Choice(NamedTuple):
    answer: int
    name: int
    score: float


class Case(NamedTuple):
    query: MentionQuery
    answer: int
    hidden: Ints
    document: int = -1


def training_cases(
    names: Names, mentions: Sequence[Sequence[tuple[MentionQuery, int]]], rng: np.random.Generator
) -> list[Case]:
    """The examples that a ranker learns from.

    A mention is met as if neither its document nor its wording had been in training.
    """
    by_words, by_document = defaultdict(list), defaultdict(list)
    for row, documents in names.documents.items():
        by_words[frozenset(content_words(names.texts[row]))].append(row)
        if len(documents) == 1:
            by_document[min(documents)].append(row)
    cases = {}
    for document, answered in enumerate(mentions):
        for query, answer in answered:
            words = frozenset(content_words(query.text))
            cases[words, answer] = Case(query, answer, np.array(by_words[words] + by_document[document], int), document)
    real = list(cases.values())
    real = [real[at] for at in rng.permutation(len(real))[:MAX_CASES]]
    return real + _synonym_cases(names, max(0, MIN_CASES - len(real)), rng)


def _synonym_cases(names: Names, count: int, rng: np.random.Generator) -> list[Case]:
    cases = []
    for answer in rng.permutation(np.flatnonzero(np.diff(names.bounds) > 1))[:count].tolist():
        rows = names.of(answer)
        words = [frozenset(content_words(names.texts[row])) for row in rows.tolist()]
        chosen = rng.integers(len(rows))
        hidden = rows[[other == words[chosen] for other in words]]
        if len(hidden) < len(rows) and len(names.texts[rows[chosen]]) > 8:  # Nothing leads to a bare abbreviation.
            cases.append(Case(MentionQuery(names.texts[rows[chosen]]), answer, hidden))
    return cases
