"""An evaluation as tables for people, and as one document for programs."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tabulate import SEPARATING_LINE, tabulate

from caue_ehr.corpus.reader import Corpus
from caue_ehr.evaluate.bootstrap import Estimate
from caue_ehr.evaluate.comparison import WITHOUT_NOTES, Evaluation
from caue_ehr.evaluate.metrics import METRICS, OUTCOMES, SAME_PERIOD
from caue_ehr.evaluate.scored_patients import ScoredPatients

FORMAT_VERSION = 2
WIDTH = 100
NAME_WIDTH = 28
MAX_RUNS_FOR_ALL_PAIRS = 3
NOT_PREDICTED = "NO PREDICTION"

Rows = dict[str, list[Estimate | None]]


@dataclass(frozen=True)
class Section:
    title: str
    remark: str
    metrics: list[str]
    rows: Rows
    differences: Rows

    @property
    def headers(self) -> list[str]:
        return [METRICS[name].title + ("" if METRICS[name].higher_is_better else " ↓") for name in self.metrics]


def sections(evaluation: Evaluation) -> Iterator[Section]:
    """A table for each group of metrics. With many runs, only the first is set against the others."""
    first = next(iter(evaluation.runs))
    differences = {
        f"{run} − {other}": metrics
        for (run, other), metrics in evaluation.differences().items()
        if run == first or (len(evaluation.runs) <= MAX_RUNS_FOR_ALL_PAIRS and other != WITHOUT_NOTES)
    }
    rows = {name: scores.metrics for name, scores in evaluation.rows.items()}
    remarks = _remarks(evaluation)
    for title, group in groupby((name for name in METRICS if name in rows[first]), lambda name: METRICS[name].section):
        names = list(group)
        yield Section(title, remarks.get(title, ""), names, _columns(rows, names), _columns(differences, names))


def leaders(evaluation: Evaluation, metric: str) -> dict[str, str]:
    """The "best" of several runs, and those "level" with it: their paired difference from it does not exclude 0."""
    runs = {name: s.metrics[metric] for name, s in evaluation.runs.items() if not math.isnan(s.metrics[metric].value)}
    if len(runs) < 2:
        return {}
    best = (max if METRICS[metric].higher_is_better else min)(runs.values(), key=lambda estimate: estimate.value)
    gaps = {name: best - own for name, own in runs.items()}
    return {
        name: "best" if gap.value == 0 else "level"
        for name, gap in gaps.items()
        if gap.value == 0 or (gap.interval and not gap.excludes_zero)
    }


def _columns(rows: Mapping[str, Mapping[str, Estimate]], names: list[str]) -> Rows:
    return {row: [metrics.get(name) for name in names] for row, metrics in rows.items() if metrics.keys() & set(names)}


def _remarks(evaluation: Evaluation) -> dict[str, str]:
    tasks = evaluation.tasks
    remarks = {}
    if tasks.phenotype:
        remarks["Phenotype"] = f"{len(tasks.phenotype.labels):,} labels"
    for outcome in tasks.outcomes:
        count = f"{outcome.events[outcome.scored].sum():,} of {outcome.scored.sum():,}"
        remarks[OUTCOMES[outcome.name]] = f"{count}, {NOT_PREDICTED}" if outcome.name == SAME_PERIOD else count
    return remarks


def design_sentence(corpus: Corpus, cohort: ScoredPatients) -> str:
    kind = "synthetic patients" if corpus.synthetic else "patients"
    who = f"{kind} of {cohort.subjects_among(cohort.scored):,} subjects"
    if cohort.split:
        return f"{cohort.scored.sum():,} held-out {who}, with probes fitted on {cohort.split.train.sum():,} others."
    return f"{cohort.scored.sum():,} {who}, in {cohort.config.folds} folds by subject."


def legend(evaluation: Evaluation) -> str:
    if not evaluation.tasks.cohort.config.resamples:
        return "↓ Lower is better."
    return "[95% interval over subjects]  * The paired difference excludes 0.  ↓ Lower is better."


def figure(value: float, signed: bool = False) -> str:
    """Three decimals without the leading zero."""
    if math.isnan(value):
        return "n/a"
    return f"{value:{'+' if signed else ''}z.3f}".replace("0.", ".", abs(value) < 1)


def interval_text(estimate: Estimate, signed: bool = False) -> str:
    bounds = estimate.interval
    return f"[{figure(bounds[0], signed)}, {figure(bounds[1], signed)}]" if bounds else ""


def summary_text(evaluation: Evaluation) -> str:
    table: list[Any] = []
    for section in sections(evaluation):
        title = f"{section.title} ({section.remark})" if section.remark else section.title
        table += [[""], [title, *(f" {header}" for header in section.headers)], SEPARATING_LINE]
        table += [[name, *map(_cell, estimates)] for name, estimates in section.rows.items()]
        table += [[name, *map(_difference, estimates)] for name, estimates in section.differences.items()]
    for row in table:
        if row is not SEPARATING_LINE:
            row[0] = textwrap.fill(row[0], NAME_WIDTH + 2, subsequent_indent="  ")
    lines = tabulate(table, tablefmt="simple", disable_numparse=True, preserve_whitespace=True).splitlines()[1:-1]
    notes = [textwrap.fill(note, WIDTH, initial_indent="- ", subsequent_indent="  ") for note in evaluation.caveats]
    design = design_sentence(evaluation.corpus, evaluation.tasks.cohort)
    return "\n".join([design, *map(str.rstrip, lines), "", legend(evaluation), *notes])


def _cell(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    return f"{figure(estimate.value):>5} {interval_text(estimate)}"


def _difference(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    return f"{figure(estimate.value, signed=True):>5} {interval_text(estimate)}{'*' * estimate.excludes_zero}"


def summary_document(evaluation: Evaluation) -> dict[str, Any]:
    cohort = evaluation.tasks.cohort
    outcomes = evaluation.tasks.outcomes
    return {
        "format_version": FORMAT_VERSION,
        "corpus": {"fingerprint": evaluation.corpus.fingerprint, "synthetic": evaluation.corpus.synthetic},
        "patients": int(cohort.scored.sum()),
        "subjects": cohort.subjects_among(cohort.scored),
        "held_out": cohort.split is not None,
        "outcomes": {outcome.name: {"is_prediction": outcome.name != SAME_PERIOD} for outcome in outcomes},
        "left_out": evaluation.tasks.left_out,
        "runs": {name: _estimates(scores.metrics) for name, scores in evaluation.runs.items()},
        "references": {name: _estimates(scores.metrics) for name, scores in evaluation.references.items()},
        "differences": [
            {"run": run, "minus": other, "metrics": _estimates(metrics)}
            for (run, other), metrics in evaluation.differences().items()
        ],
        "calibration": {name: scores.calibration for name, scores in evaluation.rows.items() if scores.calibration},
        "caveats": evaluation.caveats,
    }


def _estimates(metrics: Mapping[str, Estimate]) -> dict[str, dict[str, float | None]]:
    return {name: plain_estimate(estimate) for name, estimate in metrics.items()}


def plain_estimate(estimate: Estimate) -> dict[str, float | None]:
    """An estimate as values for JSON. JSON has no NaN, so an undefined figure is None."""
    low, high = estimate.interval or (None, None)
    return {"value": None if math.isnan(estimate.value) else estimate.value, "low": low, "high": high}
