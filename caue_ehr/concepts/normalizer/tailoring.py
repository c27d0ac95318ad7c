"""A tagger that follows annotated documents: it gains their wordings, and loses the names that misled it there."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from caue_ehr.concepts.normalizer.annotations import Document
from caue_ehr.concepts.tagger import Tagger
from caue_ehr.concepts.vocabularies.merging import cede_title, merge_keys
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary

MIN_PRECISION = 0.5


def tailored_tagger(vocabulary: Vocabulary, documents: Sequence[Document]) -> Tagger:
    """A tagger fitted to annotated documents. The documents' ids are the vocabulary's own."""
    if not documents:
        return Tagger.of(vocabulary)
    marked = [
        (number, mention.text, mention.concept_ids[0])
        for number, document in enumerate(documents)
        for mention in document.annotations
        if mention.concept_ids and len(mention.concept_ids) == len(mention.spans) == 1
    ]
    keys = merge_keys([text for _, text, _ in marked])
    votes: dict[int, Counter[str]] = defaultdict(Counter)
    for key, _, concept_id in dict.fromkeys(
        (key, number, concept) for key, (number, _, concept) in zip(keys, marked, strict=True)
    ):
        votes[key][concept_id] += 1
    owners: dict[int, str | None] = {key: counts.most_common(1)[0][0] for key, counts in votes.items()}
    wordings = defaultdict(list)
    for _, text, concept_id in marked:
        wordings[concept_id].append(text)
    extended = _renamed(vocabulary, wordings, owners)
    return Tagger.of(_renamed(extended, {}, dict.fromkeys(_misleading(Tagger.of(extended), documents))))


def _misleading(tagger: Tagger, documents: Sequence[Document]) -> list[int]:
    """The names whose concept was mostly not among those marked in the documents where they were found."""
    found = []
    for number, document in enumerate(documents):
        gold = {key for mention in document.annotations for key in mention.concept_ids or ()}
        found += [(mention.text, number, mention.concept_id in gold) for mention in tagger.tag(document.text)]
    uses: dict[int, dict[int, bool]] = defaultdict(dict)
    for key, (_, number, right) in zip(merge_keys([text for text, _, _ in found]), found, strict=True):
        uses[key][number] = right
    return [key for key, right in uses.items() if sum(right.values()) < MIN_PRECISION * len(right)]


def _renamed(vocabulary: Vocabulary, more: Mapping[str, list[str]], owners: Mapping[int, str | None]) -> Vocabulary:
    """With more names, of which each that has an owner stays with that concept alone."""
    concepts = [replace(concept, names=concept.names + more.get(concept.concept_id, [])) for concept in vocabulary]
    keys = iter(merge_keys([name for concept in concepts for name in concept.names]))
    for concept in concepts:
        kept = [owners.get(next(keys), concept.concept_id) == concept.concept_id for _ in concept.names]
        concept.names = [name for at, name in enumerate(concept.names) if kept[at] or not at]
        if not kept[0]:
            cede_title(concept)
    return Vocabulary.of(concepts, vocabulary.versions)
