"""Token ids, each patient's concepts, and the starting weights of CAUE-GRU and CAUE-BERT."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from caue_ehr.config.text import TextConfig
from caue_ehr.config.train import TrainConfig
from caue_ehr.corpus import schema
from caue_ehr.corpus.annotate import annotate
from caue_ehr.errors import CaueError
from caue_ehr.model.bert import SnippetBert
from caue_ehr.model.build import Arrays, weights_of
from caue_ehr.model.gru import SnippetGRU
from caue_ehr.model.paper import PaperModel
from caue_ehr.train.content import distinct, look_up
from caue_ehr.train.lexicon import Lexicon, most_frequent
from caue_ehr.train.paper import coding
from caue_ehr.train.paper.coding import Alphabet, Pieces
from caue_ehr.train.ragged import Floats, Ints, Ragged
from caue_ehr.train.reading import TrainingSet
from caue_ehr.train.word_vectors import word_vectors

GENSIM_SENTENCE_LIMIT = 10_000
PATIENT_START_SCALE = 0.01  # A row gets few updates, and would keep a larger start as noise.


def prepare_paper(
    training: TrainingSet, config: TrainConfig, folder: Path, bert: tuple[Any, Any] | None
) -> tuple[Lexicon, Arrays]:
    """`bert` is a masked-word model and its tokenizer. Without it the encoder is the GRU."""
    lexicon = _count(training, config)
    patients = torch.randn(len(training.patient_ids), config.dimensions) * PATIENT_START_SCALE

    if bert:
        language_model, tokenizer = bert
        language_model.config.save_pretrained(folder / "model" / "bert")
        tokenizer.save_pretrained(folder / "model" / "bert")
        alphabet = Alphabet.of_bert(tokenizer, language_model.config.max_position_embeddings)
        pieces = coding.word_pieces(tokenizer)
        _encode(training, lexicon, pieces, folder)
        coding.name_pieces(lexicon.concept_names, pieces, alphabet).append_to(folder / "names")
        model = PaperModel(SnippetBert(language_model, config.dimensions), patients, None)
    else:
        alphabet = Alphabet(len(lexicon.words) + 1, special=[0])
        note_order = _encode(training, lexicon, coding.whole_words(lexicon.words), folder)
        notes = _NotesAsWords(Ragged.open(folder / "tokens"), note_order, lexicon.words)
        words = word_vectors(notes, lexicon.words, config.words, config.seed)
        if not config.words.vectors:
            words = _standardized(words)
        encoder = SnippetGRU(torch.from_numpy(np.pad(words, ((1, 0), (0, 0)))), config.dimensions)
        text = TextConfig(**training.corpus.manifest["settings"]["text"])
        model = PaperModel(encoder, patients, _concept_start(lexicon, words, text, config.dimensions))
    (folder / "model" / "alphabet.json").write_text(json.dumps(asdict(alphabet)), encoding="utf-8")
    return lexicon, weights_of(model)


def _count(training: TrainingSet, config: TrainConfig) -> Lexicon:
    words: Counter[str] = Counter()
    concepts: Counter[str] = Counter()
    for content in map(coding.own_sentences, training):
        words.update(dict(zip(content.words, np.bincount(content.sentences.values).tolist(), strict=False)))
        ids, mention_id = distinct(content.mentions["concept_id"])
        concepts.update(dict(zip(ids, np.bincount(mention_id).tolist(), strict=True)))
    if not words:
        raise CaueError(f"{training.corpus.folder}: the training patients' notes hold no words.")
    known = most_frequent(concepts, config.concepts.limit)
    known_words = most_frequent(words, config.words.limit) if config.encoder == "gru" else []
    return Lexicon(known_words, known, training.concept_names(known))


def _encode(training: TrainingSet, lexicon: Lexicon, pieces: Pieces, folder: Path) -> Ints:
    """Write each note's ids and each patient's concepts. Returns the notes' rows in the order of their patients."""
    concept_rows = {concept: row for row, concept in enumerate(lexicon.concepts)}
    note_patients, stored_patients = [], []
    for content in map(coding.own_sentences, training):
        rows = look_up(content.patient_ids, training.rows)
        tokens, patient = coding.note_tokens(content, pieces)
        tokens.append_to(folder / "tokens")
        coding.patient_concepts(content, concept_rows).append_to(folder / "concepts")
        note_patients.append(rows[patient])
        stored_patients.append(rows)
    note_patient = np.concatenate(note_patients)
    note_order = np.argsort(note_patient, kind="stable")
    np.savez(
        folder / "index.npz",
        note_rows=note_order,
        note_patient=note_patient[note_order],
        patient_rows=np.argsort(np.concatenate(stored_patients)),
        subjects=training.subject_numbers,
    )
    return note_order


@dataclass(frozen=True)
class _NotesAsWords:
    """gensim passes over its input several times, and ignores the end of a long sentence."""

    tokens: Ragged
    order: Ints
    words: list[str]

    def __iter__(self) -> Iterator[list[str]]:
        words = np.array(self.words, object)
        for row in self.order:
            ids = self.tokens[row]
            for start in range(0, len(ids), GENSIM_SENTENCE_LIMIT):
                part = ids[start : start + GENSIM_SENTENCE_LIMIT]
                yield words[part[part > 0] - 1].tolist()


def _standardized(words: Floats) -> Floats:
    """Vectors from a small corpus are short and nearly parallel. These are centred, with numbers of about 1."""
    centred = words - words.mean(axis=0)
    return np.asarray(centred / np.maximum(np.sqrt((centred**2).mean(axis=1, keepdims=True)), 1e-12), np.float32)


def _concept_start(lexicon: Lexicon, words: Floats, text: TextConfig, dimensions: int) -> torch.Tensor:
    """The mean of each name's word vectors, turned at random into the patients' dimensions when the sizes differ."""
    rows = {word: row for row, word in enumerate(lexicon.words)}
    vectors = torch.randn(len(lexicon.concepts), words.shape[1]) * float(words.std())
    names = pa.Table.from_pylist([{"text": name} for name in lexicon.concept_names], schema.RAW_NOTES)
    for row, name in enumerate(annotate(names, text, None).notes["tokens"].to_pylist()):
        if known := [rows[word] for word in name if word in rows]:
            vectors[row] = torch.from_numpy(words[known].mean(axis=0))
    if words.shape[1] == dimensions:
        return vectors
    return vectors @ torch.nn.init.orthogonal_(torch.empty(words.shape[1], dimensions))
