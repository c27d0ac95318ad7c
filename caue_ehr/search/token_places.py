"""Where the tokens that a model reads stand in the notes, and the flags of those outside any mention."""

import re

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.flagging import StatusReader
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.features.content import Content
from caue_ehr.features.ragged import Ints, owners
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Pieces
from caue_ehr.text.tokens import DATE, NUMBER

RUN = re.compile(r"[^\W_]+")


class TokenPlaces:
    """Of one patient. `sentence` and `spans` have a row for each token of the content."""

    def __init__(self, annotated: AnnotatedNotes, content: Content, status: StatusReader) -> None:
        self._content, self._status = content, status
        self.texts: list[str] = annotated.notes["text"].to_pylist()
        self._sentence_starts = annotated.notes["sentence_starts"].to_pylist()
        self.sentence = owners(content.sentences.lengths)
        self.spans = self._find_tokens()

    def bounds(self, sentence: int) -> tuple[int, int]:
        note, number = self._content.note[sentence], self._content.number[sentence]
        starts = self._sentence_starts[note]
        return starts[number], starts[number + 1] if number + 1 < len(starts) else len(self.texts[note])

    def flagged(self, tokens: Ints) -> pa.Table:
        """These tokens' `start`, `end` and flags.

        The corpus flags only mentions, so the same rules are applied to a word, as if it named a problem.
        """
        spans = self.spans[tokens]
        read, text_of = np.unique(self._content.note[self.sentence[tokens]], return_inverse=True)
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

    def _find_tokens(self) -> Ints:
        """Each token's start and end. Tokens are stored cleaned, but their letters stand in the text in order."""
        content, spans = self._content, []
        runs = [RUN.findall(word.replace(NUMBER, " ").replace(DATE, " ")) for word in content.words]
        lowered = [text.replace("İ", "i").lower() for text in self.texts]  # The one letter that lower() lengthens.
        for sentence, note in enumerate(content.note.tolist()):
            cursor, stop = self.bounds(sentence)
            for word in content.sentences[sentence].tolist():
                start = None
                for run in runs[word]:
                    if (found := lowered[note].find(run, cursor, stop)) >= 0:
                        start, cursor = found if start is None else start, found + len(run)
                spans.append((cursor if start is None else start, cursor))
        return np.array(spans, np.int64).reshape(-1, 2)
