"""The ids of annotations, as the vocabulary spells them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from caue_ehr.concepts.normalizer.annotations import Document, read_documents
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.errors import CaueError


class ConceptIds:
    """Finds a concept by any of its ids.

    An alternate id stands for its concept, and a prefix such as MESH: may be missing on either side.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        own = vocabulary.column("concept_id").to_pylist()
        rows, others = vocabulary.flat("other_ids")
        self._known = {other: own[row] for row, other in zip(rows[::-1], others.to_pylist()[::-1], strict=True)}
        self._known |= {key: key for key in own}
        self._bare = {key.rpartition(":")[2]: concept for key, concept in self._known.items() if ":" in key}

    def find(self, key: str) -> str | None:
        return self._known.get(key) or self._known.get(key.rpartition(":")[2]) or self._bare.get(key)

    def canonical(self, keys: Iterable[str]) -> tuple[str, ...]:
        """These ids as the vocabulary spells them. An id that the vocabulary lacks stays as it is."""
        return tuple(sorted({self.find(key) or key for key in keys}))


def answered_documents(path: Path, ids: ConceptIds, encoding: str) -> list[Document]:
    """Documents whose every mention has an answer, in the vocabulary's own ids."""
    documents = read_documents(path, encoding)
    answers = [mention.concept_ids for document in documents for mention in document.annotations]
    if not answers or None in answers:
        raise CaueError(f"{path}: {answers.count(None)} of {len(answers)} mentions have no id. Write -1 for none.")
    if not any(ids.find(key) for answer in answers for key in answer or ()):
        raise CaueError(f"{path}: none of its concept ids is in the vocabulary.")
    for document in documents:
        document.annotations = [
            replace(mention, concept_ids=ids.canonical(mention.concept_ids or ())) for mention in document.annotations
        ]
    return documents
