"""word2user: the mean of a patient's word vectors."""

from caue_ehr.baselines.documents import Inputs, Vectors


def word2user(inputs: Inputs) -> Vectors:
    return inputs.words.mean(inputs.word_vectors)


def word2user_with_concepts(inputs: Inputs) -> Vectors:
    """Concept vectors are made of word vectors, so the two means lie in one space and can be averaged."""
    return (word2user(inputs) + inputs.concepts.mean(inputs.concept_vectors)) / 2
