"""A patient's vector, taken apart into the concepts and words of the notes.

The default recipe's features are stems, concepts and their ancestors, which overlap in the text. A *term* is what a
reader sees instead: a concept, with its ancestors and the words that name it, or a word outside any mention.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.facts.fact_status import status_codes
from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.status.flagging import status_reader
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.features.ragged import Floats, Ints, spans
from caue_ehr.features.statuses import COUNTED_AS, Status, statuses_of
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
    """Of one patient. `vectors` has a row for each of `terms`, and the rows add up to the patient's vector."""

    def __init__(self, model: SavedModel, annotated: AnnotatedNotes, concept_names: dict[str, str]) -> None:
        encoder = model.additive_encoder
        assert encoder is not None
        self._notes, self._concept_names = annotated.notes, concept_names
        content = self._content = model.read(annotated)
        self._tokens = TokenPlaces(annotated, content, model.tagger.status if model.tagger else status_reader())
        self.texts = self._tokens.texts

        self.numbers: dict[Term, int] = {}
        concepts = [Term(True, concept) for concept in content.mentions["concept_id"].to_pylist()]
        self._mention_term = self._number(concepts)
        words = self._number([Term(False, stem) for stem in content_stems(content.words)])
        self._token_term = words[content.sentences.values]
        self._give_words_to_their_mentions()
        self.terms = list(self.numbers)
        self.vectors: Floats = encoder.shares(content, self._token_term, self._mention_term, len(self.terms))

    def places(self, number: int) -> list[Occurrence]:
        """Every occurrence that the model counts, in the order of the notes."""
        if self.terms[number].is_concept:
            rows = np.flatnonzero(self._mention_term == number)
            sentences, table = self._content.mention_sentence[rows], self._content.mentions.take(rows)
        else:
            rows = np.flatnonzero(self._token_term == number)
            sentences = self._tokens.sentence[rows]
            table = self._tokens.flagged(rows)
        flagged = table.select(["start", "end", *FLAGS]).to_pylist()
        return [
            Occurrence(int(self._content.note[s]), row["start"], row["end"], tuple(f for f in FLAGS if row[f]), s, code)
            for row, s, code in zip(flagged, sentences.tolist(), status_codes(table).tolist(), strict=True)
        ]

    def with_status(self, concept_ids: Sequence[str], status: Status) -> list[int]:
        """The terms of those of these concepts that the patient has with this status."""
        mentions = self._content.mentions
        own = np.asarray(pc.is_in(mentions["concept_id"], pa.array(concept_ids, pa.string())))
        return list(np.unique(self._mention_term[own & (statuses_of(mentions) == status)]).tolist())

    def evidence(self, number: int, status: Status = Status.HAD) -> Evidence:
        """At the place that comes closest to this status."""
        term, weight = self.terms[number], self._content.weight
        place = min(
            self.places(number), key=lambda own: (COUNTED_AS[own.status] != status, own.status, -weight[own.sentence])
        )
        text = self.texts[place.note]
        written = " ".join(text[place.start : place.end].split())
        first, stop = self._tokens.bounds(place.sentence)
        return Evidence(
            self._concept_names.get(term.key, written) if term.is_concept else written.lower(),
            term.key if term.is_concept else None,
            **{flag: flag in place.flags for flag in FLAGS},
            note_id=self._notes["note_id"][place.note].as_py(),
            sentence="".join(quoted_around(text[first : place.start], written, text[place.end : stop])),
        )

    def _number(self, terms: list[Term]) -> Ints:
        return np.array([self.numbers.setdefault(term, len(self.numbers)) for term in terms], np.int64)

    def _give_words_to_their_mentions(self) -> None:
        """Count each token within a mention for that mention's concept.

        A token that reaches beyond a mention, such as "dialysis-dependent", stays a word.
        """
        content = self._content
        token_note, mention_note = (
            content.note[self._tokens.sentence] << 32,
            content.note[content.mention_sentence] << 32,
        )
        starts, ends = self._tokens.spans.T + token_note
        firsts = np.searchsorted(starts, mention_note + content.mentions["start"].to_numpy())
        lengths = (np.searchsorted(ends, mention_note + content.mentions["end"].to_numpy(), "right") - firsts).clip(0)
        self._token_term[spans(firsts, lengths)] = np.repeat(self._mention_term, lengths)
