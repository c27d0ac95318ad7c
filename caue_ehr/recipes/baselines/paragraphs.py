"""doc2user and usr2vec. In both a patient's vector predicts its words against sampled ones, which is gensim's DBOW."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from gensim.models.doc2vec import Doc2Vec, TaggedDocument
from gensim.models.doc2vec_inner import train_document_dbow

from caue_ehr.recipes.baselines.documents import BaselineInputs, Documents, Vectors, with_unit_spread

USR2VEC_NEGATIVES = 3


def doc2user(inputs: BaselineInputs) -> Vectors:
    return paragraph_vectors(inputs.words, inputs, inputs.config.dimensions)


def doc2user_with_concepts(inputs: BaselineInputs) -> Vectors:
    """The paragraph vectors of words and of concepts, side by side.

    Not centred, as doc2user is not: centring alone raises its retrieval, and Table 3 would credit the concepts.
    """
    half = inputs.config.dimensions // 2
    parts = (paragraph_vectors(documents, inputs, half) for documents in (inputs.words, inputs.concepts))
    return np.hstack([with_unit_spread(part, inputs.train) for part in parts])


def usr2vec(inputs: BaselineInputs) -> Vectors:
    return paragraph_vectors(inputs.words, inputs, inputs.config.dimensions, start=inputs.word_vectors)


def usr2vec_with_concepts(inputs: BaselineInputs) -> Vectors:
    """One patient vector predicts both its words and its concepts."""
    words, concepts = inputs.words, inputs.concepts
    both = Documents(
        np.concatenate([words.terms, "concept " + concepts.terms]),
        [
            [*own_words, *(ids + len(words.terms) for ids in own_concepts)]
            for own_words, own_concepts in zip(words.notes, concepts.notes, strict=True)
        ],
    )
    start = np.vstack([inputs.word_vectors, inputs.concept_vectors])
    return paragraph_vectors(both, inputs, inputs.config.dimensions, start)


def paragraph_vectors(documents: Documents, inputs: BaselineInputs, size: int, start: Vectors | None = None) -> Vectors:
    """Each patient's DBOW vector.

    With `start`, the predicted terms begin at these vectors, as in usr2vec. The rest is gensim's defaults.
    """
    config = inputs.config
    texts = _Tagged(documents, np.flatnonzero(inputs.train & documents.present).tolist())
    model = Doc2Vec(dm=0, vector_size=size, epochs=config.epochs, seed=config.seed, workers=config.threads)
    if start is not None:
        model.negative = USR2VEC_NEGATIVES
    if documents.counts[inputs.train].sum(axis=0).max() < model.min_count:
        model.min_count = 1
    model.build_vocab(texts)
    if start is not None:
        rows = {term: row for row, term in enumerate(documents.terms)}
        model.syn1neg[:] = _resized(start, size, config.seed)[[rows[term] for term in model.wv.index_to_key]]
    model.train(texts, total_examples=model.corpus_count, epochs=model.epochs)

    if not inputs.train.all():
        # An inferred vector differs in kind from a trained one, so a probe could not carry over from one to the other.
        return np.stack([_infer(model, documents.pieces(patient)) for patient in range(len(documents.notes))])
    vectors = np.zeros((len(documents.notes), size), dtype=np.float32)
    vectors[texts.patients] = model.dv.vectors
    return vectors


@dataclass(frozen=True)
class _Tagged:
    documents: Documents
    patients: list[int]

    def __iter__(self) -> Iterator[TaggedDocument]:
        for tag, patient in enumerate(self.patients):
            for piece in self.documents.pieces(patient):
                yield TaggedDocument(piece, [tag])


def _resized(vectors: Vectors, size: int, seed: int) -> Vectors:
    """A random rotation into `size` dimensions, which keeps every dot product unless it has to drop some."""
    side = max(size, vectors.shape[1])
    rotation = np.linalg.qr(np.random.default_rng(seed).standard_normal((side, side)))[0]
    return np.asarray(vectors @ rotation[: vectors.shape[1], :size], dtype=np.float32)


def _infer(model: Doc2Vec, pieces: list[list[str]]) -> Vectors:
    """Infer one patient's vector against a frozen model.

    gensim's `infer_vector` reads one piece only, and starts from Python's hash, which differs in each process.
    """
    vector = np.zeros((1, model.vector_size), dtype=np.float32)
    frozen = {"learn_words": False, "learn_hidden": False, "doctags_lockf": np.ones(1, dtype=np.float32)}
    for rate in np.linspace(model.alpha, model.min_alpha, model.epochs):
        for piece in pieces:
            train_document_dbow(model, piece, [0], rate, doctag_vectors=vector, **frozen)
    return vector.ravel()
