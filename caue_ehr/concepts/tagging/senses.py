"""Settles a name with several senses by its context: personalized PageRank, and the similarity of word vectors."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.concepts.tagging.dictionary import Matches, span_leaders
from caue_ehr.concepts.tagging.keys import KeyedWords
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.text.pieces import Ints, Pieces, expand

DAMPING = 0.85
STEPS = 5
SMALLEST_RANK = 2e-4  # Keeps a walk local, whatever the vocabulary's size.
NEIGHBOURS = 40
MENTION_WINDOW = 12
WORD_WINDOW = 15
WORD_SLOTS = 2**20
MAX_PROFILES = 100_000

_Row = tuple[NDArray[np.int32], NDArray[np.float64]]


class SenseChooser:
    """Chooses among a name's senses.

    The graph has no direction, so a walk from a sense gives that sense's rank under any context, up to degrees.

    That makes one walk for each sense, kept for the life of the process, in place of one for each mention.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._profiles: dict[int, tuple[_Row, _Row]] = {}

    def choose(self, words: KeyedWords, matches: Matches) -> Matches:
        """One sense for each span. With no evidence, it is the one with the most links."""
        leaders = span_leaders(matches)
        ambiguous = np.bincount(leaders, minlength=len(leaders))[leaders] > 1
        if not ambiguous.any():
            return matches
        senses, certain = matches.take(ambiguous), matches.take(~ambiguous)
        distinct, sense_ids = np.unique(senses.concepts, return_inverse=True)
        ranks, vectors = self._profile_matrices(distinct)
        pieces, spans = words.pieces, leaders[ambiguous]

        rows, near, weights = _window(pieces, senses.firsts, certain.firsts, MENTION_WINDOW)
        by_graph = _weighted_sums(ranks, sense_ids, rows, certain.concepts[near], weights)
        rows, near, weights = _window(pieces, senses.firsts, words.positions, WORD_WINDOW)
        weights *= _telling(words)[near] & (words.positions[near] != senses.firsts[rows])
        by_words = _weighted_sums(vectors, sense_ids, rows, _slots(words)[near], weights)

        scores = by_graph / (np.bincount(spans, by_graph)[spans] + 1e-5)
        scores += by_words / (np.bincount(spans, by_words)[spans] + 0.05)
        order = np.lexsort((-self._graph[1][senses.concepts], -scores, spans))
        winners = np.flatnonzero(ambiguous)[order[np.diff(spans[order], prepend=-1) > 0]]
        return matches.take(np.sort(np.concatenate([np.flatnonzero(~ambiguous), winners])))

    @cached_property
    def _graph(self) -> tuple[sparse.csr_array, NDArray[np.float64]]:
        """Transition probabilities over parents and treatments, and each concept's degree."""
        ends = np.concatenate([self._vocabulary.links(name) for name in ("parents", "treats")], axis=1)
        sources, targets = np.concatenate([ends, ends[::-1]], axis=1)
        size = len(self._vocabulary)
        degrees = np.bincount(sources, minlength=size).clip(1).astype(float)
        return sparse.csr_array((1 / degrees[sources], (sources, targets)), shape=(size, size)), degrees

    def _profile_matrices(self, senses: Ints) -> tuple[sparse.csr_array, sparse.csr_array]:
        profiles = self._profiles if len(self._profiles) < MAX_PROFILES else {}
        if new := [sense for sense in senses.tolist() if sense not in profiles]:
            ranks, vectors = self._walk(np.array(new))
            profiles.update(zip(new, zip(_rows(ranks), _rows(vectors), strict=True), strict=True))
        self._profiles = profiles
        rank_rows, vector_rows = zip(*(profiles[sense] for sense in senses.tolist()), strict=True)
        return _matrix(rank_rows, len(self._vocabulary)), _matrix(vector_rows, WORD_SLOTS)

    def _walk(self, senses: Ints) -> tuple[sparse.csr_array, sparse.csr_array]:
        """For each sense: the ranks of other concepts, and a unit vector of the words of its closest concepts."""
        transitions, degrees = self._graph
        step = sparse.csr_array((np.ones(len(senses)), (np.arange(len(senses)), senses)), (len(senses), len(degrees)))
        ranks = step.copy()
        for _ in range(STEPS):
            step = DAMPING * (step @ transitions)
            step.data[step.data < SMALLEST_RANK] = 0
            step.eliminate_zeros()
            ranks += step
        closest = _matrix(
            tuple(
                (columns[top], values[top])
                for columns, values in _rows(ranks)
                for top in [np.lexsort((columns, -values))[:NEIGHBOURS]]
            ),
            len(degrees),
        )
        concepts = np.unique(closest.indices)
        words = KeyedWords(Pieces(self._vocabulary.preferred_names.take(concepts).to_pylist()), marks=False)
        owners = words.pieces.text_ids[words.positions]
        named = sparse.csr_array((_telling(words).astype(float), (owners, _slots(words))), (len(concepts), WORD_SLOTS))
        vectors = closest[:, concepts] @ named
        lengths = np.sqrt((vectors * vectors).sum(axis=1)).clip(1e-12)
        vectors.data /= np.repeat(lengths, np.diff(vectors.indptr))
        ranks.data /= degrees[ranks.indices]
        return ranks, vectors


def _slots(words: KeyedWords) -> Ints:
    return (words.stems % np.uint64(WORD_SLOTS)).astype(np.int64)


def _telling(words: KeyedWords) -> NDArray[np.bool_]:
    pieces = words.pieces
    vague = pieces.among("with without other disease diseases disorder disorders abnormal abnormality")
    return np.asarray(((pieces.lengths > 3) & ~vague)[words.positions])


def _window(pieces: Pieces, centres: Ints, positions: Ints, size: int) -> tuple[Ints, Ints, NDArray[np.float64]]:
    """Each centre beside the nearest positions in its own text, with a weight that falls with distance."""
    at, text_ids = np.searchsorted(positions, centres), pieces.text_ids[centres]
    first, stop = (np.searchsorted(positions, pieces.first_pieces[text_ids + side]) for side in (0, 1))
    rows, near = expand(np.maximum(at - size, first), np.minimum(at + size, stop))
    return rows, near, 1 / (1 + np.abs(positions[near] - centres[rows]) / 4)


def _weighted_sums(
    matrix: sparse.csr_array, sense_ids: Ints, rows: Ints, columns: Ints, weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    values = matrix[sense_ids[rows], columns] if len(rows) else 0
    return np.bincount(rows, weights * values, minlength=len(sense_ids)).astype(np.float64)


def _rows(matrix: sparse.csr_array) -> list[_Row]:
    matrix.sort_indices()
    return list(zip(*(np.split(part, matrix.indptr[1:-1]) for part in (matrix.indices, matrix.data)), strict=True))


def _matrix(rows: tuple[_Row, ...], width: int) -> sparse.csr_array:
    columns, values = zip(*rows, strict=True)
    bounds = np.cumsum([0, *map(len, columns)])
    return sparse.csr_array((np.concatenate(values), np.concatenate(columns), bounds), (len(rows), width))
