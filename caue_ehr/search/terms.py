"""A patient's vector, taken apart into the concepts and words of the notes.

The default recipe's features are stems, concepts and their ancestors, which overlap in the text. A *term* is what a
reader sees instead: a concept, with its ancestors and the words that name it, or a word outside any mention.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.flagging import status_reader
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.embed.saved_model import SavedModel
from caue_ehr.features.content import Content
from caue_ehr.features.ragged import Floats, Ints, Ragged, offsets_of, owners
from caue_ehr.features.word_stems import stems_of
from caue_ehr.search.results import Evidence
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Pieces
from caue_ehr.text.tokens import DATE, NUMBER

FARTHEST_FIRST = ("negated", "family", "allergy", "hypothetical", "uncertain", "historical")
"""The flags, by how far each is from saying that the patient has something."""
SENTENCE_REACH = 120  # Characters quoted on either side. A table of results can be one sentence of pages.
RUN = re.compile(r"[^\W_]+")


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


class Terms:
    """Of one patient. `vectors` has a row for each of `terms`, and the rows add up to the patient's vector."""

    def __init__(self, model: SavedModel, annotated: AnnotatedNotes, concept_names: dict[str, str]) -> None:
        encoder = model.additive_encoder
        assert encoder is not None
        self._notes, self._concept_names = annotated.notes, concept_names
        self._status = model.tagger.status if model.tagger else status_reader()
        self.texts: list[str] = annotated.notes["text"].to_pylist()
        self._sentence_starts = annotated.notes["sentence_starts"].to_pylist()
        content = self._content = model.read(annotated)
        self._token_sentence = owners(content.sentences.lengths)
        self._token_spans = self._find_tokens()

        self.numbers: dict[Term, int] = {}
        concepts = [Term(True, concept) for concept in content.mentions["concept_id"].to_pylist()]
        self._mention_term = self._number(concepts)
        self._token_term = self._number([Term(False, stem) for stem in stems_of(content.words)])[
            content.sentences.values
        ]
        self._give_words_to_their_mentions()
        self.terms = list(self.numbers)
        parts = np.concatenate([self._token_term, self._mention_term])
        self.vectors: Floats = encoder.shares(_taken_apart(content), parts, len(self.terms))

    def places(self, number: int) -> list[Occurrence]:
        """Every occurrence that the model counts, in the order of the notes."""
        if self.terms[number].is_concept:
            rows = np.flatnonzero(self._mention_term == number)
            sentences, table = self._content.mention_sentence[rows], self._content.mentions.take(rows)
        else:
            rows = np.flatnonzero(self._token_term == number)
            sentences = self._token_sentence[rows]
            table = self._flagged_words(self._content.note[sentences], self._token_spans[rows])
        return [
            Occurrence(int(self._content.note[s]), row["start"], row["end"], tuple(f for f in FLAGS if row[f]), s)
            for row, s in zip(table.select(["start", "end", *FLAGS]).to_pylist(), sentences.tolist(), strict=True)
        ]

    def _flagged_words(self, notes: Ints, spans: Ints) -> pa.Table:
        """The flags of words outside any mention.

        The corpus flags only mentions, so the same rules are applied to a word, as if it named a problem.
        """
        read, text_of = np.unique(notes, return_inverse=True)
        pieces = Pieces([self.texts[note] for note in read])
        starts = [
            start + shift
            for note, shift in zip(read, pieces.text_starts, strict=False)
            for start in self._sentence_starts[note]
        ]
        firsts, stops = np.searchsorted(pieces.starts, spans.T + pieces.text_starts[text_of])
        firsts = firsts.clip(max=len(pieces) - 1)
        words = Spans(firsts, np.maximum(stops, firsts + 1), np.full(len(firsts), Role.PROBLEM))
        flags = self._status.columns(Layout(pieces, np.searchsorted(pieces.starts, starts)), words)
        return pa.table(flags | {"start": spans[:, 0], "end": spans[:, 1]})

    def evidence(self, number: int) -> Evidence:
        term, weight = self.terms[number], self._content.weight
        place = min(self.places(number), key=lambda p: ([f in p.flags for f in FARTHEST_FIRST], -weight[p.sentence]))
        text = self.texts[place.note]
        written = " ".join(text[place.start : place.end].split())
        first, stop = self._bounds(place.sentence)
        return Evidence(
            self._concept_names.get(term.key, written) if term.is_concept else written.lower(),
            term.key if term.is_concept else None,
            **{flag: flag in place.flags for flag in FLAGS},
            note_id=self._notes["note_id"][place.note].as_py(),
            sentence=_quoted(text[first : place.start], written, text[place.end : stop]),
        )

    def ignored(self) -> list[str]:
        """The words and concepts that add nothing to the vector."""
        present = np.union1d(self._token_term, self._mention_term).tolist()
        return [self.evidence(n).name for n in present if self.terms[n].key and not self.vectors[n].any()]

    def _number(self, terms: list[Term]) -> Ints:
        return np.array([self.numbers.setdefault(term, len(self.numbers)) for term in terms], np.int64)

    def _bounds(self, sentence: int) -> tuple[int, int]:
        note, number = self._content.note[sentence], self._content.number[sentence]
        starts = self._sentence_starts[note]
        return starts[number], starts[number + 1] if number + 1 < len(starts) else len(self.texts[note])

    def _find_tokens(self) -> Ints:
        """Each token's start and end. Tokens are stored cleaned, but their letters stand in the text in order."""
        content, spans = self._content, []
        runs = [RUN.findall(word.replace(NUMBER, " ").replace(DATE, " ")) for word in content.words]
        lowered = [text.replace("İ", "i").lower() for text in self.texts]  # The one letter that lower() lengthens.
        for sentence, note in enumerate(content.note.tolist()):
            cursor, stop = self._bounds(sentence)
            for word in content.sentences[sentence].tolist():
                start = None
                for run in runs[word]:
                    if (found := lowered[note].find(run, cursor, stop)) >= 0:
                        start, cursor = found if start is None else start, found + len(run)
                spans.append((cursor if start is None else start, cursor))
        return np.array(spans, np.int64).reshape(-1, 2)

    def _give_words_to_their_mentions(self) -> None:
        """Count each token within a mention for that mention's concept.

        A token that reaches beyond a mention, such as "dialysis-dependent", stays a word.
        """
        content = self._content
        starts, ends = content.mentions["start"].to_pylist(), content.mentions["end"].to_pylist()
        for sentence, start, end, term in zip(content.mention_sentence, starts, ends, self._mention_term, strict=True):
            tokens = slice(*content.sentences.offsets[sentence : sentence + 2])
            spans = self._token_spans[tokens]
            self._token_term[tokens][(spans[:, 0] >= start) & (spans[:, 1] <= end)] = term


def _quoted(before: str, term: str, after: str) -> str:
    if len(before) > SENTENCE_REACH:
        before = re.sub(r"^\S*\s*", "… ", before[-SENTENCE_REACH:])
    if len(after) > SENTENCE_REACH:
        after = re.sub(r"\s*\S*\Z", " …", after[:SENTENCE_REACH], count=1)
    return " ".join((before + term + after).split())


def _taken_apart(content: Content) -> Content:
    """The same content with each token, and then each mention, as a sentence of its own."""
    tokens, mentions = len(content.sentences.values), len(content.mentions)
    source = np.concatenate([owners(content.sentences.lengths), content.mention_sentence])
    return replace(
        content,
        sentences=Ragged(content.sentences.values, offsets_of(np.repeat([1, 0], [tokens, mentions]))),
        mention_sentence=np.arange(tokens, tokens + mentions),
        **{name: getattr(content, name)[source] for name in ("patient", "note", "number", "weight")},
    )
