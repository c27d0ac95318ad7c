"""What every reader of status does, and which one a tagger has."""

from functools import lru_cache
from typing import Protocol

from caue_ehr.concepts.status.cue_reader import CueReader
from caue_ehr.concepts.status.cues import Cue, cue_rules
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.concepts.status.status_labels import Columns, Labelled, StatusScore
from caue_ehr.concepts.status.trained_reader import TrainedReader
from caue_ehr.concepts.status.weights import Weights, builtin_weights
from caue_ehr.concepts.wordlists import RuleTables, builtin_tables
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags


class StatusReader(Protocol):
    def columns(self, layout: Layout, mentions: Spans, negated: Flags | None = None) -> Columns:
        """`section`, each of FLAGS, `cues` with offsets into each mention's own text, `confidence` and `misread`.

        A misread mention is no clinical use of its words.
        `negated` is another tagger's verdict, which then stands. It has a cue only where this reader agrees.
        """

    def score(self, labelled: Labelled) -> StatusScore: ...

    def __hash__(self) -> int: ...


@lru_cache(maxsize=4)
def cue_reader(own_cues: tuple[Cue, ...], tables: RuleTables) -> CueReader:
    return CueReader(cue_rules(tables.cues), own_cues)


@lru_cache(maxsize=4)
def reader_of(own_cues: tuple[Cue, ...], tables: RuleTables, weights: Weights | None) -> StatusReader:
    """Without weights, the rules alone."""
    rules = cue_reader(own_cues, tables)
    return TrainedReader(rules, weights) if weights else rules


def status_reader() -> StatusReader:
    """This release's, for MetaMap's mentions. Whoever has a tagger uses its `status`."""
    return reader_of((), builtin_tables(), builtin_weights())
