"""The corpus's concepts by the words of their names, for a query that the vocabulary has filed elsewhere."""

from collections import defaultdict
from math import ceil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.tagging.keys import plain_word
from caue_ehr.corpus import schema
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.criteria.term_lookup import TermLookup
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.features.content import Content, distinct
from caue_ehr.features.ragged import Floats, Ints, offsets_of
from caue_ehr.features.word_stems import content_stems
from caue_ehr.recipes.recipe import Shares

LEFTOVER_WORDS = {"unspecified", "specified", "classified"}
SHARED_LETTERS, SHARED_PART = 6, 0.75
"""Stems that start alike for so long are taken as one: "cytomegaloviral" and "cytomegalovirus"."""
OPPOSED = ("hyper", "hypo")


class ConceptNames:
    """Concepts are rows of the lookup's hierarchy."""

    def __init__(self, lookup: TermLookup, model: SavedModel) -> None:
        hierarchy = lookup.hierarchy
        stems, has_CS = stems_in(pa.array(hierarchy.names, pa.string()))
        self._has_SC = (hierarchy.ancestry @ has_CS).T.tocsr()
        """Whether a stem is in the title of a concept, or of one above it."""
        self._rows, self._starting = {stem: row for row, stem in enumerate(stems)}, defaultdict(list)
        for stem in {*stems, *model.lexicon.words}:
            self._starting[stem[:SHARED_LETTERS]].append(stem)
        self._shares = _vectors_of_titles(hierarchy.ids, hierarchy.names, model)

    def alike(self, stem: str) -> list[str]:
        """With itself."""
        least = SHARED_LETTERS + max(len(start) * stem.startswith(start) for start in OPPOSED)
        others = self._starting.get(stem[:SHARED_LETTERS], ())
        needed = {other: max(least, ceil(SHARED_PART * min(len(other), len(stem)))) for other in others}
        return sorted({stem, *(other for other, letters in needed.items() if other[:letters] == stem[:letters])})

    def having(self, stems: list[str]) -> sparse.csr_array:
        """For each stem and concept, whether a name has it or one that is alike."""
        pairs = [(n, self._rows[own]) for n, stem in enumerate(stems) for own in self.alike(stem) if own in self._rows]
        alike = sparse.csr_array(
            (np.ones(len(pairs), bool), tuple(np.array(pairs, int).reshape(-1, 2).T)), (len(stems), len(self._rows))
        )
        return (alike @ self._has_SC).astype(np.float32)

    def cosines(self, direction_D: Floats) -> Floats:
        """Of each concept with a query. They are 0 for a model that has no vector for a part of a note."""
        return self._shares.along(direction_D) if self._shares else np.zeros(self._has_SC.shape[1], np.float32)


def plain_stems(words: list[str]) -> list[str]:
    """As names are compared, with one spelling for each word. One that says nothing gets an empty one."""
    return content_stems(["" if word in LEFTOVER_WORDS else plain_word(word) for word in words])


def stems_in(names: pa.Array) -> tuple[list[str], sparse.csr_array]:
    """The stems of these names, and whether each name has each. What stands in brackets does not count."""
    words, name = _words_of(names)
    spellings, word = distinct(pa.chunked_array([words]))
    stems, stem = distinct(pa.chunked_array([["", *plain_stems(spellings)]]))
    has_NS = sparse.csr_array((np.ones(len(word), bool), (name, stem[1:][word])), (len(names), len(stems)))
    return stems[1:], has_NS[:, 1:]


def _words_of(names: pa.Array) -> tuple[pa.Array, Ints]:
    """Each word of the names, and its name."""
    words = pc.split_pattern_regex(pc.replace_substring_regex(pc.utf8_lower(names), r"\(.*?\)", ""), r"\PL+")
    return words.flatten(), pc.list_parent_indices(words).to_numpy()


def _vectors_of_titles(concept_ids: pa.Array, titles: list[str], model: SavedModel) -> Shares | None:
    """Each concept is read as a patient whose notes have only its title."""
    if model.additive_encoder is None or not titles:
        return None
    (words, title), zeros = _words_of(pa.array(titles, pa.string())), np.zeros(len(titles), np.int32)
    lengths, every = np.bincount(title), np.arange(len(titles) + 1)
    keys = {"patient_id": concept_ids, "note_index": zeros}
    notes = keys | {
        "tokens": pa.ListArray.from_arrays(offsets_of(lengths), words),
        "sentence_lengths": pa.ListArray.from_arrays(every, lengths),
    }
    mentions = {own.name: pa.nulls(len(titles), own.type) for own in schema.MENTIONS} | keys
    mentions |= dict.fromkeys(("start", "end", "sentence"), zeros) | dict.fromkeys(FLAGS, zeros > 0)
    mentions |= {"concept_id": concept_ids, "text": pa.array(titles, pa.string())}
    content = Content.of(AnnotatedNotes(pa.table(notes), pa.table(mentions)))
    return model.additive_encoder.shares(content, *content.spread(content.patient), every[:-1])
