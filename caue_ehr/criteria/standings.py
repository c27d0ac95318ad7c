"""What one mention says of the patient, as a single value."""

from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

STANDING_COLUMNS = ["negated", "uncertain", "family", "historical", "hypothetical", "allergy", "cues"]


class Standing(IntEnum):
    """From the nearest to "has it" to the farthest."""

    PRESENT = 0
    HISTORICAL = 1
    RESOLVED = 2
    UNCERTAIN = 3
    HYPOTHETICAL = 4
    NEGATED = 5
    ALLERGY = 6
    FAMILY = 7
    UNRELATED = 8
    """Denied of a relative, or as an allergy. That says nothing of what the patient has."""


HAD = (Standing.PRESENT, Standing.HISTORICAL, Standing.RESOLVED)
CURRENT = "current"
ASKED = {
    "had": HAD,
    CURRENT: (),  # It depends on the mentions that follow.
    **dict.fromkeys(["historical", "stopped"], (Standing.HISTORICAL, Standing.RESOLVED)),
    **dict.fromkeys(["negated", "denied"], (Standing.NEGATED,)),
    **dict.fromkeys(["hypothetical", "planned"], (Standing.HYPOTHETICAL,)),
    "uncertain": (Standing.UNCERTAIN,),
    "family": (Standing.FAMILY,),
    "allergy": (Standing.ALLERGY,),
    "any": tuple(Standing),
}
"""The statuses that criteria can ask for."""
STANDING_NAMES = np.array([standing.name.lower() for standing in Standing])


def standings_of(mentions: pa.Table) -> NDArray[np.integer]:
    negated, uncertain, family, historical, hypothetical, allergy = (
        mentions[flag].to_numpy() for flag in STANDING_COLUMNS[:-1]
    )
    resolved = negated & historical
    resolved[resolved] = _one_cue_sets_both(mentions["cues"].filter(resolved))
    first_that_holds = {
        Standing.UNRELATED: negated & ~resolved & (family | allergy),
        Standing.FAMILY: family,
        Standing.ALLERGY: allergy,
        Standing.HYPOTHETICAL: hypothetical,
        Standing.NEGATED: negated & ~resolved,
        Standing.UNCERTAIN: uncertain,
        Standing.RESOLVED: resolved,
        Standing.HISTORICAL: historical,
    }
    return np.select(list(first_that_holds.values()), list(first_that_holds), Standing.PRESENT).astype(np.int8)


def _one_cue_sets_both(cues: pa.ChunkedArray) -> NDArray[np.bool_]:
    """The patient had what "has resolved", and never had what there is "no history of". The flags are the same."""
    owners, flat = pc.list_parent_indices(cues).to_numpy(), pc.list_flatten(cues)
    starts = np.array([[-1], [-2]]).repeat(len(cues), axis=1)
    for own_starts, flag in zip(starts, ("negated", "historical"), strict=True):
        own = pc.equal(pc.struct_field(flat, "flag"), flag).to_numpy()
        own_starts[owners[own]] = pc.struct_field(flat, "start").to_numpy()[own]
    return np.asarray(starts[0] == starts[1])
