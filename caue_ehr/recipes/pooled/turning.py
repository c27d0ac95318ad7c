"""What a patient does not have points another way than what it has.

The vector of "no asthma" is that of "asthma", turned by a right angle. Each status has its own turn, which keeps the
angles within it: "no asthma" is near "no wheezing". So every known feature has a vector in every status, even one
that training never saw it in.
"""

import numpy as np

from caue_ehr.features.ragged import Floats, Ints
from caue_ehr.features.statuses import Status

TURNED = 0.75
ASKED_ABOUT = {Status.NEGATED: 0.25, Status.HYPOTHETICAL: 0.25}
"""What is left unturned. That something was ruled out or feared tells a little of why the patient came."""


def new_turns(dimensions: int, seed: int) -> Ints:
    """For each status, an order of the dimensions, whose two halves are paired."""
    return np.random.default_rng(seed).permuted(np.tile(np.arange(dimensions), (len(Status), 1)), axis=1)


def turn(vectors_ND: Floats, status: Status, turns_SD: Ints) -> Floats:
    one, other = np.split(turns_SD[status], 2)
    turned_ND = ASKED_ABOUT.get(status, 0) * vectors_ND
    turned_ND[:, one] += TURNED * vectors_ND[:, other]
    turned_ND[:, other] -= TURNED * vectors_ND[:, one]
    return turned_ND
