"""What `caue cohort` and `caue_ehr.cohort` return."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from caue_ehr.cohorts.population import Population
from caue_ehr.cohorts.review import Review
from caue_ehr.cohorts.review_table import review_table
from caue_ehr.config.cohort_settings import CohortConfig
from caue_ehr.criteria.answer_summary import answer_lines, time_in_words
from caue_ehr.criteria.questions import ResolvedTerm, Step
from caue_ehr.errors import CaueError
from caue_ehr.search.relevance import Precision
from caue_ehr.search.result_files import ListOutput, as_review_file
from caue_ehr.text.terminal import printable

if TYPE_CHECKING:
    import pandas as pd

PATIENTS_SHOWN = 3


class Cohort:
    """The patients who meet some criteria, as a review has left them."""

    def __init__(
        self,
        population: Population,
        where: str | None,
        seeds: Path | None,
        k: int,
        config: CohortConfig,
        carry_verdicts: bool = False,
    ) -> None:
        if where is None and seeds is None:
            raise CaueError("Give criteria with --where, a reviewed file with --seeds, or both.")
        if carry_verdicts and (where is None or seeds is None):
            raise CaueError("--carry-verdicts takes those in --seeds to the criteria in --where. Give both.")
        if k < 0:
            raise CaueError("k must be at least 0.")
        self._population, self._seeds, self._k = population, seeds, k
        earlier = None
        if seeds:
            earlier = population.read_list(seeds, config.encoding, config.cohort_definition_id)
            earlier.require_verdicts()
        self._review = Review.of(population, where, earlier, carry_verdicts)

    @property
    def patient_ids(self) -> list[str]:
        """Those who meet the criteria and are not rejected or doubted, and all who are accepted."""
        return list(self._population.ids.take(self._review.members).to_pylist())

    @property
    def terms(self) -> list[ResolvedTerm]:
        return self._review.answer.terms if self._review.answer else []

    @property
    def steps(self) -> list[Step]:
        return self._review.answer.steps if self._review.answer else []

    @property
    def precision(self) -> Precision | None:
        return self._review.precision if self._seeds else None

    def to_pandas(self) -> "pd.DataFrame":
        """The table that `save` writes."""
        return self.table.to_pandas()

    def save(self, path: Path | str, overwrite: bool = False) -> None:
        """As .csv, .xlsx or .parquet. A file that holds verdicts is never replaced."""
        ListOutput(Path(path), overwrite, [self._population.corpus.folder, self._seeds]).write(self.table)

    @cached_property
    def table(self) -> pa.Table:
        return as_review_file(review_table(self._review, self._k), self._population.ids)

    def document(self) -> dict[str, Any]:
        return {
            "patients": len(self._review.members),
            "people": self._people,
            "at": self._review.answer and str(self._review.answer.at),
            "terms": list(map(asdict, self.terms)),
            "steps": list(map(asdict, self.steps)),
            "precision": self.precision and asdict(self.precision),
            "notices": self._notices,
        }

    def __str__(self) -> str:
        count, people = len(self._review.members), self._people
        lines = [*answer_lines(self.terms, self.steps, len(self._population.ids)), ""] if self.steps else []
        if (answer := self._review.answer) and answer.times.null_count < len(answer.times):
            lines += [f"Each patient is judged {time_in_words(answer.at)}."]
        lines += [str(self.precision)] * bool(self.precision and str(self.precision))
        lines += [
            f"The cohort has {count:,} patient{'s' * (count != 1)}{f' of {people:,} people' * (people != count)}."
        ]
        return printable([*lines, *self._notices])

    def sample(self) -> str:
        """The first few rows' sentences."""
        rows = self.table.slice(0, PATIENTS_SHOWN).to_pylist()
        lines = []
        for row in rows:
            lines += ["", f"{row['patient_id']}  {(row['index_time'] or '')[:10]}".rstrip()]
            quoted = [name.removesuffix("_sentence") for name in row if name.endswith("_sentence") and row[name]]
            lines += [f'    {name} [{row[f"{name}_mention_status"]}]: "{row[f"{name}_sentence"]}"' for name in quoted]
        return printable(lines)

    @property
    def _people(self) -> int:
        return len(self._population.corpus.patients["subject_id"].take(self._review.members).unique())

    @property
    def _notices(self) -> list[str]:
        count = len(self._review.to_read_again)
        again = f"Accepted for other criteria but failing these, and left out until read again: {count:,}."
        return (self._review.answer.notices if self._review.answer else []) + [again] * bool(count)
