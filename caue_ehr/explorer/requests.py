"""What the page sends. Everything travels as a body, so that no id or note gets into the browser's history."""

from datetime import date
from math import ceil, floor
from typing import Literal

from pydantic import BaseModel, Field

from caue_ehr.criteria.criterion import At
from caue_ehr.criteria.syntax import judged_at, narrowed
from caue_ehr.screening.protocol import MAX_CRITERIA

MAX_RESULTS = 1_000
Ending = Literal["csv", "xlsx"]
Verdict = Literal["yes", "no", "unsure"]


class Narrowing(BaseModel):
    min_age: float | None = Field(None, ge=0, le=150)
    max_age: float | None = Field(None, ge=0, le=150)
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
    at: At | None = None

    @property
    def criteria(self) -> str:
        """With the filters written in, so that a saved list says all that was asked."""
        ages = [("age >=", ceil, self.min_age), ("age <=", floor, self.max_age)]  # Criteria count completed years.
        steps = [f"{side} {whole(age)}" for side, whole, age in ages if age is not None]
        steps += [f"sex = {self.sex}"] * bool(self.sex)
        return judged_at(narrowed(self.where, steps, self.first_day, self.last_day), self.at) or ""


class AskedPage(Asked):
    offset: int = Field(0, ge=0)
    removed_by: int | None = Field(None, ge=0)
    """A step, to list those whom it removes."""


class AskedFile(Asked):
    ending: Ending


class MapSelection(BaseModel):
    """One of: points of the map, the number of a subgroup, and patients."""

    points: list[int] = []
    subgroup: int | None = None
    patients: list[str] = Field(default=[], max_length=MAX_RESULTS)


class NewStudy(BaseModel):
    asked: Asked
    verdicts_of: str | None = None


class OfStudy(BaseModel):
    study: str


class StudyPatient(OfStudy):
    patient: str | None = None
    """By default the next."""


class GivenVerdict(BaseModel):
    patient: str
    verdict: Verdict
    before: Verdict | None = None
    """The verdict that the page shows."""


class Judgement(OfStudy, GivenVerdict):
    pass


class Undoing(OfStudy):
    patient: str
    """Whose verdict the page offers to take back."""


class StudyFile(OfStudy):
    ending: Literal["csv", "xlsx", "zip"]


class OfCohort(BaseModel):
    """A question or a review. With neither, all patients."""

    asked: Asked | None = None
    study: str | None = None


class ToRead(OfCohort):
    patient: str


class StatusCorrection(BaseModel):
    patient: str
    note: int = Field(ge=0)
    start: int
    end: int
    status: str | None
    """None takes the correction back."""


class TableRequest(OfCohort):
    columns: str = ""
    outcomes: str = ""
    """Both have one on each line."""
    by: str | None = None


class TableFile(TableRequest):
    ending: Literal["xlsx", "csv", "svg", "zip"]


class PastedProtocol(BaseModel):
    text: str


class ProtocolLine(BaseModel):
    kind: Literal["inclusion", "exclusion"]
    text: str
    where: str | None = None
    unknown_if: str | None = None
    unread: str | None = None


class CorrectedProtocol(BaseModel):
    lines: list[ProtocolLine] = Field(min_length=1, max_length=MAX_CRITERIA)
    at: At = "last"


class ProtocolPage(CorrectedProtocol):
    offset: int = Field(0, ge=0)
    standing: str | None = None
    unknown_for: int | None = None
    """A criterion's number."""


class ProtocolReview(CorrectedProtocol):
    verdicts_of: str | None = None


class ProtocolVerdict(CorrectedProtocol, GivenVerdict):
    pass


class ProtocolFile(CorrectedProtocol):
    ending: Literal["txt", "zip"]
