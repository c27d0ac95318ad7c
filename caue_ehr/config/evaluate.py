"""How embeddings are scored and reported."""

from dataclasses import dataclass, field
from typing import Literal

from caue_ehr.config.base import CommandSettings
from caue_ehr.config.split import SplitConfig


@dataclass(frozen=True)
class EvaluateConfig(CommandSettings):
    seed: int = 0
    """Draws the folds, the resamples and the random vectors."""
    folds: int = 5
    """Folds of subjects, when no patients are held out."""
    resamples: int = 1000
    """Bootstrap resamples of subjects. 0 gives no intervals."""
    probe: Literal["logistic", "paper"] = "logistic"
    """Logistic regression on rescaled vectors, or the paper's: Adam at 0.001 with L2 0.01, on vectors as they are."""
    min_label_patients: int = 10
    """The phenotype task predicts the labels that at least this many patients have."""
    split: SplitConfig = field(default_factory=SplitConfig)
    """Fit on one part of the patients and score the other, in place of folds."""
    held_out: bool = False
    """Score the subjects that no run was trained on."""
    same_period: bool = False
    """The outcome describes the notes' own period. It then needs no index times, and is marked as no prediction."""
    outcome_column: str = "outcome"
    """The column of the outcome table. In a table of two columns, the second may have any name."""
    allow_other_corpus: bool = False
    """Accept vectors of the same patients that were computed from another build, for all but predictions."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("seed", 0 <= self.seed < 2**32, "from 0 to 4294967295")
        self.require("folds", self.folds >= 2, "2 or more")
        self.require("resamples", self.resamples == 0 or 100 <= self.resamples <= 10_000, "0, or from 100 to 10,000")
        self.require("min_label_patients", self.min_label_patients >= 1, "1 or more")
        self.require("held_out", not (self.held_out and self.split.is_set), "false when a split is set")


@dataclass(frozen=True)
class ReportConfig(EvaluateConfig):
    map_patients: int = 10_000
    """The map shows a random sample of at most this many patients. 0 leaves it out."""
    show_patient_ids: bool = False
    """Name each patient on the map. The report is then patient data, and is not logged to MLflow."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("map_patients", self.map_patients >= 0, "0 or more")
