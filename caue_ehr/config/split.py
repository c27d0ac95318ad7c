"""Which patients are held out of training."""

from dataclasses import dataclass
from datetime import date

from caue_ehr.config.base import InputPath, Settings


@dataclass(frozen=True)
class SplitConfig(Settings):
    """At most one way is set. With none, every patient is trained on."""

    file: InputPath = None
    """A table of `patient_id` and `split` (train or test)."""
    test_from: date | None = None
    """Patients whose index time, or else last note, is on or after this day are the test set."""
    test_share: float = 0.0
    """This share of subjects, drawn by `seed`, is the test set."""
    seed: int = 0
    """Draws the subjects for `test_share`."""

    @property
    def is_set(self) -> bool:
        return bool(self.file or self.test_from or self.test_share)

    def __post_init__(self) -> None:
        self.require("test_share", 0 <= self.test_share < 1, "from 0 to below 1")
        self.require("seed", self.seed >= 0, "0 or more")
        self.require("test_from", not (self.file and self.test_from), "unset when file is set")
        self.require("test_share", not (self.test_share and (self.file or self.test_from)), "0 beside another split")
