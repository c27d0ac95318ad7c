"""What the page sends. Everything travels as a body, so that no id or note gets into the browser's history."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

from caue_ehr.criteria.syntax import judged_at, narrowed

MAX_RESULTS = 1_000
Ending = Literal["csv", "xlsx"]
Verdict = Literal["yes", "no", "unsure"]


class Narrowing(BaseModel):
    min_age: int | None = Field(None, ge=0, le=150)
    max_age: int | None = Field(None, ge=0, le=150)
    sex: Literal["F", "M"] | None = None


class Question(BaseModel):
    patient: str | None = None
    text: str | None = None


class Search(Question, Narrowing):
    k: int = Field(10, ge=1, le=MAX_RESULTS)
    same_subject: bool = False
    last_note_from: date | None = None
    last_note_until: date | None = None
    where: str | None = None


class SearchFile(Search):
    ending: Ending


class Pair(Question):
    match: str


class Placing(Question):
    matches: list[str] = Field(max_length=MAX_RESULTS)


class Typed(BaseModel):
    start: str = Field(min_length=1, max_length=100)


class Asked(Narrowing):
    where: str
    first_day: date | None = None
    last_day: date | None = None
    at: Literal["last", "first"] | date | None = None

    @property
    def criteria(self) -> str:
        """With the filters written in, so that a saved list says all that was asked."""
        facts = {"age >=": self.min_age, "age <=": self.max_age, "sex =": self.sex}
        steps = [f"{fact} {value}" for fact, value in facts.items() if value is not None]
        return judged_at(narrowed(self.where, steps, self.first_day, self.last_day), self.at) or ""


class AskedPage(Asked):
    offset: int = Field(0, ge=0)


class AskedFile(Asked):
    ending: Ending


class MapSelection(BaseModel):
    """One of: points of the map, the number of a subgroup, and patients."""

    points: list[int] = []
    subgroup: int | None = None
    patients: list[str] = Field(default=[], max_length=MAX_RESULTS)


class NewStudy(BaseModel):
    asked: Asked | None = None
    selection: MapSelection = MapSelection()
    verdicts_of: str | None = None


class OfStudy(BaseModel):
    study: str


class StudyPatient(OfStudy):
    patient: str | None = None
    """By default the next."""


class Judgement(OfStudy):
    patient: str
    verdict: Verdict
    before: Verdict | None = None
    """The verdict that the page shows."""


class Undoing(OfStudy):
    patient: str
    """Whose verdict the page offers to take back."""


class StudyFile(OfStudy):
    ending: Literal["csv", "xlsx", "zip"]


class ToRead(BaseModel):
    patient: str
