"""What a sweep's folder says of itself."""

from dataclasses import dataclass
from typing import Any

from caue_ehr.storage.manifests import Manifest
from caue_ehr.storage.run_manifest import CorpusRecord


@dataclass(frozen=True)
class TrialRecord:
    values: dict[str, Any]
    """The settings that set it apart."""
    state: str
    failure: str | None
    mlflow_run_id: str | None
    epochs: int
    validation: dict[str, float]
    """The scores after its last epoch."""


@dataclass(frozen=True)
class ScoredCounts:
    validation: int
    test: int


@dataclass(frozen=True, kw_only=True)
class SweepManifest(Manifest):
    kind: str = "sweep"
    name: str
    corpus: CorpusRecord
    config: dict[str, Any]
    trials: list[TrialRecord]
    best: int
    patients: ScoredCounts
    test: dict[str, float]
    """The best trial's scores on the test patients."""
    mlflow_run_id: str | None
