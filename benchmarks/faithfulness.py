"""Whether the reasons for a match are what makes it one.

    python -m benchmarks.faithfulness --model RUN [--pairs 1000]

Each patient is paired with its nearest neighbour. Three terms are deleted from both patients' text, the text is
embedded again, and the fall in similarity is measured. The terms are the match's three reasons, or the three words
with the highest product of TF-IDF weights. A concept can take several words with it, so TF-IDF also gets a second
turn, in which it goes on down its list until it has deleted at least as many words as the reasons did.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import caue_ehr
from caue_ehr.search.index import Query
from caue_ehr.search.terms import Terms
from caue_ehr.storage.home import home

TERMS = 3
WORD = re.compile(r"\b\w\w+\b")  # scikit-learn's
Pair = list[list[str]]
"""The notes of two patients."""


def without_terms(patient: Terms, terms: list[Any]) -> list[str]:
    texts = list(patient.texts)
    for number in (patient.numbers[term] for term in terms if term in patient.numbers):
        for note, start, end, *_ in patient.places(number):
            texts[note] = texts[note][:start] + " " * (end - start) + texts[note][end:]
    return texts


def without_words(pair: Pair, words: list[str]) -> Pair:
    return [[WORD.sub(lambda word: "" if word[0].lower() in words else word[0], text) for text in own] for own in pair]


def word_count(pair: Pair) -> int:
    return sum(len(WORD.findall(text)) for own in pair for text in own)


def measure(model: Path | None = None, pairs: int = 1000) -> dict[str, Any]:
    run = model or home() / "runs" / "caue"
    index, embedder = caue_ehr.load_index(run), caue_ehr.load(run)
    if index.unexplained:
        raise SystemExit(index.unexplained)
    ids = list(index.people.rows)[: index.people.searchable]
    notes = {patient: index.notes_of(patient) for patient in ids}
    tfidf = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    weights = tfidf.fit_transform(" ".join(own.notes["text"].to_pylist()) for own in notes.values())
    words = tfidf.get_feature_names_out()

    versions: dict[str, list[Pair]] = defaultdict(list)
    for row in np.random.default_rng(0).permutation(len(ids))[:pairs]:
        neighbour = index.similar(patient=ids[row], reasons=0).matches[0].patient_id
        query, match = index.terms(notes[ids[row]]), index.terms(notes[neighbour])
        reasons = [match[link.term] for link in index.links(Query(index.vectors[row], None), match, query, TERMS)]
        whole, cut = [query.texts, match.texts], [without_terms(query, reasons), without_terms(match, reasons)]
        products = weights[row].multiply(weights[index.people.row_of(neighbour)]).tocoo()
        shared = words[products.col[np.argsort(-products.data, kind="stable")]].tolist()
        count = TERMS
        while count < len(shared) and word_count(without_words(whole, shared[:count])) > word_count(cut):
            count += 1
        versions["whole"].append(whole)
        versions["reasons"].append(cut)
        versions["tfidf"].append(without_words(whole, shared[:TERMS]))
        versions["tfidf_as_many_words"].append(without_words(whole, shared[:count]))

    cosines, sizes = {}, {}
    for name, version in versions.items():
        vectors = np.nan_to_num(embedder.embed([own for pair in version for own in pair], unknown="nan"))
        cosines[name] = np.einsum("nd,nd->n", vectors[::2], vectors[1::2], dtype=np.float64)
        sizes[name] = np.mean([word_count(pair) for pair in version])
    figures: dict[str, Any] = {"pairs": len(cosines["whole"]), "similarity": cosines["whole"].mean()}
    for name in ("reasons", "tfidf", "tfidf_as_many_words"):
        figures[name] = {"fall": (cosines["whole"] - cosines[name]).mean(), "words": sizes["whole"] - sizes[name]}
        if name != "reasons":
            lead = cosines[name] - cosines["reasons"]
            figures[name] |= {"reasons_lead": lead.mean(), "standard_error": lead.std(ddof=1) / len(lead) ** 0.5}
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", type=Path, help="A run of the default recipe. By default CAUE_HOME/runs/caue.")
    parser.add_argument("--pairs", type=int, default=1000)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))
