"""All that the tagger finds in one note: sentences, mentions, quantities and the relations between them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np

from caue_ehr.concepts.mention import Mention
from caue_ehr.concepts.quantities import Quantity, find_quantities
from caue_ehr.concepts.relations import Relation, is_measured, quantity_relations, treatments
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary


@dataclass(frozen=True)
class Reading:
    sentences: list[tuple[int, int]]
    mentions: list[Mention]
    quantities: list[Quantity]
    relations: list[Relation]

    def mention_at(self, start: int, end: int) -> Mention | None:
        """The mention that overlaps this span most, and of equals the last, which is the head of a noun phrase."""
        touched = _touching(self.mentions, start, end)
        return max(touched[::-1], key=lambda mention: min(mention.end, end) - max(mention.start, start), default=None)


def complete(text: str, sentences: list[tuple[int, int]], mentions: list[Mention], vocabulary: Vocabulary) -> Reading:
    found = find_quantities(text, [mention.end for mention in mentions if is_measured(mention)])
    # An abnormal result spans its test and its value, and those two are what is related.
    named = [next(group) for _, group in groupby(mentions, lambda mention: mention.start)]
    quantities = [quantity for quantity in found if not _touching(named, quantity.start, quantity.end)]
    by_sentence = defaultdict(list)
    for quantity in quantities:
        by_sentence[bisect_right(sentences, quantity.start, key=lambda span: span[0]) - 1].append(quantity)
    concept_ids = list({mention.concept_id for mention in mentions})
    rows = dict(zip(concept_ids, vocabulary.rows(concept_ids).tolist(), strict=True))

    @cache
    def with_ancestors(concept_id: str, column: str) -> set[str]:
        values = vocabulary.column(column).take(vocabulary.with_ancestors(np.array([rows[concept_id]])))
        return set((values.flatten() if column == "treats" else values).to_pylist())

    def known(drug: Mention, problem: Mention) -> bool:
        uses = with_ancestors(drug.concept_id, "treats")
        return bool(uses) and not uses.isdisjoint(with_ancestors(problem.concept_id, "concept_id"))

    relations: list[Relation] = []
    for sentence, group in groupby(named, lambda mention: mention.sentence):
        own = list(group)
        related = [*quantity_relations(text, own, by_sentence[sentence]), *treatments(text, own, known)]
        relations += sorted(related, key=lambda relation: (relation.source.start, relation.target.start))
    return Reading(sentences, mentions, quantities, relations)


def _touching(mentions: Sequence[Mention], start: int, end: int) -> Sequence[Mention]:
    first = bisect_right(mentions, start, key=lambda mention: mention.end)
    return mentions[first : bisect_left(mentions, end, key=lambda mention: mention.start)]
