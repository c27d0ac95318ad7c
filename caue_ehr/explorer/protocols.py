"""Protocols as the page has corrected them. Verdicts on one go to the review of what its lines add up to."""

from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.study import Study
from caue_ehr.criteria.syntax import MAX_CHARACTERS, judged_at, split_at
from caue_ehr.errors import CaueError
from caue_ehr.explorer.patient_record import headings
from caue_ehr.explorer.requests import CorrectedProtocol, ProtocolLine, ProtocolPage
from caue_ehr.explorer.workbench import Document, Workbench
from caue_ehr.ingest.values import TIME
from caue_ehr.screening.protocol import UNKNOWN_IF, UNREAD, WHERE, Eligibility, Entry, entries_in
from caue_ehr.screening.screened import Screening
from caue_ehr.screening.trial_criteria import ReadTrial, TrialCriterion, read_trial
from caue_ehr.storage.outputs import FileOutput

if TYPE_CHECKING:
    import pandas as pd

PAGE = 25
SOURCE = "The protocol"
ENDING = ".protocol.txt"


class ScreenedProtocol:
    def __init__(self, population: Population, protocol: CorrectedProtocol) -> None:
        entries = [_entry(number, line) for number, line in enumerate(protocol.lines, 1)]
        self.screening = Screening(population, Eligibility(SOURCE, entries), protocol.at)

    @cached_property
    def ranked(self) -> "pd.DataFrame":
        return self.screening.to_pandas()

    @cached_property
    def answers(self) -> list[dict[str, str]]:
        return list(map(self.screening.answers_to, self.screening.criteria))


class Protocols:
    def __init__(self, bench: Workbench) -> None:
        self._bench, self._population = bench, bench.population
        self._screened = lru_cache(2)(
            lambda key: ScreenedProtocol(bench.population, CorrectedProtocol.model_validate_json(key))
        )

    def screened(self, protocol: CorrectedProtocol) -> ScreenedProtocol:
        return self._screened(protocol.model_dump_json(include=set(CorrectedProtocol.model_fields)))

    def lines_of(self, text: str) -> list[Document]:
        """The line's end keeps a pasted word from being taken for the name of a file."""
        trial = read_trial(entries_in(f"{text}\n", "utf-8"), self._population.questions.lookup)
        return list(map(asdict, trial.criteria))

    def counts(self, protocol: CorrectedProtocol) -> Document:
        """Nothing is counted while a line has a mistake."""
        mistakes = {number: self._mistake(number, line) for number, line in enumerate(protocol.lines, 1)}
        if any(mistakes.values()):
            return {"mistakes": mistakes}
        document: Document = self.screened(protocol).screening.document() | {"mistakes": {}}
        try:
            criteria = self.criteria(protocol)
        except CaueError as error:
            return document | {"where": None, "review": None, "unreviewable": str(error)}
        with self._bench.study_of(criteria) as study:
            review = study and self._bench.verdicts(study)
            if study and study.review.verdicts and _kept_text(study.path) != self.text_of(protocol):
                document["notices"].append("The verdicts were given on the same criteria, but not on this very text.")
        return document | {"where": criteria, "review": review}

    def patients(self, page: ProtocolPage) -> Document:
        """In the workbook's order, each with its answer to each criterion and the sentences behind that."""
        screened = self.screened(page)
        ranked, numbers = screened.ranked, range(1, len(page.lines) + 1)
        if page.standing:
            ranked = ranked[ranked["standing"] == page.standing]
        if page.unknown_for is not None and page.unknown_for in numbers:
            ranked = ranked[ranked["patient_id"].map(screened.answers[page.unknown_for - 1]) == "unknown"]
        rows = ranked.iloc[page.offset : page.offset + PAGE].fillna("").to_dict("records")
        times = pa.array([row["index_time"] or None for row in rows], pa.string()).cast(TIME)
        listed = self._population.rows([row["patient_id"] for row in rows])
        facts = headings(self._population.corpus.patients.take(listed), times)
        patients = [
            own
            | {"standing": row["standing"]}
            | {"answers": [answers[row["patient_id"]] for answers in screened.answers]}
            | {"sentences": [row.get(f"criterion_{number}_sentence") for number in numbers]}
            for own, row in zip(facts, rows, strict=True)
        ]
        return {"patients": patients, "total": len(ranked)}

    def criteria(self, protocol: CorrectedProtocol) -> str:
        """The question that the eligible meet, and no others."""
        screening = self.screened(protocol).screening
        steps = [step for criterion in screening.criteria for step in _steps_of(criterion)]
        criteria = str(judged_at(" and ".join(steps), protocol.at))
        if not steps:
            raise CaueError("No criterion is read yet, so there is no cohort.")
        if len(criteria) > MAX_CHARACTERS:
            raise CaueError(f"A review's criteria have at most {MAX_CHARACTERS:,} characters. Use the workbook.")
        if self._population.ids.filter(self._bench.answer(criteria).met).to_pylist() != screening.patient_ids:
            raise CaueError("As one question, these criteria would list other patients. Use the workbook.")
        return criteria

    def text_of(self, protocol: CorrectedProtocol) -> str:
        """As `caue screen --criteria` takes it."""
        return str(ReadTrial(self.screened(protocol).screening.criteria, {}))

    def keep(self, protocol: CorrectedProtocol, study: Study) -> None:
        """Beside its review, so that the page can open it again."""
        if (text := self.text_of(protocol)) != _kept_text(study.path):
            with FileOutput(study.path.with_suffix(ENDING), (".txt",), overwrite=True).path() as path:
                path.write_text(text, "utf-8")

    def saved(self) -> list[Document]:
        studies = self._bench.studies
        return [
            {"title": criteria, "text": text, "at": str(split_at(criteria)[1])}
            for name, criteria in studies.criteria().items()
            if criteria and (text := _kept_text(studies.folder / f"{name}.csv"))
        ]

    def _mistake(self, number: int, line: ProtocolLine) -> str | None:
        try:
            read_trial(Eligibility(SOURCE, [_entry(number, line)]), self._population.questions.lookup)
        except CaueError as error:
            return str(error).removeprefix(f"{SOURCE}: line {number}: ")
        return None


def _entry(number: int, line: ProtocolLine) -> Entry:
    written = {WHERE: line.where, UNKNOWN_IF: line.unknown_if}
    given = {key: (number, " ".join(words.split())) for key, words in written.items() if words and words.strip()}
    return Entry(line.text, number, line.kind == "exclusion", given=given or {UNREAD: (number, line.unread or "")})


def _steps_of(criterion: TrialCriterion) -> list[str]:
    """An inclusion must surely hold, and an exclusion must not even possibly. Brackets keep each line to itself."""
    is_exclusion = criterion.kind == "exclusion"
    sides = filter(None, [criterion.where, criterion.unknown_if if is_exclusion else None])
    return [f"{'not ' * is_exclusion}({side.rstrip('.;')})" for side in sides]


def _kept_text(review: Path) -> str | None:
    path = review.with_suffix(ENDING)
    return path.read_text("utf-8", "replace") if path.is_file() else None
