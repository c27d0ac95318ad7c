"""The patients under evaluation: their labels, subgroups, folds and resamples, which are the same for every run."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.evaluate.bootstrap import Estimate, Resamples
from caue_ehr.evaluate.folds import subject_folds
from caue_ehr.ingest.splitting import Split, subject_numbers

Mask = NDArray[np.bool_]

SEXES = {"female": "F", "male": "M"}
AGE_BANDS = {
    "under 18": (0, 18),
    "18 to 44": (18, 45),
    "45 to 64": (45, 65),
    "65 to 79": (65, 80),
    "80 and over": (80, np.inf),
}
MIN_GROUP_PATIENTS = 20


class NotScorable(Exception):
    """The cohort cannot support a task. The message completes "... is not scored: "."""


class ScoredPatients:
    """With a split, probes are fitted on its training part and only its test part is scored."""

    def __init__(self, patients: pa.Table, config: EvaluateConfig, split: Split | None = None) -> None:
        self.patients = patients
        self.config = config
        self.split = split
        self.subjects = subject_numbers(patients)
        self.scored = split.test if split else np.ones(len(patients), dtype=bool)
        self.label_ids, self.labels = label_matrix(patients)
        self.labelled: Mask = np.diff(self.labels.indptr) > 0

    @cached_property
    def resamples(self) -> Resamples:
        return Resamples.draw(self.subjects, self.config.resamples, self.config.seed)

    def subjects_among(self, patients: Mask) -> int:
        return len(np.unique(self.subjects[patients]))

    def folds(self, patients: Mask, events: Mask | None = None) -> list[Split]:
        """Folds over `patients` alone, as masks of that many entries."""
        if self.split:
            return [Split(self.split.train[patients], self.split.test[patients])]
        return subject_folds(self.subjects[patients], self.config.folds, self.config.seed, events)

    def require_folds(self, patients: Mask, description: str) -> None:
        """Refuse a task with too few patients.

        Every fold must have some of these patients to fit on and some to score.
        """
        if self.split:
            for name, part in (("training", self.split.train), ("test", self.split.test)):
                if not (patients & part).any():
                    raise NotScorable(f"the {name} part has no patient {description}")
        elif (count := self.subjects_among(patients)) < self.config.folds:
            folds = self.config.folds
            raise NotScorable(f"{folds} folds need {folds} subjects {description}, and there are {count}")

    def require_labels(self) -> None:
        if len(self.label_ids) < 2:
            raise NotScorable(f"the corpus has {'only one label' if self.label_ids else 'no labels'}")

    def groups(self, patients: Mask) -> dict[str, Mask]:
        """The sexes and age bands with enough of `patients` in them, as masks of that many entries."""
        sex = self.patients["sex"].fill_null("").to_numpy()[patients]
        age = self.patients["age"].to_numpy()[patients]
        groups = {name: sex == code for name, code in SEXES.items()}
        groups |= {name: (age >= low) & (age < high) for name, (low, high) in AGE_BANDS.items()}
        return {name: members for name, members in groups.items() if members.sum() >= MIN_GROUP_PATIENTS}

    def group_sizes(self, patients: Mask) -> dict[str, int]:
        return {name: int(members.sum()) for name, members in self.groups(patients).items()}

    def means_by_group(self, patients: Mask, values: NDArray[np.float64]) -> dict[str, Estimate]:
        resamples = self.resamples[patients]
        return {name: resamples[members].mean(values[members]) for name, members in self.groups(patients).items()}


def label_matrix(patients: pa.Table) -> tuple[list[str], sparse.csr_array]:
    """The sorted labels, and [patients, labels] with 1 where a patient has one."""
    lists = patients["labels"].combine_chunks()
    flat = pc.list_flatten(lists)
    names = pc.unique(flat).sort()
    places = (pc.list_parent_indices(lists).to_numpy(), pc.index_in(flat, names).to_numpy())
    present = sparse.csr_array((np.ones(len(flat), dtype=bool), places), shape=(len(patients), len(names)))
    return names.to_pylist(), present.astype(np.float32)
