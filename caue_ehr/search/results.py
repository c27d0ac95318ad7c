"""What a search returns."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from caue_ehr.concepts.mention import FLAGS

if TYPE_CHECKING:
    import pandas as pd

PATIENT_COLUMNS = ("rank", "patient_id", "subject_id", "similarity", "age", "sex", "last_note_time")
REASON_COLUMNS = ("name", "concept_id", "contribution", *FLAGS, "note_id", "sentence")


@dataclass(frozen=True)
class Evidence:
    """A concept or a word, at one place where it occurs. An affirmed place is chosen if there is any."""

    name: str
    concept_id: str | None
    """None for a word."""
    negated: bool
    uncertain: bool
    family: bool
    historical: bool
    hypothetical: bool
    allergy: bool
    note_id: str
    sentence: str


@dataclass(frozen=True)
class Reason(Evidence):
    """Something in a result's notes that makes it similar."""

    contribution: float
    """Those of all concepts and words in the result's notes add up to its similarity."""
    query: Evidence | None
    """The same term in the query or, failing that, the one through which it adds most. None for seeds."""


@dataclass(frozen=True)
class Match:
    rank: int
    patient_id: str
    subject_id: str
    similarity: float
    """The cosine of the two vectors."""
    age: float | None
    sex: str | None
    last_note_time: datetime | None
    """The person's latest note, over all admissions."""
    labels: list[str]
    reasons: list[Reason]
    score: float
    """What the rank goes by: the similarity and, for a query of a few words, what the patient has of them."""
    lacks: list[str] = field(default_factory=list)
    """The parts of a few words that the patient does not meet."""
    unknown: list[str] = field(default_factory=list)
    """Those of which the record does not say, such as a missing age, value or side."""


@dataclass(frozen=True)
class QueryPart:
    """One thing that a few words ask for."""

    written: str
    patients: int
    """How many of the candidates meet it."""


@dataclass(frozen=True)
class Seed:
    """A known case, searched for with all the other seeds."""

    subject_id: str
    rank: int
    recalled: bool
    """Whether its rank is within k."""


@dataclass(frozen=True)
class Results:
    matches: list[Match]
    candidates: int
    """How many patients, or for seeds how many people, were left to choose from."""
    seeds: list[Seed] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    parts: list[QueryPart] = field(default_factory=list)

    @property
    def recall(self) -> float | None:
        """The share of seeds that are found when each is left out. It takes two seeds."""
        return sum(seed.recalled for seed in self.seeds) / len(self.seeds) if self.seeds else None

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each match, with its reasons in numbered columns."""
        import pandas as pd

        rows: list[dict[str, Any]] = [
            {name: getattr(match, name) for name in PATIENT_COLUMNS}
            | {
                f"reason{number}_{name}": getattr(reason, name)
                for number, reason in enumerate(match.reasons, 1)
                for name in REASON_COLUMNS
            }
            for match in self.matches
        ]
        table = pd.DataFrame(rows) if rows else pd.DataFrame(columns=PATIENT_COLUMNS)
        table["score"] = pd.Series([match.score for match in self.matches], dtype="float64")
        for name in ("lacks", "unknown") if self.parts and rows else ():
            table[f"query_{name}"] = pd.Series(
                ["; ".join(getattr(match, name)) for match in self.matches], dtype="string"
            )
        types = {"patient_id": "string", "subject_id": "string", "sex": "string", "last_note_time": "datetime64[us]"}
        types |= {name: "string" for name in table.columns if name.endswith("concept_id")}
        return table.astype(types | {"rank": "int64", "similarity": "float64", "age": "float64"})
