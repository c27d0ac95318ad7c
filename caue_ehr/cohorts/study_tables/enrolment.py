"""Who is in a study, from when, and where the others were lost."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.study_tables.screening_steps import screening_steps
from caue_ehr.config.cohort_settings import CohortConfig
from caue_ehr.criteria.moments import MET, UNKNOWN
from caue_ehr.criteria.questions import Answer, Questions
from caue_ehr.criteria.syntax import judged_at, parse_at, split_at
from caue_ehr.errors import CaueError
from caue_ehr.ingest.patient_tables import INDEX_TIME
from caue_ehr.ingest.values import TIME, parse_times
from caue_ehr.search.query_files import PatientList
from caue_ehr.text.pieces import Flags, Ints


@dataclass(frozen=True)
class Stage:
    """One step of the attrition."""

    step: str
    left: int
    removed: int = 0
    unknown: int = 0
    """Of the removed, how many only for want of knowing."""
    added: int = 0


@dataclass(frozen=True)
class Enrolment:
    population: Population
    file: Path | None
    listed: PatientList | None
    patients: Ints
    times: pa.Array
    """For each patient of the corpus its index time, or null for its last record."""
    stages: list[Stage]
    notices: list[str]


def enrol(
    population: Population, cohort: Path | None, where: str | None, at: str | date | None, config: CohortConfig
) -> Enrolment:
    """The index time is `at`, or else the file's, at which `where` is then judged too."""
    questions, count = population.questions, len(population.ids)
    is_in, times, listed = np.ones(count, bool), pa.nulls(count, TIME), None
    stages, notices = [Stage("All patients", count)], []
    if cohort:
        listed = population.read_list(cohort, config.encoding, config.cohort_definition_id)
        is_in = np.isin(np.arange(count), population.rows(listed.members))
        times = pc.cast(parse_times(listed.table, INDEX_TIME.name).take(listed.rows_of(population.ids)), TIME)
        stages += _stages_of_list(questions, listed, is_in, cohort)
    if where is not None:
        where = str(judged_at(where, at))
        is_timed = at is not None or split_at(where)[0] != where
        answer = questions.answer(where, None if is_timed else times)
        steps = zip((step.written for step in answer.steps), answer.step_SP, strict=True)
        stages += _stages_among(steps, is_in) if cohort else _stages_of(answer)
        is_in, times, notices = is_in & answer.met, answer.times, answer.notices
    elif at is not None:
        if (day := parse_at(at)) == "first":
            raise CaueError("--at first is when the criteria in --where first held. Give both.")
        times = pa.repeat(pa.scalar(datetime.combine(day, time.max) if isinstance(day, date) else None, TIME), count)
    if not is_in.any():
        raise CaueError(f"{cohort or population.corpus.folder}: no patient is left by the verdicts and criteria.")
    return Enrolment(population, cohort, listed, np.flatnonzero(is_in), times, stages, notices)


def _stages_of(answer: Answer) -> list[Stage]:
    before = [len(answer.met), *(step.left for step in answer.steps)]
    return [
        Stage(step.written, step.left, count - step.left, step.unknown)
        for count, step in zip(before, answer.steps, strict=False)
    ]


def _stages_among(steps: Iterable[tuple[str, Ints]], is_in: Flags) -> list[Stage]:
    stages = []
    for written, truth in steps:
        lost, is_in = truth[is_in & (truth != MET)], is_in & (truth == MET)
        stages.append(Stage(written, int(is_in.sum()), len(lost), int((lost == UNKNOWN).sum())))
    return stages


def _stages_of_list(questions: Questions, listed: PatientList, is_member: Flags, path: Path) -> list[Stage]:
    """Those of its screening, or of its criteria, which are asked again. A last step has what they do not explain."""
    steps, met = screening_steps(listed, path, len(is_member)), np.ones(len(is_member), bool)
    stages = _stages_among(steps.items(), met)
    for truth in steps.values():
        met &= truth == MET
    if listed.criteria:
        with suppress(CaueError):  # They may have been asked of another corpus.
            answer = questions.answer(listed.criteria)
            stages, met = _stages_of(answer), answer.met
    removed, added = int((met & ~is_member).sum()), int((is_member & ~met).sum())
    last = Stage(f"Members in {path.name}", int(is_member.sum()), removed, added=added)
    return [*stages, last] if removed or added or not stages else stages
