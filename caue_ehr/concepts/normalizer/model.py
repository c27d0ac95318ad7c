"""The fitted normalizer."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from caue_ehr.concepts.normalizer.annotations import MAX_MENTION_CHARACTERS, Annotation, Document
from caue_ehr.concepts.normalizer.candidate_evidence import CandidateFeatures
from caue_ehr.concepts.normalizer.cases import Choice
from caue_ehr.concepts.normalizer.levels import RANKED
from caue_ehr.concepts.normalizer.names import Example, Names, content_words
from caue_ehr.concepts.normalizer.normalizer_manifest import NormalizerManifest
from caue_ehr.concepts.normalizer.published_ranker import PublishedRanker
from caue_ehr.concepts.normalizer.queries import MentionQuery, document_queries, split_composite
from caue_ehr.concepts.normalizer.ranker import LearnedRanker, Scorer
from caue_ehr.concepts.normalizer.word_encoder import WordEncoder
from caue_ehr.concepts.tagger_files import VOCABULARY_FILE
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.config.concepts import LinkConfig
from caue_ehr.errors import CaueError
from caue_ehr.storage.damage import stored_file

WORDS_FILE = "words.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class Linking:
    concept_ids: tuple[str, ...]
    """Several for a composite mention, and none for "no concept"."""
    level: int
    score: float
    matched_name: str | None


NO_LINK = Linking((), RANKED, 0.0, None)


class Normalizer:
    def __init__(
        self, vocabulary: Vocabulary, examples: Sequence[Example], encoder: WordEncoder, scorer: Scorer | None
    ) -> None:
        """Without a scorer it is the published system."""
        self.vocabulary, self.examples = vocabulary, examples
        self._encoder, self._scorer = encoder, scorer

    @cached_property
    def names(self) -> Names:
        return Names(self.vocabulary, self.examples)

    @cached_property
    def _ranker(self) -> LearnedRanker | PublishedRanker:
        if self._scorer is None:
            return PublishedRanker(self.names, self._encoder)
        return LearnedRanker(CandidateFeatures(self.names, self._encoder), self._scorer)

    def link(self, mention: str, context: str = "", config: LinkConfig | None = None) -> Linking:
        """Link one mention to its concept. `context` is the text that the mention comes from."""
        if len(mention) > MAX_MENTION_CHARACTERS:
            raise CaueError(f"A mention is longer than {MAX_MENTION_CHARACTERS:,} characters, the limit.")
        return self.link_document(Document("", context, [Annotation(((0, 0),), mention, None)]), config)[0]

    def link_document(self, document: Document, config: LinkConfig | None = None) -> list[Linking]:
        """One for each annotation. Their own ids are not read."""
        written = [annotation.text for annotation in document.annotations]
        queries = list(map(MentionQuery, written)) if self._scorer is None else document_queries(document, self.names)
        distinct = {query.text: query for query in queries}
        links = {text: self._link(query) for text, query in distinct.items()}
        least = (config or LinkConfig()).min_score
        found = [links[query.text] for query in queries]
        return [
            link if link.level < RANKED or link.score >= least else replace(NO_LINK, score=link.score) for link in found
        ]

    def _link(self, query: MentionQuery, may_split: bool = True) -> Linking:
        names, ranker = self.names, self._ranker
        level, tied = names.exact_match(query.text)
        if tied:
            answer = max(tied, key=lambda answer: names.answer_votes[answer])
            if len(tied) > 1 and isinstance(ranker, LearnedRanker):
                answer = ranker.choose(query, tied).answer
            score, name = tied[answer]
            return self._linked(Choice(answer, name, score), level)
        if not content_words(query.text):
            return NO_LINK
        if may_split and isinstance(ranker, LearnedRanker):
            closeness = lru_cache(ranker.evidence.closeness)
            parts = split_composite(query.text, closeness)
            if parts and np.mean(list(map(closeness, parts))) > closeness(query.text):
                links = [self._link(replace(query, text=part, short_form=""), may_split=False) for part in parts]
                concept_ids = tuple(sorted({key for link in links for key in link.concept_ids}))
                matched = " + ".join(dict.fromkeys(link.matched_name or "" for link in links))
                return Linking(concept_ids, RANKED, min(link.score for link in links), matched)
        choice = ranker.choose(query)
        return self._linked(choice, RANKED) if choice else NO_LINK

    def _linked(self, choice: Choice, level: int) -> Linking:
        return Linking(self.names.answers[choice.answer], level, round(choice.score, 4), self.names.texts[choice.name])

    def save(self, folder: Path) -> None:
        """Write the normalizer's files. Only names and weights are stored. The indexes are made again on loading."""
        self.vocabulary.write(folder / VOCABULARY_FILE)
        words = {"grams": self._encoder.grams, "examples": self.examples}
        (folder / WORDS_FILE).write_text(json.dumps(words), encoding="utf-8")
        scorer = {} if self._scorer is None else self._scorer.state_dict()
        weights = {f"scorer.{name}": tensor.numpy() for name, tensor in scorer.items()}
        save_file(weights | {"table": self._encoder.table, "attention": self._encoder.attention}, folder / WEIGHTS_FILE)

    @classmethod
    def load(cls, folder: Path | str) -> "Normalizer":
        """A folder from `caue concepts fit`."""
        folder = Path(folder)
        vocabulary = Vocabulary.read(folder / VOCABULARY_FILE, NormalizerManifest.open(folder).versions)
        with stored_file(folder / WORDS_FILE) as path:
            words = json.loads(path.read_bytes())
            grams, examples = (
                words["grams"],
                [Example(text, tuple(ids), *rest) for text, ids, *rest in words["examples"]],
            )
        with stored_file(folder / WEIGHTS_FILE) as path:
            weights = load_file(path)
            encoder = WordEncoder(grams, weights.pop("table"), weights.pop("attention"))
            if encoder.table.shape != (len(encoder.grams), len(encoder.attention)):
                raise ValueError(f"it does not fit {WORDS_FILE}")
            scorer = Scorer() if weights else None
            if scorer:
                scorer.load_state_dict({key.removeprefix("scorer."): torch.tensor(weights[key]) for key in weights})
        return cls(vocabulary, examples, encoder, scorer)
