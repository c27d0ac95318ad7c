"""The settings of `caue cohort`, `caue subgroups` and `caue export`."""

from dataclasses import dataclass
from datetime import date

from caue_ehr.config.base import CommandSettings


@dataclass(frozen=True)
class CohortConfig(CommandSettings):
    cohort_definition_id: int | None = None
    """Chooses one cohort, if that file is OMOP's COHORT. An export gives its own cohort this id, or else 1."""


@dataclass(frozen=True)
class SubgroupsConfig(CohortConfig):
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("seed", 0 <= self.seed < 2**32, "from 0 to 4294967295")


@dataclass(frozen=True)
class ExportConfig(CohortConfig):
    columns: int = 1000
    """How many of the commonest concepts the wide matrix has."""
    undated: date | None = None
    """In COHORT, the date of patients whose notes have none. Without it they are left out."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("columns", 1 <= self.columns < 16_384, "from 1 to 16383, which is what a spreadsheet shows")
        self.require("cohort_definition_id", 0 <= (self.cohort_definition_id or 0) < 2**31, "from 0 to 2147483647")
