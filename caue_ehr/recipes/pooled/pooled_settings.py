"""The default recipe's own settings."""

from dataclasses import dataclass

from caue_ehr.config.base import Settings
from caue_ehr.config.train import CommonSettings


@dataclass(frozen=True)
class PoolingConfig(Settings):
    concept_scale: float = 0.7
    """The length of a typical patient's concept features, where that of the word features is 1."""
    ancestors: bool = True
    """Whether a mention also counts for every concept above its own."""
    temperature: float = 0.4
    """Of the softmax over a batch. Lower values tell individuals apart; higher ones draw kinds of patient together."""

    def __post_init__(self) -> None:
        self.require("concept_scale", self.concept_scale > 0, "above 0")
        self.require("temperature", self.temperature > 0, "above 0")


@dataclass(frozen=True)
class PooledSettings(CommonSettings):
    pooling: PoolingConfig = PoolingConfig()
