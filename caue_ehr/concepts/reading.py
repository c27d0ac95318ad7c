"""All that the tagger finds in one note: sentences, mentions, facts, quantities and relations."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np

from caue_ehr.concepts.facts.drug_lists import WITHOUT_NAMES
from caue_ehr.concepts.facts.fact import Fact
from caue_ehr.concepts.mention import Mention
from caue_ehr.concepts.relations import Quantity, Relation, treatments
from caue_ehr.concepts.roles import Role, role_of
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary

MAX_TIME_GAP = 80  # In characters


@dataclass(frozen=True)
class Reading:
    sentences: list[tuple[int, int]]
    mentions: list[Mention]
    quantities: list[Quantity]
    relations: list[Relation]
    facts: list[Fact]

    def mention_at(self, start: int, end: int) -> Mention | None:
        """The mention that overlaps this span most, and of equals the last, which is the head of a noun phrase."""
        touched = _touching(self.mentions, start, end)
        return max(touched[::-1], key=lambda mention: min(mention.end, end) - max(mention.start, start), default=None)


def complete(
    text: str,
    sentences: list[tuple[int, int]],
    mentions: list[Mention],
    facts: list[Fact],
    times: list[tuple[int, int]],
    vocabulary: Vocabulary,
) -> Reading:
    """`times` are the spans of all dates and times, also of those that no fact has."""
    # An abnormal result spans its test and its value, and those two are what is related.
    named = [next(group) for _, group in groupby(mentions, lambda mention: mention.start)]
    links = _quantity_links(text, sentences, mentions, facts, times)
    relations = [Relation(own.kind, mentions[at], own) for own, at in links if at is not None]
    concept_ids = list({mention.concept_id for mention in mentions})
    rows = dict(zip(concept_ids, vocabulary.rows(concept_ids).tolist(), strict=True))

    @cache
    def with_ancestors(concept_id: str, column: str) -> set[str]:
        values = vocabulary.column(column).take(vocabulary.with_ancestors(np.array([rows[concept_id]])))
        return set((values.flatten() if column == "treats" else values).to_pylist())

    def known(drug: Mention, problem: Mention) -> bool:
        uses = with_ancestors(drug.concept_id, "treats")
        return bool(uses) and not uses.isdisjoint(with_ancestors(problem.concept_id, "concept_id"))

    for _, group in groupby(named, lambda mention: mention.sentence):
        relations += treatments(text, list(group), known)
    relations.sort(key=lambda relation: (relation.source.start, relation.target.start))
    return Reading(sentences, mentions, list(dict.fromkeys(own for own, _ in links)), relations, facts)


def _quantity_links(
    text: str,
    sentences: list[tuple[int, int]],
    mentions: list[Mention],
    facts: list[Fact],
    times: list[tuple[int, int]],
) -> list[tuple[Quantity, int | None]]:
    """Each quantity in order, beside the place of a mention that has it."""
    links: dict[tuple[Quantity, int | None], None] = {}
    lengths = {end: start for start, end in times}
    # A blood pressure is two facts and one quantity, and the length of a course is a time of its own.
    pairs = {own.amount_end + 1: own for own in facts if own.amount_end and text.startswith("/", own.amount_end)}
    joined = {(own.start, own.amount_start) for own in facts if own.amount_start in pairs}
    for fact in facts:
        first = pairs.get(fact.amount_start or -1)
        start, end = first.amount_start if first and first.start == fact.start else fact.amount_start, fact.amount_end
        if (
            fact.kind
            and start is not None
            and end
            and fact.concept_id not in WITHOUT_NAMES
            and (fact.start, end + 1) not in joined
        ):
            end = lengths[end] - 1 if fact.days and lengths.get(end, 0) > start else end
            links[Quantity(fact.kind, start, end, text[start:end]), fact.mention] = None
        if fact.date_start is not None and fact.date_end is not None:
            links[
                Quantity("time", fact.date_start, fact.date_end, text[fact.date_start : fact.date_end]), fact.mention
            ] = None
    taken = {at for own, _ in links for at in range(own.start, own.end)}
    for start, end in times:
        if taken.isdisjoint(range(start, end)) and not _touching(mentions, start, end):
            taken.update(range(start, end))
            sentence = bisect_right(sentences, start, key=lambda span: span[0]) - 1
            after = bisect_left(mentions, start, key=lambda mention: mention.start)
            gaps = {
                at: max(own.start, start) - min(own.end, end)
                for at in range(max(0, after - 3), min(after + 3, len(mentions)))
                if (own := mentions[at]).sentence == sentence and role_of(own.types) & ~(Role.SITE | Role.ORGANISM)
            }
            nearest = min((at for at in gaps if gaps[at] <= MAX_TIME_GAP), key=gaps.__getitem__, default=None)
            links[Quantity("time", start, end, text[start:end]), nearest] = None
    return sorted(links, key=lambda link: link[0].start)


def _touching(mentions: Sequence[Mention], start: int, end: int) -> Sequence[Mention]:
    first = bisect_right(mentions, start, key=lambda mention: mention.end)
    return mentions[first : bisect_left(mentions, end, key=lambda mention: mention.start)]
