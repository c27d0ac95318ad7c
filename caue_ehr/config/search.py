"""The settings of `caue similar`."""

from dataclasses import dataclass

from caue_ehr.config.base import CommandSettings


@dataclass(frozen=True)
class SearchConfig(CommandSettings):
    reasons: int = 3
    """How many concepts and words are named for each result. With 0 no note is read."""
    cohort_definition_id: int | None = None
    """Chooses one cohort, if --seeds is OMOP's COHORT."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("reasons", self.reasons >= 0, "at least 0")
