"""What a corpus says of itself."""

from dataclasses import dataclass, field
from typing import Literal

from caue_ehr.config.build import BuildConfig
from caue_ehr.storage.manifests import Manifest

TOKENS_TO_JUDGE = 200
FEW_MENTIONS, LIST_OF_CONCEPTS, FEW_LINKING_WORDS = 0.04, 0.15, 0.01
"""Each for one token."""
FEW_CONCEPTS = "Warning: few concepts were found"


@dataclass(frozen=True)
class Statistics:
    """The columns of the paper's Table 1, and a few more. None where the source does not say."""

    notes: int = 0
    vocabulary: int = 0
    tokens: int = 0
    tokens_max: int = 0
    tokens_median: float = 0
    tokens_min: int = 0
    patients: int = 0
    subjects: int = 0
    mean_age: float | None = None
    female_share: float | None = None
    deaths: int | None = None
    labels: int = 0
    labelled_patients: int = 0
    mentions: int = 0
    concepts: int = 0
    concept_types: int = 0
    linking_words: int | None = None
    """Tokens such as "the" and "with"."""

    def warnings(self) -> list[str]:
        """Spanish shares names such as "anemia" with English, so notes without English grammar must show more."""
        lacks_grammar = self.linking_words is not None and self.linking_words < FEW_LINKING_WORDS * self.tokens
        enough = LIST_OF_CONCEPTS if lacks_grammar else FEW_MENTIONS
        if self.tokens < TOKENS_TO_JUDGE or self.mentions >= enough * self.tokens:
            return []
        found = f"{100 * self.mentions / self.tokens:.1f} for each 100 tokens"
        return [
            f"{FEW_CONCEPTS}, {found}{', and hardly any English words' * lacks_grammar}. "
            "Are the notes in another language? The built-in vocabulary and the rules for negation are English, so "
            "much will be missed and denials will count as had."
        ]


@dataclass(frozen=True)
class FactCounts:
    """How many facts there are in all, and of each sort."""

    facts: int = 0
    values: int = 0
    doses: int = 0
    dated: int = 0
    coded: int = 0


@dataclass(frozen=True)
class Ledger:
    """What an addition must know, beside the files in `ledger/`."""

    shards: int
    text_bytes: int
    additions: int = 0


@dataclass(frozen=True, kw_only=True)
class CorpusManifest(Manifest):
    CHECKSUMS = False
    UNLISTED = ("source/",)

    kind: str = "corpus"
    format_version: int = 3
    fingerprint: str
    source: str
    synthetic: bool
    settings: BuildConfig = field(default_factory=BuildConfig)
    inputs: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each path, its `files` and `bytes`."""
    concept_source: Literal["tagger", "metamap"] = "tagger"
    vocabulary_versions: dict[str, str] = field(default_factory=dict)
    statistics: Statistics = Statistics()
    facts: FactCounts | None = None
    """None if the corpus was built without them, as before version 3."""
    dropped: dict[str, int] = field(default_factory=dict)
    """Rows by the reason for which they were left out."""
    converted: dict[str, int] = field(default_factory=dict)
    """Notes by the markup that they had."""
    notices: list[str] = field(default_factory=list)
    label_names: dict[str, str] = field(default_factory=dict)
    has_discharge_summaries: bool = False
    ledger: Ledger | None = None
    """None if notes cannot be added."""
