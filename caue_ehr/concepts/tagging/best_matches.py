"""Which of the dictionary's candidates stand: no personal name, heading or everyday word, and of rivals the best."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from caue_ehr.concepts.tagging.dictionary import CASED, LOWERED, REORDERED, Candidates, Matches, span_leaders
from caue_ehr.concepts.tagging.keys import STOP_WORDS
from caue_ehr.concepts.tagging.sense_rules import NOTHING, UNDECIDED
from caue_ehr.concepts.wordlists import RuleTables, equivalents, words_of
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import DIGIT, LOWER, MARK, Flags, Ints, Pieces, counts_before, expand

MEASURE_WORDS = "level levels concentration mg mcg units poisoning toxicity supplement supplements tablet tablets"


def best_matches(layout: Layout, candidates: Candidates, meanings: Ints, tables: RuleTables) -> Matches:
    """The best senses of the longest spans, in order. `meanings` is what sense rules say of each candidate's span."""
    matches = candidates.matches
    spans = span_leaders(matches)
    meant = matches.concepts == meanings
    kept = (meanings != NOTHING) & (meant | ~np.isin(spans, spans[meant]))
    kept &= (meanings != UNDECIDED) | ~_everyday(layout, matches, tables)
    kept &= ~layout.proper_names[matches.firsts] & (matches.firsts >= layout.sections.around(matches.firsts).bodies)
    kept &= ~names_a_thing(layout, matches.stops, tables)
    kept &= ~((matches.closeness == REORDERED) & qualifies_next_word(layout.pieces, matches.stops))
    matches = matches._replace(closeness=np.maximum(matches.closeness, LOWERED))
    return _longest(_best_senses(matches.take(kept), candidates.weights[kept]))


def names_a_thing(layout: Layout, stops: Ints, tables: RuleTables) -> Flags:
    thing = np.append(layout.pieces.among(words_of(tables.things)), False)
    thing[layout.sentences] = False
    return np.asarray(thing[stops])


def qualifies_next_word(pieces: Pieces, stops: Ints) -> Flags:
    """Whether a span's last word belongs to the next: "lesion at the splenic flexure", "anemia secondary to"."""
    goes_on = np.append((pieces.initial_kinds != MARK) & ~pieces.among(f"{STOP_WORDS} and or with is was"), False)
    goes_on[pieces.first_pieces] = False
    gives_cause = pieces.among("secondary")[stops - 1] & pieces.among_at("to", stops - 1, 1)
    return np.asarray((pieces.among(_adjectives())[stops - 1] & goes_on[stops]) | gives_cause)


@cache
def _adjectives() -> str:
    return " ".join(
        word for word, noun in equivalents().items() if word != noun and word.endswith(("al", "ic", "ar", "ary"))
    )


@cache
def _everyday_words(table: str) -> str:
    return " ".join(word + plural for word in words_of(table).split() for plural in ("", "s", "es"))


def _everyday(layout: Layout, matches: Matches, tables: RuleTables) -> Flags:
    """Matches of an everyday word that its context does not support, as "ALL" among lower case or "lead level" do."""
    pieces = layout.pieces
    suspect = pieces.among(_everyday_words(tables.everyday))[matches.firsts] & (matches.stops - matches.firsts == 1)
    at, closeness = matches.firsts[suspect], matches.closeness[suspect]
    start, stop = layout.sentence_around(at)
    lower_before = counts_before(pieces.initial_kinds == LOWER)
    capitals = pieces.shouted(at) & (lower_before[stop] > lower_before[start]) & (closeness == CASED)
    capitals &= ~pieces.among_at(":", at, 1)  # "ALL:" heads the allergies.
    measure = pieces.among(MEASURE_WORDS)
    number = pieces.initial_kinds.take(at + 1, mode="clip") == DIGIT
    measured = (measure.take(at + 1, mode="clip") & (at + 1 < stop)) | (
        number & measure.take(at + 2, mode="clip") & (at + 2 < stop)
    )
    suspect[suspect] = ~(capitals | (measured & (closeness <= LOWERED)))
    return np.asarray(suspect)


def _best_senses(matches: Matches, weights: NDArray[np.float32]) -> Matches:
    """Sorts spans by start, longest first, and keeps each one's closest and then heaviest senses."""
    sizes = matches.stops - matches.firsts
    spans = matches.firsts * (sizes.max(initial=0) + 1) - sizes
    senses = (matches.closeness * 2 + (weights == 0)) * (matches.concepts.max(initial=0) + 1) + matches.concepts
    order = np.argsort(spans * (senses.max(initial=0) + 1) + senses)
    matches, weights = matches.take(order), weights[order]
    best = span_leaders(matches)
    kept = (matches.closeness == matches.closeness[best]) & (weights == weights[best])
    kept[1:] &= (best[1:] != best[:-1]) | (matches.concepts[1:] != matches.concepts[:-1])
    return matches.take(kept)


def _longest(matches: Matches) -> Matches:
    """Keep one of each set of overlapping spans.

    Of overlapping spans the longer wins, then one in the name's own order, then the later, which holds the head.
    """
    leaders = span_leaders(matches)
    rows = np.flatnonzero(leaders == np.arange(len(leaders)))
    rows = rows[np.diff(np.maximum.accumulate(matches.stops[rows]), prepend=0) > 0]  # Not inside another
    firsts, stops = matches.firsts[rows], matches.stops[rows]
    overlaps = np.append(stops[:-1] > firsts[1:], False)[: len(rows)]
    contested = overlaps | np.roll(overlaps, 1)
    kept = np.zeros(len(leaders), bool)
    kept[rows[~contested]] = True
    taken: set[int] = set()
    order = np.lexsort((-firsts, firsts - stops, matches.closeness[rows] == REORDERED))
    for row in order[contested[order]].tolist():
        span = range(firsts[row], stops[row])
        if taken.isdisjoint(span):
            taken.update(span)
            kept[rows[row]] = True
    # A loser may have held a shorter name that is still free.
    lost = np.zeros(int(matches.stops.max(initial=0)) + 1, bool)
    lost[expand(firsts[~kept[rows]], stops[~kept[rows]])[1]] = True
    for row in np.flatnonzero(lost[matches.firsts] & (leaders == np.arange(len(leaders)))).tolist():
        span = range(matches.firsts[row], matches.stops[row])
        if taken.isdisjoint(span):
            taken.update(span)
            kept[row] = True
    return matches.take(kept[leaders])
