"""Vectors from the paper's recipes, which learn a row for each training patient and have no encoder of patients.

Notes that training saw get their row. For any others a new row is fitted against the frozen encoders, with the
training loss averaged over all negatives instead of sampled, so that the same notes always give the same vector.
"""

from hashlib import blake2b
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from caue_ehr.features.content import Content
from caue_ehr.features.lexicon import Lexicon
from caue_ehr.features.ragged import Arrays, Floats, Ints, Ragged, offsets_of
from caue_ehr.recipes.devices import embedding_device
from caue_ehr.recipes.paper import coding
from caue_ehr.recipes.paper.coding import Alphabet, Pieces
from caue_ehr.recipes.paper.paper_model import PaperModel
from caue_ehr.recipes.paper.paper_settings import PaperSettings
from caue_ehr.recipes.paper.snippet_batches import SnippetBatches
from caue_ehr.training.steps import Share

REFERENCE_SNIPPETS = 256
ENCODED_AT_ONCE = 32
# Training stops long before a row fits its few examples. A penalty on length does the same for a new row.
LENGTH_PENALTY = 0.01


class FrozenEncoder:
    def __init__(self, model: PaperModel, folder: Path) -> None:
        self.alphabet = Alphabet.load(folder)
        self.model = model.eval().to(embedding_device())

    @torch.no_grad()
    def __call__(self, rows: list[Ints]) -> Floats:
        batches = (self.alphabet.sequences(rows[i : i + ENCODED_AT_ONCE]) for i in range(0, len(rows), ENCODED_AT_ONCE))
        return np.concatenate([self.model(batch)[0].cpu().numpy() for batch in batches])


def fitting_arrays(prepared: Path, config: PaperSettings, model: PaperModel) -> Arrays:
    """What `Fitting` needs beside the weights: snippets to reject, concept vectors, and whose notes each row is."""
    encode = FrozenEncoder(model, prepared / "model")
    data, rng = SnippetBatches(prepared, config, Share()), np.random.default_rng(config.seed)
    _, start, end = data.snippets(rng)
    chosen = rng.permutation(len(start))[:REFERENCE_SNIPPETS]
    first_notes = offsets_of(np.bincount(data.note_patient, minlength=len(data.subjects)))
    digests = [
        _digest(data.tokens.take(data.note_rows[first_notes[patient] : first_notes[patient + 1]]), data.concepts[row])
        for patient, row in enumerate(data.patient_rows)
    ]
    added: Arrays = {
        "reference_snippets": encode([data.tokens.values[start[row] : end[row]] for row in chosen]),
        "patient_digests": np.array(digests, np.uint64),
    }
    if data.names is not None:
        names = [data.names[row] for row in range(len(data.names))]
        added["concepts.vectors"] = encode(names) if names else np.empty((0, config.dimensions), np.float32)
    return added


class Fitting:
    def __init__(
        self, config: PaperSettings, lexicon: Lexicon, arrays: Arrays, encode: FrozenEncoder, pieces: Pieces
    ) -> None:
        self.config, self.encode, self.pieces = config, encode, pieces
        self.concept_rows = {concept: row for row, concept in enumerate(lexicon.concepts)}
        self.concepts: Floats = arrays["concepts.vectors"]
        self.others: Floats = arrays["reference_snippets"]
        self.trained = dict(zip(arrays["patient_digests"].tolist(), arrays["patients.vectors"], strict=True))

    def vectors(self, content: Content) -> Floats:
        content = coding.own_sentences(content)
        tokens, note_patient = coding.note_tokens(content, self.pieces)
        concepts = coding.patient_concepts(content, self.concept_rows)
        first_notes = offsets_of(np.bincount(note_patient, minlength=len(content.patient_ids)))
        is_word = np.array([word[0].isalpha() for word in content.words], bool)
        words = self.pieces([word for word, kept in zip(content.words, is_word, strict=True) if kept]).values
        known = np.setdiff1d(words, [self.encode.alphabet.unknown])

        vectors = np.full((len(content.patient_ids), self.config.dimensions), np.nan, np.float32)
        for patient in range(len(vectors)):
            notes = tokens.take(np.arange(first_notes[patient], first_notes[patient + 1]))
            if not len(concepts[patient]) and not np.isin(notes.values, known).any():
                continue
            row = self.trained.get(_digest(notes, concepts[patient]))
            vectors[patient] = self.fit(notes, concepts[patient]) if row is None else row
        return vectors

    def fit(self, notes: Ragged, own_concepts: Ints) -> Floats:
        config = self.config
        longest = self.encode.alphabet.snippet_range(config.snippets.min_tokens, config.snippets.max_tokens)[1]
        pieces = (np.array_split(notes[n], -(-len(notes[n]) // longest)) for n in range(len(notes)) if len(notes[n]))
        snippets = self.encode([snippet for note in pieces for snippet in note])
        document, negatives = 1 - config.concept_weight, config.snippets.negatives if config.counterfactuals else 1
        terms = [(snippets, document), (-self.others, document * negatives)]
        if len(own_concepts):
            concept = config.concept_weight * min(len(own_concepts), config.concepts.per_snippet)
            rejected = np.delete(self.concepts, own_concepts, axis=0)
            terms += [(self.concepts[own_concepts], concept), (-rejected, concept * config.concepts.negatives)]
        return _accepting([(items, weight) for items, weight in terms if len(items) and weight])


def _accepting(terms: list[tuple[Floats, float]]) -> Floats:
    """The vector that minimizes the weighted mean logistic loss of accepting each term's items."""
    items_ND = np.concatenate([items for items, _ in terms], dtype=np.float64)
    weights_N = np.concatenate([np.full(len(items), weight / len(items)) for items, weight in terms])

    def loss_and_gradient(vector_D: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores_N = items_ND @ vector_D
        loss = weights_N @ np.logaddexp(0, -scores_N) + LENGTH_PENALTY / 2 * vector_D @ vector_D
        return float(loss), LENGTH_PENALTY * vector_D - (weights_N * expit(-scores_N)) @ items_ND

    return np.asarray(
        minimize(loss_and_gradient, np.zeros(items_ND.shape[1]), jac=True, method="L-BFGS-B").x, np.float32
    )


def _digest(notes: Ragged, concepts: Ints) -> int:
    content = np.concatenate([notes.offsets, notes.values, concepts]).astype("<i8")
    return int.from_bytes(blake2b(content.tobytes(), digest_size=8).digest(), "little")
