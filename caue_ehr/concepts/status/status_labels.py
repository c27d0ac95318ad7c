"""The labels that a reader tells apart, and how well it agrees with labelled mentions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from caue_ehr.concepts.facts.fact_status import FactStatus, status_codes
from caue_ehr.concepts.roles import Role
from caue_ehr.concepts.status.reach import Spans
from caue_ehr.text.layout import Layout
from caue_ehr.text.pieces import Flags, Ints

LABELS = [*(own.value for own in FactStatus if own != FactStatus.STOPPED), "misread"]
"""What was stopped is a drug's `historical`. `misread` is no clinical use of the words, or not the concept."""
PRESENT, HISTORICAL, RESOLVED, MISREAD = map(LABELS.index, ("present", "historical", "resolved", "misread"))
_LABEL_OF_CODE = np.array([LABELS.index(own) if own in LABELS else HISTORICAL for own in FactStatus])

Columns = dict[str, pa.Array | Flags]


class Labelled(NamedTuple):
    layout: Layout
    mentions: Spans
    allowed: Flags
    """For each mention and label, whether it is right. A mention without a label allows all."""


@dataclass(frozen=True)
class StatusScore:
    mentions: int
    accuracy: float
    f1: dict[str, float]
    """Of each label that was given or read."""


@dataclass(frozen=True)
class TeachingScores:
    """The share of mentions with the right status, before and after a site taught the reader."""

    held_out_mentions: int
    held_out_before: float
    held_out_after: float
    built_in_before: float
    built_in_after: float


def labels_of(columns: Columns, roles: Ints) -> Ints:
    """The place in LABELS of what a reader read."""
    labels = _LABEL_OF_CODE[status_codes(pa.table(columns), roles)]
    return np.where(columns["misread"], MISREAD, labels)


def is_drug(roles: Ints) -> Flags:
    """Not what is also measured, such as potassium."""
    return np.asarray(roles & (Role.DRUG | Role.PROBLEM | Role.TEST) == Role.DRUG)


def score_columns(columns: Columns, labelled: Labelled) -> StatusScore:
    """On the mentions that have just one label."""
    known = labelled.allowed.sum(axis=1) == 1
    read, wanted = labels_of(columns, labelled.mentions.roles)[known], labelled.allowed[known].argmax(axis=1)
    right, given = (np.bincount(own, minlength=len(LABELS)) for own in (read[read == wanted], np.append(read, wanted)))
    f1 = {label: float(2 * right[at] / given[at]) for at, label in enumerate(LABELS) if given[at]}
    return StatusScore(len(wanted), float(right.sum() / max(len(wanted), 1)), f1)
