"""What the reader of an export is given, and the tables that it yields."""

from dataclasses import dataclass, field
from typing import Generic

from caue_ehr.config.build import BuildConfig
from caue_ehr.ingest.engine import Engine, R
from caue_ehr.ingest.input_files import File


@dataclass(frozen=True)
class ExportFiles(Generic[R]):
    path: str
    files: list[File]
    config: BuildConfig
    engine: Engine[R]


@dataclass(frozen=True)
class ExportTables(Generic[R]):
    notes: R
    """`NOTE_ROWS`"""
    diagnoses: R | None = None
    """`DIAGNOSIS_ROWS`"""
    notices: list[str] = field(default_factory=list)
