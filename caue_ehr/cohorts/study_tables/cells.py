"""Each patient's value in a column, and the sentences behind it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from caue_ehr.cohorts.study_tables.enrolment import Enrolment
from caue_ehr.cohorts.study_tables.variables import DAYS_TO, Variable
from caue_ehr.criteria.criterion import (
    Combination,
    Inquiry,
    TermCriterion,
    leaves_in,
    terms_in,
)
from caue_ehr.criteria.moments import DAY, FAILED, MET, NEVER, UNKNOWN, as_numbers, as_times
from caue_ehr.criteria.questions import Answer, Finding
from caue_ehr.criteria.quotes import Quote, best_quotes
from caue_ehr.errors import CaueError
from caue_ehr.text.pieces import Ints

YES, NO = "yes", "no"
TRUTHS = pa.array([{FAILED: NO, UNKNOWN: None, MET: YES}[truth] for truth in range(3)], pa.string())
FOLLOW_UP = "days of follow-up"
NARROW = 0.2
"""A range counts as its middle if it is no wider than this share of that, as "55 to 60%" is."""


@dataclass(frozen=True)
class Cells:
    """One column, for the enrolled patients."""

    name: str
    kind: str
    """That of its `Variable`, or "days"."""
    values: pa.Array
    findings: Sequence[Finding] = ()
    """What the values rest on."""
    unit: str | None = None
    notices: Sequence[str] = ()


class CellReader:
    def __init__(self, enrolment: Enrolment) -> None:
        self._questions, self._patients = enrolment.population.questions, enrolment.patients
        self._given = enrolment.times
        self._times, last = self._questions.times(self._given), self._questions.times()
        self.index_times: pa.Array = self._times.take(self._patients)
        """Null for a patient without a date."""
        self._index, self._last = (as_numbers(own, NEVER)[self._patients] for own in (self._times, last))

    def baselines(self, variables: Sequence[Variable]) -> list[Cells]:
        """By what was known at the index time, in one pass over the corpus."""
        answer = self._questions.judge(Inquiry(tuple(own.criterion for own in variables)), times=self._given)
        return [
            self._baseline(variable, truth[self._patients], answer)
            for variable, truth in zip(variables, answer.step_SP, strict=True)
        ]

    def outcomes(self, variables: Sequence[Variable]) -> list[Cells]:
        """The days of follow-up, and for each whether it happened after the index time and the days until it did."""
        if not (self._last > self._index).any():
            raise CaueError(
                "No patient has a record after the index time, so no outcome is known. "
                "Choose the cohort with --at first or --at DAY, in a corpus with dates and without index times."
            )
        columns = [Cells(FOLLOW_UP, "days", pa.array(self._days_followed, mask=self._index == NEVER))]
        for variable, had_it in zip(variables, self.baselines(variables), strict=True):
            columns += self._outcome(variable, had_it)
        return columns

    def _outcome(self, variable: Variable, had_it: Cells) -> list[Cells]:
        """`had_it` is only for a notice."""
        answer = self._questions.judge(Inquiry((variable.criterion,), "first"), after=self._times)
        truth, time = answer.step_SP[0][self._patients], as_numbers(answer.times, NEVER)[self._patients]
        whole = variable.criterion
        choices = whole.parts if isinstance(whole, Combination) and whole.least == 1 else (whole,)
        for own in answer.findings:
            if (
                isinstance(own.leaf, TermCriterion)
                and own.leaf in choices
                and own.leaf.least_days == own.leaf.least_notes == 1
            ):
                time = np.minimum(time, self._happened_by(own))
        window = max(term.within_days or 0 for term in terms_in(whole))
        truth = np.where((truth == FAILED) & (self._days_followed < window), UNKNOWN, truth)
        earlier = int((np.asarray(pc.equal(had_it.values, YES).fill_null(False)) & (truth == MET)).sum())
        notice = (
            f"{variable.name}: {earlier:,} with this outcome had it at the index time too, and a later record may only "
            "repeat that. To count new cases, exclude them with --where."
        )
        days = pa.array(time // DAY - self._index // DAY, mask=truth != MET)
        notices = [*variable.notices, *answer.notices, *[notice] * bool(earlier)]
        return [
            Cells(f"{variable.name} after index", "outcome", TRUTHS.take(truth), answer.findings, notices=notices),
            Cells(DAYS_TO + variable.name, "days", days),
        ]

    def evidence(self, columns: Sequence[Cells]) -> list[pa.Array]:
        """For each column and patient, a line for each of its terms that the record names."""
        findings = [finding for column in columns for finding in column.findings]
        quotes = iter(best_quotes(findings, self._questions.scan, self._patients))
        return [
            pa.array(
                ["\n".join(dict.fromkeys(map(_cited, filter(None, own)))) or None for own in zip(*lists, strict=True)],
                pa.string(),
            )
            for lists in ([next(quotes) for _ in column.findings] for column in columns)
        ]

    @property
    def _days_followed(self) -> Ints:
        return np.asarray(np.maximum(self._last // DAY - self._index // DAY, 0))

    def _baseline(self, variable: Variable, truth: Ints, answer: Answer) -> Cells:
        leaves = {leaf for leaf, _ in leaves_in(variable.criterion)}
        findings = [own for own in answer.findings if own.leaf in leaves]
        notices = [*variable.notices, *answer.notices]
        cells = Cells(variable.name, variable.kind, TRUTHS.take(truth), findings, notices=notices)
        match variable.kind:
            case "sex":
                sexes = self._questions.corpus.patients["sex"].combine_chunks()
                return replace(cells, values=sexes.take(self._patients), findings=())
            case "age":
                return replace(cells, values=self._of_met(findings[0], "low").cast(pa.int64()))
            case "date":
                days = as_times(np.min([self._happened_by(own) for own in findings], axis=0))
                return replace(cells, values=days.cast(pa.date32()))
            case "amount":
                return self._amounts(cells)
        return cells

    def _amounts(self, cells: Cells) -> Cells:
        finding, notices = cells.findings[0], list(cells.notices)
        low, high = (self._of_met(finding, side).to_numpy(zero_copy_only=False) for side in ("low", "high"))
        is_exact = np.isfinite(low) & np.isfinite(high) & (high - low <= NARROW * np.abs(low + high) / 2)
        if loose := int((~np.isnan(low) & ~is_exact).sum()):
            notices.append(
                f"{cells.name}: missing for {loose:,} who have only a bound, a wide range or an unclear unit."
            )
        if finding.term and getattr(finding.leaf, "kind", None) == "dose" and len(finding.term.found_as) > 1:
            notices.append(f"{cells.name}: these are doses of several drugs: {', '.join(finding.term.found_as)}.")
        values = pa.array((low + high) / 2, mask=~is_exact)
        return replace(cells, values=values, unit=finding.term.unit if finding.term else None, notices=notices)

    def _happened_by(self, finding: Finding) -> Ints:
        """The end of the days that its words give, or else its record's time. NEVER where it is not met."""
        is_dated = self._of_met(finding, "earliest").is_valid()
        return as_numbers(pc.if_else(is_dated, self._of_met(finding, "latest"), self._of_met(finding, "known")), NEVER)

    def _of_met(self, finding: Finding, field: str) -> pa.Array:
        """A field of each patient's evidence. Null where that is only the nearest miss."""
        patients = pa.array(self._patients, pa.int64(), mask=finding.truth[self._patients] != MET)
        rows = pc.index_in(patients, finding.evidence["patient"].combine_chunks())
        return finding.evidence[field].take(rows).combine_chunks()


def _cited(quote: Quote) -> str:
    about = [
        quote.status,
        quote.is_doubtful and "doubtful",
        quote.note_id,
        quote.time and f"{quote.time:%Y-%m-%d %H:%M}",
    ]
    return f"{quote.sentence} [{', '.join(own for own in about if own)}]"
