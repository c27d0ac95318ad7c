"""The settings of `caue sweep`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from caue_ehr.config.base import Settings


@dataclass(frozen=True)
class EarlyStoppingConfig(Settings):
    """ASHA: trials are compared after `after_epochs`, and again each time the epochs have grown by `factor`."""

    enabled: bool = True
    """Without it every trial runs all its epochs."""
    after_epochs: int = 2
    """No trial is stopped before it has run this many."""
    factor: int = 2
    """One in this many trials goes on at each comparison."""

    def __post_init__(self) -> None:
        self.require("after_epochs", self.after_epochs >= 1, "at least 1")
        self.require("factor", self.factor >= 2, "at least 2")


@dataclass(frozen=True)
class SweepConfig(Settings):
    name: str = "sweep"
    """What MLflow calls the run that holds the trials."""
    recipe: str | None = None
    """The training recipe, by name or file, that every trial starts from. If unset, the default recipe."""
    train: dict[str, Any] = field(default_factory=dict)
    """Training settings that every trial shares."""
    space: dict[str, Any] = field(default_factory=lambda: {"concept_weight": [0.1, 0.3, 0.5, 0.7]})
    """For any training setting, or `recipe`: a list of values, `uniform: [low, high]` or `loguniform: [low, high]`."""
    search: Literal["grid", "random"] = "grid"
    """Every combination of the lists, or `trials` random draws."""
    trials: int = 8
    """How many draws a random search makes."""
    metric: str = "map"
    """The score on validation subjects that stops trials and chooses the best."""
    validation_share: float = 0.5
    """The share of subjects whose labels choose the best trial. It is reported on the others."""
    seed: int = 0
    """For the draws and the validation subjects."""
    early_stopping: EarlyStoppingConfig = EarlyStoppingConfig()

    def __post_init__(self) -> None:
        self.require("space", bool(self.space), "at least one setting with its values")
        self.require("trials", self.trials >= 1, "at least 1")
        self.require("validation_share", 0 < self.validation_share < 1, "between 0 and 1")
        self.require("seed", 0 <= self.seed < 2**32, "from 0 to 4294967295")
