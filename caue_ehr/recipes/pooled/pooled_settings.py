"""The default recipe's own settings."""

from dataclasses import dataclass

from caue_ehr.config.base import InputPath, Settings
from caue_ehr.config.train import CommonSettings


@dataclass(frozen=True)
class PoolingConfig(Settings):
    concept_scale: float = 0.7
    """The length of a typical patient's concept features, where that of the word features is 1."""
    ancestors: bool = True
    """Whether a mention also counts for every concept above its own."""
    temperature: float = 0.4
    """Of the softmax over a batch. Lower values tell individuals apart; higher ones draw kinds of patient together."""
    sentence_model: InputPath = None
    """A sentence-transformers model's name or folder. Its vector of the notes is appended to the recipe's own."""
    sentence_share: float = 0.3
    """How much of a cosine comes from that model."""

    def __post_init__(self) -> None:
        self.require("sentence_share", 0 < self.sentence_share < 1, "between 0 and 1")
        self.require("concept_scale", self.concept_scale > 0, "above 0")
        self.require("temperature", self.temperature > 0, "above 0")


@dataclass(frozen=True)
class PooledSettings(CommonSettings):
    pooling: PoolingConfig = PoolingConfig()
