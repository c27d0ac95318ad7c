"""Token ids, each patient's concepts, and the starting weights of CAUE-GRU and CAUE-BERT."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from caue_ehr.concepts.annotate import annotate
from caue_ehr.config.text import TextConfig
from caue_ehr.corpus import schema
from caue_ehr.features.common_words import CommonWords, no_common_words, witnesses
from caue_ehr.features.content import Content, distinct, look_up
from caue_ehr.features.lexicon import Lexicon, most_frequent
from caue_ehr.features.ragged import Arrays, Floats, Ints, Ragged
from caue_ehr.features.training_set import TrainingSet
from caue_ehr.features.word_vectors import word_vectors
from caue_ehr.recipes.paper import coding
from caue_ehr.recipes.paper.bert import SnippetBert
from caue_ehr.recipes.paper.coding import Alphabet, Pieces
from caue_ehr.recipes.paper.gru import SnippetGRU
from caue_ehr.recipes.paper.paper_model import PaperModel
from caue_ehr.recipes.paper.paper_settings import PaperSettings
from caue_ehr.recipes.paper.pretrained import fetch_bert

GENSIM_SENTENCE_LIMIT = 10_000
PATIENT_START_SCALE = 0.01  # A row gets few updates, and would keep a larger start as noise.

logger = logging.getLogger(__name__)


def prepare_gru(training: TrainingSet, config: PaperSettings, folder: Path) -> tuple[Lexicon, Arrays]:
    torch.manual_seed(config.seed)
    lexicon, patients = _lexicon(training, config, config.words.limit), _patient_start(training, config)
    Alphabet(len(lexicon.words) + 1, special=[0]).save(folder / "model")
    note_order = _write_ids(training, lexicon, coding.WholeWords(lexicon.words), folder)
    _warn_of_single_snippets(folder, config)
    notes = _NotesAsWords(Ragged.open(folder / "tokens"), note_order, lexicon.words)
    words = word_vectors(notes, lexicon.words, config.words, config.seed)
    if not config.words.vectors:
        words = _standardized(words)
    encoder = SnippetGRU(torch.from_numpy(np.pad(words, ((1, 0), (0, 0)))), config.dimensions)
    concepts = _concept_start(lexicon, words, training.corpus.manifest.settings.text, config.dimensions)
    return lexicon, PaperModel(encoder, patients, concepts, config).weights()


def prepare_bert(training: TrainingSet, config: PaperSettings, folder: Path) -> tuple[Lexicon, Arrays]:
    torch.manual_seed(config.seed)  # An encoder that was published without its masked-word head gets a random one.
    language_model, tokenizer = fetch_bert(config.bert.model)
    lexicon, patients = _lexicon(training, config, word_limit=0), _patient_start(training, config)
    language_model.config.save_pretrained(folder / "model" / "bert")
    tokenizer.save_pretrained(folder / "model" / "bert")
    alphabet, pieces = (
        Alphabet.of_bert(tokenizer, language_model.config.max_position_embeddings),
        coding.WordPieces(tokenizer),
    )
    alphabet.save(folder / "model")
    _write_ids(training, lexicon, pieces, folder)
    _warn_of_single_snippets(folder, config)
    coding.name_pieces(lexicon.concept_names, pieces, alphabet).append_to(folder / "names")
    return lexicon, PaperModel(SnippetBert(language_model, config.dimensions), patients, None, config).weights()


def _warn_of_single_snippets(folder: Path, config: PaperSettings) -> None:
    """A patient who always has the same one snippet is learned by heart, and need be near nobody."""
    longest = Alphabet.load(folder / "model").snippet_range(config.snippets.min_tokens, config.snippets.max_tokens)[1]
    with np.load(folder / "index.npz") as index:
        fewest = np.ceil(Ragged.open(folder / "tokens").lengths[index["note_rows"]] / longest)
        typical = np.median(np.bincount(index["note_patient"], fewest))
    if typical <= 1:
        logger.warning(
            "Most patients' notes make a single snippet, from which the document task learns nothing. "
            "Lower snippets.min_tokens and snippets.max_tokens, as the recipe small-%s does.",
            config.encoder,
        )


def _patient_start(training: TrainingSet, config: PaperSettings) -> torch.Tensor:
    return torch.randn(len(training.patient_ids), config.dimensions) * PATIENT_START_SCALE


def _lexicon(training: TrainingSet, config: PaperSettings, word_limit: int) -> Lexicon:
    words: Counter[str] = Counter()
    concepts: Counter[str] = Counter()
    common = CommonWords()
    for shard_words, shard_concepts, seen_in in training.each_shard("tallying", partial(_tally, training.people)):
        words.update(shard_words)
        concepts.update(shard_concepts)
        common.add(seen_in)
    storable = {word: words[word] for word in common.words().to_pylist()}
    if not (storable if word_limit else words):
        raise no_common_words(training.corpus.folder)
    known = most_frequent(concepts, config.concepts.limit)
    return Lexicon(most_frequent(storable, word_limit), known, training.concept_names(known))


def _tally(people: dict[str, int], content: Content) -> tuple[dict[str, int], dict[str, int], pa.Table]:
    """How often each word and each concept occurs in a shard, and some of the people who have each word."""
    content = coding.own_sentences(content)
    ids, mention_id = distinct(content.mentions["concept_id"])
    words = dict(zip(content.words, np.bincount(content.sentences.values).tolist(), strict=False))
    concepts = dict(zip(ids, np.bincount(mention_id).tolist(), strict=True))
    return words, concepts, witnesses(content, content.words, people)


def _encode(pieces: Pieces, concept_rows: dict[str, int], content: Content) -> tuple[list[str], Ragged, Ints, Ragged]:
    """A shard's patients, each note's ids and patient, and each patient's concepts."""
    content = coding.own_sentences(content)
    return content.patient_ids, *coding.note_tokens(content, pieces), coding.patient_concepts(content, concept_rows)


def _write_ids(training: TrainingSet, lexicon: Lexicon, pieces: Pieces, folder: Path) -> Ints:
    """Write each note's ids and each patient's concepts. Returns the notes' rows in the order of their patients."""
    concept_rows = {concept: row for row, concept in enumerate(lexicon.concepts)}
    note_patients, stored_patients = [], []
    for patient_ids, tokens, patient, concepts in training.each_shard(
        "encoding", partial(_encode, pieces, concept_rows)
    ):
        rows = look_up(patient_ids, training.rows)
        tokens.append_to(folder / "tokens")
        concepts.append_to(folder / "concepts")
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
    """The training notes as lists of words.

    gensim passes over its input several times, and ignores the end of a long sentence.
    """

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
    """Centre and scale word vectors.

    Vectors from a small corpus are short and nearly parallel. These are centred, with numbers of about 1.
    """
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
