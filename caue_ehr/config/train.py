"""The settings that all recipes share. Each recipe adds its own in its folder."""

from dataclasses import dataclass, field

from caue_ehr.config.base import CommandSettings, InputPath, Settings
from caue_ehr.config.split import SplitConfig


@dataclass(frozen=True)
class CopiedConfig(Settings):
    """Text that says nothing new about a patient."""

    once_per_patient: bool = True
    """A sentence that is repeated within a patient's notes counts once."""
    boilerplate_weight: float = 0.1
    """What a template's sentence counts for. With 1 none are looked for. Below 1, the GRU and BERT skip them."""
    min_subjects: int = 10
    """A template occurs in the notes of at least this many people."""

    def __post_init__(self) -> None:
        self.require("boilerplate_weight", 0 <= self.boilerplate_weight <= 1, "from 0 to 1")
        self.require("min_subjects", self.min_subjects >= 2, "at least 2")


@dataclass(frozen=True)
class WordsConfig(Settings):
    limit: int = 40_000
    """How many of the most frequent words the model knows."""
    vectors: InputPath = None
    """For the GRU: a word2vec file, binary if its name ends in .bin or .bin.gz. Without one, gensim trains vectors."""
    size: int = 200
    """The size of the vectors that gensim trains."""

    def __post_init__(self) -> None:
        self.require("limit", self.limit >= 1, "at least 1")
        self.require("size", self.size >= 1, "at least 1")


@dataclass(frozen=True)
class ConceptUseConfig(Settings):
    limit: int = 15_000
    """How many of the most frequent concepts the model knows. With 0 it reads words alone."""
    keep_negated: bool | None = None
    """Whether a negated mention counts as had, or is left out. If unset, the default recipe sets it apart."""
    keep_family: bool | None = None
    """The same for a mention about a relative."""
    negatives: int = 3
    """For the GRU and BERT: concepts to reject for each one to accept."""
    per_snippet: int = 8
    """For the GRU and BERT: how many of its patient's concepts are drawn with each snippet."""

    def __post_init__(self) -> None:
        self.require("limit", self.limit >= 0, "at least 0")
        self.require("negatives", self.negatives >= 1, "at least 1")
        self.require("per_snippet", self.per_snippet >= 1, "at least 1")


@dataclass(frozen=True)
class ClusterConfig(Settings):
    """Where training runs. It does not change what is computed."""

    workers: int | None = None
    """One per GPU if unset, or else one worker that uses every core."""
    gpu: bool | None = None
    """If unset, GPUs are used when the cluster has any."""
    max_failures: int = 2
    """How often a lost worker is replaced before the job gives up."""

    def __post_init__(self) -> None:
        self.require("workers", self.workers is None or self.workers >= 1, "at least 1")
        self.require("max_failures", self.max_failures >= 0, "at least 0")


@dataclass(frozen=True)
class CommonSettings(CommandSettings):
    name: str = "caue"
    """What tables and MLflow call the run."""
    encoder: str = "pooled"
    """The recipe, by its name in recipes/catalog.py."""
    dimensions: int = 300
    epochs: int = 4
    """With 0 the result is the untrained start."""
    batch_size: int = 256
    """Snippets in a step, over all workers."""
    learning_rate: float = 1e-3
    concept_weight: float = 0.3
    """λ: the share of the patient-concept task. The patient-document task has the rest."""
    seed: int = 0
    words: WordsConfig = WordsConfig()
    concepts: ConceptUseConfig = ConceptUseConfig()
    copied: CopiedConfig = CopiedConfig()
    split: SplitConfig = field(default_factory=SplitConfig)
    cluster: ClusterConfig = ClusterConfig()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("dimensions", self.dimensions >= 2 and self.dimensions % 2 == 0, "even and at least 2")
        self.require("epochs", self.epochs >= 0, "at least 0")
        self.require("batch_size", self.batch_size >= 2, "at least 2, since negatives come from the batch")
        self.require("learning_rate", self.learning_rate > 0, "above 0")
        self.require("concept_weight", 0 <= self.concept_weight <= 1, "from 0 to 1")
        self.require("seed", 0 <= self.seed < 2**32, "from 0 to 4294967295")
