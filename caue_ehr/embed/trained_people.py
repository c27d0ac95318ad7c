"""How a model remembers whose notes shaped it, without giving their ids away."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from caue_ehr.corpus.register import Register
from caue_ehr.features.content import hashes
from caue_ehr.features.ragged import Arrays

SUBJECTS, KEY_CHECK = "subjects", "subjects_key"


def remembered(subject_ids: Iterable[str], register: Register) -> Arrays:
    """The hashes of the ids under the corpus's secret, and one by which that secret is recognised."""
    return {SUBJECTS: np.unique(register.hashes(subject_ids)), KEY_CHECK: register.hashes([""])}


def were_trained_on(subject_ids: list[str], arrays: Arrays, *registers: Register) -> NDArray[np.bool_] | None:
    """None unless one of the registers has the model's secret. Models of formats 1 and 2 had none."""
    if KEY_CHECK not in arrays:
        return np.isin(hashes(subject_ids), arrays[SUBJECTS])
    own = next((own for own in registers if own.hashes([""]) == arrays[KEY_CHECK]), None)
    return np.isin(own.hashes(subject_ids), arrays[SUBJECTS]) if own else None
