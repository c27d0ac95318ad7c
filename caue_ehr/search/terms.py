"""A patient's vector, taken apart into the concepts and words of the notes.

The default recipe's features are stems, concepts and their ancestors, which overlap in the text. A *term* is what a
reader sees instead: a concept, with its ancestors and the words that name it, or a word outside any mention.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import status_codes
from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.status.flagging import status_reader
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.features.content import distinct
from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.features.statuses import COUNTED_AS, Status, statuses_of, token_mentions
from caue_ehr.features.word_stems import content_stems
from caue_ehr.search.results import Evidence
from caue_ehr.search.token_places import TokenPlaces
from caue_ehr.text.sentences import quoted_around


class Term(NamedTuple):
    is_concept: bool
    key: str
    """A concept's id or a word's stem."""


class Occurrence(NamedTuple):
    note: int
    """A row of the patient's notes."""
    start: int
    end: int
    flags: tuple[str, ...]
    sentence: int
    """An index into the sentences that the model reads."""
    status: int
    """The code of a `FactStatus`."""


class Terms:
    """Of some patients, numbered through. A patient's terms follow each other, and add up to its vector."""

    def __init__(self, model: SavedModel, annotated: AnnotatedNotes, concept_names: dict[str, str]) -> None:
        encoder = model.additive_encoder
        assert encoder is not None
        self._note_ids, self._concept_names = annotated.notes["note_id"].to_pylist(), concept_names
        content = self._content = model.read(annotated)
        self._tokens = TokenPlaces(annotated, content, model.tagger.status if model.tagger else status_reader())
        self.texts, self.patient_ids = self._tokens.texts, content.patient_ids

        self._concepts, mention_key = distinct(content.mentions["concept_id"])
        stems, word_key = distinct(pa.chunked_array([["", *content_stems(content.words)]]))
        self._keys = [*self._concepts, *stems]
        token_key = len(self._concepts) + word_key[1:][content.sentences.values]
        # A token within a mention counts for that mention's concept.
        owner = token_mentions(content.words, content.sentences, content.mentions, content.mention_sentence)
        token_key[owner >= 0] = mention_key[owner[owner >= 0]]
        pairs = np.concatenate(content.spread(content.patient)).astype(np.int64) * len(self._keys)
        pairs, numbers = np.unique(pairs + np.concatenate([token_key, mention_key]), return_inverse=True)
        self.patient, self._key = np.divmod(pairs, len(self._keys))
        """For each term, an index into `patient_ids`."""
        self._token_term, self._mention_term = np.split(numbers, [len(token_key)])
        self.is_stop_word = self._key == len(self._concepts)
        self.shares = encoder.shares(content, self._token_term, self._mention_term, self.patient)

    def __getitem__(self, number: int) -> Term:
        key = int(self._key[number])
        return Term(key < len(self._concepts), self._keys[key])

    @cached_property
    def numbers(self) -> dict[Term, int]:
        """Of one patient."""
        return {self[number]: number for number in range(len(self.patient))}

    @cached_property
    def vectors(self) -> Floats:
        return self.shares.of(np.arange(len(self.patient)))

    def places(self, number: int) -> list[Occurrence]:
        """Every occurrence that the model counts, in the order of the notes."""
        return self._occurrences(self._places(np.array([number])))

    def with_status(self, concept_ids: Sequence[str], status: Status) -> Ints:
        """The terms of those of these concepts that a patient has with this status."""
        mentions = self._content.mentions
        own = np.asarray(pc.is_in(mentions["concept_id"], pa.array(concept_ids, pa.string())))
        return np.unique(self._mention_term[own & (statuses_of(mentions) == status)])

    def evidence(self, wanted: Mapping[int, Status]) -> dict[int, Evidence]:
        """For each of these terms, at the place that comes closest to its status."""
        places, asked = self._places(np.array(list(wanted), np.int64)), np.zeros(len(self.patient), np.int8)
        asked[list(wanted)] = list(wanted.values())
        term, sentence, status = (places[name].to_numpy() for name in ("term", "sentence", "status"))
        order = np.lexsort((-self._content.weight[sentence], status, COUNTED_AS[status] != asked[term], term))
        best = order[np.diff(term[order], prepend=-1) != 0]
        firsts, stops = self._tokens.bounds(sentence[best])
        columns = term[best].tolist(), self._occurrences(places.take(best)), firsts.tolist(), stops.tolist()
        return {
            number: self._quoted(self[number], place, first, stop)
            for number, place, first, stop in zip(*columns, strict=True)
        }

    def _quoted(self, term: Term, place: Occurrence, first: int, stop: int) -> Evidence:
        text = self.texts[place.note]
        written = " ".join(text[place.start : place.end].split())
        return Evidence(
            self._concept_names.get(term.key, written) if term.is_concept else written.lower(),
            term.key if term.is_concept else None,
            **{flag: flag in place.flags for flag in FLAGS},
            note_id=self._note_ids[place.note],
            sentence="".join(quoted_around(text[first : place.start], written, text[place.end : stop])),
        )

    def _places(self, numbers: Ints) -> pa.Table:
        """`term`, `sentence`, `status`, `start`, `end` and the flags of every occurrence of these terms."""
        is_wanted = np.zeros(len(self.patient), bool)
        is_wanted[numbers] = True
        rows = np.flatnonzero(is_wanted[self._mention_term])
        found = [(self._mention_term[rows], self._content.mention_sentence[rows], self._content.mentions.take(rows))]
        if len(tokens := np.flatnonzero((is_wanted & (self._key >= len(self._concepts)))[self._token_term])):
            found.append((self._token_term[tokens], self._tokens.sentences(tokens), self._tokens.flagged(tokens)))
        return pa.concat_tables(
            pa.table(
                {"term": term, "sentence": sentence, "status": status_codes(table)}
                | {name: table[name].cast(pa.int64()) for name in ("start", "end", *FLAGS)}
            )
            for term, sentence, table in found
        )

    def _occurrences(self, places: pa.Table) -> list[Occurrence]:
        notes = self._content.note[places["sentence"].to_numpy()].tolist()
        columns = (places[name].to_numpy().tolist() for name in ("start", "end", "sentence", "status", *FLAGS))
        return [
            Occurrence(note, start, end, tuple(compress(FLAGS, flags)), sentence, status)
            for note, start, end, sentence, status, *flags in zip(notes, *columns, strict=True)
        ]
