"""Fits a normalizer, and a tagger, to a vocabulary and any annotated documents."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from caue_ehr.concepts.normalizer.annotations import Document
from caue_ehr.concepts.normalizer.candidate_evidence import CandidateFeatures
from caue_ehr.concepts.normalizer.cases import training_cases
from caue_ehr.concepts.normalizer.ids import ConceptIds, answered_documents
from caue_ehr.concepts.normalizer.model import Normalizer
from caue_ehr.concepts.normalizer.names import Example, Names, content_words
from caue_ehr.concepts.normalizer.normalizer_manifest import FitCounts, NormalizerManifest
from caue_ehr.concepts.normalizer.published_ranker import PublishedRanker
from caue_ehr.concepts.normalizer.queries import MentionQuery, document_queries
from caue_ehr.concepts.normalizer.ranker import train_scorer
from caue_ehr.concepts.normalizer.tailoring import tailored_tagger
from caue_ehr.concepts.normalizer.word_encoder import train_attention, train_encoder
from caue_ehr.concepts.status.teaching import read_lessons, taught
from caue_ehr.concepts.tagger import TAGGER_FOLDER, configured_vocabulary
from caue_ehr.concepts.vocabularies.vocabulary import Vocabulary
from caue_ehr.config.concepts import FitConfig
from caue_ehr.storage.outputs import FolderOutput
from caue_ehr.storage.overlap import Paths
from caue_ehr.storage.places import LocalPlace

logger = logging.getLogger(__name__)


def fit_folder(
    train: Sequence[Path], output: Path, config: FitConfig, overwrite: bool = False, statuses: Path | None = None
) -> NormalizerManifest:
    """Writes the model and returns its manifest. `statuses` is a table that teaches the tagger's reader of status."""
    inputs: Paths = [*train, *config.input_paths(), *filter(None, [statuses])]
    with FolderOutput(LocalPlace.at(output), NormalizerManifest, overwrite, inputs).staged() as result:
        lessons = read_lessons(statuses, config.encoding) if statuses else []
        vocabulary = configured_vocabulary(config.concepts, config.encoding)
        ids = ConceptIds(vocabulary)
        read = [document for path in train for document in answered_documents(path, ids, config.encoding)]
        documents = list({(document.document_id, document.text): document for document in read}.values())
        answers = [mention.concept_ids or () for document in documents for mention in document.annotations]
        logger.info("Fitting to %d concepts and %d mentions.", len(vocabulary), len(answers))
        tagger = tailored_tagger(vocabulary, documents).corrected(config.concepts, config.encoding)
        tagger, scores = taught(tagger, lessons, config.seed) if lessons else (tagger, None)
        tagger.save(result.local / TAGGER_FOLDER)
        fit_normalizer(vocabulary, documents, config).save(result.local)
        counts = FitCounts(
            concepts=len(vocabulary),
            documents=len(documents),
            mentions=len(answers),
            mentions_with_unknown_id=sum(not all(map(ids.find, answer)) for answer in answers),
        )
        return NormalizerManifest(settings=config, versions=vocabulary.versions, counts=counts, reader=scores).write(
            result
        )


def fit_normalizer(vocabulary: Vocabulary, documents: Sequence[Document], config: FitConfig) -> Normalizer:
    rng, is_published = np.random.default_rng(config.seed), config.ranker != "learned"
    examples: dict[Example, None] = {}
    for number, document in enumerate(documents):
        for mention, query in zip(document.annotations, document_queries(document), strict=True):
            for text in (mention.text,) if is_published else (mention.text, query.text):
                examples[Example(text, mention.concept_ids or (), number, text == mention.text)] = None
    names = Names(vocabulary, list(examples))
    mentions = [
        [
            (MentionQuery(mention.text) if is_published else query, names.answer_of[mention.concept_ids or ()])
            for mention, query in zip(document.annotations, document_queries(document, names), strict=True)
            if content_words(query.text)
        ]
        for document in documents
    ]
    cases = training_cases(names, mentions, rng)
    # The learned ranker must see how far word vectors can be trusted on wordings that they were not trained on.
    usable = np.ones(len(names.texts), bool) if is_published else names.votes == 0
    for case in cases:
        usable[case.hidden] &= is_published and case.document >= 0
    encoder, scorer = train_encoder(names, usable, rng), None
    if config.ranker == "attention":
        lessons = list(map(PublishedRanker(names, encoder).lesson, cases))
        encoder.attention = train_attention(encoder, names, lessons, rng)
    elif config.ranker == "learned":
        scorer = train_scorer(CandidateFeatures(names, encoder), cases, rng)
    return Normalizer(vocabulary, list(examples), encoder, scorer)
