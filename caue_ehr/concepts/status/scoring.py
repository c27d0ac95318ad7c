"""How well a reader's statuses agree with labelled ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.facts.fact_status import CODES, status_codes
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags, Ints


class Labelled(NamedTuple):
    layout: Layout
    mentions: Spans
    statuses: Ints
    """As in CODES."""


@dataclass(frozen=True)
class StatusScore:
    mentions: int
    accuracy: float
    f1: dict[str, float]
    """Of each status that was labelled or read."""


def score_columns(columns: dict[str, pa.Array | Flags], labelled: Labelled) -> StatusScore:
    read, wanted = status_codes(pa.table(columns), labelled.mentions.roles), labelled.statuses
    right, given = (np.bincount(own, minlength=len(CODES)) for own in (read[read == wanted], np.append(read, wanted)))
    f1 = {status.value: float(2 * right[code] / given[code]) for status, code in CODES.items() if given[code]}
    return StatusScore(len(wanted), float(right.sum() / max(len(wanted), 1)), f1)
