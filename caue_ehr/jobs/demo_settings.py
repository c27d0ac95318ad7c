"""The settings of `caue demo`."""

from dataclasses import dataclass, field

from caue_ehr.config.base import Settings
from caue_ehr.config.build import BuildConfig, DemoConfig
from caue_ehr.recipes.catalog import TrainConfig


@dataclass(frozen=True)
class DemoJobConfig(Settings):
    build: BuildConfig = field(default_factory=lambda: BuildConfig(demo=DemoConfig(format="omop")))
    """Only the OMOP export comes with index times and an outcome to predict."""
    train: TrainConfig = field(default_factory=TrainConfig)
