"""What a corpus says of itself."""

from dataclasses import dataclass, field
from typing import Literal

from caue_ehr.config.build import BuildConfig
from caue_ehr.storage.manifests import Manifest

FEW_MENTIONS = 0.04
"""For each token. Spanish notes stay below it, though they share names such as "anemia" with English."""
TOKENS_TO_JUDGE = 200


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

    def warnings(self) -> list[str]:
        if self.tokens < TOKENS_TO_JUDGE or self.mentions >= FEW_MENTIONS * self.tokens:
            return []
        return [
            f"Warning: few concepts were found, {100 * self.mentions / self.tokens:.1f} for each 100 tokens, where "
            "English clinical notes have about 10. Are the notes in another language? The built-in vocabulary and the "
            "rules for negation are English, so vectors will rest on words alone and denials will count as had."
        ]


@dataclass(frozen=True, kw_only=True)
class CorpusManifest(Manifest):
    CHECKSUMS = False
    UNLISTED = ("source/",)

    kind: str = "corpus"
    format_version: int = 2
    fingerprint: str
    source: str
    synthetic: bool
    settings: BuildConfig = field(default_factory=BuildConfig)
    inputs: dict[str, dict[str, int]] = field(default_factory=dict)
    """For each path, its `files` and `bytes`."""
    concept_source: Literal["tagger", "metamap"] = "tagger"
    vocabulary_versions: dict[str, str] = field(default_factory=dict)
    statistics: Statistics = Statistics()
    dropped: dict[str, int] = field(default_factory=dict)
    """Rows by the reason for which they were left out."""
    notices: list[str] = field(default_factory=list)
    label_names: dict[str, str] = field(default_factory=dict)
    has_discharge_summaries: bool = False
