"""Which concepts to look for, and how mentions are linked to them."""

from dataclasses import dataclass, field
from typing import Literal

from caue_ehr.config.base import CommandSettings, InputPath, Settings


@dataclass(frozen=True)
class ConceptsConfig(Settings):
    vocabulary: InputPath = None
    """A UMLS folder, or an OBO, CTD, MEDIC or two-column file. Unset, the built-in vocabulary."""
    model: InputPath = None
    """A folder from `caue concepts fit`, in place of a vocabulary."""
    corrections: InputPath = None
    """A table of names to add or drop, senses of short forms and cues. The corpus and the model keep its rows."""
    types: tuple[str, ...] = ()
    """Semantic types to keep. Empty keeps all."""
    languages: tuple[str, ...] = ("ENG",)
    """UMLS languages (LAT) to keep."""
    sources: tuple[str, ...] = ()
    """UMLS sources (SAB) to keep. Empty keeps all."""
    suppressed: bool = False
    """Also keep the names that UMLS marks obsolete or suppressed, among them many abbreviations."""
    metamap_drop_types: tuple[str, ...] = ("lang", "tmco")
    """Semantic types to drop from MetaMap's output. The paper drops languages and temporal concepts."""

    def __post_init__(self) -> None:
        self.require("vocabulary", self.vocabulary is None or self.model is None, "unset when a model is set")


@dataclass(frozen=True)
class TagConfig(CommandSettings):
    concepts: ConceptsConfig = field(default_factory=ConceptsConfig)


@dataclass(frozen=True)
class FitConfig(CommandSettings):
    ranker: Literal["learned", "attention", "average"] = "learned"
    """`attention` is the published system, and `average` the same with average pooling."""
    seed: int = 0
    concepts: ConceptsConfig = field(default_factory=ConceptsConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("seed", self.seed >= 0, "0 or more")


@dataclass(frozen=True)
class LinkConfig(CommandSettings):
    min_score: float = 0.1
    """A ranked answer with a lower score becomes "no concept"."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("min_score", 0 <= self.min_score <= 1, "from 0 to 1")
