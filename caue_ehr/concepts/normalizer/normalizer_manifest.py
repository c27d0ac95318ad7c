"""What a folder from `caue concepts fit` says of itself."""

from dataclasses import dataclass

from caue_ehr.concepts.status.status_labels import TeachingScores
from caue_ehr.config.concepts import FitConfig
from caue_ehr.storage.manifests import Manifest


@dataclass(frozen=True)
class FitCounts:
    concepts: int
    documents: int
    mentions: int
    mentions_with_unknown_id: int


@dataclass(frozen=True, kw_only=True)
class NormalizerManifest(Manifest):
    kind: str = "normalizer"
    settings: FitConfig
    versions: dict[str, str]
    counts: FitCounts
    reader: TeachingScores | None = None
