"""The one status of a fact: how it follows from a mention's flags, and what it means to whoever asks."""

from collections.abc import Collection
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from caue_ehr.concepts.mention import FLAGS
from caue_ehr.concepts.roles import Role
from caue_ehr.text.pieces import Flags, Ints


class FactStatus(StrEnum):
    """From the nearest to "has it" to the farthest."""

    PRESENT = "present"
    HISTORICAL = "historical"
    """Given as history, so it may last. Of a value, an earlier one."""
    RESOLVED = "resolved"
    STOPPED = "stopped"
    """A drug or a habit."""
    UNCERTAIN = "uncertain"
    PLANNED = "planned"
    """Also a risk, a warning or an "if"."""
    DENIED = "denied"
    ALLERGY = "allergy"
    RELATIVE = "relative"
    UNRELATED = "unrelated"
    """Denied of a relative, or as an allergy. That says nothing of what the patient has."""


HAD = (FactStatus.PRESENT, FactStatus.HISTORICAL, FactStatus.RESOLVED, FactStatus.STOPPED)
LASTING = (FactStatus.PRESENT, FactStatus.HISTORICAL)
"""What holds until a later fact denies it or says that it is over."""
OVER = (FactStatus.RESOLVED, FactStatus.STOPPED)
CODES = {status: code for code, status in enumerate(FactStatus)}
STATUS_COLUMNS = [*FLAGS, "cues"]

_FLAG_WORDS = {
    FactStatus.STOPPED: "historical",
    FactStatus.PLANNED: "hypothetical",
    FactStatus.DENIED: "negated",
    FactStatus.RELATIVE: "family",
}
MENTION_WORDS = [_FLAG_WORDS.get(status, status.value) for status in FactStatus]
"""By code, how a mention's status is shown in reviews, exports and the explorer: by the flag that sets it."""
CURRENT = "current"
ASKED: dict[str, tuple[FactStatus, ...]] = {
    "had": HAD,
    CURRENT: (),  # It depends on the mentions that follow.
    **dict.fromkeys(["historical", "stopped"], (FactStatus.HISTORICAL, *OVER)),
    **dict.fromkeys(["negated", "denied"], (FactStatus.DENIED,)),
    **dict.fromkeys(["hypothetical", "planned"], (FactStatus.PLANNED,)),
    "uncertain": (FactStatus.UNCERTAIN,),
    **dict.fromkeys(["family", "relative"], (FactStatus.RELATIVE,)),
    "allergy": (FactStatus.ALLERGY,),
    "any": tuple(FactStatus),
}
"""The statuses that criteria can ask for."""


def has_status(codes: NDArray[np.integer], statuses: Collection[FactStatus]) -> Flags:
    return np.asarray(np.array([status in statuses for status in FactStatus])[codes])


def status_codes(mentions: pa.Table, roles: Ints | Role = Role.PROBLEM) -> Ints:
    """Each mention's status, as in CODES. The table needs STATUS_COLUMNS. Roles only tell what was stopped."""
    negated, uncertain, family, historical, hypothetical, allergy = (mentions[flag].to_numpy() for flag in FLAGS)
    over = negated & historical
    over[over] = _one_cue_sets_both(mentions["cues"].filter(over))
    first_that_holds = {
        FactStatus.UNRELATED: negated & ~over & (family | allergy),
        FactStatus.RELATIVE: family,
        FactStatus.ALLERGY: allergy,
        FactStatus.PLANNED: hypothetical,
        FactStatus.DENIED: negated & ~over,
        FactStatus.UNCERTAIN: uncertain,
        FactStatus.STOPPED: historical & (roles & Role.DRUG > 0) & (roles & (Role.PROBLEM | Role.TEST) == 0),
        FactStatus.RESOLVED: over,
        FactStatus.HISTORICAL: historical,
    }
    return np.select(list(first_that_holds.values()), [CODES[own] for own in first_that_holds], CODES[HAD[0]])


def _one_cue_sets_both(cues: pa.ChunkedArray) -> Flags:
    """The patient had what "has resolved", and never had what there is "no history of". The flags are the same."""
    owners, flat = pc.list_parent_indices(cues).to_numpy(), pc.list_flatten(cues)
    starts = np.array([[-1], [-2]]).repeat(len(cues), axis=1)
    for own_starts, flag in zip(starts, ("negated", "historical"), strict=True):
        own = pc.equal(pc.struct_field(flat, "flag"), flag).to_numpy()
        own_starts[owners[own]] = pc.struct_field(flat, "start").to_numpy()[own]
    return np.asarray(starts[0] == starts[1])
