"""The default recipe's features: stems, concepts, and the concepts above them."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.features.content import Content, distinct, look_up
from caue_ehr.features.ragged import Floats, Ints, Ragged, owners
from caue_ehr.features.word_stems import content_stems, stems_of
from caue_ehr.recipes.pooled.weighting import COUNTING, Counting


class Hierarchy:
    """The concepts that a mention counts for. Without a vocabulary, that is its own alone."""

    def __init__(self, vocabulary: Vocabulary | None) -> None:
        self.vocabulary = vocabulary
        self._parents: dict[str, list[str]] = {}
        self._lineages: dict[str, list[str]] = {}

    def lineages(self, concept_ids: Sequence[str]) -> list[list[str]]:
        if self.vocabulary is not None and (new := set(concept_ids) - self._parents.keys()):
            table = self.vocabulary.table(new)
            self._parents |= zip(table["concept_id"].to_pylist(), table["parents"].to_pylist(), strict=True)
        return [self._lineages.get(concept) or self._lineage(concept) for concept in concept_ids]

    def _lineage(self, concept: str) -> list[str]:
        found, newest = {concept}, {concept}
        while newest:
            newest = {parent for child in newest for parent in self._parents.get(child, ())} - found
            found |= newest
        self._lineages[concept] = sorted(found)
        return self._lineages[concept]


class Features:
    """Columns run through the stems, then the concepts."""

    def __init__(
        self, stems: Iterable[str], concepts: Iterable[str], hierarchy: Hierarchy, counting: Counting = COUNTING
    ) -> None:
        self.stem_columns = {stem: column for column, stem in enumerate(stems)}
        self.concept_columns = {concept: column for column, concept in enumerate(concepts, len(self.stem_columns))}
        self.hierarchy, self.counting = hierarchy, counting
        self.size = len(self.stem_columns) + len(self.concept_columns)
        self._counted_for: dict[str, list[int]] = {}

    def of_words(self, words: Sequence[str]) -> Ints:
        """Each word's column, or -1."""
        return look_up((stems_of if self.counting.counts_stop_words else content_stems)(words), self.stem_columns)

    def of_concepts(self, concept_ids: Sequence[str]) -> sparse.csr_array:
        """A row for each concept, with a 1 in the columns that its mention counts for."""
        known, new = self.concept_columns, list(set(concept_ids) - self._counted_for.keys())
        for concept, lineage in zip(new, self.hierarchy.lineages(new), strict=True):
            self._counted_for[concept] = [known[c] for c in lineage if c in known]
        rows = Ragged.of([self._counted_for[concept] for concept in concept_ids])
        return tally(owners(rows.lengths), rows.values, np.ones(len(rows.values), np.float32), (len(rows), self.size))

    def counts(
        self, content: Content, token_row: Ints, mention_row: Ints, rows: int, weight: Floats | None = None
    ) -> sparse.csr_array:
        """The count of every feature in each group of tokens and mentions. `weight` overrules the sentences' own."""
        weight = self.counting.sentence_weights(content) if weight is None else weight
        columns = self.of_words(content.words).take(content.sentences.values)
        words = tally(token_row, columns, np.repeat(weight, content.sentences.lengths), (rows, self.size))
        ids, mention_id = distinct(content.mentions["concept_id"])
        mentions = tally(mention_row, mention_id, weight[content.mention_sentence], (rows, len(ids)))
        return words + (mentions @ self.of_concepts(ids)).tocsc().tocsr()

    def patient_counts(self, content: Content, weight: Floats | None = None) -> sparse.csr_array:
        return self.counts(content, *content.spread(content.patient), len(content.patient_ids), weight)


def tally(rows: Ints, columns: Ints, weights: Floats, shape: tuple[int, int]) -> sparse.csr_array:
    """The sum of the weights in each cell. Column -1 is left out."""
    known = np.flatnonzero(columns >= 0)
    cells = rows.take(known).astype(np.int32), columns.take(known).astype(np.int32)
    # Rows come nearly in order, so by way of columns there is almost nothing to sort.
    return sparse.csc_array((weights.take(known), cells), shape).tocsr()
