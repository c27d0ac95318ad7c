"""Where the tokens that a model reads stand in the notes, and the flags of those outside any mention."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.flagging import StatusReader
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.corpus.reader import AnnotatedNotes
from caue_ehr.features.content import Content
from caue_ehr.features.ragged import Ints, offsets_of
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Pieces
from caue_ehr.text.remembered import Remembered
from caue_ehr.text.sections import WITH_STATUS
from caue_ehr.text.tokens import DATE, NUMBER

RUN = re.compile(r"[^\W_]+")


class TokenPlaces:
    """A token is an index into the values of the content's sentences. Only those that are asked for are found."""

    def __init__(self, annotated: AnnotatedNotes, content: Content, status: StatusReader) -> None:
        self._content, self._status = content, status
        self.texts: list[str] = annotated.notes["text"].to_pylist()
        starts = annotated.notes["sentence_starts"]
        self._firsts = offsets_of(pc.list_value_length(starts).to_numpy())
        # These three are for every sentence of the notes. The content leaves out the copied ones.
        self._note, self._starts = pc.list_parent_indices(starts).to_numpy(), pc.list_flatten(starts).to_numpy()
        is_last = np.diff(self._note, append=-1) != 0
        self._stops = np.where(is_last, np.array(list(map(len, self.texts)))[self._note], np.roll(self._starts, -1))
        self._stored = self._firsts[content.note] + content.number

    def sentences(self, tokens: Ints) -> Ints:
        return np.searchsorted(self._content.sentences.offsets, tokens, "right") - 1

    def bounds(self, sentences: Ints) -> tuple[Ints, Ints]:
        return self._starts[self._stored[sentences]], self._stops[self._stored[sentences]]

    def spans(self, tokens: Ints) -> Ints:
        """Each one's start and end. Tokens are stored cleaned, but their letters stand in the text in order."""
        content, spans = self._content, dict[int, tuple[int, int]]()
        sentences, own = np.unique(self.sentences(tokens), return_inverse=True)
        lasts = np.zeros(len(sentences), np.int64)
        np.maximum.at(lasts, own, tokens)
        columns = content.note[sentences], *self.bounds(sentences), content.sentences.offsets[sentences], lasts
        for note, shift, stop, first, last in zip(*(column.tolist() for column in columns), strict=True):
            lowered = self.texts[note][shift:stop].replace("İ", "i").lower()  # The one letter that lower() lengthens.
            cursor = 0
            for token, word in enumerate(content.sentences.values[first : last + 1].tolist(), first):
                start = None
                for run in _runs[content.words[word]]:
                    if (found := lowered.find(run, cursor)) >= 0:
                        start, cursor = found if start is None else start, found + len(run)
                spans[token] = shift + (cursor if start is None else start), shift + cursor
        return np.array([spans[token] for token in tokens.tolist()], np.int64).reshape(-1, 2)

    def flagged(self, tokens: Ints) -> pa.Table:
        """These tokens' `start`, `end` and flags. There must be at least one.

        The corpus flags only mentions, so the same rules are applied to a word, as if it named a problem.
        """
        spans, sentences = self.spans(tokens), self._stored[self.sentences(tokens)]
        firsts, passage = np.unique(self._reach[sentences], return_inverse=True)
        lasts = np.zeros(len(firsts), np.int64)  # The next sentence may hold a form's answer.
        np.maximum.at(lasts, passage, np.minimum(sentences + 1, self._firsts[self._note[sentences] + 1] - 1))
        sides = zip(self._note[firsts], self._starts[firsts], self._stops[lasts], strict=True)
        pieces = Pieces([self.texts[note][start:stop] for note, start, stop in sides])
        shifts = pieces.text_starts[: len(firsts)] - self._starts[firsts]
        starts = [self._starts[a : b + 1] + shift for a, b, shift in zip(firsts, lasts, shifts, strict=True)]
        firsts, stops = np.searchsorted(pieces.starts, spans.T + shifts[passage])
        firsts = firsts.clip(max=len(pieces) - 1)
        order = np.argsort(firsts, kind="stable")
        words = Spans(firsts[order], np.maximum(stops, firsts + 1)[order], np.full(len(firsts), Role.PROBLEM))
        flags = self._status.columns(Layout(pieces, np.searchsorted(pieces.starts, np.concatenate(starts))), words)
        return (
            pa.table(flags)
            .take(np.argsort(order))
            .append_column("start", [spans[:, 0]])
            .append_column("end", [spans[:, 1]])
        )

    @cached_property
    def _reach(self) -> Ints:
        """For each sentence, the first that can bear on its words.

        No heading or lead-in reaches past a mention to which it gave no status.
        """
        mentions = self._content.mentions
        is_reached = np.asarray(pc.is_in(mentions["section"], pa.array(WITH_STATUS)))
        is_reached = is_reached | np.any([mentions[flag].to_numpy() for flag in FLAGS], axis=0)
        sentences = self._stored[self._content.mention_sentence]
        is_plain = np.zeros(len(self._note), bool)
        is_plain[sentences] = True
        is_plain[sentences[is_reached]] = False
        latest = np.maximum.accumulate(np.arange(len(is_plain)) * is_plain)
        return np.asarray(np.maximum(np.append(0, latest[:-1]), self._firsts[self._note]))


@Remembered
def _runs(word: str) -> list[str]:
    return RUN.findall(word.replace(NUMBER, " ").replace(DATE, " "))
