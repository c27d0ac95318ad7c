"""Level 11 as published: 15 + 15 candidates by the cosine of mean word vectors, then attention pooling."""

import numpy as np
import torch

from caue_ehr.concepts.normalizer.cases import Case, Choice
from caue_ehr.concepts.normalizer.names import Names, content_words
from caue_ehr.concepts.normalizer.queries import MentionQuery
from caue_ehr.concepts.normalizer.spaces import Floats, Space
from caue_ehr.concepts.normalizer.word_encoder import WordEncoder, pool
from caue_ehr.text.pieces import Flags, Ints

CANDIDATES = 15  # From each of the two dictionaries


class PublishedRanker:
    def __init__(self, names: Names, encoder: WordEncoder) -> None:
        self._names, self._encoder = names, encoder
        self._vectors = encoder.vectors(list(names.words))
        self._space = Space(names, self._vectors)

    def candidates(self, text: str, hidden: Ints | None = None) -> tuple[Ints, Floats]:
        """Answers, and every name's cosine. A name of the subset needs one of the mention's words, any other all."""
        names, words = self._names, content_words(text)
        has = np.zeros(len(names.words), np.float32)
        has[[names.words[word] for word in words if word in names.words]] = 1
        shared = names.bags @ has
        cosines, _ = self._space.compare(self._encoder.vectors(words))
        if hidden is not None:
            shared[hidden], cosines[hidden] = 0, -1
        answers = []
        for fits in (names.in_subset & (shared > 0), ~names.in_subset & (shared >= max(1, len(words)))):
            found = np.unique(names.owners[fits])
            best = np.maximum.reduceat(cosines, names.bounds[:-1])[found]
            answers.append(found[np.argsort(-best, kind="stable")[:CANDIDATES]])
        return np.concatenate(answers), cosines

    def choose(self, query: MentionQuery) -> Choice | None:
        """The answer of the closest name. Among equals, the one whose other names are closer."""
        names, words = self._names, dict[str, int]()
        answers, _ = self.candidates(query.text)
        if not len(answers):
            return None
        attention = torch.from_numpy(self._encoder.attention)
        own = pool(Names.bags_of([query.text], words), self._encoder.vectors(list(words)), attention)[0]
        ranked = []
        for answer in answers.tolist():
            rows = names.of(answer)
            cosines = (pool(names.bags[rows], self._vectors, attention) @ own).numpy().round(5)
            ranked.append((np.sort(cosines)[::-1].tolist(), -answer, int(rows[cosines.argmax()])))
        scores, answer, name = max(ranked)
        return Choice(-answer, name, scores[0])

    def lesson(self, case: Case) -> tuple[str, Ints, Flags]:
        """The best name of each candidate and of the right answer, and which that is."""
        candidates, cosines = self.candidates(case.query.text, case.hidden)
        answers = np.union1d(candidates, [case.answer])
        rows = [rows[cosines[rows].argmax()] for rows in map(self._names.of, answers.tolist())]
        return case.query.text, np.array(rows), answers == case.answer
