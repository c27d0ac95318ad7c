"""What every reader of status does, and which one a tagger has."""

from functools import lru_cache
from typing import Protocol

import pyarrow as pa

from caue_ehr.concepts.status.cue_reader import CueReader
from caue_ehr.concepts.status.cues import Cue, cue_rules
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.concepts.status.scoring import Labelled, StatusScore
from caue_ehr.concepts.wordlists import RuleTables, builtin_tables
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags


class StatusReader(Protocol):
    def columns(self, layout: Layout, mentions: Spans, negated: Flags | None = None) -> dict[str, pa.Array | Flags]:
        """`section`, each of FLAGS, `cues` with offsets into each mention's own text, and `confidence`.

        `negated` is another tagger's verdict, which then stands. It has a cue only where this reader agrees.
        """

    def score(self, labelled: Labelled) -> StatusScore: ...

    def __hash__(self) -> int: ...


@lru_cache(maxsize=4)
def status_reader(own_cues: tuple[Cue, ...] = (), tables: RuleTables | None = None) -> StatusReader:
    """Without arguments, this release's. That is for MetaMap's mentions: whoever has a tagger uses its `status`."""
    return CueReader(cue_rules((tables or builtin_tables()).cues), own_cues)
