"""The settings of `caue tables`."""

from dataclasses import dataclass, field
from typing import Any

from caue_ehr.config.base import InputPath, Settings
from caue_ehr.config.evaluate import EvaluateConfig
from caue_ehr.recipes.paper.paper_settings import BertConfig


@dataclass(frozen=True)
class TablesConfig(Settings):
    seeds: int = 3
    """Each method runs with the seeds from 0 to below this, and the tables hold the mean."""
    methods: tuple[str, ...] = ("*",)
    """The methods to run and show, by name or by a pattern such as `caue-gru*`."""
    skip: tuple[str, ...] = ()
    """Methods to leave out of those, in the same form."""
    recipes: str = "paper"
    """`paper` runs `paper-gru` and `paper-bert`. `small` runs `small-gru` and `small-bert`, for few or short notes."""
    word_vectors: InputPath = None
    """A word2vec file for the GRU and the baselines. Without one, gensim trains vectors on the corpus."""
    bert: BertConfig = field(default_factory=BertConfig)
    caue: dict[str, Any] = field(default_factory=dict)
    """Training settings for the runs of the default recipe."""
    paper_gru: dict[str, Any] = field(default_factory=dict)
    """Training settings for the runs of CAUE-GRU and its ablations."""
    paper_bert: dict[str, Any] = field(default_factory=dict)
    """Training settings for the runs of CAUE-BERT and its ablations."""
    baselines: dict[str, Any] = field(default_factory=dict)
    """Settings for every baseline."""
    gpu: bool | None = None
    """Whether each CAUE run takes a GPU. If unset, it does when the cluster has any."""
    evaluate: EvaluateConfig = field(default_factory=EvaluateConfig)

    def __post_init__(self) -> None:
        self.require("seeds", 1 <= self.seeds <= 100, "from 1 to 100")
        self.require("recipes", self.recipes in ("paper", "small"), "paper or small")
