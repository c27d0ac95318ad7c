"""What a run's folder says of itself, whether `caue train`, `caue sweep` or `caue baseline` wrote it."""

from dataclasses import dataclass, field
from typing import Any

from caue_ehr.storage.manifests import Manifest

CONFIG_FILE = "config.yaml"


@dataclass(frozen=True)
class CorpusRecord:
    path: str
    fingerprint: str
    synthetic: bool


@dataclass(frozen=True, kw_only=True)
class RunManifest(Manifest):
    UNLISTED = (CONFIG_FILE,)

    kind: str = "run"
    name: str
    corpus: CorpusRecord
    config: dict[str, Any]
    model_fingerprint: str | None
    history: list[dict[str, float]] = field(default_factory=list)
    """The losses of each epoch."""
    mlflow_run_id: str | None = None
    stage_seconds: dict[str, float] = field(default_factory=dict, compare=False)
