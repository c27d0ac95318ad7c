"""word2user: the mean of a patient's word vectors."""

from caue_ehr.recipes.baselines.documents import BaselineInputs, Vectors


def word2user(inputs: BaselineInputs) -> Vectors:
    return inputs.words.mean(inputs.word_vectors)


def word2user_with_concepts(inputs: BaselineInputs) -> Vectors:
    """The average of a patient's mean word vector and mean concept vector.

    Concept vectors are made of word vectors, so the two means lie in one space and can be averaged.
    """
    return (word2user(inputs) + inputs.concepts.mean(inputs.concept_vectors)) / 2
