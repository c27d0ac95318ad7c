"""The settings of CAUE-GRU and CAUE-BERT. conf/ holds the values that the paper used."""

from dataclasses import dataclass

from caue_ehr.config.base import ModelName, Settings
from caue_ehr.config.train import CommonSettings


@dataclass(frozen=True)
class SnippetsConfig(Settings):
    min_tokens: int = 200
    """The shortest piece that a long note is cut into."""
    max_tokens: int = 512
    """The longest piece. BERT's own limit lowers it."""
    negatives: int = 3
    """Other people's snippets to reject for each own one."""
    corrupted_share: float = 0.2
    """The share of snippets that get a copy with replaced tokens, as one more negative."""
    dropout: float = 0.2
    """Dropout on a snippet's vector."""

    def __post_init__(self) -> None:
        self.require("min_tokens", self.min_tokens >= 1, "at least 1")
        self.require("max_tokens", self.max_tokens >= 2 * self.min_tokens, "at least twice min_tokens")
        self.require("negatives", self.negatives >= 1, "at least 1")
        self.require("corrupted_share", 0 <= self.corrupted_share <= 1, "from 0 to 1")
        self.require("dropout", 0 <= self.dropout < 1, "from 0 to below 1")


@dataclass(frozen=True)
class BertConfig(Settings):
    model: ModelName = "emilyalsentzer/Bio_ClinicalBERT"
    """A Hugging Face encoder's name or folder."""
    mixed_precision: bool | None = None
    """Compute in bfloat16. If unset, on a GPU that supports it."""


@dataclass(frozen=True)
class PaperSettings(CommonSettings):
    mask_weight: float = 0.03
    """α: the weight of BERT's masked-word loss."""
    counterfactuals: bool = True
    """The paper's CT. Without it a snippet has one random negative."""
    snippets: SnippetsConfig = SnippetsConfig()
    bert: BertConfig = BertConfig()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("mask_weight", self.mask_weight >= 0, "at least 0")
