"""Table 5: how far the n-grams and the concepts that two patients share explain the labels that they share."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.bootstrap import Estimate, Resamples
from caue_ehr.evaluate.paper.published_figures import published_for
from caue_ehr.evaluate.paper.render import Cell, Table
from caue_ehr.evaluate.scored_patients import ScoredPatients

MAX_PATIENTS = 1000
PERMUTATIONS = 999

Pairs = NDArray[np.float64]
"""A symmetric [patients, patients] matrix, whose diagonal is ignored."""


def regression_table(corpus: Corpus, cohort: ScoredPatients, notes: list[str]) -> Table:
    seed = cohort.config.seed
    rows = _one_per_subject(cohort, seed)
    ids = cohort.patients["patient_id"].take(rows).to_pylist()
    content = corpus.notes_of(ids)
    features = {
        "n-gram": _tfidf(content.notes.select(["patient_id", "tokens"]), ids, longest=3),
        "concept": _tfidf(content.mentions.group_by("patient_id").aggregate([("concept_id", "list")]), ids, longest=1),
    }
    cosines = {name: cosine_similarity(weights) for name, weights in features.items() if weights is not None}
    labels, predictors = cosine_similarity(cohort.labels[rows].astype(np.float64)), list(cosines.values())
    estimates = coefficients(labels, predictors, Resamples.draw(np.arange(len(ids)), cohort.config.resamples, seed))

    published = published_for(corpus)
    body: list[list[Cell]] = [
        [name, estimate, p, *([published.coefficients[name]] if published else [])]
        for name, estimate, p in zip(cosines, estimates, p_values(labels, predictors, seed), strict=True)
    ]
    method = (
        f"Least squares over all pairs of {len(ids):,} patients, one per subject, on cosines of TF-IDF vectors. "
        f"Pairs share patients, so p is two-sided from {PERMUTATIONS} permutations of patients, and at least "
        f"{1 / (PERMUTATIONS + 1)}."
    )
    columns = ["Feature", "Coefficient", "p", *(["Paper (* p < .05)"] if published else [])]
    return Table(5, "Label similarity regressed on n-gram and concept similarity", columns, body, [method, *notes])


def coefficients(response: Pairs, predictors: Sequence[Pairs], resamples: Resamples) -> list[Estimate]:
    """Table 5's coefficients with their intervals.

    A resample weighs a pair by how often it draws both of its patients.
    """
    counts = resamples.counts[resamples.subjects].astype(np.float64)
    terms = [1 - np.eye(len(response)), *map(_centred, predictors)]

    def total(pairs: Pairs) -> NDArray[np.float64]:
        return np.asarray((counts * (pairs @ counts)).sum(axis=0))

    gram = np.array([[total(a * b) for b in terms] for a in terms]).transpose(2, 0, 1)
    moments = np.array([total(term * response) for term in terms]).T
    return [Estimate(samples) for samples in (np.linalg.pinv(gram) @ moments[:, :, None])[:, 1:, 0].T]


def p_values(response: Pairs, predictors: Sequence[Pairs], seed: int) -> list[float]:
    """Permute the patients of what one predictor adds to the others, and compare partial correlations.

    Permuting the response instead would only test that no predictor matters, and n-grams and concepts are correlated.
    """
    generator = np.random.default_rng(seed)
    size = len(response)
    columns = np.stack([_centred(pairs).ravel() for pairs in predictors], axis=1)
    results = []
    for tested in range(len(predictors)):
        others = np.linalg.qr(np.delete(columns, tested, axis=1))[0]
        own, unexplained = (v - others @ (others.T @ v) for v in (columns[:, tested], _centred(response).ravel()))
        against = np.vstack([unexplained, others.T]).astype(np.float32)
        square = own.reshape(size, size).astype(np.float32)
        orders = [np.arange(size), *(generator.permutation(size) for _ in range(PERMUTATIONS))]
        products = np.array([against @ square[order].take(order, axis=1).ravel() for order in orders], np.float64)
        strength = products[:, 0] ** 2 / np.maximum(own @ own - (products[:, 1:] ** 2).sum(axis=1), 1e-12)
        results.append(float((strength >= strength[0]).mean()))
    return results


def _centred(pairs: Pairs) -> Pairs:
    off_diagonal = ~np.eye(len(pairs), dtype=bool)
    return np.where(off_diagonal, pairs - pairs[off_diagonal].mean(), 0)


def _one_per_subject(cohort: ScoredPatients, seed: int) -> NDArray[np.int64]:
    """Keep one patient of each subject.

    Subjects can be exchanged in a permutation. Admissions of the same one cannot.
    """
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(cohort.labelled))
    firsts = np.sort(np.unique(cohort.subjects[shuffled], return_index=True)[1])
    return np.sort(shuffled[firsts[:MAX_PATIENTS]])


def _tfidf(table: pa.Table, ids: list[str], longest: int) -> sparse.csr_matrix | None:
    """`table` has a patient's id and a list of terms in each row. None if there are no terms."""
    terms: dict[str, list[str]] = defaultdict(list)
    for id, own in zip(table[0].to_pylist(), table[1].to_pylist(), strict=True):
        terms[id] += own
    if not any(terms.values()):
        return None
    vectorizer = TfidfVectorizer(
        tokenizer=list, token_pattern=None, lowercase=False, ngram_range=(1, longest), sublinear_tf=True
    )
    return vectorizer.fit_transform([terms[id] for id in ids])
