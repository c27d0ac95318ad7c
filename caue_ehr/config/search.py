"""The settings of `caue similar`."""

from dataclasses import dataclass

from caue_ehr.config.base import Settings
from caue_ehr.config.build import is_text_encoding


@dataclass(frozen=True)
class SearchConfig(Settings):
    reasons: int = 3
    """How many concepts and words are named for each result. With 0 no note is read."""
    encoding: str = "utf-8"
    """Of the files given as --note, --seeds and --exclude."""
    cohort_definition_id: int | None = None
    """Chooses one cohort, if --seeds is OMOP's COHORT."""

    def __post_init__(self) -> None:
        self.require("reasons", self.reasons >= 0, "at least 0")
        self.require("encoding", is_text_encoding(self.encoding), "an encoding such as utf-8, cp1252 or utf-16")
