"""The settings of `caue baseline`."""

from dataclasses import dataclass, field

from caue_ehr.config.base import CommandSettings, ModelName, Settings
from caue_ehr.config.split import SplitConfig
from caue_ehr.config.train import WordsConfig


@dataclass(frozen=True)
class SentenceConfig(Settings):
    model: ModelName = "sentence-transformers/all-MiniLM-L6-v2"
    """A sentence-transformers model's name or folder."""


@dataclass(frozen=True)
class BaselineConfig(CommandSettings):
    dimensions: int = 300
    """The vectors' size. `word2user` has that of its word vectors, and `sentence` that of its model."""
    epochs: int = 10
    """Passes over the corpus, for the baselines that are trained."""
    topics: int = 300
    """LDA topics for `dp2user`. This is the paper's number; a corpus of a few hundred patients cannot fill them."""
    seed: int = 0
    threads: int = 1
    """Threads for gensim's paragraph vectors. With more than one, a seed no longer repeats a run."""
    words: WordsConfig = field(default_factory=WordsConfig)
    sentence: SentenceConfig = field(default_factory=SentenceConfig)
    split: SplitConfig = field(default_factory=SplitConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("dimensions", self.dimensions >= 2 and self.dimensions % 2 == 0, "even and at least 2")
        self.require("epochs", self.epochs >= 1, "at least 1")
        self.require("topics", self.topics >= 2, "at least 2")
        self.require("seed", 0 <= self.seed < 2**32, "from 0 to 4294967295")
        self.require("threads", self.threads >= 1, "at least 1")


_TRAINED = "dimensions epochs seed split words.limit"
READ_BY = {
    "lsa": "dimensions seed split words.limit",
    "sentence": "sentence",
    **dict.fromkeys(["word2user", "word2user+concepts"], "seed split words"),
    **dict.fromkeys(["doc2user", "doc2user+concepts"], f"{_TRAINED} threads"),
    **dict.fromkeys(["dp2user", "dp2user+concepts"], f"{_TRAINED} topics"),
    "suisil2user": f"{_TRAINED} threads",
    **dict.fromkeys(["usr2vec", "usr2vec+concepts"], f"{_TRAINED} threads words"),
    **dict.fromkeys(["siamese2user", "siamese2user+concepts"], f"{_TRAINED} words"),
}
"""The settings that each baseline reads."""
