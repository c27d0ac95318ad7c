"""The rules of tables/senses.txt, which settle a word by its neighbours or its section: "PE tubes" are no embolism."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.tagging.keys import Keys, name_keys
from caue_ehr.concepts.wordlists import rows_of
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import DIGIT, Flags, Ints, KeyIndex, earliest, expand, latest
from caue_ehr.text.sections import SECTIONS

NOTHING, UNDECIDED = -1, -2
NEAR = 10  # Pieces on either side, within the sentence
RELATIONS = ("always", "site", "section", "previous", "next", "near")
ANY_NUMBER = "#"
OPEN = "?"
"""As a meaning, it leaves the choice to the words and concepts around the name."""


@dataclass(frozen=True)
class SenseRule:
    name: str
    meaning: str | None
    """A concept's preferred name or id. None means that the name is not tagged."""
    conditions: tuple[tuple[str, str], ...] = (("always", ""),)
    """A relation and a word. Any one of them makes the rule fit."""


@cache
def sense_rules(table: str) -> list[SenseRule]:
    rules = []
    for names, meaning, *cells in rows_of(table):
        conditions = tuple(
            (relation, word) for relation, *words in map(str.split, cells or ["always"]) for word in words or [""]
        )
        rules += [SenseRule(name.strip(), None if meaning == "-" else meaning, conditions) for name in names.split("|")]
    return rules + [SenseRule(name, None) for name in dict.fromkeys(rule.name for rule in rules if rule.meaning)]


class SenseRules:
    """Each name and condition is one key, so that all rules are tried in a few look-ups. The first that fits wins."""

    def __init__(self, rules: Sequence[SenseRule], concepts: Ints) -> None:
        """`concepts` has each rule's concept, NOTHING, or UNDECIDED where the vocabulary lacks it."""
        self._concepts = np.append(concepts, UNDECIDED)
        distinct, names = np.unique(name_keys([rule.name for rule in rules])[0]["lowered"], return_inverse=True)
        words = {word: number for number, word in enumerate(dict.fromkeys(["", ANY_NUMBER, *SECTIONS]))}
        rows = [
            (number, RELATIONS.index(relation), words.setdefault(word, len(words)))
            for number, rule in enumerate(rules)
            for relation, word in rule.conditions
        ]
        self._words = pa.array(list(words))
        numbers, relations, word_ids = np.array(rows).T
        keys, first = np.unique(self._key(names[numbers], relations, word_ids), return_index=True)
        self._names, self._keys, self._rules = KeyIndex(distinct), KeyIndex(keys), numbers[first]

    def covers(self, lowered: Keys) -> Flags:
        return self._names.rows(lowered) >= 0

    def meanings(self, layout: Layout, firsts: Ints, stops: Ints, lowered: Keys, is_site: Flags) -> Ints:
        """For each span, given the key of its text: the concept that a rule gives it, NOTHING or UNDECIDED."""
        rows = np.flatnonzero(self.covers(lowered))
        names = self._names.rows(lowered[rows])
        spans, relations, words = self._facts(layout, firsts[rows], stops[rows], np.sort(firsts[is_site]))
        at = self._keys.rows(self._key(names[spans], relations, words))
        fits = at >= 0
        first_rules = np.full(len(firsts), len(self._concepts) - 1)
        np.minimum.at(first_rules, rows[spans[fits]], self._rules[at[fits]])
        return np.asarray(self._concepts[first_rules])

    def _facts(self, layout: Layout, firsts: Ints, stops: Ints, sites: Ints) -> tuple[Ints, Ints, Ints]:
        """All that holds of the spans, as a span's row, a relation and a word."""
        pieces, every = layout.pieces, np.arange(len(firsts))
        start, stop = layout.sentence_around(firsts)
        start, stop = np.maximum(start, firsts - NEAR), np.minimum(stop, stops + NEAR)
        spans, at = expand(start, stop)
        words = pieces.numbered(self._words)[pieces.form_ids[at]]
        words[(words == len(self._words)) & (pieces.initial_kinds[at] == DIGIT)] = 1
        known = np.flatnonzero((words < len(self._words)) & ((at < firsts[spans]) | (at >= stops[spans])))
        spans, at, words = spans.take(known), at.take(known), words.take(known)
        hyphen = pieces.marks("-") & pieces.attached
        before = at == (firsts - 1 - hyphen[firsts - 1])[spans]
        after = at == (stops + hyphen.take(stops, mode="clip"))[spans]
        sited = every[(latest(sites, firsts - 1) >= start) | (earliest(sites, stops, len(pieces)) < stop)]
        sections = layout.sections.around(firsts).kinds
        facts = {
            "always": (every, 0 * every),
            "site": (sited, 0 * sited),
            "section": (every[sections >= 0], sections[sections >= 0] + 2),
            "previous": (spans[before], words[before]),
            "next": (spans[after], words[after]),
            "near": (spans, words),
        }
        rows, values = zip(*(facts[relation] for relation in RELATIONS), strict=True)
        return np.concatenate(rows), np.repeat(range(len(RELATIONS)), list(map(len, rows))), np.concatenate(values)

    def _key(self, names: Ints, relations: Ints, words: Ints) -> Ints:
        return (names * len(RELATIONS) + relations) * len(self._words) + words
